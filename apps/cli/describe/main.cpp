// Writes the man page and the shell completions from the commands' options, as the package is built.
#include <fmt/ranges.h>

#include <fstream>
#include <iostream>
#include <utility>

#include "apps/cli/commands.h"
#include "apps/jobs/simulate/simulate_options.h"
#include "engine/core/version.h"

namespace spillway {
namespace {

/// Each of `special` gets a backslash in front.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

std::string replaced(std::string_view text, char letter, std::string_view by) {
  std::string result;
  for (const char& one : text) result += one == letter ? by : std::string_view(&one, 1);
  return result;
}

/// The words that a value must be, if they are listed as in "auto|cpu". Placeholders are left out.
std::vector<std::string> choices_of(const jobs::Option& option) {
  std::vector<std::string> words;
  if (cli::flag_of(option) == "CASE") return Registered<models::WeatherCase>::names();
  if (option.value_name.find('|') == std::string::npos) return words;
  for (const std::string& choice : split_list(option.value_name, '|')) {
    const std::string word = choice.substr(0, choice.find('['));
    if (std::ranges::none_of(word, [](char letter) { return std::isupper(letter); })) words.push_back(word);
  }
  return words;
}

std::string roff(std::string_view text) {
  return "\\&" + replaced(replaced(replaced(text, '\\', "\\e"), '-', "\\-"), '\'', "\\(aq");
}

std::string man_page(const std::vector<cli::Command>& commands) {
  std::string page = fmt::format(R"(.TH SPILLWAY 1 "" "Spillway {}" "User Commands"
.SH NAME
spillway \- run jobs that do not fit in memory, on a GPU or the CPU
.SH SYNOPSIS
.B spillway
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Spillway streams tiles between the disk, host memory and the GPU. It keeps to the memory that it is given,
and the budget never changes the answer. Sizes are binary, as in 512M or 1.5GiB.
.SH EXIT STATUS
0 when done, 2 for wrong usage or unusable input, 75 when stopped with a checkpoint, and 1 for anything else.
)",
                                 release_number());
  for (const cli::Command& command : commands) {
    page += fmt::format(".SH \"spillway {0}\"\n{1}, as in:\n.PP\n.RS\nspillway {0} {2}\n.RE\n", command.name,
                        roff(command.purpose), roff(command.example));
    std::string group;
    for (const jobs::Option& option : command.table->options()) {
      if (std::exchange(group, option.group) != option.group)
        page += fmt::format(".SS \"{}\"\n", roff(cli::spell_for_command(group)));
      page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(replaced(cli::flags_of(option), ',', ", ")),
                          roff(option.value_name), roff(cli::spell_for_command(option.explanation())));
    }
  }
  return page;
}

std::string bash_completion(const std::vector<cli::Command>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const cli::Command& command : commands) {
    names.emplace_back(command.name);
    std::string flags = "--help";
    std::vector<std::string> first_words;
    for (const jobs::Option& option : command.table->options()) {
      if (option.is_positional()) {
        if (first_words.empty()) first_words = choices_of(option);
        continue;
      }
      flags += " " + replaced(cli::flags_of(option), ',', " ");
      if (option.is_flag()) continue;
      cases += fmt::format("    {0}:{1}) words='{2}' ;;\n", command.name,
                           replaced(cli::flags_of(option), ',', fmt::format("|{}:", command.name)),
                           fmt::join(choices_of(option), " "));
    }
    cases += fmt::format(
        "    {}:*) if [[ $word == -* ]]; then words='{}'; elif ((COMP_CWORD == 2)); then words='{}'; fi ;;\n",
        command.name, flags, fmt::join(first_words, " "));
  }
  return fmt::format(R"(_spillway() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}} in
{}  esac
  if ((COMP_CWORD == 1)); then words='{} --help --version'; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _spillway spillway
)",
                     cases, fmt::join(names, " "));
}

std::string zsh_completion(const std::vector<cli::Command>& commands) {
  const auto quoted = [](const std::string& text) { return "'" + replaced(text, '\'', R"('\'')") + "'"; };
  std::string names;
  std::string cases;
  for (const cli::Command& command : commands) {
    names += "\n    " + quoted(fmt::format("{}:{}", command.name, command.purpose));
    cases += fmt::format("  {}) _arguments '--help[Show the options]'", command.name);
    for (const jobs::Option& option : command.table->options()) {
      const std::vector<std::string> choices = choices_of(option);
      const std::string value = fmt::format(":{}:{}", escaped(option.value_name, ":"),
                                            choices.empty() ? "_files" : fmt::format("({})", fmt::join(choices, " ")));
      for (const std::string& name : split_list(cli::flags_of(option))) {
        const std::string help = fmt::format("*{}[{}]", name, escaped(cli::spell_for_command(option.help), "[]:\\"));
        cases += " \\\n    " + quoted(option.is_positional() ? (option.repeatable ? "*" : "") + value
                                                             : help + (option.is_flag() ? "" : value));
      }
    }
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef spillway
if ((CURRENT == 2)); then
  local -a jobs=({})
  _describe command jobs
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

}  // namespace
}  // namespace spillway

int main() try {
  const std::vector<spillway::cli::Command> commands = spillway::cli::make_commands();
  for (const auto& [name, describe] : {std::pair("spillway.1", &spillway::man_page),
                                       {"spillway.bash", &spillway::bash_completion},
                                       {"_spillway", &spillway::zsh_completion}}) {
    if (!(std::ofstream(name) << describe(commands) << std::flush))
      throw spillway::Error(std::string("cannot write ") + name);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

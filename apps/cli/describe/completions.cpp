#include <fmt/ranges.h>

#include "apps/cli/describe/escape.h"
#include "apps/cli/describe/pages.h"
#include "apps/jobs/simulate/simulate_options.h"

namespace spillway::describe {
namespace {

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

}  // namespace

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

}  // namespace spillway::describe

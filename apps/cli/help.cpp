// CLI11's own pages do not wrap, show required words as optional, and differ between its versions.
#include "apps/cli/commands.h"

#include <fmt/format.h>

#include <utility>

namespace spillway::cli {
namespace {

constexpr size_t kPageWidth = 100;
constexpr size_t kTextColumn = 30;

std::string entry(const std::string& term, const std::string& text, size_t text_column = kTextColumn) {
  std::string lines;
  std::string line = "  " + term;
  const auto end_line = [&] { lines += std::exchange(line, "") + '\n'; };
  if (line.size() + 1 >= text_column) end_line();
  for (const std::string& word : split_list(text, ' ')) {
    if (line.size() + 1 + word.size() > kPageWidth) end_line();
    line = fmt::format("{:{}} {}", line, text_column - 1, word);
  }
  end_line();
  return lines;
}

std::string term_of(const jobs::Option& option) {
  if (option.is_positional()) return flags_of(option);
  return flags_of(option) + (option.is_flag() ? "" : " " + option.value_name) + (option.repeatable ? " ..." : "");
}

}  // namespace

std::string usage_of(const Command& command) {
  std::string usage = fmt::format("Usage: spillway {}", command.name);
  for (const jobs::Option& option : command.table->options()) {
    if (option.required) {
      usage += " " + (option.is_positional() ? flag_of(option) : flag_of(option) + " " + option.value_name);
    } else if (option.is_positional()) {
      usage += fmt::format(" [{}{}]", flag_of(option), option.repeatable ? " ..." : "");
    }
  }
  return usage + " [OPTIONS]";
}

std::string program_help(const std::vector<Command>& commands) {
  constexpr size_t kPurposeColumn = 14;
  std::string page =
      "Spillway runs jobs that do not fit in memory, on a GPU or the CPU.\nUsage: spillway COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands) page += entry(command.name, command.purpose, kPurposeColumn);
  page += '\n' + entry("--help,-h", "This page; after a command, its options", kPurposeColumn);
  page += entry("--version", "The release, and the CUDA version and cards that it is built for", kPurposeColumn);
  return page + "\nExample:\n  spillway doctor\n";
}

std::string command_help(const Command& command) {
  std::string page = fmt::format("{}.\n{}\n", command.purpose, usage_of(command));
  std::string group;
  for (const jobs::Option& option : command.table->options()) {
    if (std::exchange(group, option.group) != option.group) page += fmt::format("\n{}:\n", spell_for_command(group));
    page += entry(term_of(option), spell_for_command(option.explanation()));
  }
  page += '\n' + entry("--help,-h", "This page");
  return page + fmt::format("\nExample:\n  spillway {} {}\n", command.name, command.example);
}

}  // namespace spillway::cli

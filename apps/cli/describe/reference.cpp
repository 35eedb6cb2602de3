#include <fmt/ranges.h>

#include <map>

#include "apps/cli/describe/escape.h"
#include "apps/cli/describe/pages.h"

namespace spillway::describe {
namespace {

constexpr std::string_view kIntroduction =
    R"(<!-- Do not edit this page. `cmake --build build --target reference` writes it from the option tables. -->
# Command reference

This page lists every command with every option, as `spillway COMMAND --help` does. The files in its examples stand for
your own. If Spillway is new to you, start with [the tutorial](tutorial/README.md).

| In an option | What to give |
|---|---|
| `ARRAY` | A file, and after a colon the name of an array in it, as in `data.h5:t2m`. [files.md](files.md) has the formats. |
| `SIZE` | For memory, a binary size such as `512M` or `1.5GiB`. For a grid, its cells, as in `84x84x40`. |
| `DURATION` | A time such as `90s`, `45min`, `6h` or `5d` |
| `N`, `X` | A whole number, and any number |
| `...` | One value or several |

The exit status is 0 when a job is done, 2 for wrong usage or unusable input, 75 when a job has stopped with a
checkpoint, and 1 for anything else.

| Command | Purpose |
|---|---|
)";

/// The options under one heading of a command's help.
struct OptionGroup {
  std::string heading;
  std::string rows{};
  std::vector<std::string> flags{};
};

std::string markdown(std::string_view text) { return escaped(cli::spell_for_command(text), "\\`*<[|$"); }

std::string link_to(std::string_view command) { return fmt::format("[`{0}`](#spillway-{0})", command); }

/// Such as "`--out PATH`, `-o`, `--output`".
std::string spellings_of(const jobs::Option& option) {
  std::vector<std::string> spellings = split_list(cli::flags_of(option));
  if (!option.is_positional() && !option.is_flag()) spellings[0] += " " + escaped(option.value_name, "|");
  if (option.repeatable) spellings[0] += " ...";
  return fmt::format("`{}`", fmt::join(spellings, "`, `"));
}

std::vector<OptionGroup> groups_of(const cli::Command& command) {
  std::vector<OptionGroup> groups;
  for (const jobs::Option& option : command.table->options()) {
    const std::string heading = markdown(option.group);
    if (groups.empty() || groups.back().heading != heading) groups.push_back({heading});
    groups.back().rows += fmt::format("| {} | {} |\n", spellings_of(option), markdown(option.explanation()));
    groups.back().flags.push_back(cli::flag_of(option));
  }
  return groups;
}

}  // namespace

std::string reference_page(const std::vector<cli::Command>& commands) {
  std::string page(kIntroduction);
  for (const cli::Command& command : commands)
    page += fmt::format("| {} | {} |\n", link_to(command.name), markdown(command.purpose));

  // Many commands share a whole group. Its table is printed for the first of them, and the others point there.
  std::map<std::string, std::string_view> first_command_with;
  for (const cli::Command& command : commands) {
    page += fmt::format("\n## spillway {0}\n\n{1}.\n\n```text\n{2}\n```\n\nFor example: `spillway {0} {3}`\n",
                        command.name, markdown(command.purpose), cli::usage_of(command), command.example);
    for (const OptionGroup& group : groups_of(command)) {
      page += fmt::format("\n### {}\n\n", group.heading);
      const auto [first, is_new] = first_command_with.emplace(group.rows, command.name);
      page += is_new ? "| Option | Meaning |\n|---|---|\n" + group.rows
                     : fmt::format("These are the same as for {}: `{}`.\n", link_to(first->second),
                                   fmt::join(group.flags, "`, `"));
    }
  }
  return page;
}

}  // namespace spillway::describe

#include <fmt/format.h>

#include <utility>

#include "apps/cli/describe/escape.h"
#include "apps/cli/describe/pages.h"
#include "engine/core/version.h"

namespace spillway::describe {
namespace {

std::string roff(std::string_view text) {
  return "\\&" + replaced(replaced(replaced(text, '\\', "\\e"), '-', "\\-"), '\'', "\\(aq");
}

}  // namespace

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

}  // namespace spillway::describe

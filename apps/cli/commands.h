#pragma once

#include "apps/cli/cli.h"
#include "engine/ranks/team.h"

namespace spillway::cli {

struct Command {
  const char* name;
  const char* purpose;
  const char* example;
  std::shared_ptr<const jobs::OptionTable> table;
  /// With the values that the table has set by then.
  std::function<void(const Terminal&, const StopFlag&, const std::shared_ptr<ranks::Team>&)> run;
};

std::vector<Command> make_commands();

/// What `spillway --help` prints.
std::string program_help(const std::vector<Command>& commands);

/// Such as "Usage: spillway stats ARRAY [OPTIONS]".
std::string usage_of(const Command& command);

std::string command_help(const Command& command);

}  // namespace spillway::cli

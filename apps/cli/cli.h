#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "engine/core/stop.h"

namespace spillway {

struct Terminal {
  std::ostream& out;
  std::ostream& err;
  int err_columns = 0;  ///< Zero unless `err` is a terminal.
};

/// The process's own streams.
Terminal standard_terminal();

/// "0.1.0"
const char* release_number();

/// Call it in a handler. Returns the exit status for the present exception, and what to tell the user.
std::pair<int, std::string> describe_failure();

/// Runs one command line, given without the program's name, and returns the exit status.
int run_cli(const std::vector<std::string>& arguments, const Terminal& terminal, const StopFlag& stop);

}  // namespace spillway

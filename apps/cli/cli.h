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

/// Runs one command line, given without the program's name, and returns the exit status.
int run_cli(const std::vector<std::string>& arguments, const Terminal& terminal, const StopFlag& stop);

}  // namespace spillway

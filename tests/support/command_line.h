// Runs command lines in this process.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/files.h"

namespace spillway::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// Splits at spaces outside single quotes. A word that begins with '@' names a file in `folder`.
Outcome run_command(const TemporaryFolder& folder, const std::string& line, int terminal_columns = 0);

/// The JSON summary of a command. Throws its message if it fails.
nlohmann::json summary_of(const TemporaryFolder& folder, const std::string& line);

/// The least value of `option`, as in "--ram 12MiB", that the command asks for when given far too little.
std::string least_budget(const TemporaryFolder& folder, const std::string& line, const std::string& option);

/// Passes if the command prints just one error, which has all of `parts`, and leaves nothing new in `folder`.
::testing::AssertionResult is_refused(const TemporaryFolder& folder, const std::string& line,
                                      const std::vector<std::string>& parts, int status = 2);

/// Writes x.npy and y.npy: noisy uint8 samples round one pattern for each of three classes.
void write_three_classes(const TemporaryFolder& folder, int64_t rows, int64_t features);

}  // namespace spillway::test

#include "tests/support/command_line.h"

#include <iomanip>
#include <random>
#include <sstream>

#include "apps/cli/cli.h"

namespace spillway::test {

Outcome run_command(const TemporaryFolder& folder, const std::string& line, int terminal_columns) {
  std::vector<std::string> arguments;
  std::istringstream words(line);
  for (std::string word; words >> std::quoted(word, '\'');) {
    arguments.push_back(word.starts_with('@') ? folder / word.substr(1) : word);
  }
  std::ostringstream out;
  std::ostringstream err;
  const int status = run_cli(arguments, {out, err, terminal_columns}, StopFlag());
  return {status, out.str(), err.str()};
}

nlohmann::json summary_of(const TemporaryFolder& folder, const std::string& line) {
  const Outcome outcome = run_command(folder, line + " --json --quiet");
  if (outcome.status != 0) throw std::runtime_error(line + ": " + outcome.err);
  return nlohmann::json::parse(outcome.out);
}

std::string least_budget(const TemporaryFolder& folder, const std::string& line, const std::string& option) {
  const std::string message = run_command(folder, line + " " + option + " 1KiB").err;
  const size_t start = message.find(option, message.find("at least"));
  if (start == std::string::npos) throw std::runtime_error("no least budget is named in: " + message);
  return " " + message.substr(start, message.find_first_of(",\n", start) - start);
}

::testing::AssertionResult is_refused(const TemporaryFolder& folder, const std::string& line,
                                      const std::vector<std::string>& parts, int status) {
  const std::vector<std::string> before = folder.names();
  const Outcome outcome = run_command(folder, line + " --quiet");
  const bool one_line =
      outcome.err.starts_with("spillway: error: ") && outcome.err.find('\n') + 1 == outcome.err.size();
  if (outcome.status != status || !one_line || !outcome.out.empty()) {
    return ::testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.out << outcome.err;
  }
  for (const std::string& part : parts) {
    if (::testing::AssertionResult found = contains(outcome.err, part); !found) return found;
  }
  return ::testing::AssertionResult(folder.names() == before) << "the folder's contents changed";
}

void write_three_classes(const TemporaryFolder& folder, int64_t rows, int64_t features) {
  std::mt19937 generator(rows);
  std::vector<uint8_t> x;
  std::vector<int64_t> y;
  for (int64_t row = 0; row < rows; ++row) {
    y.push_back(static_cast<int64_t>(generator() % 3));
    for (int64_t i = 0; i < features; ++i) x.push_back(generator() % 150 + (i % 3 == y.back() ? 100 : 0));
  }
  folder.write_npy("x.npy", {rows, features}, ElementType::u8, x);
  folder.write_npy("y.npy", {rows}, ElementType::i64, y);
}

}  // namespace spillway::test

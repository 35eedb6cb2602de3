#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace spillway::jobs {

/// A list of values, or else a range: of whole numbers to go through, or of any to draw from.
struct SweepAxis {
  std::string name;
  int64_t line = 0;
  std::vector<std::string> values{};
  double least = 0;
  double most = 0;
  bool logarithmic = false;
  bool whole = false;
};

/// The name and value of each axis.
using Choices = std::vector<std::pair<std::string, std::string>>;

struct ParameterSweep {
  /// Every point of the grid, or a sample that depends on the sweep alone, and that keeps its first points when
  /// `samples` grows. Without axes there is one, which is empty. Throws `InputError`.
  std::vector<Choices> points() const;

  std::vector<SweepAxis> axes;
  std::optional<int64_t> samples;
};

/// "lr-0.01_width-64", which is safe as part of a file's name.
std::string label_of(const Choices& choices);

/// Whether it is made of letters, digits, '-' and '_'.
bool is_plain_name(const std::string& name);

}  // namespace spillway::jobs

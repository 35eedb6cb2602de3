#pragma once

#include <array>

#include "apps/models/weather/direction.h"
#include "datasets/labels/stored_array.h"
#include "engine/core/parsing.h"

namespace spillway::models {

/// One frame of the fields of a file, on x, z and perhaps y, whose axes may have any order and direction. It throws
/// `InputError`, also for a grid that a model would have to move.
class StoredFrame {
 public:
  struct Wanted {
    std::string name;
    const char* units;
    Bounds bounds = kAnyNumber;
    bool is_difference = false;  ///< So that degrees Celsius are kelvins.
    bool may_lack_axes = false;  ///< It is then the same all along them.
  };

  /// A file that holds an ensemble needs a `member`.
  StoredFrame(const std::string& path, memory::Host& host, std::optional<int64_t> member);

  const std::string& path() const { return path_; }
  /// Those of the file, as the first of `names` that it holds shows them.
  labels::Attributes attributes(const std::vector<std::string>& names) const;
  /// Takes a variable on, if there is one, and gives its number. The first must have all of the axes.
  std::optional<size_t> add(const Wanted& wanted);
  /// Once all are added. It is the latest frame if `time` is empty.
  void choose_frame(const std::string& time);

  /// Fills lines along x.
  void read(size_t number, int64_t y_cell, Range levels, std::span<double> out) const;
  /// Shows `look` all lines of a variable, a few levels at one y at a time.
  void scan(size_t number, const std::function<void(Range levels, std::span<const double> lines)>& look) const;
  double greatest_size(size_t number) const;
  /// All that was converted, assumed or left out, for the user.
  std::string account() const;

  bool is_3d = false;
  int64_t members = 1;
  Direction x;
  Direction y;
  Direction z;
  double start_time = 0;
  std::optional<double> origin;  ///< The date of time 0, if it has one.
  ElementType type = ElementType::f32;
  std::vector<std::string> remarks;
  std::vector<std::string> unused;

 private:
  enum Which : uint8_t { kX, kY, kZ };

  struct Variable {
    Wanted wanted;
    std::shared_ptr<labels::StoredArray> array;
    double factor;
    double offset;
    std::array<std::optional<size_t>, 3> axes{};
    Box frame{};
  };

  void choose_member(Box& frame);
  /// `frame` is a box of the first variable.
  void locate(Variable& variable, const Box& frame) const;
  Direction direction(Which which, double lone_spacing);
  void check(const Variable& variable, int64_t y_cell, Range levels, std::span<const double> values) const;

  std::string path_;
  memory::Host& host_;
  std::optional<int64_t> member_;
  std::unique_ptr<labels::ArrayFile> file_;
  std::vector<Variable> variables_;
  std::array<bool, 3> is_reversed_{};
};

}  // namespace spillway::models

// Opens each file of a pattern once, and keeps what joining them needs to know.
#pragma once

#include "datasets/catalog/shards.h"
#include "engine/system/file.h"

namespace spillway::catalog {

struct Shard {
  std::string path;
  sys::FileStamp stamp;
  Shape shape;
  labels::Conversion to_common_units;
  std::function<std::shared_ptr<labels::StoredArray>()> open;
};

/// One coordinate as each file has it.
struct ShardCoordinate {
  const labels::Coordinate& first() const { return *of_files[0]; }

  /// All are in the same units. Files that agree with the first, or with the one before, share its entry.
  std::vector<std::shared_ptr<const labels::Coordinate>> of_files;
  ElementType type = ElementType::f64;  ///< It holds the values of all.
  bool varies = false;
  bool is_field = false;  ///< A term such as the surface pressure, which is too large to read unless it is wanted.
};

struct ShardSurvey {
  /// Throws the `InputError` for two files that do not belong together.
  [[noreturn]] void refuse_pair(size_t one, size_t other, const std::string& difference) const;

  std::vector<Shard> shards;  ///< Without those that hold no values.
  io::ArrayInfo info;         ///< That of the first, with a type that holds the values of all.
  io::ReadCosts costs;
  labels::ArrayNotes notes;                  ///< Those of the first, without attributes that another contradicts.
  std::vector<ShardCoordinate> coordinates;  ///< Those that every file has.
  bool is_one_variable = true;               ///< The array has the same name in every file.
  std::array<size_t, 64> workspaces{};       ///< Enough for any file to read 1, 2, 4, 8... elements.
};

ShardSurvey survey_shards(ShardPattern pattern, memory::Host& host);

}  // namespace spillway::catalog

// The fields of one parameter on one grid and one kind of level make an array, which cfgrib calls a hypercube.
#pragma once

#include <array>

#include "datasets/formats/grib/message.h"
#include "datasets/labels/variables.h"

namespace spillway::formats::grib {

struct FieldPlace {
  uint64_t offset;  ///< Of its message.
  uint32_t field;   ///< Within that.
};

/// How the numbers of a variable are had from messages.
struct Fields {
  const char* key = "values";
  Shape grid;  ///< The last axes of the variable.
  std::string grid_checksum;
  bool has_alternating_rows = false;
  std::string packing;
  size_t longest_bytes = 0;
  /// By their positions along the other axes, in C order. A position may have none.
  std::vector<std::pair<int64_t, FieldPlace>> places;
};

/// It has either values or fields.
struct GribVariable : labels::Variable {
  std::optional<labels::Values> values{};
  std::shared_ptr<const Fields> fields{};
};

struct Hypercube {
  GribVariable data;
  std::vector<GribVariable> coordinates;
  int repeat = 0;  ///< How many fields before its own have the same coordinates.
};

/// The keys along which fields are stacked, in the order of the axes.
inline constexpr std::array kStackingKeys{"number", "time", "step", "level", "directionNumber", "frequencyNumber"};

struct FieldRecord {
  /// Throws `InputError`.
  FieldRecord(const Message& message, FieldPlace where);

  FieldPlace place;
  std::array<double, kStackingKeys.size()> keys{};  ///< NaN for one that the message lacks.
};

/// `field` is a single one with its grid, and the records are of all that are like it. Those that repeat the
/// coordinates of an earlier one go to further hypercubes. `label` names the file.
std::vector<Hypercube> stack_fields(const Hypercube& field, const std::vector<FieldRecord>& records,
                                    const std::string& label);

}  // namespace spillway::formats::grib

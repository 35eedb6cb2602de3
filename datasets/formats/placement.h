// Where arrays and their labels go in a NetCDF, HDF5 or Zarr file, after the CF conventions.
#pragma once

#include "datasets/formats/array_writer.h"
#include "datasets/formats/inventory.h"

namespace spillway::formats {

struct PlannedArray : ArrayPlan {
  std::string path;
  bool has_values = true;  ///< Otherwise only its coordinates are written.
};

struct FilePlan {
  std::vector<PlannedArray> arrays;
  std::map<std::string, labels::Attributes> groups{};  ///< As in `Labels`.
  /// Of a file that is copied. Dimensions and coordinates then stay in their groups.
  Inventory source{};
  bool adds = false;  ///< There is a file of this format already, whose other contents are kept.
};

struct PlacedVariable {
  std::string path;
  std::vector<std::string> dimensions;  ///< Their paths. An HDF5 array without labels has none.
  Shape shape;
  ElementType type;
  labels::Attributes attributes;
  std::optional<labels::Values> values{};  ///< Unless it is one of the plan's arrays.
  Shape chunk{};
  io::Compression compression{};
  bool is_boolean = false;
  Shape shard{};

  bool is_text() const { return values && values->is_text(); }
  size_t chunk_bytes() const { return element_count(chunk) * size_of(type); }
};

/// What to take out of a file, and what to put in.
struct FileChanges {
  std::set<std::string> removed_variables;
  std::set<std::string> removed_dimensions;
  std::vector<std::pair<std::string, Dimension>> dimensions;
  std::vector<PlacedVariable> variables;
  std::map<std::string, labels::Attributes> groups;  ///< Attributes that are added or replaced.
};

/// Shares each dimension and coordinate that `earlier` or another array has alike, and gives the others free names,
/// such as "lat_2". With `names_all_axes`, even an array without labels gets dimensions. `label` names the file.
FileChanges place(const FilePlan& plan, Inventory earlier, bool names_all_axes, const std::string& label,
                  memory::Host& host);

/// Leaves at most one `_FillValue`, of the variable's own type. Any other marker stays as `missing_value`.
void settle_fill_value(PlacedVariable& variable);

/// Whether they have the same shape and the same numbers or texts, exactly.
bool are_equal(const labels::Values& first, const labels::Values& second);

/// The boxes of `Values::for_each_box`, so that each chunk is written once.
Shape coordinate_chunk(const Shape& shape);

/// About a megabyte, and whole along the last axes.
Shape default_chunk(const Shape& shape, ElementType type);

}  // namespace spillway::formats

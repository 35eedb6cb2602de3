#pragma once

#include "datasets/formats/format.h"

namespace spillway::catalog {

/// `FILE[:NAME]` as a result, whose format follows from its ending. Throws `InputError`.
struct ArrayTarget : formats::Destination {
  explicit ArrayTarget(const std::string& given);

  /// "a .csv, .h5[:NAME], .nc[:NAME], .zarr[:NAME] or .npy file"
  static std::string describe_endings();

  /// The nearest type that the format has.
  ElementType storable(ElementType type) const;
  /// Text may take more, and how much a compressed file takes cannot be known.
  size_t least_bytes(const formats::ArrayPlan& plan) const;
  /// An HDF5, NetCDF or Zarr file that is there keeps its other arrays.
  std::unique_ptr<formats::ArrayWriter> create(formats::ArrayPlan plan, memory::Host& host) const;
  /// The same for several arrays, in a format that `holds_several`. Without `keeps_others` the file is replaced.
  std::unique_ptr<formats::FileWriter> create(formats::FilePlan plan, bool keeps_others, memory::Host& host) const;

  const formats::Format* format = nullptr;
};

}  // namespace spillway::catalog

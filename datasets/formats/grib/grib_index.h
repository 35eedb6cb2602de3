#pragma once

#include "datasets/formats/grib/hypercube.h"
#include "engine/system/file.h"

namespace spillway::formats::grib {

/// The variables of a file. They are in the root if all agree on their coordinates, and otherwise in groups that are
/// named after their kinds of level.
struct Index {
  /// Charges a job for ecCodes, as reading this file needs it.
  void charge(LibraryCharge& library) const;

  std::map<std::string, GribVariable> variables;
  std::multimap<std::string, std::string> paths_by_name;  ///< Of the hypercubes in groups, but not of repeats.
  labels::Attributes attributes;
  std::map<int, int64_t> most_points;  ///< By edition.
};

/// Reads the keys of every message, unless the file is the last that was indexed. Throws `InputError`.
std::shared_ptr<const Index> index_file(const sys::File& file, const std::string& label, LibraryCharge& library,
                                        memory::Host& host);

}  // namespace spillway::formats::grib

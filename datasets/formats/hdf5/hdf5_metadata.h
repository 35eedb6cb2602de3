// Reads what describes the data sets of an HDF5 file. The caller holds the library's lock.
#pragma once

#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/labels/attributes.h"

namespace spillway::formats::hdf5 {

/// That of an enumeration's numbers, and otherwise the type itself.
Handle underlying_type(hid_t type);

/// Nothing unless it is a plain number.
std::optional<ElementType> number_type_of(hid_t type);

Shape shape_of_space(hid_t space);

/// Those that hold numbers or text, without the bookkeeping of HDF5, NetCDF and MATLAB.
labels::Attributes read_attributes(hid_t object);

/// Empty if there is none.
std::string text_attribute(hid_t object, const char* name);

/// Empty if they cannot be read.
std::vector<std::string> read_dataset_texts(hid_t dataset);

/// Names the axes of a file's data sets, as `labels::Variable` wants them.
class DimensionNames {
 public:
  /// For each axis: the path of its dimension scale, or else its label, or nothing.
  std::vector<std::string> of(hid_t dataset, const std::string& path, size_t rank);

 private:
  std::vector<std::vector<std::string>> scales_of(hid_t dataset, size_t rank);

  // The library searches the whole file for the path of a reference.
  std::map<std::pair<std::string, hobj_ref_t>, std::string> paths_;
};

}  // namespace spillway::formats::hdf5

#pragma once

#include <cstdint>
#include <filesystem>

#include "datasets/labels/attributes.h"

namespace spillway::formats {

/// A NetCDF-4 file that is being written. The library crashes when HDF5 fails to close a file for it, as on a full
/// disk, so this holds the HDF5 file too, and closes it last. Calls return NetCDF's status.
class NetcdfOutput {
 public:
  NetcdfOutput() = default;
  NetcdfOutput(const NetcdfOutput&) = delete;
  NetcdfOutput& operator=(const NetcdfOutput&) = delete;
  ~NetcdfOutput() { close(); }

  int create(const std::filesystem::path& path);
  int id() const { return id_; }
  int close();

 private:
  int id_ = -1;
  int64_t hdf5_file_ = -1;
};

int netcdf_type_of(ElementType type);

/// Returns NetCDF's status. A name that it forbids gets underscores, in place of the letters at fault or at its end.
int put_attributes(int group, int variable, const labels::Attributes& attributes);

}  // namespace spillway::formats

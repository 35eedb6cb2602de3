#pragma once

#include "datasets/labels/variables.h"
#include "engine/system/file.h"

namespace spillway::formats {

/// The signature may follow a user block, as in MATLAB's files.
bool looks_like_hdf5(const sys::File& file);

/// Whether an HDF5 file is NetCDF 4, by its name or by the library's mark.
bool follows_netcdf(const std::string& path);

/// The other files that an array is read from, or with an empty name any array: those that external links lead to,
/// the sources of a virtual data set, and raw files. There are none unless `path` is HDF5 and can be read.
std::vector<std::string> files_behind(const std::string& path, const std::string& array);

/// The data sets of an HDF5 file as they are stored. Dimension scales and labels name their axes.
class Hdf5Arrays : public labels::VariableFile {
 public:
  virtual bool is_virtual(const std::string& name) = 0;
};

/// `file` was opened by its path, which messages call it unless they are given a `label`.
std::unique_ptr<Hdf5Arrays> open_hdf5(std::shared_ptr<sys::File> file, const std::string& label = "");

/// The same, decoded and with their coordinates.
std::unique_ptr<labels::ArrayFile> open_hdf5(const std::shared_ptr<sys::File>& file, const std::string& label,
                                             memory::Host& host, io::Wholes wholes);

/// Lets HDF5 and NetCDF write in a folder even if its file system has no locks.
void prepare_to_write_in(const std::string& folder);

}  // namespace spillway::formats

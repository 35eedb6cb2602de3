#include "datasets/formats/netcdf/netcdf_output.h"

#include <netcdf.h>

#include <vector>

#include "datasets/formats/hdf5/hdf5_library.h"
#include "engine/core/lists.h"

namespace spillway::formats {
namespace {

std::vector<hid_t> open_hdf5_files() {
  std::vector<hid_t> files(std::max<ssize_t>(0, H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE)));
  if (!files.empty()) H5Fget_obj_ids(H5F_OBJ_ALL, H5F_OBJ_FILE, files.size(), files.data());
  return files;
}

}  // namespace

int NetcdfOutput::create(const std::filesystem::path& path) {
  const auto held = hdf5::lock();
  const std::vector<hid_t> before = open_hdf5_files();
  if (const int status = nc_create(path.c_str(), NC_NETCDF4 | NC_CLOBBER, &id_); status != NC_NOERR) {
    id_ = -1;
    return status;
  }
  std::vector<hid_t> added = open_hdf5_files();
  std::erase_if(added, [&](hid_t file) { return contains(before, file); });
  // More than one means that the host program opened a file meanwhile.
  if (added.size() == 1 && H5Iinc_ref(added[0]) > 0) hdf5_file_ = added[0];
  return NC_NOERR;
}

int NetcdfOutput::close() {
  if (id_ < 0) return NC_NOERR;
  const auto held = hdf5::lock();
  const int status = nc_close(std::exchange(id_, -1));
  const bool has_failed = hdf5_file_ >= 0 && H5Fclose(std::exchange(hdf5_file_, -1)) < 0;
  return status == NC_NOERR && has_failed ? NC_EHDFERR : status;
}

}  // namespace spillway::formats

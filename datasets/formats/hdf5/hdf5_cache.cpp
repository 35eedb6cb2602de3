#include "datasets/formats/hdf5/hdf5_cache.h"

#include "engine/core/lists.h"

namespace spillway::formats::hdf5 {
namespace {

template <class Get, class Set>
void resize_cache(hid_t owner, size_t bytes, Get get, Set set) {
  H5AC_cache_config_t metadata{};
  metadata.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  get(owner, &metadata);
  metadata.max_size = metadata.initial_size = metadata.min_size = bytes;
  metadata.set_initial_size = true;
  set(owner, &metadata);
}

std::vector<hid_t> open_files() {
  std::vector<hid_t> files(std::max<ssize_t>(0, H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE)));
  if (!files.empty()) H5Fget_obj_ids(H5F_OBJ_ALL, H5F_OBJ_FILE, files.size(), files.data());
  return files;
}

}  // namespace

void limit_metadata_cache(const Handle& access) { resize_cache(*access, kMiB, H5Pget_mdc_config, H5Pset_mdc_config); }

hid_t open_through_netcdf(const std::function<void()>& open) {
  constexpr size_t kBytes = 128 * kKiB;  // A job may have several such files, and goes through them in order.
  const std::vector<hid_t> before = open_files();
  open();
  std::vector<hid_t> added = open_files();
  std::erase_if(added, [&](hid_t file) { return contains(before, file); });
  if (added.size() != 1) return H5I_INVALID_HID;  // More would mean that the host program opened a file meanwhile.
  resize_cache(added[0], kBytes, H5Fget_mdc_config, H5Fset_mdc_config);
  return added[0];
}

}  // namespace spillway::formats::hdf5

#include "datasets/formats/hdf5/hdf5_opening.h"

#include "datasets/formats/hdf5/hdf5_cache.h"
#include "datasets/io/array_reader.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::formats::hdf5 {
namespace {

Handle file_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_cache(*access, 0, 1, 0, 0);  // Chunks are read whole and once, so a cache would only take memory.
  limit_metadata_cache(access);
  H5Pset_file_locking(*access, true, true);
  return access;
}

}  // namespace

Handle open_file(const std::string& path) {
  const Handle access = file_access();
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access));
  if (file) return file;
  const std::string reason = last_error();
  const auto mentions = [&](const char* words) { return reason.find(words) != std::string::npos; };
  if (mentions("errno = 11") || mentions("already open for write"))
    refuse("{} is open for writing in another program; close it there first", path);
  if (mentions("errno = 13")) refuse("cannot open {}; check its permissions", path);
  if (mentions("errno = 24")) throw Error(fmt::format("cannot open {}: too many open files; raise 'ulimit -n'", path));
  if (mentions("lock")) {  // Network file systems may have no locks at all.
    H5Pset_file_locking(*access, false, true);
    file = Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access));
  }
  if (!file) io::refuse_damaged(path, "HDF5 reports: " + reason);
  return file;
}

std::string file_name_of(hid_t object) {
  return fetch_text([&](char* text, size_t room) { H5Fget_name(object, text, room); });
}

Handle open_object(hid_t file, const std::string& name, std::vector<std::string>& files) {
  const H5L_elink_traverse_t note_parent = [](const char* parent, const char*, const char*, const char*, unsigned*,
                                              hid_t, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(parent);
    return 0;
  };
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_elink_cb(*access, note_parent, &files);
  Handle object(H5Oopen(file, name.c_str(), *access));
  if (object) files.push_back(file_name_of(*object));
  return object;
}

std::vector<std::string> dataset_names(hid_t file) {
  std::vector<std::string> found;
  const H5L_iterate_t add_dataset = [](hid_t root, const char* name, const H5L_info_t*, void* list) -> herr_t {
    const Handle object(H5Oopen(root, name, H5P_DEFAULT));
    if (object && H5Iget_type(*object) == H5I_DATASET) static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add_dataset, &found);
  return found;
}

}  // namespace spillway::formats::hdf5

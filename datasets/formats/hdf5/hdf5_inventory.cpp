#include "datasets/formats/hdf5/hdf5_inventory.h"

#include <hdf5_hl.h>

#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_opening.h"

namespace spillway::formats::hdf5 {
namespace {

void add_dimensions_of(hid_t file, const std::string& name, Inventory& inventory) {
  const Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  if (file_name_of(*dataset) != file_name_of(file)) return;
  const Handle space(H5Dget_space(*dataset));
  std::vector<std::string> dimensions;
  if (H5DSis_scale(*dataset) > 0 && H5Sget_simple_extent_ndims(*space) == 1) {
    inventory.dimensions[name] = {H5Sget_simple_extent_npoints(*space)};
    dimensions.push_back(name);
  }
  for (const auto& [axis, scale] : scales_of(*dataset)) dimensions.push_back(scale);
  if (inventory.variables.contains(name)) inventory.variables[name] = std::move(dimensions);
}

}  // namespace

Inventory take_inventory(const std::string& path, sys::Traffic& traffic) {
  Inventory inventory{.file = open_hdf5(sys::File::open_input(path, traffic))};
  for (const std::string& name : inventory.file->names()) inventory.variables[name];
  const Handle file = open_file(path);
  for (const std::string& name : dataset_names(*file)) add_dimensions_of(*file, name, inventory);
  for (auto& [name, dimensions] : inventory.variables)
    std::erase_if(dimensions, [&](const std::string& scale) { return !inventory.dimensions.contains(scale); });
  const H5L_iterate_t add_group = [](hid_t root, const char* name, const H5L_info_t*, void* groups) -> herr_t {
    if (Handle(H5Gopen2(root, name, H5P_DEFAULT)))
      static_cast<std::set<std::string>*>(groups)->insert(name + std::string("/"));
    return 0;
  };
  H5Lvisit(*file, H5_INDEX_NAME, H5_ITER_INC, add_group, &inventory.groups);
  return inventory;
}

std::vector<std::pair<unsigned, std::string>> scales_of(hid_t dataset) {
  using Scales = std::vector<std::pair<unsigned, std::string>>;
  const H5DS_iterate_t add = [](hid_t, unsigned axis, hid_t scale, void* list) -> herr_t {
    const std::string path = fetch_text([&](char* text, size_t room) { H5Iget_name(scale, text, room); });
    if (!path.empty()) static_cast<Scales*>(list)->emplace_back(axis, path.substr(1));
    return 0;
  };
  Scales scales;
  if (H5Aexists(dataset, "DIMENSION_LIST") <= 0) return scales;
  const int rank = H5Sget_simple_extent_ndims(*Handle(H5Dget_space(dataset)));
  for (int axis = 0; axis < rank; ++axis) H5DSiterate_scales(dataset, axis, nullptr, add, &scales);
  return scales;
}

}  // namespace spillway::formats::hdf5

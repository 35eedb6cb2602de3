#include <hdf5_hl.h>

#include <algorithm>

#include "datasets/formats/format.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_filters.h"
#include "datasets/formats/hdf5/hdf5_inventory.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/formats/hdf5/hdf5_output.h"
#include "datasets/formats/placement.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

/// Throws `InputError` if writing the array would change another file.
void require_own_place(hid_t file, const std::string& label, const std::filesystem::path& name) {
  for (std::filesystem::path group = name.parent_path(); group.has_filename(); group = group.parent_path()) {
    std::vector<std::string> files;
    const hdf5::Handle object = hdf5::open_object(file, group, files);
    if (files.size() > (object ? 1 : 0)) {
      refuse("{}:{} is a link to another file; write to that file, or choose another name", label, group.string());
    }
    if (object && H5Iget_type(*object) != H5I_GROUP)
      refuse("{}:{} is no group; choose another name", label, group.string());
  }
}

/// Whether the file holds anything that the changes neither take out nor replace.
bool has_more_to_keep(const std::string& path, FileChanges changes) {
  const hdf5::Handle file = hdf5::open_file(path);
  hsize_t user_block = 0;
  H5Pget_userblock(*hdf5::Handle(H5Fget_create_plist(*file)), &user_block);
  changes.removed_variables.merge(changes.removed_dimensions);
  const H5L_iterate_t link_stays = [](hid_t, const char* name, const H5L_info_t*, void* removed) -> herr_t {
    return static_cast<std::set<std::string>*>(removed)->contains(name) ? 0 : 1;
  };
  const H5A_operator2_t attribute_stays = [](hid_t, const char* name, const H5A_info_t*, void* replaced) -> herr_t {
    return static_cast<labels::Attributes*>(replaced)->has(name) ? 0 : 1;
  };
  return user_block > 0 ||
         H5Literate(*file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, link_stays, &changes.removed_variables) != 0 ||
         H5Aiterate2(*file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, attribute_stays, &changes.groups[""]) != 0;
}

/// As h5py writes it.
hdf5::Handle boolean_type() {
  hdf5::Handle type(H5Tenum_create(H5T_NATIVE_INT8));
  for (const int8_t value : {0, 1}) H5Tenum_insert(*type, value == 0 ? "FALSE" : "TRUE", &value);
  return type;
}

/// Makes the data sets. A dimension is a dimension scale, which without a coordinate has no values, as in
/// NetCDF-4.
class Hdf5Definer {
 public:
  explicit Hdf5Definer(const hdf5::Output& file) : file_(file) { H5Pset_create_intermediate_group(*links_, 1); }

  void define(const FileChanges& changes) {
    // The new arrays get the space of those that they replace.
    for (const std::string& path : changes.removed_variables) remove(path);
    for (const std::string& path : changes.removed_dimensions) remove(path);
    for (const PlacedVariable& variable : changes.variables) remove(variable.path);

    for (const PlacedVariable& variable : changes.variables) define_variable(variable);
    for (const auto& [path, dimension] : changes.dimensions) {
      if (open(path)) continue;
      const hdf5::Handle bare = create({path, {}, {dimension.length}, ElementType::f32, {}});
      const std::string name =
          fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", dimension.length);
      file_.check(H5DSset_scale(*bare, name.c_str()));
    }
    for (const Attachment& link : attachments_) {
      const hdf5::Handle user = open(link.user);
      const hdf5::Handle scale = open(link.scale);
      if (!user || !scale || H5DSis_scale(*scale) <= 0) continue;
      file_.check(H5DSattach_scale(*user, *scale, link.axis));
      if (link.is_new) file_.check(H5DSset_label(*user, link.axis, labels::base_name(link.scale).c_str()));
    }
    for (const auto& [path, attributes] : changes.groups) {
      hdf5::Handle group(H5Gopen2(file_.id(), ("/" + path).c_str(), H5P_DEFAULT));
      if (!group)
        group = hdf5::Handle(file_.check(H5Gcreate2(file_.id(), path.c_str(), *links_, H5P_DEFAULT, H5P_DEFAULT)));
      file_.put_attributes(*group, attributes);
    }
  }

 private:
  struct Attachment {
    std::string user;
    unsigned axis;
    std::string scale;
    bool is_new;
  };

  hdf5::Handle open(const std::string& path) const {
    return hdf5::Handle(H5Dopen2(file_.id(), path.c_str(), H5P_DEFAULT));
  }

  bool is_last_link(const std::string& path) const {
    H5G_stat_t object{};
    return H5Gget_objinfo(file_.id(), path.c_str(), false, &object) >= 0 && object.type == H5G_DATASET &&
           object.nlink == 1;
  }

  /// Data sets and their scales refer to each other. Those that stay get the scale that takes this one's place.
  void remove(const std::string& path) {
    if (H5Lexists(file_.id(), path.c_str(), H5P_DEFAULT) <= 0) return;
    if (is_last_link(path)) {
      const hdf5::Handle dataset = open(path);
      for (const auto& [axis, scale] : hdf5::scales_of(*dataset)) H5DSdetach_scale(*dataset, *open(scale), axis);
      if (H5Aexists(*dataset, "REFERENCE_LIST") > 0) detach_users(path, *dataset);
    }
    std::erase_if(attachments_, [&](const Attachment& link) { return link.user == path; });
    file_.check(H5Ldelete(file_.id(), path.c_str(), H5P_DEFAULT));
  }

  void detach_users(const std::string& path, hid_t scale) {
    for (const std::string& name : hdf5::dataset_names(file_.id())) {
      const hdf5::Handle user = open(name);
      if (hdf5::file_name_of(*user) != hdf5::file_name_of(scale)) continue;
      for (const auto& [axis, other] : hdf5::scales_of(*user)) {
        if (other == path && H5DSdetach_scale(*user, scale, axis) >= 0)
          attachments_.push_back({name, axis, path, false});
      }
    }
  }

  hdf5::Handle create(const PlacedVariable& variable) const {
    const hdf5::Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(*creation, false);
    const std::vector<hsize_t> chunk(variable.chunk.begin(), variable.chunk.end());
    if (!chunk.empty()) H5Pset_chunk(*creation, static_cast<int>(chunk.size()), chunk.data());
    if (variable.compression.shuffles) H5Pset_shuffle(*creation);
    if (variable.compression) {
      const hdf5::Filter filter =
          hdf5::filter_for(variable.compression, size_of(variable.type), variable.chunk_bytes());
      file_.check(
          H5Pset_filter(*creation, filter.id, H5Z_FLAG_OPTIONAL, filter.parameters.size(), filter.parameters.data()));
    }
    // An attribute of more than 64 KiB needs the newer kind of header, which this brings about.
    constexpr size_t kMostPlainValues = 2048;
    const auto is_long = [](const auto& entry) { return entry.second.values.size() > kMostPlainValues; };
    if (std::ranges::any_of(variable.attributes.numbers, is_long))
      H5Pset_attr_creation_order(*creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    hdf5::Handle type =
        variable.is_text() ? hdf5::text_type() : hdf5::Handle(H5Tcopy(hdf5::native_type_of(variable.type)));
    if (variable.is_boolean) type = boolean_type();
    return hdf5::Handle(file_.check(H5Dcreate2(file_.id(), variable.path.c_str(), *type,
                                               *hdf5::space_of(variable.shape), *links_, *creation, H5P_DEFAULT)));
  }

  void define_variable(const PlacedVariable& variable) {
    const hdf5::Handle dataset = create(variable);
    labels::Attributes attributes = variable.attributes;
    const bool is_scale = variable.dimensions == std::vector{variable.path};
    if (is_scale) attributes.erase({"CLASS", "NAME"});
    file_.put_attributes(*dataset, attributes);
    if (is_scale)
      return static_cast<void>(file_.check(H5DSset_scale(*dataset, labels::base_name(variable.path).c_str())));
    for (unsigned axis = 0; axis < variable.dimensions.size(); ++axis)
      attachments_.push_back({variable.path, axis, variable.dimensions[axis], true});
  }

  const hdf5::Output& file_;
  hdf5::Handle links_{H5Pcreate(H5P_LINK_CREATE)};
  std::vector<Attachment> attachments_;
};

FileChanges define_hdf5(sys::OutputFile& output, const FilePlan& plan, memory::Host& host) {
  const auto held = hdf5::lock();
  const std::string path = output.label();
  if (plan.adds) {
    const hdf5::Handle earlier = hdf5::open_file(path);
    for (const PlannedArray& array : plan.arrays) require_own_place(*earlier, path, array.path);
    for (const auto& [group, attributes] : plan.groups) require_own_place(*earlier, path, group);
  }
  FileChanges changes =
      place(plan, plan.adds ? hdf5::take_inventory(path, host.traffic) : Inventory(), false, path, host);
  const bool copies = plan.adds && has_more_to_keep(path, changes);
  if (copies) hdf5::copy_bytes(path, output, host);
  hdf5::Output file(output, copies ? hdf5::Output::Mode::change : hdf5::Output::Mode::create);
  Hdf5Definer(file).define(changes);
  file.close();
  return changes;
}

const Registered<Format> hdf5_format({
    .name = "HDF5",
    .doubt = 3,  // NetCDF-4 is HDF5 too.
    .recognises = [](const InputFile& input) { return looks_like_hdf5(*input.file); },
    .open = [](const InputFile& input) { return open_hdf5(input.file, input.label, input.host, input.options.wholes); },
    .endings = {"h5", "hdf5"},
    .has_names = true,
    .holds_several = true,
    .define = define_hdf5,
});

}  // namespace
}  // namespace spillway::formats

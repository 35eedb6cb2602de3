#include "datasets/formats/zarr/zarr_earlier.h"

#include "datasets/formats/zarr/zarr_json.h"
#include "datasets/formats/zarr/zarr_nodes.h"
#include "datasets/formats/zarr/zarr_store.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats::zarr {
namespace {

/// "a" for "a/b", and the root's empty name for "a".
std::string parent_of(const std::string& name) { return std::filesystem::path(name).parent_path(); }

/// A folder that is no node may hold anything, and one that is a link belongs to another store too.
void require_own_folders(const std::filesystem::path& store, std::string name) {
  for (std::error_code ignored; !name.empty(); name = parent_of(name)) {
    const std::filesystem::path place = store / name;
    if (std::filesystem::is_symlink(place, ignored))
      refuse("{} is a link; write to where it leads, or choose another name", place.string());
    if (sys::is_there(place) && !is_zarr(place))
      refuse("{} is no part of the store, and would be lost; move it, or choose another name", place.string());
  }
}

}  // namespace

EarlierStore::EarlierStore(const std::string& path, const FilePlan& plan, memory::Host& host) : path_(path) {
  const int wanted = plan.arrays.empty() ? 0 : plan.arrays[0].zarr_format.value_or(0);
  if (sys::is_there(path) && !sys::is_folder(path))
    refuse("{} is a file, and a Zarr store is a folder; remove it, or choose another name", path);
  int found = 3;
  for_each_node(path, [&](Node node) {
    if (node.name.empty()) found = node.version;
    node.is_array ? void(arrays_.insert(node.name)) : void(groups_[node.name] = std::move(node.document));
  });
  if (arrays_.contains(""))
    refuse("{} is one array, and no group that could take another; remove it, or choose another name", path);
  keeps_arrays_ = plan.adds && !groups_.empty();
  if (keeps_arrays_ && wanted != 0 && found != wanted)
    refuse("{} is Zarr {}, and keeps that version; leave out ``zarr-format``, or choose another name", path, found);
  version_ = wanted != 0 ? wanted : found;
  if (keeps_arrays_) inventory_ = inventory_by_names(open_zarr_variables(path, host.traffic));
  for (const auto& [name, document] : groups_) {
    if (keeps_arrays_ && !name.empty()) inventory_.groups.insert(name + "/");
  }
}

void EarlierStore::require_room_for(const FileChanges& changes) const {
  for (const PlacedVariable& variable : changes.variables) require_own_folders(path_, variable.path);
  for (const auto& [group, attributes] : changes.groups) require_own_folders(path_, parent_of(group));
}

std::map<std::string, io::Json> EarlierStore::changed_groups(const FileChanges& changes) const {
  std::map<std::string, io::Json> changed;
  const auto add_with_parents = [&](std::string name) {
    for (; !changed.contains(name); name = parent_of(name)) {
      io::Json fresh{{"zarr_format", version_}, {"attributes", io::Json::object()}};
      if (version_ == 3) fresh["node_type"] = "group";
      changed[name] = keeps_arrays_ && groups_.contains(name) ? groups_.at(name) : fresh;
    }
  };
  add_with_parents("");
  for (const PlacedVariable& variable : changes.variables) add_with_parents(parent_of(variable.path));
  for (const std::string& name : changes.removed_variables) add_with_parents(parent_of(name));
  for (const auto& [group, attributes] : changes.groups) {
    add_with_parents(parent_of(group));  // It ends in a slash.
    changed.at(parent_of(group))["attributes"].update(json_of(attributes));
  }
  return changed;
}

void EarlierStore::hand_over(sys::OutputTree& tree, const FileChanges& changes,
                             const std::vector<std::string>& groups) const {
  constexpr std::array<std::string_view, 4> kOfGroup{"zarr.json", ".zgroup", ".zattrs", ".zmetadata"};
  std::set<std::string> gone = keeps_arrays_ ? changes.removed_variables : arrays_;
  for (const PlacedVariable& variable : changes.variables) gone.insert(variable.path);
  tree.keep_earlier([&](const std::string& name) {
    if (!contains(kOfGroup, labels::base_name(name))) return !gone.contains(name);
    const std::string group = parent_of(name);
    return !contains(groups, group) && (keeps_arrays_ || !groups_.contains(group));
  });
}

}  // namespace spillway::formats::zarr

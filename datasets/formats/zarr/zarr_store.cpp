#include "datasets/formats/zarr/zarr_store.h"

#include "datasets/formats/format.h"
#include "datasets/formats/zarr/zarr_array.h"
#include "datasets/formats/zarr/zarr_json.h"
#include "datasets/formats/zarr/zarr_nodes.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace zarr {
namespace {

class Store final : public labels::VariableFile {
 public:
  Store(const std::string& path, sys::Traffic& traffic) : path_(path), traffic_(traffic) {
    for_each_node(path, [&](Node node) {
      if (!node.is_array) {
        groups_[node.name + (node.name.empty() ? "" : "/")] = attributes_from(node.document["attributes"]);
        return;
      }
      const std::string label = node.name.empty() ? path : path + ":" + node.name;
      arrays_[node.name] = std::make_shared<ArrayFolder>(ArrayFolder{
          parse_layout(node.document, node.name, label), label, node.file.parent_path(), node.file, node.stamp});
    });
  }

  std::vector<std::string> names() override { return keys_of(arrays_); }
  bool offers(const std::string& name) override {
    return arrays_.contains(name) && !arrays_.at(name)->layout.is_text();
  }

  std::optional<labels::Variable> describe(const std::string& name) override {
    if (!arrays_.contains(name) || arrays_.at(name)->layout.holds == Layout::Holds::other) return std::nullopt;
    return arrays_.at(name)->layout.variable;
  }

  std::shared_ptr<labels::StoredArray> open_stored(const std::string& name) override {
    if (!arrays_.contains(name)) return nullptr;
    const auto open = [folder = arrays_.at(name), &traffic = traffic_] { return open_numbers(folder, traffic); };
    std::shared_ptr<labels::StoredArray> array = open();
    array->shortcut = {path_, open};
    return array;
  }

  std::vector<std::string> read_texts(const labels::Variable& variable) override {
    return read_all_texts(arrays_.at(variable.name), traffic_);
  }

  labels::Attributes group_attributes(const std::string& group) override {
    return groups_.contains(group) ? groups_.at(group) : labels::Attributes();
  }

 private:
  std::string path_;
  sys::Traffic& traffic_;
  std::map<std::string, std::shared_ptr<const ArrayFolder>> arrays_;
  std::map<std::string, labels::Attributes> groups_;
};

/// The key of a chunk has a part for each axis, and a link that leads back up would add more without end.
void visit_files(const std::filesystem::path& folder, int depth, const std::function<void(const std::string&)>& visit) {
  for (const std::string& name : entries_of(folder)) {
    if (sys::is_plain_file(folder / name)) {
      visit(folder / name);
    } else if (depth > 0 && sys::is_folder(folder / name)) {
      visit_files(folder / name, depth - 1, visit);
    }
  }
}

}  // namespace
}  // namespace zarr

bool is_zarr(const std::filesystem::path& path) { return !path.empty() && !zarr::document_in(path).empty(); }

std::shared_ptr<labels::VariableFile> open_zarr_variables(const std::string& path, sys::Traffic& traffic) {
  return std::make_shared<zarr::Store>(path, traffic);
}

std::unique_ptr<labels::ArrayFile> open_zarr(const std::string& path, memory::Host& host, io::Wholes wholes) {
  if (!is_zarr(path)) {
    refuse("{} is a folder without the zarr.json, .zgroup or .zarray of a Zarr store; name a file or a store", path);
  }
  const std::shared_ptr<labels::VariableFile> store = open_zarr_variables(path, host.traffic);
  std::unique_ptr<labels::ArrayFile> arrays = labels::labelled_arrays(store, path, host, wholes);
  return contains(store->names(), "") ? lone_array(arrays->open("")) : std::move(arrays);
}

void for_each_zarr_file(const std::string& path, const std::string& array,
                        const std::function<void(const std::string&)>& visit) {
  sys::Traffic uncounted;
  std::optional<zarr::Store> store;
  try {
    store.emplace(path, uncounted);
  } catch (const InputError&) {
    return visit(zarr::document_in(path));  // Whoever reads the array says what is wrong with it.
  }
  const std::optional<labels::Variable> named = store->describe(array.substr(array.starts_with('/') ? 1 : 0));
  std::vector<std::string> wanted = named ? labels::companions_of(*store, *named) : store->names();
  named ? wanted.push_back(named->name) : visit(zarr::document_in(path));
  for (const std::string& name : std::set(wanted.begin(), wanted.end())) {
    const auto axes = static_cast<int>(store->describe(name).value_or(labels::Variable()).shape.size());
    zarr::visit_files(std::filesystem::path(path) / name, axes, visit);
  }
}

}  // namespace spillway::formats

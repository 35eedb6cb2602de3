#include "datasets/formats/zarr/zarr_nodes.h"

#include "datasets/formats/zarr/zarr_json.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats::zarr {
namespace {

namespace fs = std::filesystem;

Node read_node(const fs::path& file, const std::string& name) {
  Node node{name, file.filename() == ".zarray", file.filename() == "zarr.json" ? 3 : 2, {},
            file, sys::FileStamp::of(file)};
  node.document = read_document(file);
  if (const io::Json& version = node.document["zarr_format"]; version != node.version) {
    refuse("{} has the zarr_format {} in place of {}; save the store again as Zarr 2 or 3", file.string(),
           io::json_text(version), node.version);
  }
  if (node.version == 2) {
    node.document["attributes"] = read_document(file.parent_path() / ".zattrs");
  } else {
    node.is_array = node.document["node_type"] == "array";
    if (!node.is_array && node.document["node_type"] != "group")
      refuse("{} describes neither an array nor a group; save the store again", file.string());
    node.document.erase("consolidated_metadata");
  }
  if (!node.document["attributes"].is_object()) node.document["attributes"] = io::Json::object();
  return node;
}

void visit_nodes(const fs::path& folder, const std::string& name, std::vector<fs::path> ancestors,
                 const std::function<void(Node)>& visit) {
  const fs::path file = document_in(folder);
  std::error_code ignored;
  const fs::path real = fs::canonical(folder, ignored);
  if (file.empty() || contains(ancestors, real)) return;  // A link may lead back up.
  ancestors.push_back(real);
  Node node = read_node(file, name);
  const bool is_array = node.is_array;
  visit(std::move(node));
  for (const std::string& child : is_array ? std::vector<std::string>() : entries_of(folder))
    visit_nodes(folder / child, fs::path(name) / child, ancestors, visit);
}

}  // namespace

fs::path document_in(const fs::path& folder) {
  for (const char* name : {"zarr.json", ".zarray", ".zgroup"}) {
    if (sys::is_plain_file(folder / name)) return folder / name;
  }
  return {};
}

void for_each_node(const fs::path& store, const std::function<void(Node)>& visit) { visit_nodes(store, "", {}, visit); }

std::vector<std::string> entries_of(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure); entry != fs::directory_iterator(); entry.increment(failure))
    names.push_back(entry->path().filename());
  if (failure) refuse("cannot list {}: {}; check its permissions", folder.string(), failure.message());
  std::ranges::sort(names);
  return names;
}

}  // namespace spillway::formats::zarr

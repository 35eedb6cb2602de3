#include "datasets/formats/zarr/zarr_documents.h"

#include <cmath>

#include "datasets/formats/zarr/zarr_json.h"
#include "datasets/formats/zarr/zarr_nodes.h"
#include "datasets/formats/zarr/zarr_types.h"
#include "engine/core/lists.h"

namespace spillway::formats::zarr {
namespace {

using io::Json;

Json extension(const char* name, Json settings = Json::object()) {
  return {{"name", name}, {"configuration", std::move(settings)}};
}

Json compressor_of_version_2(const io::Compression& how) {
  if (!how) return nullptr;
  if (how.codec != io::Codec::blosc)
    return {{"id", how.codec == io::Codec::zstd ? "zstd" : "gzip"}, {"level", how.level}};
  return {{"id", "blosc"}, {"cname", "lz4"}, {"clevel", how.level}, {"shuffle", 1}, {"blocksize", 0}};
}

Json codecs_of_version_3(const PlacedVariable& variable) {
  const io::Compression& how = variable.compression;
  const Json little_endian = extension("bytes", {{"endian", "little"}});
  Json codecs = Json::array({variable.is_text() ? extension("vlen-utf8") : little_endian});
  if (how.codec == io::Codec::gzip) codecs.push_back(extension("gzip", {{"level", how.level}}));
  if (how.codec == io::Codec::zstd) codecs.push_back(extension("zstd", {{"level", how.level}, {"checksum", true}}));
  if (how.codec == io::Codec::blosc) {
    codecs.push_back(extension("blosc", {{"cname", "lz4"},
                                         {"clevel", how.level},
                                         {"shuffle", "shuffle"},
                                         {"typesize", size_of(variable.type)},
                                         {"blocksize", 0}}));
  }
  if (variable.shard.empty()) return codecs;
  const Json index = Json::array({little_endian, {{"name", "crc32c"}}});
  return Json::array({extension(
      "sharding_indexed",
      {{"chunk_shape", variable.chunk}, {"codecs", codecs}, {"index_codecs", index}, {"index_location", "start"}})});
}

/// Null where no value is marked as missing.
Json fill_value_of(const PlacedVariable& variable) {
  const std::vector<labels::Number> markers = variable.attributes.all_numbers("_FillValue");
  if (variable.is_text() || variable.is_boolean || (markers.empty() && !is_floating(variable.type))) return nullptr;
  const labels::Number marker = markers.empty() ? NAN : markers[0];
  if (std::isinf(marker)) return marker > 0 ? "Infinity" : "-Infinity";
  return std::isnan(marker) ? Json("NaN") : json_of(marker, variable.type);
}

/// The files that hold a node's metadata, by their names within the store.
Json files_of(const std::string& name, Json document, bool is_array) {
  const std::string folder = name.empty() ? "" : name + "/";
  if (document["zarr_format"] == 3) return {{folder + "zarr.json", std::move(document)}};
  Json attributes = std::move(document["attributes"]);
  document.erase("attributes");
  return {{folder + (is_array ? ".zarray" : ".zgroup"), std::move(document)},
          {folder + ".zattrs", std::move(attributes)}};
}

void write_document(sys::OutputTree& tree, const std::string& name, const Json& document) {
  const std::string text = document_text(document);
  tree.edit(name, [&](sys::File& file) {
    file.resize(0);
    file.write(0, std::as_bytes(std::span(text)));
  });
}

}  // namespace

Json array_document(const PlacedVariable& variable, int version) {
  const std::vector<std::string> dimensions = collect(variable.dimensions, labels::base_name);
  Json fill = fill_value_of(variable);
  Json attributes = json_of(variable.attributes);
  attributes.erase("_FillValue");
  attributes.erase("_ARRAY_DIMENSIONS");
  if (version == 2) {
    attributes["_ARRAY_DIMENSIONS"] = dimensions;
    return {{"zarr_format", 2},
            {"shape", variable.shape},
            {"chunks", variable.chunk},
            {"dtype", variable.is_text() ? "|O" : (variable.is_boolean ? "|b1" : dtype_of(variable.type))},
            {"fill_value", fill},
            {"order", "C"},
            {"filters", variable.is_text() ? Json::array({{{"id", "vlen-utf8"}}}) : Json()},
            {"compressor", compressor_of_version_2(variable.compression)},
            {"attributes", attributes}};
  }
  if (const std::optional<double> marker = variable.attributes.number("_FillValue"); marker && !fill.is_null())
    attributes["_FillValue"] = is_floating(variable.type) ? Json(base64_of(*marker)) : fill;
  if (fill.is_null()) fill = variable.is_text() ? Json("") : (variable.is_boolean ? Json(false) : Json(0));
  return {
      {"zarr_format", 3},
      {"node_type", "array"},
      {"shape", variable.shape},
      {"data_type", variable.is_text() ? "string" : (variable.is_boolean ? "bool" : name_of(variable.type))},
      {"chunk_grid", extension("regular", {{"chunk_shape", variable.shard.empty() ? variable.chunk : variable.shard}})},
      {"chunk_key_encoding", extension("default", {{"separator", "/"}})},
      {"fill_value", fill},
      {"codecs", codecs_of_version_3(variable)},
      {"dimension_names", dimensions},
      {"attributes", attributes}};
}

void write_node(sys::OutputTree& tree, const std::string& name, Json document, bool is_array) {
  const Json files = files_of(name, std::move(document), is_array);
  for (const auto& file : files.items()) write_document(tree, file.key(), file.value());
}

void write_consolidated_root(sys::OutputTree& tree, Json root) {
  write_node(tree, "", root, false);
  const bool is_version_2 = root["zarr_format"] == 2;
  Json all = Json::object();
  for_each_node(tree.temporary_path(), [&](Node node) {
    if (node.version != root["zarr_format"]) return;
    if (is_version_2) return all.update(files_of(node.name, std::move(node.document), node.is_array));
    if (!node.name.empty()) all[node.name] = std::move(node.document);
  });
  if (is_version_2) return write_document(tree, ".zmetadata", {{"metadata", all}, {"zarr_consolidated_format", 1}});
  root["consolidated_metadata"] = {{"kind", "inline"}, {"must_understand", false}, {"metadata", all}};
  write_node(tree, "", root, false);
}

}  // namespace spillway::formats::zarr

#include "datasets/formats/zarr/zarr_layout.h"

#include <fmt/format.h>
#include <numeric>

#include "datasets/formats/zarr/zarr_json.h"
#include "datasets/formats/zarr/zarr_types.h"
#include "engine/core/lists.h"

namespace spillway::formats::zarr {
namespace {

/// Version 3 gives a codec or the like as an object with a name and a configuration, or as its name alone.
struct Extension {
  explicit Extension(const io::Json& entry)
      : name(entry.is_object() ? entry.at("name") : entry),
        settings(entry.is_object() ? entry.value("configuration", io::Json::object()) : io::Json::object()) {}

  std::string name;
  io::Json settings;
};

class LayoutParser {
 public:
  LayoutParser(const io::Json& document, const std::string& label) : document_(document), label_(label) {}

  Layout parse(const std::string& name) {
    const bool is_version_2 = document_.at("zarr_format") == 2;
    labels::Variable& variable = layout_.variable;
    variable.name = name;
    variable.shape = lengths(document_.at("shape"), "shape", 0);
    variable.attributes = attributes_from(document_.value("attributes", io::Json()));
    layout_.order.resize(variable.shape.size());
    std::iota(layout_.order.begin(), layout_.order.end(), 0);
    is_version_2 ? parse_version_2() : parse_version_3();
    for (const Shape* shape : {&variable.shape, &layout_.chunk, &layout_.shard})
      io::require_possible_shape({label_, *shape, ElementType::f64});
    if (layout_.holds == Layout::Holds::utf8 && !has_text_codec_) note_unknown("elements that are", "objects");
    if (layout_.holds == Layout::Holds::other) return std::move(layout_);
    if (element_count(layout_.chunk) > static_cast<int64_t>(1024 * kGiB / layout_.element_bytes))
      io::refuse_damaged(label_, "its chunks would be larger than 1 TiB");
    require(layout_.is_text() || read_fill(document_.value("fill_value", io::Json()), layout_), "fill_value");
    name_dimensions(is_version_2);
    settle_marker(is_version_2);
    return std::move(layout_);
  }

 private:
  void require(bool holds, const char* key) const {
    if (!holds) io::refuse_damaged(label_, fmt::format("its metadata have an impossible '{}'", key));
  }

  void note_unknown(const char* kind, const std::string& name) {
    if (!layout_.obstacle.empty()) return;
    layout_.obstacle =
        fmt::format("has {} '{}', which Spillway cannot read; save it again with zarr-python's defaults", kind, name);
  }

  Shape lengths(const io::Json& list, const char* key, int64_t least) const {
    constexpr size_t kMostAxes = 64;  // As NumPy has.
    require(list.is_array() && list.size() <= kMostAxes, key);
    return collect(list, [&](const io::Json& length) {
      require(length.is_number_integer() && length.get<int64_t>() >= least, key);
      return length.get<int64_t>();
    });
  }

  Shape chunk_lengths(const io::Json& list, const char* key) const {
    const Shape& shape = layout_.variable.shape;
    Shape chunk = lengths(list, key, contains(shape, 0) ? 0 : 1);
    require(chunk.size() == shape.size(), key);
    std::ranges::replace(chunk, 0, 1);
    return chunk;
  }

  void read_separator(const io::Json& separator) {
    require(separator == "." || separator == "/", "separator");
    layout_.separator = separator == "." ? '.' : '/';
  }

  void add_codec(const std::string& name, const io::Json& settings) {
    if (name == "vlen-utf8") {
      has_text_codec_ = true;
    } else if (!layout_.codecs.add(name, settings, dtype_)) {
      note_unknown("the codec", name);
    }
  }

  void parse_version_2() {
    dtype_ = document_.at("dtype").is_array() ? "structured" : document_.at("dtype").get<std::string>();
    read_dtype(dtype_, layout_);
    layout_.chunk = chunk_lengths(document_.at("chunks"), "chunks");
    require(document_.at("order") == "C" || document_.at("order") == "F", "order");
    if (document_.at("order") == "F") std::ranges::reverse(layout_.order);
    if (const io::Json separator = document_.value("dimension_separator", io::Json()); !separator.is_null())
      read_separator(separator);
    io::Json codecs = document_.value("filters", io::Json());
    codecs.push_back(document_.at("compressor"));
    for (const io::Json& codec : codecs) {
      if (!codec.is_null()) add_codec(codec.at("id"), codec);
    }
  }

  void parse_version_3() {
    dtype_ = dtype_of_version_3(document_.at("data_type"));
    read_dtype(dtype_, layout_);
    const Extension grid(document_.at("chunk_grid"));
    if (grid.name != "regular") {
      layout_.chunk = Shape(layout_.order.size(), 1);
      return note_unknown("the chunk grid", grid.name);
    }
    layout_.chunk = chunk_lengths(grid.settings.at("chunk_shape"), "chunk_shape");
    const Extension keys(document_.at("chunk_key_encoding"));
    if (keys.name != "default" && keys.name != "v2") note_unknown("the chunk key encoding", keys.name);
    layout_.key_prefix = keys.name == "default" ? "c" : "";
    read_separator(keys.settings.value("separator", keys.name == "default" ? "/" : "."));
    for (const io::Json& transformer : document_.value("storage_transformers", io::Json()))
      note_unknown("the storage transformer", Extension(transformer).name);
    static const std::set<std::string> known{
        "zarr_format",        "node_type",  "shape",  "data_type",  "chunk_grid",
        "chunk_key_encoding", "fill_value", "codecs", "attributes", "storage_transformers",
        "dimension_names"};
    for (const auto& entry : document_.items()) {
      if (!known.contains(entry.key()) && !(entry.value().is_object() && !entry.value().value("must_understand", true)))
        note_unknown("the extension", entry.key());
    }
    const io::Json& codecs = document_.at("codecs");
    const bool is_sharded = codecs.size() == 1 && Extension(codecs.at(0)).name == "sharding_indexed";
    is_sharded ? parse_shards(Extension(codecs[0]).settings) : parse_codecs(codecs);
  }

  void parse_shards(const io::Json& settings) {
    layout_.shard = std::exchange(layout_.chunk, chunk_lengths(settings.at("chunk_shape"), "chunk_shape"));
    for (size_t axis = 0; axis < layout_.shard.size(); ++axis)
      require(layout_.shard[axis] % layout_.chunk[axis] == 0, "chunk_shape");
    if (layout_.shard.empty()) note_unknown("a single value in", "sharding_indexed");
    layout_.is_index_first = settings.value("index_location", "end") == "start";
    for (const io::Json& entry : settings.at("index_codecs")) {
      const Extension codec(entry);
      const bool is_checksum = codec.name == "crc32c" && !std::exchange(layout_.has_index_checksum, true);
      if (!is_checksum && (codec.name != "bytes" || codec.settings.value("endian", "little") != "little"))
        note_unknown("an index of its shards with the codec", codec.name);
    }
    parse_codecs(settings.at("codecs"));
  }

  void parse_codecs(const io::Json& codecs) {
    require(codecs.is_array() && !codecs.empty(), "codecs");
    for (const io::Json& entry : codecs) {
      const Extension codec(entry);
      if (codec.name == "bytes") {
        layout_.big_endian = codec.settings.value("endian", io::Json()) == "big";
        if (layout_.big_endian && !layout_.codecs.empty())
          note_unknown("big-endian numbers after", layout_.codecs.names());
      } else if (codec.name == "transpose" && layout_.codecs.empty()) {
        const Shape order = lengths(codec.settings.at("order"), "order", 0);
        require(std::ranges::is_permutation(collect(order, [](int64_t axis) -> size_t { return axis; }), layout_.order),
                "order");
        layout_.order = collect(order, [&](int64_t axis) { return layout_.order[axis]; });
      } else {
        add_codec(codec.name, codec.settings);
      }
    }
  }

  /// Version 2 has no names for axes, so xarray keeps them in an attribute.
  void name_dimensions(bool is_version_2) {
    labels::Variable& variable = layout_.variable;
    const io::Json attributes = document_.value("attributes", io::Json::object());
    io::Json names = is_version_2 ? io::Json() : document_.value("dimension_names", io::Json());
    if (names.is_null() && attributes.is_object()) names = attributes.value("_ARRAY_DIMENSIONS", io::Json());
    has_names_ = !names.is_null();
    for (const io::Json& name : names) variable.dimensions.push_back(name.is_null() ? "" : name.get<std::string>());
    require(!has_names_ || variable.dimensions.size() == variable.shape.size(), "list of dimensions");
    variable.dimensions.resize(variable.shape.size());
    variable.attributes.erase({"_ARRAY_DIMENSIONS"});
  }

  /// xarray marks missing values by the `fill_value` in version 2, and by an attribute in version 3. In an array that
  /// it did not write, the `fill_value` is an ordinary number, and mostly 0.
  void settle_marker(bool is_version_2) {
    labels::Attributes& attributes = layout_.variable.attributes;
    const ElementType type = layout_.variable.type;
    if (layout_.holds != Layout::Holds::numbers) return attributes.erase({"_FillValue"});
    std::optional<labels::Number> marker = double_in_base64(attributes.text("_FillValue"));
    if (is_version_2 && has_names_ && !document_.value("fill_value", io::Json()).is_null() &&
        !attributes.has("_FillValue"))
      marker = labels::load_number(type, layout_.fill.data());
    if (!marker) return;
    attributes.erase({"_FillValue"});
    attributes.numbers["_FillValue"] = {{*marker}, type == ElementType::f16 ? ElementType::f32 : type};
  }

  const io::Json& document_;
  const std::string& label_;
  Layout layout_;
  std::string dtype_;
  bool has_text_codec_ = false;
  bool has_names_ = false;
};

}  // namespace

std::string Layout::key_of(const Box& place) const {
  std::string key = key_prefix;
  for (size_t axis = 0; axis < place.size(); ++axis) {
    if (!key.empty()) key += separator;
    key += std::to_string(place[axis].first / (shard.empty() ? chunk : shard)[axis]);
  }
  return key.empty() ? "0" : key;
}

int64_t Layout::entry_of(const Box& place) const {
  int64_t entry = 0;
  for (size_t axis = 0; axis < place.size(); ++axis)
    entry = entry * (shard[axis] / chunk[axis]) + place[axis].first % shard[axis] / chunk[axis];
  return entry;
}

Layout parse_layout(const io::Json& document, const std::string& name, const std::string& label) try {
  return LayoutParser(document, label).parse(name);
} catch (const io::Json::exception& error) {
  const std::string_view what = error.what();
  io::refuse_damaged(label, fmt::format("its metadata are not Zarr's ({})", what.substr(what.find(' ') + 1)));
}

}  // namespace spillway::formats::zarr

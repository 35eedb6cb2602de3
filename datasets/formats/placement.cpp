#include "datasets/formats/placement.h"

#include <fmt/ranges.h>
#include <array>
#include <cmath>

#include "datasets/formats/replacement.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

using labels::base_name;
using labels::group_of;
using CoordinateKind = labels::Coordinate::Kind;
using Renamings = std::map<std::string, std::string>;

/// Those that the libraries keep for themselves, or that say how another file stored its values.
void erase_structural(labels::Attributes& attributes) {
  attributes.erase({"_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "_Netcdf4Coordinates", "DIMENSION_LIST",
                    "DIMENSION_LABELS", "REFERENCE_LIST", "MATLAB_class", "dtype"});
  if (attributes.text("CLASS") == "DIMENSION_SCALE") attributes.erase({"CLASS", "NAME"});
}

/// In "area: cell_area" only the second word is a name. In "crs: x y" and "time: mean" the first is one too.
void rename_references(labels::Attributes& attributes, const Renamings& names) {
  for (const std::string key : {"grid_mapping", "cell_measures", "formula_terms", "cell_methods"}) {
    const std::vector<std::string> before = words_of(attributes, key);
    const std::vector<std::string> after = collect(before, [&](const std::string& word) {
      const bool has_colon = word.ends_with(':');
      const bool is_name = key == "grid_mapping" || has_colon == (key == "cell_methods");
      const auto found = names.find(base_name(word.substr(0, word.size() - (has_colon ? 1 : 0))));
      return is_name && found != names.end() ? found->second + (has_colon ? ":" : "") : word;
    });
    if (after != before) attributes.set_text(key, fmt::format("{}", fmt::join(after, " ")));
  }
}

const char* bounds_key(const labels::Attributes& attributes) {
  return attributes.has("climatology") ? "climatology" : "bounds";
}

/// A file as it will be, to which arrays are added one by one.
class Placer {
 public:
  Placer(const FilePlan& plan, Inventory earlier, const std::string& label, memory::Host& host)
      : plan_(plan), label_(label), host_(host), file_(std::move(earlier)) {}

  FileChanges place_all(bool names_all_axes) {
    for (const PlannedArray& array : plan_.arrays) {
      if (array.has_values) arrays_.insert(array.path);
    }
    const Replacement replacement(file_, arrays_);
    kept_ = keys_of(file_.variables);
    for (const auto& [group, attributes] : plan_.groups) place_group(group, attributes);
    for (const PlannedArray& array : plan_.arrays) reserve_path(array);
    for (const PlannedArray& array : plan_.arrays) place_array(array, names_all_axes);
    place_unused_dimensions();
    replacement.settle(file_, changes_);
    return std::move(changes_);
  }

 private:
  /// A group that keeps variables keeps its attributes too, and only adds to its history.
  void place_group(const std::string& group, labels::Attributes attributes) {
    erase_structural(attributes);
    if (keeps_any_in(group)) {
      const std::string history = attributes.text("history");
      const std::vector<std::string> lines = attributes.lists["history"];
      const std::string line = lines.empty() ? history.substr(history.rfind('\n') + 1) : lines.back();
      const labels::Attributes earlier = file_.file->group_attributes(group);
      const std::string before = earlier.text("history");
      attributes = {};
      if (group.empty() && !before.ends_with(line) && earlier.has("history") == earlier.texts.contains("history"))
        attributes.set_text("history", before + (before.empty() || before.ends_with('\n') ? "" : "\n") + line);
    }
    changes_.groups[group] = std::move(attributes);
    if (!group.empty()) file_.groups.insert(group);
  }

  bool keeps_any_in(const std::string& group) const {
    return std::ranges::any_of(kept_, [&](const std::string& path) { return path.starts_with(group); });
  }

  void reserve_path(const PlannedArray& array) {
    if (file_.groups.contains(array.path + "/")) {
      refuse("{0}:{1} is a group, whose arrays would be lost; name one in it, as in {0}:{1}/data", label_, array.path);
    }
    for (std::string group = group_of(array.path); !group.empty();
         group = group_of(group.substr(0, group.size() - 1))) {
      const std::string path = group.substr(0, group.size() - 1);
      if (file_.variables.contains(path) || file_.dimensions.contains(path))
        refuse("{}:{} is no group; choose another name", label_, path);
      file_.groups.insert(group);
    }
    const auto own = file_.dimensions.find(array.path);
    if (array.has_values && own != file_.dimensions.end() && array.shape != Shape{own->second.length})
      refuse("'{}' is a dimension of {} that the result does not have; choose another name", array.path, label_);
  }

  void place_array(const PlannedArray& array, bool names_all_axes) {
    array_ = &array;
    names_.clear();
    dimensions_.clear();
    const size_t first_new = changes_.variables.size();
    const labels::Labels& notes = array.notes;
    const bool has_labels = !notes.axis_names().empty() || !notes.coordinates.empty();
    if (names_all_axes || has_labels || file_.dimensions.contains(array.path)) {
      for (size_t axis = 0; axis < array.shape.size(); ++axis) dimensions_.push_back(place_axis(axis));
    }
    labels::Attributes attributes = notes.attributes;
    attributes.erase({"coordinates"});
    for (const labels::Coordinate& coordinate : notes.coordinates) {
      if (coordinate.axes.size() == 1 && notes.own_coordinate(coordinate.axes[0]) == &coordinate) continue;
      if (coordinate.axes.size() == 1 && array.has_values && group() + coordinate.name == array.path &&
          array.shape.size() == 1 && coordinate.attributes.texts == attributes.texts)
        continue;  // The array is that coordinate.
      names_[coordinate.name] = base_name(place_coordinate(coordinate));
      mention(coordinate, attributes);
    }
    if (array.has_values) {
      add_own_bounds(attributes);
      add_variable({array.path, dimensions_, array.shape, array.type, std::move(attributes), std::nullopt,
                    array.notes.chunk, array.compression.value_or(io::Compression()), array.is_boolean, array.shard});
    }
    for (size_t index = first_new; index < changes_.variables.size(); ++index)
      rename_references(changes_.variables[index].attributes, names_);
  }

  /// For an array that takes the place of its own coordinate.
  void add_own_bounds(labels::Attributes& attributes) {
    const labels::Coordinate* const own = array_->notes.own_coordinate(0);
    if (own && own->bounds && dimensions_ == std::vector{array_->path} && own->units() == attributes.text("units"))
      attributes.set_text(bounds_key(own->attributes),
                          base_name(place_bounds(*own->bounds, array_->path, dimensions_)));
  }

  /// Sees to it that the array's attributes name a coordinate.
  void mention(const labels::Coordinate& coordinate, labels::Attributes& attributes) const {
    const auto add = [&](const char* key, const std::string& words) {
      attributes.set_text(key, attributes.text(key) + (attributes.text(key).empty() ? "" : " ") + words);
    };
    if (coordinate.kind == CoordinateKind::place) add("coordinates", names_.at(coordinate.name));
    if (coordinate.kind == CoordinateKind::mapping && !attributes.has("grid_mapping"))
      add("grid_mapping", coordinate.name);
    if (coordinate.kind == CoordinateKind::measure &&
        !contains(collect(words_of(attributes, "cell_measures"), base_name), coordinate.name))
      add("cell_measures", (coordinate.units().ends_with('3') ? "volume: " : "area: ") + coordinate.name);
  }

  std::string group() const { return group_of(array_->path); }

  /// Tries `stem`, `stem_2` and so on, until one is free or `serves`. Returns its path, and whether it is free.
  std::pair<std::string, bool> find_name(const std::string& stem, const std::string& user_group, bool has_values,
                                         const std::function<bool(const std::string&)>& serves, int first = 1) const {
    const std::optional<std::string> at_home = plan_.source.resolve(stem, user_group);
    const std::string home = at_home ? group_of(*at_home) : user_group;
    for (int number = first;; ++number) {
      const std::string name = number == 1 ? stem : fmt::format("{}_{}", stem, number);
      if (arrays_.contains(home + name) || (number > 1 && plan_.source.has(home + name))) continue;
      const std::optional<std::string> seen = file_.resolve(name, home);
      if (!seen) return {home + name, true};
      const bool is_above = group_of(*seen) != home;
      if (is_above && at_home && !keeps_any_in(home)) return {home + name, true};
      if (serves(*seen)) return {*seen, false};
      // A name may hide one of a group above, unless other variables see that.
      if (is_above && has_values && !keeps_any_in(home)) return {home + name, true};
    }
  }

  void add_dimension(const std::string& path, int64_t length) {
    const auto copied = plan_.source.dimensions.find(path);
    const Dimension dimension{length, copied != plan_.source.dimensions.end() && copied->second.is_unlimited};
    if (file_.dimensions.emplace(path, dimension).second) changes_.dimensions.emplace_back(path, dimension);
  }

  std::string place_dimension(const std::string& stem, const std::string& user_group, int64_t length,
                              const labels::Coordinate* own, const std::vector<std::string>& taken) {
    const auto [path, is_new] = find_name(stem, user_group, own != nullptr, [&](const std::string& other) {
      if (!file_.dimensions.contains(other) || file_.dimensions.at(other).length != length) return false;
      if (contains(taken, other)) return false;
      return own ? holds(other, {other}, *own) : !file_.variables.contains(other);
    });
    add_dimension(path, length);
    if (own) put_coordinate(*own, path, {path}, is_new);
    return path;
  }

  std::string place_axis(size_t axis) {
    const labels::Labels& notes = array_->notes;
    const std::string name = axis < notes.axes.size() ? notes.axes[axis].name : "";
    const std::string& path = array_->path;
    if (array_->has_values && array_->shape.size() == 1 &&
        (group() + name == path || file_.dimensions.contains(path))) {
      add_dimension(path, array_->shape[0]);
      return path;
    }
    // A copy of a square matrix may have one dimension twice.
    const size_t first = name.empty() ? axis : find_by(notes.axes, name, &labels::Axis::name) - notes.axes.data();
    if (first < axis && plan_.source.file && array_->shape[first] == array_->shape[axis]) return dimensions_[first];
    std::string dimension = place_dimension(name.empty() ? fmt::format("dim_{}", axis) : name, group(),
                                            array_->shape[axis], notes.own_coordinate(axis), dimensions_);
    names_.emplace(name, base_name(dimension));
    return dimension;
  }

  std::string place_coordinate(const labels::Coordinate& coordinate) {
    const std::vector<std::string> dimensions =
        collect(coordinate.axes, [&](size_t axis) { return dimensions_[axis]; });
    // An axis of another result has the better claim to a name.
    const bool names_axis = !plan_.source.file && std::ranges::any_of(plan_.arrays, [&](const PlannedArray& other) {
      return &other != array_ && contains(other.notes.axis_names(), coordinate.name);
    });
    const auto serves = [&](const std::string& other) { return holds(other, dimensions, coordinate); };
    const auto [path, is_new] = find_name(coordinate.name, group(), true, serves, names_axis ? 2 : 1);
    put_coordinate(coordinate, path, dimensions, is_new);
    return path;
  }

  /// One that the file has already is written again only to give it the bounds that it lacks.
  void put_coordinate(const labels::Coordinate& coordinate, const std::string& path,
                      const std::vector<std::string>& dimensions, bool is_new) {
    labels::Attributes attributes = is_new ? coordinate.attributes : attributes_of(path);
    if (!is_new) {
      if (!coordinate.bounds || bounds_of(path) || placed(path) || attributes.has("scale_factor") ||
          attributes.has("add_offset"))
        return;
      changes_.removed_variables.insert(path);
    }
    file_.variables[path] = dimensions;
    attributes.erase({"bounds", "climatology"});
    if (coordinate.bounds)
      attributes.set_text(bounds_key(coordinate.attributes),
                          base_name(place_bounds(*coordinate.bounds, path, dimensions)));
    add_values(path, dimensions, coordinate.values, std::move(attributes));
  }

  std::string place_bounds(const labels::CellBounds& bounds, const std::string& user,
                           std::vector<std::string> dimensions) {
    dimensions.push_back(place_dimension(bounds.vertices.empty() ? "vertices" : bounds.vertices, group_of(user),
                                         bounds.values.shape.back(), nullptr, dimensions));
    std::string path = find_name(bounds.name, group_of(user), true, [](const std::string&) { return false; }).first;
    names_[bounds.name] = base_name(path);
    add_values(path, dimensions, bounds.values, bounds.attributes);
    return path;
  }

  void add_values(const std::string& path, const std::vector<std::string>& dimensions, const labels::Values& values,
                  labels::Attributes attributes) {
    constexpr int64_t kLeastCompressed = 4096;
    const io::Compression compression = array_->compression.value_or(io::Compression());
    const bool compresses = compression && !values.is_text() && values.size() >= kLeastCompressed;
    add_variable({path, dimensions, values.shape, values.type, std::move(attributes), values,
                  compresses ? coordinate_chunk(values.shape) : Shape(), compresses ? compression : io::Compression()});
  }

  void add_variable(PlacedVariable variable) {
    erase_structural(variable.attributes);
    file_.variables[variable.path] = variable.dimensions;
    changes_.variables.push_back(std::move(variable));
  }

  void place_unused_dimensions() {
    std::map<std::string, Dimension> unused = plan_.source.dimensions;
    for (const auto& [path, dimensions] : plan_.source.variables) {
      for (const std::string& dimension : dimensions) unused.erase(dimension);
    }
    for (const auto& [path, dimension] : unused) {
      if (!file_.has(path)) add_dimension(path, dimension.length);
    }
  }

  const PlacedVariable* placed(const std::string& path) const {
    return find_by(changes_.variables, path, &PlacedVariable::path);
  }

  std::optional<labels::Variable> kept(const std::string& path) const {
    return contains(kept_, path) ? file_.file->describe(path) : std::nullopt;
  }

  labels::Attributes attributes_of(const std::string& path) const {
    if (const PlacedVariable* const variable = placed(path)) return variable->attributes;
    return kept(path).value_or(labels::Variable()).attributes;
  }

  std::optional<std::string> bounds_of(const std::string& path) const {
    const labels::Attributes attributes = attributes_of(path);
    const std::string name = base_name(attributes.text(bounds_key(attributes)));
    return name.empty() ? std::nullopt : file_.resolve(name, group_of(path));
  }

  bool has_values(const std::optional<std::string>& path, const labels::Values& values) const {
    if (const PlacedVariable* const variable = path ? placed(*path) : nullptr)
      return variable->values && are_equal(*variable->values, values);
    const std::optional<labels::Variable> variable = path ? kept(*path) : std::nullopt;
    return variable && variable->shape == values.shape &&
           are_equal(labels::values_of(file_.file, *variable, host_), values);
  }

  /// Whether the variable at `path` means the same as a coordinate along these dimensions.
  bool holds(const std::string& path, const std::vector<std::string>& dimensions,
             const labels::Coordinate& coordinate) const {
    if (!file_.variables.contains(path) || file_.variables.at(path) != dimensions) return false;
    const labels::Attributes theirs = attributes_of(path);
    const labels::Attributes& own = coordinate.attributes;
    if (coordinate.kind == CoordinateKind::mapping || own.has("grid_mapping_name"))
      return theirs.texts == own.texts && theirs.numbers == own.numbers;
    if (theirs.text("units") != own.text("units") || theirs.text("calendar") != own.text("calendar")) return false;
    if (coordinate.bounds && bounds_of(path) && !has_values(bounds_of(path), coordinate.bounds->values)) return false;
    // The same levels lie elsewhere if the terms of their formula differ.
    const std::vector<std::string> terms = words_of(own, "formula_terms");
    const std::vector<std::string> their_terms = words_of(theirs, "formula_terms");
    for (size_t index = 0; index < terms.size(); ++index) {
      const labels::Coordinate* const term = array_->notes.find(terms[index]);
      if (!term || term == &coordinate) continue;
      if (index >= their_terms.size() || !has_values(file_.resolve(their_terms[index], group_of(path)), term->values))
        return false;
    }
    return has_values(path, coordinate.values);
  }

  const FilePlan& plan_;
  const std::string& label_;
  memory::Host& host_;
  Inventory file_;
  std::vector<std::string> kept_;  // The variables of the earlier file that stay.
  std::set<std::string> arrays_;
  FileChanges changes_;

  // Of the array that is being placed.
  const PlannedArray* array_ = nullptr;
  std::vector<std::string> dimensions_;
  Renamings names_;
};

}  // namespace

FileChanges place(const FilePlan& plan, Inventory earlier, bool names_all_axes, const std::string& label,
                  memory::Host& host) {
  return Placer(plan, std::move(earlier), label, host).place_all(names_all_axes);
}

void settle_fill_value(PlacedVariable& variable) {
  labels::Attributes& attributes = variable.attributes;
  const std::vector<labels::Number> markers = attributes.all_numbers("_FillValue");
  const auto fits = [&](labels::Number marker) {
    std::array<std::byte, sizeof(double)> stored{};
    if (is_floating(variable.type)) return true;
    if (!(std::abs(marker) < 0x1p64L)) return false;
    labels::store_number(variable.type, marker, stored.data());
    return labels::load_number(variable.type, stored.data()) == marker;
  };
  attributes.erase({"_FillValue"});
  if (variable.is_text()) return;
  if (markers.size() == 1 && fits(markers[0])) {
    attributes.numbers["_FillValue"] = {markers, variable.type};
  } else if (!markers.empty()) {
    std::vector<labels::Number> all = attributes.all_numbers("missing_value");
    all.insert(all.end(), markers.begin(), markers.end());
    attributes.erase({"missing_value"});
    attributes.numbers["missing_value"] = {all};
  } else if (is_floating(variable.type) && !variable.values) {
    attributes.numbers["_FillValue"] = {{NAN}, variable.type};
  }
}

bool are_equal(const labels::Values& first, const labels::Values& second) {
  if (first.shape != second.shape || first.is_text() != second.is_text()) return false;
  for (int64_t index = first.is_same_as(second) ? 0 : first.size(); index-- > 0;) {
    if (first.is_text() ? first.text(index) != second.text(index)
                        : first[index] != second[index] && !(std::isnan(first[index]) && std::isnan(second[index])))
      return false;
  }
  return true;
}

Shape coordinate_chunk(const Shape& shape) {
  constexpr int64_t kElementsOfBox = 32768;
  return grown_cell(Shape(shape.size(), 1), shape, kElementsOfBox);
}

Shape default_chunk(const Shape& shape, ElementType type) {
  return grown_cell(Shape(shape.size(), 1), shape, static_cast<int64_t>(kMiB / size_of(type)));
}

}  // namespace spillway::formats

#include "datasets/labels/variables.h"

#include "datasets/labels/decoding.h"
#include "datasets/labels/spool.h"
#include "engine/core/lists.h"
#include "engine/core/parsing.h"
#include "engine/core/text.h"

namespace spillway::labels {
namespace {

/// A name in an attribute or a dimension is looked for in the variable's group, and then in those above it.
std::optional<Variable> resolve(VariableFile& file, const std::string& name, const std::string& user) {
  if (name.empty()) return std::nullopt;
  if (name.starts_with('/')) return file.describe(name.substr(1));
  for (std::string group = group_of(user);; group = group_of(group.substr(0, group.size() - 1))) {
    if (std::optional<Variable> found = file.describe(std::filesystem::path(group + name).lexically_normal()))
      return found;
    if (group.empty()) return std::nullopt;
  }
}

/// The names in "lat lon" or "area: areacella".
std::vector<std::string> names_in(std::string list, bool keys_too) {
  std::ranges::replace(list, ',', ' ');
  std::vector<std::string> names = split_list(list, ' ');
  std::erase_if(names, [&](const std::string& word) { return word.ends_with(':') != keys_too; });
  for (std::string& name : names) name.resize(name.size() - (keys_too ? 1 : 0));
  return names;
}

struct Companion {
  Variable variable;
  Coordinate::Kind kind;
  std::vector<size_t> axes;
  std::optional<Variable> bounds;
};

/// Finds the variables that describe an array, without reading their values.
class CompanionSearch {
 public:
  CompanionSearch(VariableFile& file, const Variable& array) : file_(file), array_(array) {
    using Kind = Coordinate::Kind;
    for (size_t axis = 0; axis < array.dimensions.size(); ++axis) {
      const std::optional<Variable> own = resolve(file, array.dimensions[axis], array.name);
      if (!own || own->shape != Shape{array.shape[axis]}) continue;
      // A variable may have the name of one dimension and lie along another.
      if (own->dimensions[0].empty() || base_name(own->dimensions[0]) == base_name(own->name))
        add(*own, Kind::place, {{axis}});
    }
    const std::string listed = array.attributes.text("coordinates");
    add_all(names_in(listed + " " + file.group_attributes(group_of(array.name)).text("coordinates"), false),
            Kind::place);
    const bool is_coordinate = !found_.empty() && found_[0].variable.name == array.name;
    if (!is_coordinate && (!found_.empty() || !std::ranges::all_of(array.dimensions, &std::string::empty)))
      add_unlisted(listed.empty());
    const std::string mapping = array.attributes.text("grid_mapping");
    add_all(names_in(mapping, mapping.find(':') != std::string::npos), Kind::mapping);
    add_all(names_in(array.attributes.text("cell_measures"), false), Kind::measure);
    for (size_t index = 0; index < found_.size(); ++index)  // NOLINT(modernize-loop-convert): it grows.
      add_all(names_in(found_[index].variable.attributes.text("formula_terms"), false), Kind::term);
  }

  const std::vector<Companion>& found() const { return found_; }

 private:
  /// Many files do not list their one date or level, or the valid times of a forecast's steps.
  void add_unlisted(bool lists_none) {
    add_all({"valid_time"}, Coordinate::Kind::place);
    for (const char* name : {"time", "level", "lev", "plev", "pressure", "isobaricInhPa"}) {
      const Role role = role_by_name(name);
      const bool has_role =
          std::ranges::any_of(array_.dimensions,
                              [&](const std::string& own) { return role_by_name(base_name(own)) == role; }) ||
          std::ranges::any_of(found_, [&](const Companion& other) {
            return Coordinate{base_name(other.variable.name), {}, {}, other.variable.attributes}.role() == role;
          });
      std::optional<Variable> single = has_role ? std::nullopt : resolve(file_, name, array_.name);
      if (!single || element_count(single->shape) != 1 ||
          (role != Role::time && (!lists_none || !single->shape.empty())))
        continue;
      // What belongs to some variables by name does not belong to the others.
      if (single->shape.empty() && file_.is_listed(name)) continue;
      add(*single, Coordinate::Kind::place, std::vector<size_t>());
    }
  }

  void add_all(const std::vector<std::string>& names, Coordinate::Kind kind) {
    for (const std::string& name : names) {
      if (const std::optional<Variable> variable = resolve(file_, name, array_.name))
        add(*variable, kind, axes_of(*variable));
    }
  }

  /// Nothing unless it lies along the array's own axes. Axes without names go by their lengths, from the last.
  std::optional<std::vector<size_t>> axes_of(const Variable& variable) const {
    std::vector<size_t> axes;
    for (size_t own = variable.shape.size(); own-- > 0;) {
      const auto is_along = [&](size_t candidate) {
        return !contains(axes, candidate) && array_.shape[candidate] == variable.shape[own] &&
               base_name(array_.dimensions[candidate]) == base_name(variable.dimensions[own]);
      };
      size_t axis = array_.shape.size() - 1;
      while (axis < array_.shape.size() && !is_along(axis)) --axis;
      if (axis >= array_.shape.size())
        return element_count(variable.shape) == 1 ? std::optional(std::vector<size_t>()) : std::nullopt;
      axes.insert(axes.begin(), axis);
    }
    return axes;
  }

  void add(const Variable& variable, Coordinate::Kind kind, const std::optional<std::vector<size_t>>& axes) {
    const auto name_of = [](const Companion& other) { return base_name(other.variable.name); };
    const bool is_itself = variable.name == array_.name && variable.dimensions.size() != 1;
    if (!axes || is_itself || find_by(found_, base_name(variable.name), name_of)) return;
    const Attributes& attributes = variable.attributes;
    std::optional<Variable> bounds =
        resolve(file_, attributes.text(attributes.has("climatology") ? "climatology" : "bounds"), variable.name);
    if (bounds && (bounds->is_text || bounds->shape.empty() ||
                   Shape(bounds->shape.begin(), bounds->shape.end() - 1) != variable.shape))
      bounds.reset();
    found_.push_back({variable, kind, *axes, std::move(bounds)});
  }

  VariableFile& file_;
  const Variable& array_;
  std::vector<Companion> found_;
};

/// Also gives the attributes that are left once it is decoded.
Values read_values(const std::shared_ptr<VariableFile>& file, const Variable& variable, memory::Host& host,
                   Attributes& left) {
  left = variable.attributes;
  if (variable.is_text) {
    left.erase({"_FillValue", "_Encoding"});
    return Values::deferred(variable.shape, ElementType::u8, true,
                            [file, variable] { return Values::of_texts(variable.shape, file->read_texts(variable)); });
  }
  const auto open = [&](io::Wholes wholes) {
    return decoded(file->open_stored(variable.name), variable.attributes, variable.unwritten, wholes);
  };
  std::shared_ptr<StoredArray> array = open(io::Wholes::checked);
  left = array->notes.attributes;
  try {
    // Only reading integers shows whether they can stay integers.
    if (!is_floating(array->info().type)) return std::make_shared<Spool>(host.scratch)->keep(*array, host);
  } catch (const MissingWhole&) {
    array = open(io::Wholes::as_floats);
  }
  return Values::deferred(variable.shape, array->info().type, false,
                          [array, &host] { return std::make_shared<Spool>(host.scratch)->keep(*array, host); });
}

class LabelledArrays final : public ArrayFile {
 public:
  LabelledArrays(std::shared_ptr<VariableFile> file, std::string label, memory::Host& host, io::Wholes wholes)
      : file_(std::move(file)), label_(std::move(label)), host_(host), wholes_(wholes) {}

  std::vector<std::string> names() override { return names_where(true); }
  std::vector<std::string> other_names() override { return names_where(false); }

  std::vector<std::string> fields() override {
    std::vector<std::string> all = names();
    std::set<std::string> companions;
    for (const std::string& name : all) {
      const std::optional<Variable> variable = file_->describe(name);
      for (const std::string& other : variable ? companions_of(*file_, *variable) : std::vector<std::string>()) {
        if (other != name ||
            (variable->dimensions.size() == 1 && base_name(variable->dimensions[0]) == base_name(name)))
          companions.insert(other);
      }
    }
    std::erase_if(all, [&](const std::string& name) { return companions.contains(name); });
    return all;
  }

  std::shared_ptr<StoredArray> open(const std::string& name) override {
    const std::string path = name.substr(name.starts_with('/') ? 1 : 0);
    std::shared_ptr<StoredArray> array = file_->open_stored(path);
    const std::optional<Variable> variable = array ? file_->describe(path) : std::nullopt;
    if (!variable) return array;
    array = decoded(std::move(array), variable->attributes, variable->unwritten, wholes_);
    ArrayNotes& notes = array->notes;
    notes.attributes.erase({"coordinates", "bounds", "climatology"});
    for (const std::string& dimension : variable->dimensions)
      notes.axes.push_back(
          {base_name(dimension), dimension.empty() ? "" : label_ + ":" + group_of(path) + base_name(dimension)});
    if (notes.axis_names().empty()) notes.axes.clear();
    const CompanionSearch search(*file_, *variable);
    if (!search.found().empty()) notes.axes.resize(variable->shape.size());
    for (const Companion& companion : search.found()) notes.coordinates.push_back(coordinate_of(companion));
    for (std::string group = group_of(path);
         notes.groups.emplace(group, file_->group_attributes(group)).second && !group.empty();)
      group = group_of(group.substr(0, group.size() - 1));
    for (auto& [group, attributes] : notes.groups) attributes.erase({"coordinates"});
    return array;
  }

  std::shared_ptr<StoredArray> open_unnamed() override {
    std::vector<std::string> found = fields();
    if (found.size() > 1)
      std::erase_if(found, [&](const std::string& name) {
        const std::optional<Variable> variable = file_->describe(name);
        return variable && variable->shape.empty();
      });
    return found.size() == 1 ? open(found[0]) : nullptr;
  }

 private:
  std::vector<std::string> names_where(bool holds_numbers) {
    std::vector<std::string> all = file_->names();
    std::erase_if(all, [&](const std::string& name) { return file_->offers(name) != holds_numbers; });
    return all;
  }

  /// The variables of a file share their coordinates, which are read once.
  Coordinate coordinate_of(const Companion& companion) {
    const Variable& variable = companion.variable;
    auto known = coordinates_.find(variable.name);
    if (known == coordinates_.end()) {
      Coordinate made{base_name(variable.name), {}, {}};
      made.values = read_values(file_, variable, host_, made.attributes);
      made.attributes.erase({"coordinates"});
      if (const std::optional<Variable>& bounds = companion.bounds) {
        made.bounds = {base_name(bounds->name), base_name(bounds->dimensions.back()), {}};
        made.bounds->values = read_values(file_, *bounds, host_, made.bounds->attributes);
        made.bounds->attributes.erase({"coordinates"});
      }
      known = coordinates_.emplace(variable.name, std::move(made)).first;
    }
    Coordinate coordinate = known->second;
    coordinate.axes = companion.axes;
    coordinate.kind = companion.kind;
    if (coordinate.axes.empty()) coordinate.values.shape.clear();
    if (coordinate.axes.empty() && coordinate.bounds)
      coordinate.bounds->values.shape = {coordinate.bounds->values.size()};
    // A grid mapping has no value, whatever its one number is.
    if (coordinate.kind == Coordinate::Kind::mapping)
      coordinate.values = {coordinate.values.shape, ElementType::i32, [](int64_t) { return 0; }};
    return coordinate;
  }

  std::shared_ptr<VariableFile> file_;
  std::string label_;
  memory::Host& host_;
  io::Wholes wholes_;
  std::map<std::string, Coordinate> coordinates_;
};

}  // namespace

bool VariableFile::is_listed(const std::string& name) {
  if (!listed_) {
    std::set<std::string> all;
    for (const std::string& user : names()) {
      const Variable variable = describe(user).value_or(Variable());
      for (const std::string& listed : names_in(variable.attributes.text("coordinates"), false)) all.insert(listed);
    }
    listed_ = std::move(all);
  }
  return listed_->contains(name);
}

Values values_of(const std::shared_ptr<VariableFile>& file, const Variable& variable, memory::Host& host) {
  Attributes unused;
  return read_values(file, variable, host, unused);
}

std::vector<std::string> companions_of(VariableFile& file, const Variable& variable) {
  std::vector<std::string> names;
  const CompanionSearch search(file, variable);
  for (const Companion& companion : search.found()) {
    names.push_back(companion.variable.name);
    if (companion.bounds) names.push_back(companion.bounds->name);
  }
  return names;
}

std::unique_ptr<ArrayFile> labelled_arrays(std::shared_ptr<VariableFile> file, std::string label, memory::Host& host,
                                           io::Wholes wholes) {
  return std::make_unique<LabelledArrays>(std::move(file), std::move(label), host, wholes);
}

}  // namespace spillway::labels

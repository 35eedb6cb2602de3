#include "datasets/catalog/shard_survey.h"

#include <cmath>

#include "datasets/labels/matching.h"
#include "datasets/labels/spool.h"
#include "datasets/labels/variables.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/memory/progress_meter.h"

namespace spillway::catalog {
namespace {

using labels::Attributes;
using labels::Coordinate;
using labels::Number;
using labels::Role;
using labels::TimeScale;

/// Integers stay integers, as in NumPy. Any other mixture is double.
ElementType common_type(ElementType a, ElementType b) {
  if (a == b) return a;
  if (is_floating(a) || is_floating(b)) return ElementType::f64;
  const auto is_signed = [](ElementType type) {
    return visit_type(type, []<class T>(T) { return std::is_signed_v<T>; });
  };
  if (is_signed(a) == is_signed(b)) return size_of(a) > size_of(b) ? a : b;
  const size_t bytes = std::max(size_of(a) * (is_signed(a) ? 1 : 2), size_of(b) * (is_signed(b) ? 1 : 2));
  for (const ElementType type : {ElementType::i16, ElementType::i32, ElementType::i64}) {
    if (size_of(type) == bytes) return type;
  }
  return ElementType::f64;
}

bool have_same_units(const Attributes& a, const Attributes& b) {
  return a.text("units") == b.text("units") && a.text("calendar") == b.text("calendar");
}

std::string describe_units(const Attributes& a, const Attributes& b) {
  const auto calendar = [](const Attributes& own) { return own.has("calendar") ? own.text("calendar") : "standard"; };
  return have_same_calendar(a, b) ? fmt::format("units are '{}' and '{}'", a.text("units"), b.text("units"))
                                  : fmt::format("calendars are '{}' and '{}'", calendar(a), calendar(b));
}

void erase_ranges(Attributes& attributes) {
  attributes.erase({"actual_range", "valid_range", "valid_min", "valid_max"});
}

/// The attributes for a coordinate whose files count dates differently: the finest of their units.
Attributes common_time_units(const ShardCoordinate& coordinate) {
  Attributes common = coordinate.first().attributes;
  common.set_text("units", "days since 1970-01-01");  // Months and years have no fixed length.
  Number finest = INFINITY;
  for (const std::shared_ptr<const Coordinate>& own : coordinate.of_files) {
    own->require_decodable();
    const std::optional<TimeScale> scale = own->time_scale();
    if (!scale || scale->unit_seconds() == 0 || scale->unit_seconds() >= finest) continue;
    finest = scale->unit_seconds();
    for (const char* name : {"units", "calendar"}) common.set_text(name, own->attributes.text(name));
  }
  return common;
}

/// Nothing if it cannot be converted.
std::optional<Coordinate> converted(Coordinate coordinate, const Attributes& common) {
  std::function<Number(Number)> change;
  ElementType type = ElementType::f64;
  const std::optional<TimeScale> from = coordinate.time_scale();
  if (const std::optional<TimeScale> to = TimeScale::of(common, type); from && to) {
    // Nanoseconds soon have more digits than a double.
    if (!is_floating(coordinate.values.type) && to->unit_seconds() < 1e-7L) type = ElementType::i64;
    change = [own = *from, scale = *to, type](Number value) {
      const Number exact = scale.value_at(own.seconds(value));
      return type == ElementType::i64 ? std::round(exact) : static_cast<double>(exact);
    };
  } else if (const std::optional<labels::Conversion> linear = conversion_between(coordinate.attributes, common)) {
    change = [how = *linear](Number value) { return static_cast<double>(how(value)); };
  } else {
    return std::nullopt;
  }
  coordinate.values = coordinate.values.changed(type, change);
  for (const char* name : {"units", "calendar"}) coordinate.attributes.set_text(name, common.text(name));
  erase_ranges(coordinate.attributes);
  if (coordinate.bounds) {
    coordinate.bounds->values = coordinate.bounds->values.changed(type, change);
    coordinate.bounds->attributes.erase({"units", "calendar"});
  }
  return coordinate;
}

/// Whether the files cannot be put in their places without it.
bool is_essential(const labels::Labels& all, const Coordinate& coordinate) {
  if (coordinate.axes.empty()) return coordinate.role() == Role::time || coordinate.role() == Role::pressure;
  return all.own_coordinate(coordinate.axes[0]) == &coordinate ||
         (coordinate.role() == Role::time && all.index_of(coordinate.axes[0]) == &coordinate);
}

/// The coordinate of `theirs` that stands for one of `mine`. Those of axes go by their places, and others by name.
const Coordinate* counterpart(const labels::Labels& mine, const Coordinate& coordinate, const labels::Labels& theirs) {
  const bool is_own = !coordinate.axes.empty() && mine.own_coordinate(coordinate.axes[0]) == &coordinate;
  const Coordinate* const found = is_own ? theirs.own_coordinate(coordinate.axes[0]) : theirs.find(coordinate.name);
  return found && found->axes == coordinate.axes && found->values.is_text() == coordinate.values.is_text() ? found
                                                                                                           : nullptr;
}

class Surveyor {
 public:
  Surveyor(const ShardPattern& pattern, memory::Host& host)
      : pattern_(pattern),
        open_(std::make_shared<decltype(pattern.open)>(pattern.open)),
        spool_(std::make_shared<labels::Spool>(host.scratch)) {}

  /// Returns false for integers as they are stored, if this file stores them in another way.
  bool add(const std::string& path) {
    const sys::FileStamp stamp = sys::FileStamp::of(path);
    const std::shared_ptr<labels::StoredArray> array = pattern_.open(path, pattern_.wholes);
    const io::ArrayInfo& info = array->info();
    if (element_count(info.shape) == 0) return true;
    survey_.shards.push_back(
        {path, stamp, info.shape, {}, array->shortcut.path == path ? array->shortcut.open : opener_of(path)});
    if (!first_) begin(array);
    if (pattern_.wholes == io::Wholes::as_stored && !is_stored_alike(*array)) return false;
    const auto name_in = [](const std::string& label) { return label.substr(label.rfind(':') + 1); };
    if (name_in(info.label) != name_in(first_->info().label)) survey_.is_one_variable = false;
    require_same_axes(*array);
    add_values(*array);
    for (size_t index = 0; index < survey_.coordinates.size(); ++index)
      add_coordinate(survey_.coordinates[index], first_->notes.coordinates[index], array->notes);
    return true;
  }

  ShardSurvey finish() {
    std::erase_if(survey_.coordinates, [&](const ShardCoordinate& coordinate) {
      return coordinate.of_files.size() < survey_.shards.size();
    });
    for (ShardCoordinate& coordinate : survey_.coordinates) unify(coordinate);
    return std::move(survey_);
  }

 private:
  [[noreturn]] void refuse_latest(const std::string& difference) const {
    survey_.refuse_pair(0, survey_.shards.size() - 1, difference);
  }

  std::function<std::shared_ptr<labels::StoredArray>()> opener_of(const std::string& path) const {
    return [open = open_, path, wholes = pattern_.wholes] { return (*open)(path, wholes); };
  }

  void begin(const std::shared_ptr<labels::StoredArray>& array) {
    first_ = array;
    survey_.info = array->info();
    survey_.costs = array->costs();
    survey_.notes = array->notes;
    survey_.coordinates.resize(array->notes.coordinates.size());
  }

  bool is_stored_alike(const labels::StoredArray& array) const {
    if (is_floating(array.info().type) && is_floating(first_->info().type)) return true;
    const auto encoding = [](const labels::StoredArray& own) {
      Attributes all = own.notes.attributes;
      all.erase({"actual_range"});
      return std::tuple(own.info().type, all.numbers, all.text("_Unsigned"), all.text("missing_value"),
                        all.text("units"));
    };
    return encoding(array) == encoding(*first_);
  }

  void require_same_axes(const labels::StoredArray& array) const {
    const Shape& shape = first_->info().shape;
    if (array.info().shape.size() != shape.size())
      refuse_latest(fmt::format("their shapes are {} and {}", format_shape(shape), format_shape(array.info().shape)));
    const std::vector<std::string> mine = first_->notes.axis_names();
    const std::vector<std::string> theirs = array.notes.axis_names();
    for (size_t axis = 0; mine.size() == theirs.size() && axis < mine.size(); ++axis) {
      if (mine[axis] != theirs[axis] && contains(mine, theirs[axis]))
        refuse_latest(fmt::format("they have '{}' at different places among their axes", theirs[axis]));
    }
    for (const auto& [one, other] : {std::pair(&first_->notes, &array.notes), {&array.notes, &first_->notes}}) {
      for (const Coordinate& coordinate : one->coordinates) {
        if (is_essential(*one, coordinate) && !counterpart(*one, coordinate, *other))
          refuse_latest(fmt::format("only one has the coordinate '{}'", coordinate.name));
      }
    }
  }

  /// Bounds are in the units of their coordinate.
  const Attributes& units_of(const labels::ArrayNotes& notes) const {
    for (const Coordinate& coordinate : notes.coordinates) {
      if (coordinate.bounds && coordinate.bounds->name == labels::base_name(pattern_.name))
        return coordinate.attributes;
    }
    return notes.attributes;
  }

  void add_values(const labels::StoredArray& array) {
    const Attributes& common = units_of(first_->notes);
    const std::optional<labels::Conversion> change = conversion_between(units_of(array.notes), common);
    // Nothing says whether degrees Celsius are temperatures or differences, which would not be shifted.
    if (!change || (change->offset != 0 && !labels::counts_dates(common)))
      refuse_latest("their " + describe_units(common, units_of(array.notes)));
    survey_.shards.back().to_common_units = *change;
    io::ArrayInfo& info = survey_.info;
    info.type = change->is_identity() ? common_type(info.type, array.info().type) : ElementType::f64;
    info.is_boolean = info.is_boolean && array.info().is_boolean;
    survey_.costs.seekable = survey_.costs.seekable && array.costs().seekable;
    survey_.costs.is_raw = survey_.costs.is_raw && array.costs().is_raw;
    const uint64_t elements = element_count(array.info().shape);
    for (size_t power = 0; power < survey_.workspaces.size(); ++power) {
      const auto count = static_cast<int64_t>(std::min(elements, uint64_t{1} << power));
      survey_.workspaces[power] = std::max(survey_.workspaces[power], array.box_workspace_bytes(count));
    }

    labels::ArrayNotes& notes = survey_.notes;
    notes.attributes.drop_conflicts(array.notes.attributes, false);
    for (const char* name : {"units", "calendar"}) notes.attributes.set_text(name, first_->notes.attributes.text(name));
    if (!change->is_identity()) erase_ranges(notes.attributes);
    if (!change->is_identity() || notes.whole_type != array.notes.whole_type) notes.whole_type.reset();
    for (const auto& [group, attributes] : array.notes.groups) {
      if (notes.groups.contains(group)) notes.groups[group].drop_conflicts(attributes, false);
    }
  }

  void add_coordinate(ShardCoordinate& all, const Coordinate& model, const labels::Labels& theirs) {
    const Coordinate* const own = counterpart(first_->notes, model, theirs);
    if (!own) return;
    all.is_field = model.kind == Coordinate::Kind::term && model.axes.size() > 1;
    if (own == &model) return all.of_files.push_back(std::make_shared<Coordinate>(model));
    if (!have_same_calendar(model.attributes, own->attributes))
      refuse_latest("their " + describe_units(model.attributes, own->attributes));
    if (model.kind == Coordinate::Kind::mapping &&
        (model.attributes.numbers != own->attributes.numbers ||
         model.attributes.text("grid_mapping_name") != own->attributes.text("grid_mapping_name")))
      refuse_latest(fmt::format("their grid mappings '{}' differ", model.name));
    for (const std::shared_ptr<const Coordinate>& known : {all.of_files.front(), all.of_files.back()}) {
      if (!all.is_field && labels::agree(*known, *own)) return all.of_files.push_back(known);
    }
    all.varies = true;
    all.of_files.push_back(std::make_shared<Coordinate>(detached(*own, all.is_field)));
  }

  /// A copy that does not keep its file open, with only the attributes that give its values their meaning.
  Coordinate detached(const Coordinate& own, bool is_field) const {
    Coordinate kept{own.name, own.axes, {}, {}, {}, own.kind};
    for (const char* name : {"units", "calendar", "standard_name"})
      kept.attributes.set_text(name, own.attributes.text(name));
    if (!is_field) {
      kept.values = spool_->keep(own.values);
      if (own.bounds) kept.bounds = {"", "", spool_->keep(own.bounds->values)};
      return kept;
    }
    const Shard& shard = survey_.shards.back();
    const auto load = [open = opener_of(shard.path), path = shard.path, stamp = shard.stamp, name = own.name,
                       spool = spool_] {
      stamp.require_unchanged(sys::FileStamp::of(path), path);
      return spool->keep(open()->notes.find(name)->values);
    };
    kept.values = labels::Values::deferred(own.values.shape, own.values.type, own.values.is_text(), load);
    return kept;
  }

  void unify(ShardCoordinate& coordinate) const {
    const Attributes first = coordinate.first().attributes;
    const bool are_alike =
        coordinate.first().values.is_text() || std::ranges::all_of(coordinate.of_files, [&](const auto& own) {
          return have_same_units(own->attributes, first);
        });
    const Attributes common = !are_alike && labels::counts_dates(first) ? common_time_units(coordinate) : first;
    for (size_t file = 0; file < coordinate.of_files.size(); ++file) {
      std::shared_ptr<const Coordinate>& own = coordinate.of_files[file];
      if (!are_alike) {
        std::optional<Coordinate> changed = converted(*own, common);
        if (!changed)
          survey_.refuse_pair(0, file,
                              fmt::format("for '{}' their {}", own->name, describe_units(first, own->attributes)));
        own = std::make_shared<Coordinate>(std::move(*changed));
      }
      coordinate.type = file == 0 ? own->values.type : common_type(coordinate.type, own->values.type);
    }
  }

  const ShardPattern& pattern_;
  std::shared_ptr<decltype(ShardPattern::open)> open_;
  std::shared_ptr<labels::Spool> spool_;
  std::shared_ptr<const labels::StoredArray> first_;
  ShardSurvey survey_;
};

}  // namespace

void ShardSurvey::refuse_pair(size_t one, size_t other, const std::string& difference) const {
  refuse("{} and {} cannot be joined, since {}; narrow the pattern to files that belong together", shards[one].path,
         shards[other].path, difference);
}

ShardSurvey survey_shards(ShardPattern pattern, memory::Host& host) {
  Surveyor surveyor(pattern, host);
  memory::ProgressMeter meter(host, "opening the files", std::ssize(pattern.paths), "files");
  for (const std::string& path : pattern.paths) {
    host.stop.throw_if_requested();
    meter.advance(1);
    if (surveyor.add(path)) continue;
    pattern.wholes = io::Wholes::checked;  // One file's marker of missing values may be a value in another.
    return survey_shards(pattern, host);
  }
  return surveyor.finish();
}

}  // namespace spillway::catalog

#include "datasets/catalog/shard_grid.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "datasets/labels/matching.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::catalog {
namespace {

using labels::Coordinate;
using labels::Number;
using labels::Role;

[[noreturn]] void refuse_overlap(const ShardSurvey& survey, size_t one, size_t other, const std::string& name) {
  refuse("{} and {} overlap along '{}', so joining them would count values twice; narrow the pattern",
         survey.shards[one].path, survey.shards[other].path, name);
}

std::vector<size_t> all_files(const ShardSurvey& survey) {
  std::vector<size_t> files(survey.shards.size());
  std::iota(files.begin(), files.end(), 0);
  return files;
}

/// Puts the files in the order of a coordinate with at most one axis.
class KeyOrder {
 public:
  KeyOrder(const ShardSurvey& survey, const ShardCoordinate& key) : survey_(survey), axis_{.key = &key} {
    const Coordinate& first = key.first();
    if (!first.axes.empty()) axis_.within = first.axes[0];
    has_order_ = !first.values.is_text() &&
                 (!axis_.within || first.role() == Role::time || survey.notes.axes[first.axes[0]].name == first.name);
    std::map<std::string, size_t> seen;
    for (const std::shared_ptr<const Coordinate>& own : key.of_files) {
      const Number appearance = has_order_ ? 0 : seen.emplace(own->values.text(0), seen.size()).first->second;
      extents_.push_back(has_order_ ? extent_of(own->values) : std::pair(appearance, appearance));
    }
    std::vector<size_t> files = all_files(survey);
    std::ranges::stable_sort(files, {}, [&](size_t file) { return extents_[file]; });
    axis_.steps.resize(files.size());
    for (const size_t file : files) {
      if (leaders_.empty() || !labels::agree(*key.of_files[leaders_.back()], *key.of_files[file]))
        leaders_.push_back(file);
      axis_.steps[file] = leaders_.size() - 1;
    }
    axis_.count = leaders_.size();
    if (!falls_ || rises_) return;
    for (size_t& step : axis_.steps) step = axis_.count - 1 - step;
  }

  const ShardAxis& axis() const { return axis_; }

  /// Throws if two files share some of their places, or those of one lie among those of another.
  const ShardAxis& checked_axis() const {
    const Coordinate& first = axis_.key->first();
    const Role role = first.role();
    const bool are_numbered = role == Role::member || (role == Role::other && !is_floating(axis_.key->type));
    if (first.values.is_text() || (has_order_ && are_numbered)) {
      require_no_repeats();
    } else if (has_order_) {
      require_apart();
    }
    return axis_;
  }

 private:
  std::pair<Number, Number> extent_of(const labels::Values& values) {
    std::pair<Number, Number> extent{INFINITY, -INFINITY};
    for (int64_t index = 0; index < values.size(); ++index) {
      const Number value = values[index];
      if (!std::isnan(value)) extent = {std::min(extent.first, value), std::max(extent.second, value)};
    }
    falls_ = falls_ || values[0] > values[values.size() - 1];
    rises_ = rises_ || values[0] < values[values.size() - 1];
    return extent;
  }

  void require_no_repeats() const {
    std::map<std::string, size_t> holders;
    for (const size_t file : leaders_) {
      const labels::Values& values = axis_.key->of_files[file]->values;
      for (int64_t index = 0; index < values.size(); ++index) {
        const size_t holder = holders.emplace(values.text(index), file).first->second;
        if (holder != file) refuse_overlap(survey_, holder, file, axis_.key->first().name);
      }
    }
  }

  void require_apart() const {
    const Coordinate& first = axis_.key->first();
    if (const size_t last = leaders_.back(); extents_[last].first > extents_[last].second)
      refuse("{} has only missing values of '{}', so its place is not known; leave it out", survey_.shards[last].path,
             first.name);
    const Number rounding = first.role() == Role::time ? 0 : 0x1p-22L;
    for (size_t step = 1; step < leaders_.size(); ++step) {
      const Number end = extents_[leaders_[step - 1]].second;
      if (extents_[leaders_[step]].first <= end + rounding * std::abs(end))
        refuse_overlap(survey_, leaders_[step - 1], leaders_[step], first.name);
    }
    const Number span = extents_[leaders_.back()].second - extents_[leaders_[0]].first;
    if (first.role() == Role::longitude && !first.units().ends_with('m') && first.to_usual_units()(span) >= 360)
      refuse_overlap(survey_, leaders_[0], leaders_.back(), first.name);
  }

  const ShardSurvey& survey_;
  ShardAxis axis_;
  bool has_order_ = false;  // Otherwise the files keep the order of their names.
  bool falls_ = false;
  bool rises_ = false;
  std::vector<std::pair<Number, Number>> extents_;
  std::vector<size_t> leaders_;  // A file of each step, in rising order.
};

/// The lower is tried first as what tells files apart.
int rank_as_key(const labels::Labels& first, const Coordinate& key) {
  const bool is_scalar = key.axes.empty();
  const Coordinate* const index = is_scalar ? nullptr : first.index_of(key.axes[0]);
  if (index && index->name != key.name) return -1;
  switch (key.role()) {
    case Role::time:
      // The valid time of a forecast follows from its start and its step.
      return !is_scalar ? 0 : (key.name == "valid_time" ? 3 : 1);
    case Role::lead:
      return 2;
    case Role::member:
      return 4;
    case Role::pressure:
      return 5;
    default:
      return !is_scalar ? 6 : (key.values.is_text() ? 7 : 8);
  }
}

std::vector<KeyOrder> possible_orders(const ShardSurvey& survey) {
  std::multimap<int, const ShardCoordinate*> keys;
  for (const ShardCoordinate& coordinate : survey.coordinates) {
    const Coordinate& first = coordinate.first();
    if (!coordinate.varies || first.kind != Coordinate::Kind::place || first.axes.size() > 1) continue;
    if (const int rank = rank_as_key(survey.notes, first); rank >= 0) keys.emplace(rank, &coordinate);
  }
  return collect(keys, [&](const auto& key) { return KeyOrder(survey, *key.second); });
}

/// For each file, how many before it have the same steps along all these axes.
ShardAxis count_repeats(const ShardSurvey& survey, const std::vector<ShardAxis>& axes, size_t& different) {
  ShardAxis repeats;
  std::map<std::vector<size_t>, size_t> counts;
  for (size_t file = 0; file < survey.shards.size(); ++file) {
    repeats.steps.push_back(counts[collect(axes, [&](const ShardAxis& axis) { return axis.steps[file]; })]++);
    repeats.count = std::max(repeats.count, repeats.steps.back() + 1);
  }
  different = counts.size();
  return repeats;
}

Role role_of_axis(const labels::Labels& first, size_t axis) {
  return axis < first.axes.size() ? first.role_of(axis) : Role::other;
}

/// Whether they are lists of samples or the like, which differ only along a first axis that has no special meaning.
bool are_lists(const ShardSurvey& survey) {
  if (survey.info.shape.empty() || role_of_axis(survey.notes, 0) != Role::other) return false;
  const bool are_ragged =
      std::ranges::any_of(survey.shards, [&](const Shard& shard) { return shard.shape[0] != survey.info.shape[0]; });
  bool differ = are_ragged;
  for (const ShardCoordinate& coordinate : survey.coordinates) {
    if (!coordinate.varies) continue;
    const std::vector<size_t>& axes = coordinate.first().axes;
    if (!contains(axes, size_t{0}) && !(axes.empty() && are_ragged && !survey.notes.own_coordinate(0))) return false;
    differ = true;
  }
  return differ;
}

/// Finds the axis for files that no coordinate tells apart.
void place_repeats(const ShardSurvey& survey, const std::vector<ShardAxis>& axes, ShardAxis& repeats) {
  const labels::Labels& first = survey.notes;
  const auto is_free = [&](size_t axis) { return !first.index_of(axis) && !find_by(axes, axis, &ShardAxis::within); };
  const std::optional<size_t> time_axis = first.find_axis(Role::time);
  const Coordinate* const time = first.find(Role::time);
  if (time_axis && is_free(*time_axis)) {
    repeats.within = time_axis;
    return;
  }
  const bool is_snapshot = time && time->axes.empty() && role_of_axis(first, 0) != Role::member;
  const bool has_rows = !survey.info.shape.empty() && axes.empty() && !is_snapshot;
  if (has_rows && (is_free(0) || (!time && role_of_axis(first, 0) == Role::other))) {
    repeats.within = 0;
    return;
  }
  // Files of the same times are the members of an ensemble, if there are as many of each time.
  const size_t lasts = std::ranges::count(repeats.steps, repeats.count - 1);
  if (time && survey.is_one_variable && !first.find(Role::member) && !first.find_axis(Role::member) &&
      lasts * repeats.count == repeats.steps.size())
    return;
  if (!time && first.axes.empty()) survey.refuse_pair(0, 1, "their shapes have no axis to join along");
  const size_t second = std::ranges::find(repeats.steps, 1) - repeats.steps.begin();
  size_t twin = 0;
  while (std::ranges::any_of(axes, [&](const ShardAxis& axis) { return axis.steps[twin] != axis.steps[second]; }))
    ++twin;
  refuse_overlap(survey, twin, second, time ? time->name : first.axes[0].name);
}

std::vector<ShardAxis> choose_axes(const ShardSurvey& survey, bool are_members) {
  const size_t files = survey.shards.size();
  if (are_lists(survey)) return {{0, nullptr, all_files(survey), files}};
  const std::vector<KeyOrder> orders = possible_orders(survey);
  for (const KeyOrder& order : orders) {
    if (order.axis().count == files && order.axis().key->first().role() == Role::time) return {order.checked_axis()};
  }
  std::vector<ShardAxis> axes;
  size_t told_apart = 1;
  for (const KeyOrder& order : orders) {
    if (order.axis().within && find_by(axes, order.axis().within, &ShardAxis::within)) continue;
    const size_t before = told_apart;
    axes.push_back(order.axis());
    count_repeats(survey, axes, told_apart);
    axes.pop_back();
    if (told_apart > before) axes.push_back(order.checked_axis());
  }
  ShardAxis repeats = count_repeats(survey, axes, told_apart);
  if (repeats.count == 1) return axes;
  if (!are_members || survey.notes.find_axis(Role::member)) place_repeats(survey, axes, repeats);
  axes.push_back(std::move(repeats));
  return axes;
}

/// Lists the files in C order, and refuses a grid with a hole.
void fill_grid(const ShardSurvey& survey, ShardGrid& grid) {
  const size_t files = survey.shards.size();
  size_t cells = 1;
  for (size_t index = grid.axes.size(); index-- > 0 && cells <= files;)
    grid.axes[index].stride = std::exchange(cells, cells * grid.axes[index].count);
  if (cells != files) {
    const auto describe = [](const ShardAxis& axis) {
      return fmt::format("{} along '{}'", axis.count, axis.key ? axis.key->first().name : "their names");
    };
    refuse(
        "{} and the {} other files cannot be joined, since they differ in several ways ({}) and not every "
        "combination has a file; add what is missing, or narrow the pattern",
        survey.shards[0].path, files - 1, fmt::join(collect(grid.axes, describe), ", "));
  }
  grid.files.resize(files);
  for (size_t file = 0; file < files; ++file) {
    size_t cell = 0;
    for (const ShardAxis& axis : grid.axes) cell += axis.steps[file] * axis.stride;
    grid.files[cell] = file;
  }
}

void require_fitting_shapes(const ShardSurvey& survey, const ShardGrid& grid) {
  for (size_t file = 0; file < survey.shards.size(); ++file) {
    const Shape& shape = survey.shards[file].shape;
    for (size_t own = 0; own < shape.size(); ++own) {
      const ShardAxis* const along = find_by(grid.axes, own, &ShardAxis::within);
      const size_t model = along ? grid.files[along->steps[file] * along->stride] : 0;
      if (const Shape& wanted = survey.shards[model].shape; shape[own] != wanted[own])
        survey.refuse_pair(model, file,
                           fmt::format("their shapes are {} and {}", format_shape(wanted), format_shape(shape)));
    }
  }
}

}  // namespace

ShardGrid arrange_shards(const ShardSurvey& survey, bool are_members) {
  ShardGrid grid{choose_axes(survey, are_members), {}, 0, survey.info.shape};
  std::ranges::stable_sort(grid.axes, {}, [](const ShardAxis& axis) {
    const bool is_of_members = !axis.key || axis.key->first().role() == Role::member;
    return axis.within ? 2 + *axis.within : (is_of_members ? 0 : 1);
  });
  fill_grid(survey, grid);
  require_fitting_shapes(survey, grid);
  for (ShardAxis& axis : grid.axes) {
    if (!axis.within) grid.shape.insert(grid.shape.begin(), 0);
    axis.axis = axis.within ? grid.new_axes + *axis.within : grid.new_axes++;
  }
  for (ShardAxis& axis : grid.axes) {
    int64_t end = 0;
    for (size_t step = 0; step < axis.count; ++step)
      axis.ends.push_back(end += axis.within ? survey.shards[grid.files[step * axis.stride]].shape[*axis.within] : 1);
    grid.shape[axis.axis] = end;
  }
  return grid;
}

}  // namespace spillway::catalog

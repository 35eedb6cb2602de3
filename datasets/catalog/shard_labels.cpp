#include "datasets/catalog/shard_labels.h"

#include <fmt/format.h>

#include "datasets/labels/matching.h"
#include "engine/core/lists.h"

namespace spillway::catalog {
namespace {

using labels::Coordinate;
using labels::Role;
using labels::Values;

/// Repeats the values along more axes, which come first.
Values repeated(const Values& values, Shape lengths) {
  if (lengths.empty()) return values;
  lengths.insert(lengths.end(), values.shape.begin(), values.shape.end());
  const int64_t size = values.size();
  if (values.is_text()) return {lengths, values.type, {}, [=](int64_t index) { return values.text(index % size); }};
  return {lengths, values.type, [=](int64_t index) { return values[index % size]; }};
}

/// Joins one coordinate. It gains each axis of the grid along which it changes from file to file.
class CoordinateJoin {
 public:
  CoordinateJoin(const ShardSurvey& survey, const ShardGrid& grid, const ShardCoordinate& parts)
      : survey_(survey), grid_(grid), parts_(parts), joined_(parts.first()) {
    for (size_t& axis : joined_.axes) axis += grid.new_axes;
    for (const ShardAxis& along : grid.axes) {
      if (contains(joined_.axes, along.axis) || !changes_along(along)) continue;
      joined_.axes.insert(joined_.axes.begin() + std::ssize(gained_), along.axis);
      gained_.push_back(&along);
    }
  }

  Coordinate result() const {
    Coordinate joined = joined_;
    if (std::ranges::none_of(grid_.axes, [&](const ShardAxis& along) { return contains(joined.axes, along.axis); }))
      return joined;
    joined.attributes.erase({"actual_range", "valid_range", "valid_min", "valid_max"});
    joined.values = gather(0, 0, parts_.type, [](const Coordinate& part) { return part.values; });
    if (!joined.bounds) return joined;
    const Values edges = joined.bounds->values;
    ElementType type = edges.type;
    for (const std::shared_ptr<const Coordinate>& part : parts_.of_files) {
      if (!part->bounds || part->bounds->values.shape.back() != edges.shape.back()) {
        joined.bounds.reset();
        joined.attributes.erase({"bounds", "climatology"});
        return joined;
      }
      if (part->bounds->values.type != type) type = ElementType::f64;
    }
    joined.bounds->values = gather(0, 0, type, [](const Coordinate& part) { return part.bounds.value().values; });
    return joined;
  }

 private:
  /// Throws if it changes, and must not.
  bool changes_along(const ShardAxis& along) const {
    const bool is_time = along.key && along.key->first().role() == Role::time;
    if (!parts_.varies || parts_.is_field) return parts_.is_field && (is_time || !along.within);
    for (size_t cell = 0; cell < grid_.files.size(); ++cell) {
      if (along.steps[grid_.files[cell]] == 0) continue;
      const size_t before = grid_.files[cell - along.stride];
      const size_t file = grid_.files[cell];
      if (labels::agree(*parts_.of_files[before], *parts_.of_files[file])) continue;
      if (along.key == &parts_ || may_change(is_time)) return true;
      survey_.refuse_pair(before, file, fmt::format("their coordinates '{}' differ", joined_.name));
    }
    return false;
  }

  /// The start of a forecast or the place of a ship may, but not a grid, a level or the number of a member.
  bool may_change(bool with_time) const {
    const Coordinate& first = parts_.first();
    if (first.axes.size() == 1 && survey_.notes.axes[first.axes[0]].name == first.name) return false;
    const Role role = first.role();
    if (role == Role::time || role == Role::lead) return true;
    if (!first.axes.empty() || role == Role::pressure || role == Role::member) return false;
    return role != Role::other || first.values.is_text() || !with_time;
  }

  /// Joins along the grid's axes from `level` on, for the files that begin at `cell`.
  Values gather(size_t level, size_t cell, ElementType type, Values (*values_of)(const Coordinate&)) const {
    if (level == grid_.axes.size()) {
      const size_t file = grid_.files[cell];
      return repeated(values_of(*parts_.of_files[file]), collect(gained_, [&](const ShardAxis* along) {
                        return along->within ? survey_.shards[file].shape[*along->within] : int64_t{1};
                      }));
    }
    const ShardAxis& along = grid_.axes[level];
    const size_t own = std::ranges::find(joined_.axes, along.axis) - joined_.axes.begin();
    if (own == joined_.axes.size()) return gather(level + 1, cell, type, values_of);
    std::vector<Values> steps;
    steps.reserve(along.count);
    for (size_t step = 0; step < along.count; ++step)
      steps.push_back(gather(level + 1, cell + step * along.stride, type, values_of));
    return Values::joined(std::move(steps), own, type);
  }

  const ShardSurvey& survey_;
  const ShardGrid& grid_;
  const ShardCoordinate& parts_;
  Coordinate joined_;
  std::vector<const ShardAxis*> gained_;
};

}  // namespace

labels::ArrayNotes join_notes(const ShardSurvey& survey, const ShardGrid& grid, const std::string& pattern) {
  labels::ArrayNotes notes = survey.notes;
  notes.coordinates = collect(
      survey.coordinates, [&](const ShardCoordinate& parts) { return CoordinateJoin(survey, grid, parts).result(); });
  if (grid.new_axes > 0) {
    notes.axes.resize(survey.info.shape.size());
    notes.axes.insert(notes.axes.begin(), grid.new_axes, {});
    if (!notes.chunk.empty()) notes.chunk.insert(notes.chunk.begin(), grid.new_axes, 1);
  }
  for (const ShardAxis& along : grid.axes) {
    if (notes.axes.empty()) break;
    labels::Axis& axis = notes.axes[along.axis];
    if (!along.within) axis.name = along.key ? along.key->first().name : "member";
    axis.origin = axis.name.empty() ? "" : pattern + ":" + axis.name;
  }
  notes.files = std::ssize(grid.files);
  notes.file_axis = std::ranges::max_element(grid.axes, {}, &ShardAxis::count)->axis;
  notes.shards.clear();
  if (grid.axes.size() > 1 || notes.file_axis > 0) return notes;
  for (const size_t file : grid.files)
    notes.shards.push_back({survey.shards[file].path, grid.new_axes > 0 ? 1 : survey.shards[file].shape[0]});
  return notes;
}

}  // namespace spillway::catalog

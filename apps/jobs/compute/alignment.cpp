#include "apps/jobs/compute/alignment.h"

#include <numeric>
#include <set>

#include "apps/jobs/compute/indexing.h"
#include "datasets/labels/matching.h"
#include "datasets/loader/pairing.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

using labels::Coordinate;
using labels::Role;

constexpr const char* kByPosition = "to pair them by position, write .values after one operand";

/// An axis of an operand.
struct OperandAxis {
  const Labelled* array;
  size_t number;

  const labels::Axis& label() const { return array->notes.axes[number]; }
  const std::string& name() const { return label().name; }
  int64_t length() const { return array->shape()[number]; }
  Role role() const { return array->notes.role_of(number); }
  const Coordinate* index() const { return array->notes.index_of(number); }
  std::string file() const { return label().origin.substr(0, label().origin.rfind(':')); }

  /// Programs that must name every axis make up names such as "dim_0".
  bool is_named() const {
    const std::string stem = name().substr(0, name().find_first_of("0123456789"));
    return !name().empty() && (index() || !(stem.ends_with("dim_") || stem == "axis_"));
  }
  bool has_origin_of(const OperandAxis& other) const {
    return !label().origin.empty() && label().origin == other.label().origin;
  }
};

/// Whether two axes with different names are sure to mean different things.
bool are_distinct(const OperandAxis& a, const OperandAxis& b) {
  if (a.role() != Role::other && b.role() != Role::other) return a.role() != b.role();
  const auto is_cartesian = [](const OperandAxis& axis) {
    return contains(std::array{"x", "y", "z"}, lower_case(axis.name()));
  };
  const bool is_staggered = a.name().starts_with(b.name()) || b.name().starts_with(a.name());
  return (is_cartesian(a) && is_cartesian(b)) || (a.file() == b.file() && !is_staggered);
}

/// The axes of a result, each stood for by the operand that says most of it.
class Frame {
 public:
  /// Returns the place in the frame of each axis of the operand. None has a higher rank than the first.
  std::vector<std::optional<size_t>> add(const Labelled& operand) {
    std::vector<OperandAxis> own;
    own.reserve(operand.shape().size());
    for (size_t number = 0; number < operand.shape().size(); ++number) own.push_back({&operand, number});
    Places places = match_names(own);
    if (axes_.empty()) axes_ = own;
    if (goes_by_position(own, places)) {
      for (size_t number = 0; number < own.size(); ++number) places[number] = axes_.size() - own.size() + number;
    } else {
      add_unmatched(own, places);
    }
    for (size_t number = 0; number < own.size(); ++number) {
      if (const std::optional<size_t> place = places[number]) join(axes_[*place], own[number]);
    }
    return places;
  }

  const std::vector<OperandAxis>& axes() const { return axes_; }

 private:
  using Places = std::vector<std::optional<size_t>>;

  Places match_names(const std::vector<OperandAxis>& own) const {
    Places places(own.size());
    const auto match = [&](auto is_same) {
      for (size_t number = 0; number < own.size(); ++number) {
        for (size_t place = 0; place < axes_.size() && !places[number] && own[number].is_named(); ++place) {
          if (axes_[place].is_named() && !contains(places, place) && is_same(axes_[place], own[number]))
            places[number] = place;
        }
      }
    };
    match([](const OperandAxis& a, const OperandAxis& b) { return lower_case(a.name()) == lower_case(b.name()); });
    match([](const OperandAxis& a, const OperandAxis& b) { return a.role() != Role::other && a.role() == b.role(); });
    return places;
  }

  /// Whether NumPy's pairing, from the last axis, is the one that the names mean.
  bool goes_by_position(const std::vector<OperandAxis>& own, const Places& places) const {
    bool fits = true;
    bool is_crossed = false;
    std::optional<std::pair<OperandAxis, OperandAxis>> unlike;
    for (size_t number = 0; number < own.size(); ++number) {
      const size_t place = axes_.size() - own.size() + number;
      const OperandAxis& a = axes_[place];
      const OperandAxis& b = own[number];
      const bool repeats = a.length() == 1 || b.length() == 1;
      if (places[number] == place || !a.is_named() || !b.is_named() || a.array == b.array) continue;
      fits = fits && (repeats || a.length() == b.length());
      if (places[number] || contains(places, place)) {
        is_crossed = true;
        if (a.array->is_transposed || b.array->is_transposed) unlike = {a, b};
      } else if (!repeats && !may_be_one(a, b, own.size())) {
        unlike = {a, b};
      }
    }
    if (fits && unlike) {
      refuse("this would pair the axis '{}' with '{}'; after a reduction, add keepdims=True, and {}",
             unlike->first.name(), unlike->second.name(), kByPosition);
    }
    return fits && !is_crossed;
  }

  bool may_be_one(const OperandAxis& a, const OperandAxis& b, size_t rank) const {
    if (are_distinct(a, b)) return false;
    return a.index() && b.index() ? labels::agree(*a.index(), *b.index()) : rank == axes_.size();
  }

  void add_unmatched(const std::vector<OperandAxis>& own, Places& places) {
    const size_t known = axes_.size();
    for (size_t number = 0; number < own.size(); ++number) {
      const OperandAxis& added = own[number];
      if (places[number] || added.length() == 1) continue;
      if (!added.is_named()) refuse_shapes(axes_[0], added);
      for (size_t place = 0; place < known; ++place) {
        if (!contains(places, place) && axes_[place].length() > 1 &&
            !(axes_[place].is_named() && are_distinct(axes_[place], added)))
          refuse_shapes(axes_[place], added);
      }
      places[number] = axes_.size();
      axes_.push_back(added);
    }
  }

  static void join(OperandAxis& known, const OperandAxis& added) {
    const bool are_comparable =
        known.index() && added.index() && !known.has_origin_of(added) && !are_unrelated(known, added);
    const bool repeats = known.length() == 1 || added.length() == 1;
    // A mask or a mean often comes with one time, which means nothing.
    if (known.length() != added.length() && are_comparable && !(repeats && known.role() == Role::time))
      refuse_places(known, added);
    if (known.length() != added.length() && !repeats) refuse_shapes(known, added);
    const auto merit = [](const OperandAxis& axis) {
      return std::tuple(axis.length(), axis.index() != nullptr, axis.is_named());
    };
    if (merit(added) > merit(known)) known = added;
  }

  [[noreturn]] static void refuse_shapes(const OperandAxis& a, const OperandAxis& b) {
    refuse("the shapes {} and {} cannot be broadcast together; {}", format_shape(a.array->shape()),
           format_shape(b.array->shape()),
           a.is_named() && b.is_named()
               ? fmt::format("'{}' has {} places and '{}' has {}", a.name(), a.length(), b.name(), b.length())
               : "after a reduction, add keepdims=True");
  }

 public:
  /// Whether two axes meet only because one has a single place.
  static bool are_unrelated(const OperandAxis& a, const OperandAxis& b) {
    return lower_case(a.name()) != lower_case(b.name()) && (a.role() == Role::other || a.role() != b.role());
  }

  [[noreturn]] static void refuse_places(const OperandAxis& a, const OperandAxis& b) {
    refuse(
        "'{}' has {} {} in one operand, and {} {} in the other; select the same places from both with ``sel``, or {}",
        a.name(), a.length(), labels::describe_extent(*a.index()), b.length(), labels::describe_extent(*b.index()),
        kByPosition);
  }

 private:
  std::vector<OperandAxis> axes_;
};

/// Its values with its axes in the array's order.
Coordinate in_array_order(Coordinate coordinate, const Shape& shape) {
  if (std::ranges::is_sorted(coordinate.axes) || coordinate.values.is_text()) return coordinate;
  const Coordinate stored = coordinate;
  std::ranges::sort(coordinate.axes);
  const Shape lengths = collect(coordinate.axes, [&](size_t axis) { return shape[axis]; });
  coordinate.bounds.reset();
  coordinate.values = {lengths, stored.values.type,
                       [stored, lengths, axes = coordinate.axes, rank = shape.size()](int64_t index) {
                         Shape position(rank);
                         for (size_t own = axes.size(); own-- > 0; index /= lengths[own])
                           position[axes[own]] = index % lengths[own];
                         return stored.values[stored.index_at(position)];
                       }};
  return coordinate;
}

/// Gathers the coordinates of operands that have one shape. Those on which they differ are left out.
class SharedCoordinates {
 public:
  SharedCoordinates(labels::Labels& shared, Shape shape) : shared_(shared), shape_(std::move(shape)) {}

  void add(const labels::Labels& operand, Coordinate coordinate) {
    // An axis has one name, and so has its coordinate.
    if (coordinate.axes.size() == 1 && operand.axes[coordinate.axes[0]].name == coordinate.name) {
      const std::string& name = shared_.axes[coordinate.axes[0]].name;
      if (name != coordinate.name && coordinate.bounds && shared_.find(name)) coordinate.bounds->name = name + "_bnds";
      coordinate.name = name;
    }
    // A single value gives way to an axis of its name.
    if (coordinate.axes.empty() && contains(shared_.axis_names(), coordinate.name)) return;
    if (dropped_.contains(coordinate.name)) return;
    Coordinate* const known = counterpart(operand, coordinate);
    if (!known) return shared_.coordinates.push_back(std::move(coordinate));
    if (known->axes.empty() != coordinate.axes.empty()) {
      if (known->axes.empty()) *known = std::move(coordinate);
      return;
    }
    const auto comparable = [&, moves = known->axes.size() != coordinate.axes.size()](const Coordinate& one) {
      return in_array_order(moves ? labels::held_still(shared_, one) : one, shape_);
    };
    const Coordinate first = comparable(*known);
    const Coordinate second = comparable(coordinate);
    if (first.axes == second.axes && labels::agree(first, second)) return;
    const auto is_foreign = [&](size_t axis) { return operand.axes[axis].origin != shared_.axes[axis].origin; };
    if (is_map(first) && first.axes == second.axes && std::ranges::any_of(first.axes, is_foreign))
      refuse("the operands lie on different grids, since their '{}' differ; {}", first.name, kByPosition);
    dropped_.insert(first.name);
    shared_.coordinates.erase(shared_.coordinates.begin() + (known - shared_.coordinates.data()));
  }

 private:
  /// Whether it says where the places of a grid or of a list of stations are.
  bool is_map(const Coordinate& coordinate) const {
    return coordinate.role() <= Role::latitude && !coordinate.axes.empty() &&
           (coordinate.axes.size() > 1 || !shared_.index_of(coordinate.axes[0]));
  }

  Coordinate* counterpart(const labels::Labels& operand, const Coordinate& coordinate) {
    if (Coordinate* const named = find_by(shared_.coordinates, coordinate.name, &Coordinate::name)) return named;
    if (!is_map(coordinate) && !(coordinate.axes.empty() && coordinate.role() <= Role::pressure)) return nullptr;
    const auto found = std::ranges::find_if(shared_.coordinates, [&](const Coordinate& other) {
      return other.role() == coordinate.role() && !operand.find(other.name) &&
             std::ranges::is_permutation(other.axes, coordinate.axes);
    });
    return found == shared_.coordinates.end() ? nullptr : &*found;
  }

  labels::Labels& shared_;
  Shape shape_;
  std::set<std::string> dropped_;
};

Labelled spread_over(const Frame& frame, Labelled operand, const std::vector<std::optional<size_t>>& places) {
  std::vector<expression::ViewAxis> axes =
      collect(frame.axes(), [](const OperandAxis& axis) { return expression::ViewAxis{axis.length()}; });
  bool is_moved = places.size() != axes.size();
  for (size_t number = 0; number < places.size(); ++number) {
    const size_t place = places[number].value_or(0);
    const OperandAxis& model = frame.axes()[place];
    const bool is_kept = places[number] && model.length() == operand.shape()[number];
    is_moved = is_moved || !is_kept || place != number;
    if (!is_kept) continue;
    axes[place].of = number;
    if (model.length() == 1 && model.is_named() && Frame::are_unrelated(model, {&operand, number})) {
      operand.notes.clear(number);
    } else {
      operand = in_order_of(*model.array, model.number, operand, number);
    }
  }
  return is_moved ? view_of(operand, Shape(places.size()), axes) : operand;
}

/// Beside a series of times, the steps of a forecast stand for the times at which they are valid.
void date_steps(std::vector<Labelled>& operands) {
  const bool has_series = std::ranges::any_of(operands, [](const Labelled& one) {
    const std::optional<size_t> time = one.notes.find_axis(Role::time);
    return time && one.shape()[*time] > 1 && !one.notes.find_axis(Role::lead);
  });
  for (Labelled& operand : operands) {
    const std::optional<size_t> steps = operand.notes.find_axis(Role::lead);
    if (!has_series || !steps || operand.notes.find_axis(Role::time)) continue;
    for (const Coordinate& dates : operand.notes.coordinates) {
      if (dates.axes == std::vector{*steps} && dates.role() == Role::time) operand.notes.axes[*steps].name = dates.name;
    }
  }
}

void share_file_notes(labels::ArrayNotes& shared, const Labelled& operand) {
  loader::require_same_file_order(shared, operand.notes);
  if (shared.shards.empty()) shared.shards = operand.notes.shards;
  if (shared.columns.empty()) shared.columns = operand.notes.columns;
  for (const auto& [group, attributes] : operand.notes.groups) {
    const auto [known, is_new] = shared.groups.emplace(group, attributes);
    const std::string history = known->second.text("history");
    if (!is_new) known->second.drop_conflicts(attributes, true);
    if (!history.empty()) known->second.set_text("history", history);
  }
}

}  // namespace

Labelled in_order_of(const Labelled& first, size_t first_axis, const Labelled& second, size_t second_axis) {
  const OperandAxis a{&first, first_axis};
  const OperandAxis b{&second, second_axis};
  if (!a.index() || !b.index() || a.has_origin_of(b) || Frame::are_unrelated(a, b) ||
      labels::agree(*a.index(), *b.index()))
    return second;
  if (const std::optional<Picks> places = labels::places_in(*a.index(), *b.index()))
    return pick(second, second_axis, *places);
  a.index()->require_decodable();
  b.index()->require_decodable();
  Frame::refuse_places(a, b);
}

void drop_repeated_axes(labels::Labels& labels) {
  std::set<std::string> seen;
  for (size_t axis = 0; axis < labels.axes.size(); ++axis) {
    if (seen.insert(labels.axes[axis].name).second || labels.axes[axis].name.empty()) continue;
    labels.axes[axis] = {};
    labels.clear(axis);
  }
}

labels::ArrayNotes align(std::vector<Labelled>& operands) {
  date_steps(operands);
  const std::vector<Labelled> given = operands;
  std::vector<size_t> order(given.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return given[index].shape().size(); });
  Frame frame;
  std::vector<std::vector<std::optional<size_t>>> places(given.size());
  for (const size_t index : order) places[index] = frame.add(given[index]);

  labels::ArrayNotes shared;
  shared.axes = collect(frame.axes(), &OperandAxis::label);
  drop_repeated_axes(shared);
  SharedCoordinates coordinates(shared, collect(frame.axes(), &OperandAxis::length));
  for (const size_t index : order) {
    const Labelled& operand = operands[index] = spread_over(frame, given[index], places[index]);
    share_file_notes(shared, operand);
    if (labels::differ_in_mapping(shared, operand.notes))
      refuse("the operands lie on different grids, since their grid mappings differ; {}", kByPosition);
    for (const Coordinate& coordinate : operand.notes.coordinates) {
      const auto is_repeated = [&](size_t axis) { return shared.axes[axis].name != frame.axes()[axis].name(); };
      if (std::ranges::none_of(coordinate.axes, is_repeated)) coordinates.add(operand.notes, coordinate);
    }
  }
  return shared;
}

}  // namespace spillway::jobs

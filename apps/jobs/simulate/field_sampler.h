// Turns slabs of a model's state into the fields that a file holds.
#pragma once

#include "apps/jobs/simulate/series.h"
#include "engine/core/lists.h"

namespace spillway::jobs {

/// The cells that a file holds along each axis of the grid.
class Excerpt {
 public:
  Excerpt(const models::Model& model, const Series& series) : grid_(model.grid()), cells_(series.cells) {
    for (const auto& dimension : model.facts().dimensions) {
      if (dimension.quantity.name == series.name) cut_ = dimension.axis;
    }
  }

  /// The lowest level alone.
  Excerpt at_ground(grid::Axis upward) const {
    Excerpt ground = *this;
    ground.grounded_ = upward;
    return ground;
  }

  bool cuts(grid::Axis axis) const { return cut_ == axis; }
  int64_t cell(grid::Axis axis, int64_t place) const { return cuts(axis) && grounded_ != axis ? cells_[place] : place; }

  /// The places in the file of those that lie in some planes.
  Range places(grid::Axis axis, Range planes) const {
    const Range range =
        std::array{Range{0, grid_.columns.cells}, Range{0, grid_.rows.cells}, planes}[static_cast<size_t>(axis)];
    if (grounded_ == axis) return {0, range.first == 0 ? 1 : 0};
    if (!cuts(axis)) return range;
    const auto first = std::ranges::lower_bound(cells_, range.first);
    return {first - cells_.begin(), std::ranges::lower_bound(cells_, range.end()) - first};
  }
  int64_t count(grid::Axis axis) const { return places(axis, {0, grid_.planes.cells}).count; }

 private:
  const grid::Grid& grid_;
  std::vector<int64_t> cells_;
  std::optional<grid::Axis> cut_;
  std::optional<grid::Axis> grounded_;
};

/// One output of a model, whole or in slices.
class FieldSampler {
 public:
  FieldSampler(const models::Model& model, const Series& series, size_t output);

  /// The same of another model on the same grid.
  FieldSampler of(const models::Model& other) const { return {other, output_, is_at_ground_, excerpt_}; }

  /// Zero where the planes have no part in it.
  size_t bytes_in(Range slab) const;
  /// Their part of the field, after the ranges of `before`.
  Box box_in(Range slab, Box before = {}) const;
  void sample(const grid::Window& state, Bytes values) const;

 private:
  FieldSampler(const models::Model& model, size_t output, bool is_at_ground, Excerpt excerpt)
      : model_(model), output_(output), is_at_ground_(is_at_ground), excerpt_(std::move(excerpt)) {}

  /// The axis of the grid along which heights count, or whichever comes first in the file.
  grid::Axis upward() const { return model_.facts().dimensions[0].axis; }

  const models::Model& model_;
  size_t output_;
  bool is_at_ground_;
  Excerpt excerpt_;
};

/// Without the model's title, attributes and clock.
formats::FrameLayout layout_of_fields(const models::Model& model, const Series& series);
/// Adds those.
formats::FrameLayout with_facts(formats::FrameLayout layout, const models::ModelFacts& facts);

}  // namespace spillway::jobs

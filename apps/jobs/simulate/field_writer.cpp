// Whole fields, or slices of them. A piece is one field's part of a slab.
#include "apps/jobs/simulate/series_writer.h"

namespace spillway::jobs {
namespace {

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

/// A chunk is whole planes, so that a slab is written in long runs, and does not depend on the budget.
Shape choose_chunk(const models::Model& model, const Excerpt& excerpt) {
  constexpr size_t kChunkBytes = 256 * kKiB;
  constexpr int64_t kMostChunkCells = int64_t{1} << 27;  // HDF5 allows 4 GiB.
  const int64_t columns = excerpt.count(grid::Axis::columns);
  const int64_t rows = excerpt.count(grid::Axis::rows);
  const bool rows_come_first = model.facts().dimensions[0].axis == grid::Axis::rows;
  // Part of such a chunk would be a short run for each row.
  const size_t bytes = rows_come_first ? kChunkBytes / 16 : kChunkBytes;
  const auto planes = static_cast<int64_t>(bytes / (rows * columns * size_of(model.grid().type)));
  const std::array lengths{columns, std::min(rows, kMostChunkCells / columns),
                           std::clamp<int64_t>(planes, 1, excerpt.count(grid::Axis::planes))};
  return collect(model.facts().dimensions,
                 [&](const auto& dimension) { return lengths[static_cast<size_t>(dimension.axis)]; });
}

formats::FrameLayout layout_of_fields(const models::Model& model, const Series& series) {
  const models::ModelFacts& facts = model.facts();
  const Excerpt excerpt(model, series);
  formats::FrameLayout layout{{}, {}, model.grid().type, choose_chunk(model, excerpt), {}, {}};
  layout.attributes.set_text("sliced_along", series.name);
  for (const auto& dimension : facts.dimensions) {
    std::vector<double> centres(excerpt.count(dimension.axis));
    for (int64_t place = 0; place < std::ssize(centres); ++place)
      centres[place] = dimension.centre(excerpt.cell(dimension.axis, place));
    layout.coordinates.push_back({dimension.quantity, dimension.letter, std::move(centres)});
  }
  for (const size_t output : series.outputs)
    layout.fields.push_back({facts.outputs[output], contains(facts.ground_outputs, output) ? 1U : 0U});
  for (const formats::Profile& profile : facts.profiles) {
    layout.profiles.push_back({profile.quantity, {}});
    for (int64_t place = 0; place < excerpt.count(facts.dimensions[0].axis); ++place)
      layout.profiles.back().values.push_back(profile.values[excerpt.cell(facts.dimensions[0].axis, place)]);
  }
  return layout;
}

class FieldWriter final : public SeriesWriter {
 public:
  FieldWriter(Job& job, const models::Model& model, const Series& series)
      : SeriesWriter(job, model, series.name, layout_of_fields(model, series)),
        outputs_(series.outputs),
        aloft_(model, series),
        ground_(aloft_.at_ground(upward())) {}

 private:
  using enum grid::Axis;

  bool is_at_ground(size_t field) const { return contains(model().facts().ground_outputs, outputs_[field]); }
  const Excerpt& excerpt_of(size_t field) const { return is_at_ground(field) ? ground_ : aloft_; }

  size_t piece_count() const override { return outputs_.size(); }

  size_t piece_bytes(size_t field, Range slab) const override {
    const Excerpt& excerpt = excerpt_of(field);
    return excerpt.places(planes, slab).count * excerpt.count(rows) * excerpt.count(columns) *
           size_of(model().grid().type);
  }

  void sample(size_t field, const grid::Window& state, Bytes values) const override {
    const Excerpt& excerpt = excerpt_of(field);
    const Range own = excerpt.places(planes, state.planes);
    const int64_t row_count = excerpt.count(rows);
    const int64_t length = excerpt.count(columns);
    std::vector<double> line(state.grid.columns.cells);
    for (int64_t plane = 0; plane < own.count; ++plane) {
      for (int64_t row = 0; row < row_count; ++row) {
        model().sample(outputs_[field], state, excerpt.cell(planes, own.first + plane), excerpt.cell(rows, row), line);
        for (int64_t i = 0; excerpt.cuts(columns) && i < length; ++i) line[i] = line[excerpt.cell(columns, i)];
        const int64_t place = upward() == rows ? row * own.count + plane : plane * row_count + row;
        grid::visit_real(state.grid.type, [&]<class Real>(Real) {
          std::copy_n(line.begin(), length, reinterpret_cast<Real*>(values.data()) + place * length);
        });
      }
    }
  }

  void write(size_t field, int64_t frame, Range slab, ConstBytes values) override {
    Box box{{frame, 1}};
    for (const auto& dimension : model().facts().dimensions) {
      if (!is_at_ground(field) || dimension.axis != upward())
        box.push_back(excerpt_of(field).places(dimension.axis, slab));
    }
    files().write(field, box, values);
  }

  std::vector<size_t> outputs_;
  Excerpt aloft_;
  Excerpt ground_;
};

}  // namespace

std::unique_ptr<SeriesWriter> make_field_writer(Job& job, const models::Model& model, const Series& series) {
  return std::make_unique<FieldWriter>(job, model, series);
}

}  // namespace spillway::jobs

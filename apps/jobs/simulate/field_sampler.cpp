#include "apps/jobs/simulate/field_sampler.h"

#include "datasets/labels/calendar.h"

namespace spillway::jobs {
namespace {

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

}  // namespace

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

formats::FrameLayout with_facts(formats::FrameLayout layout, const models::ModelFacts& facts) {
  layout.time_units = "seconds since " + labels::format_date(facts.date_of_zero());
  layout.attributes.texts.insert(facts.attributes.texts.begin(), facts.attributes.texts.end());
  layout.attributes.numbers = facts.attributes.numbers;
  layout.attributes.texts["title"] = facts.title;
  layout.attributes.texts["source"] = "Spillway";
  layout.attributes.texts[labels::kTimeOriginAttribute] = facts.origin ? "analysis" : "arbitrary";
  return layout;
}

FieldSampler::FieldSampler(const models::Model& model, const Series& series, size_t output)
    : model_(model),
      output_(output),
      is_at_ground_(contains(model.facts().ground_outputs, output)),
      excerpt_(is_at_ground_ ? Excerpt(model, series).at_ground(upward()) : Excerpt(model, series)) {}

size_t FieldSampler::bytes_in(Range slab) const {
  using enum grid::Axis;
  return excerpt_.places(planes, slab).count * excerpt_.count(rows) * excerpt_.count(columns) *
         size_of(model_.grid().type);
}

Box FieldSampler::box_in(Range slab, Box before) const {
  for (const auto& dimension : model_.facts().dimensions) {
    if (!is_at_ground_ || dimension.axis != upward()) before.push_back(excerpt_.places(dimension.axis, slab));
  }
  return before;
}

void FieldSampler::sample(const grid::Window& state, Bytes values) const {
  using enum grid::Axis;
  const Range own = excerpt_.places(planes, state.planes);
  const int64_t row_count = excerpt_.count(rows);
  const int64_t length = excerpt_.count(columns);
  std::vector<double> line(state.grid.columns.cells);
  for (int64_t plane = 0; plane < own.count; ++plane) {
    for (int64_t row = 0; row < row_count; ++row) {
      model_.sample(output_, state, excerpt_.cell(planes, own.first + plane), excerpt_.cell(rows, row), line);
      for (int64_t i = 0; excerpt_.cuts(columns) && i < length; ++i) line[i] = line[excerpt_.cell(columns, i)];
      const int64_t place = upward() == rows ? row * own.count + plane : plane * row_count + row;
      grid::visit_real(state.grid.type, [&]<class Real>(Real) {
        std::copy_n(line.begin(), length, reinterpret_cast<Real*>(values.data()) + place * length);
      });
    }
  }
}

}  // namespace spillway::jobs

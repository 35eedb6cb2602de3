#include "apps/jobs/simulate/frame_writer.h"

#include "datasets/labels/calendar.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"
#include "engine/schedule/collectives.h"

namespace spillway::jobs {
namespace {

/// A chunk is whole planes, so that a slab is written in long runs, and does not depend on the budget.
Shape choose_chunk(const models::Model& model) {
  constexpr size_t kChunkBytes = 256 * kKiB;
  constexpr int64_t kMostChunkCells = int64_t{1} << 27;  // HDF5 allows 4 GiB.
  const grid::Grid& grid = model.grid();
  const bool rows_come_first = model.facts().dimensions[0].axis == grid::Axis::rows;
  // Part of such a chunk would be a short run for each row.
  const size_t bytes = rows_come_first ? kChunkBytes / 16 : kChunkBytes;
  const auto planes = static_cast<int64_t>(bytes / (grid.rows.cells * grid.columns.cells * size_of(grid.type)));
  const std::array lengths{grid.columns.cells, std::min(grid.rows.cells, kMostChunkCells / grid.columns.cells),
                           std::clamp<int64_t>(planes, 1, grid.planes.cells)};
  Shape chunk;
  for (const auto& dimension : model.facts().dimensions) chunk.push_back(lengths[static_cast<size_t>(dimension.axis)]);
  return chunk;
}

formats::FrameLayout layout_of(const models::Model& model, const std::vector<size_t>& outputs) {
  const models::ModelFacts& facts = model.facts();
  formats::FrameLayout layout{
      {},
      {},
      model.grid().type,
      choose_chunk(model),
      "seconds since " + (facts.origin ? labels::format_date(*facts.origin) : "2000-01-01 00:00:00"),
      facts.attributes};
  for (const auto& dimension : facts.dimensions) {
    std::vector<double> centres(dimension.cells);
    for (int64_t cell = 0; cell < dimension.cells; ++cell) centres[cell] = dimension.centre(cell);
    layout.coordinates.push_back({dimension.quantity, dimension.letter, std::move(centres)});
  }
  for (const size_t output : outputs) layout.fields.push_back(facts.outputs[output]);
  layout.attributes.texts["title"] = facts.title;
  layout.attributes.texts["source"] = "Spillway";
  layout.attributes.texts[labels::kTimeOriginAttribute] = facts.origin ? "analysis" : "arbitrary";
  return layout;
}

}  // namespace

FrameWriter::FrameWriter(Job& job, const models::Model& model, std::vector<size_t> outputs)
    : model_(model), outputs_(std::move(outputs)), leads_(job.leads()), files_(job, layout_of(model, outputs_)) {}

size_t FrameWriter::field_bytes(Range planes) const {
  const grid::Grid& grid = model_.grid();
  return planes.count * grid.rows.cells * grid.columns.cells * size_of(grid.type);
}

void FrameWriter::submit(const grid::SlabLook& slab, const Frame& frame, schedule::Turnstile& order,
                         Unwritten& unwritten) {
  const size_t bytes = field_bytes(slab.planes());
  if (!leads_) {
    for (size_t field = 0; field < outputs_.size(); ++field) {
      unwritten[{frame.number, slab.number()}].push_back(
          slab.on_host("sample frame", std::bind_front(&FrameWriter::sample, this, field), nullptr, bytes));
    }
    return;
  }
  const auto write_all = [this, frame](const grid::Window& state, Bytes workspace) {
    if (state.planes.first == 0) files_.write_time(frame.number, frame.time);
    for (size_t field = 0; field < outputs_.size(); ++field) {
      sample(field, state, workspace);
      write(field, frame.number, state.planes, workspace);
    }
  };
  slab.on_host({"write frame", {.times = frame.times}}, write_all, &order, bytes);
}

void FrameWriter::submit_rest(schedule::TaskQueue& queue, const grid::Slabs& slabs, const Frame& frame,
                              schedule::Turnstile& order, Unwritten& unwritten) {
  const grid::Territory leaders(slabs, {Rank::kLeader, queue.rank().count});
  for (int64_t slab = leaders.own_slabs().end(); slab < slabs.count(); ++slab) {
    const Range planes = slabs.planes(slab);
    for (size_t field = 0; field < outputs_.size(); ++field) {
      const auto write_one = [=, this](device::View<const std::byte> values, device::View<std::byte> /*turn*/) {
        write(field, frame.number, planes, {values.data, field_bytes(planes)});
      };
      schedule::bring_to_leader<std::byte>(
          queue, "frame", leaders.owner_of(slab), static_cast<int64_t>(field_bytes(planes)),
          [&] {
            return unwritten.at({frame.number, slab})[field].read<std::byte>();
          },
          [&](schedule::Operand<const std::byte> values) {
            queue.on_host({"write field", {.points = planes.count, .times = frame.times}}, write_one, values,
                          order.turn());
          });
    }
    unwritten.erase({frame.number, slab});
  }
}

void FrameWriter::sample(size_t field, const grid::Window& state, Bytes values) const {
  const int64_t rows = state.grid.rows.cells;
  const bool rows_come_first = model_.facts().dimensions[0].axis == grid::Axis::rows;
  std::vector<double> line(state.grid.columns.cells);
  for (int64_t plane = 0; plane < state.planes.count; ++plane) {
    for (int64_t row = 0; row < rows; ++row) {
      model_.sample(outputs_[field], state, state.planes.first + plane, row, line);
      const int64_t place = rows_come_first ? row * state.planes.count + plane : plane * rows + row;
      grid::visit_real(state.grid.type, [&]<class Real>(Real) {
        std::ranges::copy(line, reinterpret_cast<Real*>(values.data()) + place * line.size());
      });
    }
  }
}

void FrameWriter::write(size_t field, int64_t frame, Range planes, ConstBytes values) {
  const grid::Grid& grid = model_.grid();
  const std::array<Range, 3> ranges{{{0, grid.columns.cells}, {0, grid.rows.cells}, planes}};
  Box box{{frame, 1}};
  for (const auto& dimension : model_.facts().dimensions) box.push_back(ranges[static_cast<size_t>(dimension.axis)]);
  files_.write(field, box, values);
}

std::vector<size_t> choose_outputs(const models::ModelFacts& facts, const std::string& names) {
  const auto known = collect(facts.outputs, &formats::Quantity::name);
  std::vector<std::string> wanted = split_list(names);
  if (wanted.empty()) wanted.assign(known.begin(), known.end() - facts.extra_outputs);
  std::vector<size_t> outputs;
  for (const std::string& name : wanted) {
    const size_t output = std::find(known.begin(), known.end(), name) - known.begin();
    if (output == known.size())
      refuse("``variables``: there is no '{}'; {}this case has {}", name, suggest(name, known), list_names(known));
    if (!contains(outputs, output)) outputs.push_back(output);
  }
  return outputs;
}

}  // namespace spillway::jobs

// A program's own stencil, as a node of an expression.

#include "apps/api/cpp/array_recipe.h"
#include "engine/core/refusal.h"
#include "engine/expression/strided_copies.h"
#include "engine/grid/stepper.h"
#include "spillway/stencil.hpp"

namespace spillway {
namespace {

class ForeignScheme final : public grid::Scheme {
 public:
  /// With two axes, a plane has one row.
  ForeignScheme(detail::ForeignStencil stencil, const Shape& shape, int fields, grid::Boundary boundary)
      : stencil_(std::move(stencil)),
        grid_({shape.back(), boundary}, {shape.size() == 3 ? shape[1] : 1, boundary}, {shape[0], boundary}, fields,
              stencil_.reach, stencil_.type) {}

  const grid::Grid& grid() const override { return grid_; }
  bool has_gpu_code() const { return stencil_.has_gpu_code; }
  void advance(device::Device& device, const grid::SlabUpdate& update) const override {
    stencil_.advance(device, update);
  }
  void initialize(int64_t /*plane*/, Range /*rows*/, std::span<double> /*values*/) const override {
    throw std::logic_error("tasks give this scheme its first state");
  }

 private:
  detail::ForeignStencil stencil_;
  grid::Grid grid_;
};

class EvolutionNode final : public expression::Node {
 public:
  EvolutionNode(const detail::ForeignStencil& stencil, Steps steps, std::vector<expression::NodePtr> fields,
                Workspace& workspace)
      : scheme_(stencil, fields[0]->shape, static_cast<int>(fields.size()), steps.boundary),
        steps_(steps.count),
        workspace_(workspace) {
    shape = fields[0]->shape;
    shape.insert(shape.begin(), std::ssize(fields));
    type = stencil.type;
    is_foreign = true;
    grain = Shape(shape.size(), 1);
    inputs = std::move(fields);
  }

  void prepare(expression::Evaluation& evaluation) const override {
    schedule::TaskQueue& queue = evaluation.queue();
    tiles::require_code_for(queue, scheme_.has_gpu_code());
    const grid::Skew skew = grid::choose_skew(scheme_, workspace_.work.grid_room(), {workspace_.job.options().tile});
    const auto stepper = std::make_shared<grid::Stepper>(queue, scheme_, slabs_.emplace(skew.cut(scheme_)), skew);
    evaluation.kept[this] = stepper;
    for (int64_t slab = 0; slab < slabs_->count(); ++slab) stepper->slab(slab) = first_state(evaluation, slab);

    const tiles::Tiling passes{steps_, skew.steps_per_pass};
    queue.repeat(passes.count(), [&](int64_t pass) {
      stepper->submit_pass(std::vector<double>(passes[pass].count, 1));
      queue.when_done([&job = workspace_.job, done = passes[pass].end(), all = steps_] {
        job.reporter().show_progress(done, all, "steps", [&] { return job.describe_memory(); });
      });
    });
  }

  expression::Piece evaluate(expression::Evaluation& evaluation, const Box& box) const override {
    grid::Stepper& stepper = *std::static_pointer_cast<grid::Stepper>(evaluation.kept.at(this));
    expression::Piece piece(evaluation.queue(), box, type);
    Shape cell = shape;
    cell[0] = 1;
    cell[1] = slabs_->planes(0).count;
    for_each_cell(box, cell, [&](const Box& part) {
      const int64_t slab = part[1].first / cell[1];
      const expression::StridedCopy copy = into_slab(piece, part, static_cast<int>(part[0].first), slab).reversed();
      expression::submit_copies(piece.queue(), {copy}, type, {stepper.slab(slab).id(), schedule::Mode::read},
                                piece.write<std::byte>().access());
    });
    return piece;
  }

 private:
  /// The last axes of `part` are those of a field.
  expression::StridedCopy into_slab(const expression::Piece& piece, const Box& part, int field, int64_t slab) const {
    const grid::Grid& grid = scheme_.grid();
    const expression::Placing in_piece = piece.placing(part);
    const size_t plane_axis = part.size() - inputs[0]->shape.size();
    const Range planes = part[plane_axis];
    const Range rows = inputs[0]->shape.size() == 3 ? part[plane_axis + 1] : Range{0, 1};
    const auto length = [](Range range) { return static_cast<uint32_t>(range.count); };
    const expression::Walk walk{{},
                                {length(planes), in_piece.steps[plane_axis], grid.plane_stride},
                                {length(rows), in_piece.steps[plane_axis + 1], grid.variables * grid.line_stride},
                                {length(part.back()), 1, 1}};
    return {walk, in_piece.first,
            (planes.first - slabs_->planes(slab).first) * grid.plane_stride + grid.line_offset(rows.first, field) +
                part.back().first};
  }

  /// Adds a copy for each ghost cell that stands for one of `columns`.
  std::vector<expression::StridedCopy> with_ghosts(const expression::StridedCopy& lines, Range columns) const {
    const grid::Grid& grid = scheme_.grid();
    std::vector<expression::StridedCopy> copies{lines};
    for (int64_t i = 0; i < 2 * grid.halo; ++i) {
      const int64_t ghost = i < grid.halo ? -1 - i : grid.columns.cells + i - grid.halo;
      const int64_t source = grid.columns.resolve(ghost).index;
      if (source < columns.first || source >= columns.end()) continue;
      copies.push_back({lines.walk, lines.from + source - columns.first, lines.to + ghost - columns.first});
      copies.back().walk.fastest.length = 1;
    }
    return copies;
  }

  schedule::Tile first_state(expression::Evaluation& evaluation, int64_t slab) const {
    schedule::Tile tile(evaluation.queue(), slabs_->bytes(slab));
    schedule::Mode mode = schedule::Mode::overwrite;
    for (int field = 0; field < std::ssize(inputs); ++field) {
      const expression::Node& input = *inputs[field];
      Box whole = whole_box(input.shape);
      whole[0] = slabs_->planes(slab);
      for_each_cell(whole, evaluation.cell_for(input), [&](const Box& box) {
        const expression::Piece piece = evaluation.evaluate(input, box, type).without_lead();
        expression::submit_copies(piece.queue(), with_ghosts(into_slab(piece, box, field, slab), box.back()), type,
                                  piece.read<std::byte>().access(),
                                  {tile.id(), std::exchange(mode, schedule::Mode::update)});
      });
    }
    return tile;
  }

  ForeignScheme scheme_;
  int64_t steps_;
  Workspace& workspace_;
  mutable std::optional<grid::Slabs> slabs_;  // Tasks refer to it after their evaluation has gone.
};

}  // namespace

Array detail::evolve_fields(ForeignStencil stencil, Steps steps, const std::vector<Array>& fields) {
  require_one_shape(fields, "evolve");
  Shape shape = fields[0].shape();
  if ((shape.size() != 2 && shape.size() != 3) || fields[0].size() == 0)
    refuse("a stencil cannot run on the shape {}; give fields of two or three axes, none empty", format_shape(shape));
  if (steps.count < 0) refuse("a stencil cannot take {} steps; give 0 or more", steps.count);
  shape.insert(shape.begin(), std::ssize(fields));
  labels::ArrayNotes notes;
  notes.axes = ArrayRecipe::of(fields[0]).outline.notes.axes;
  notes.coordinates = ArrayRecipe::of(fields[0]).outline.notes.coordinates;
  std::vector<std::optional<size_t>> from{std::nullopt};
  for (size_t axis = 0; axis < notes.axes.size(); ++axis) from.emplace_back(axis);
  notes.arrange(from);
  const jobs::Labelled outline = outline_of(shape, stencil.type, notes);
  const auto make = [stencil = std::move(stencil), steps, notes](const std::vector<jobs::Labelled>& made,
                                                                 Workspace& workspace) {
    return jobs::Labelled{std::make_shared<EvolutionNode>(stencil, steps, nodes_of(made), workspace), notes};
  };
  return ArrayRecipe::derive(fields, outline, make);
}

}  // namespace spillway

// A stencil that a C++ program compiled, as the scheme of an evolution.
#include "spillway/stencil.hpp"

#include "apps/api/cpp/evolution.h"
#include "apps/api/cpp/kernel_identity.h"
#include "engine/core/refusal.h"

namespace spillway {
namespace {

class StencilScheme final : public FieldScheme {
 public:
  /// With two axes, a plane has one row.
  StencilScheme(detail::ForeignStencil stencil, const std::vector<grid::GridAxis>& axes, int fields,
                std::optional<size_t> tile)
      : stencil_(std::move(stencil)),
        has_rows_(axes.size() == 3),
        grid_(axes.back(), has_rows_ ? axes[1] : grid::GridAxis(), axes[0], fields, stencil_.reach, stencil_.type),
        tile_(tile) {}

  const grid::Grid& grid() const override { return grid_; }
  void advance(device::Device& device, const grid::SlabUpdate& update) const override {
    stencil_.advance(device, update, static_cast<int64_t>(update.dt));
  }

  ElementType type_of(size_t /*field*/) const override { return grid_.type; }
  bool is_kernel() const override { return true; }
  grid::Skew skew_for(schedule::TaskQueue& queue, const grid::SkewRoom& room) const override {
    tiles::require_code_for(queue, stencil_.has_gpu_code);
    return grid::choose_skew(*this, room, {tile_});
  }

  Range planes_in(const grid::Slabs& slabs, int64_t slab) const override { return slabs.planes(slab); }
  int64_t slab_with(const grid::Slabs& slabs, int64_t plane) const override { return plane / slabs.planes(0).count; }
  expression::Placing placing(size_t field) const override {
    return {
        grid_.line_offset(0, static_cast<int>(field)),
        has_rows_ ? Shape{grid_.plane_stride, grid_.variables * grid_.line_stride, 1} : Shape{grid_.plane_stride, 1}};
  }

  std::vector<expression::StridedCopy> with_ghosts(const expression::StridedCopy& lines, Range columns) const override {
    return lines.with_ghosts(columns, grid_.columns.cells, grid_.halo,
                             [this](int64_t ghost) { return grid_.columns.resolve(ghost).index; });
  }

  /// The alarm says nothing else here, since a user's values are not watched.
  void check(grid::Stepper& stepper, schedule::Turnstile& order) const override {
    stepper.report_blow_up(order, [this](const std::optional<grid::BlowUp>& stray) {
      if (!stray) return;
      const Shape cell =
          has_rows_ ? Shape{stray->plane, stray->row, stray->column} : Shape{stray->plane, stray->column};
      refuse(
          "at the cell {} the rule read beyond its reach of {}, or a field beyond its {}; declare a longer reach in "
          "evolve and Neighbours, or give the field",
          format_shape(cell), grid_.halo, grid_.variables);
    });
  }

 private:
  detail::ForeignStencil stencil_;
  bool has_rows_;
  grid::Grid grid_;
  std::optional<size_t> tile_;
};

std::vector<grid::GridAxis> axes_of(const Shape& shape, const Steps& steps) {
  if ((shape.size() != 2 && shape.size() != 3) || element_count(shape) == 0)
    refuse("a stencil cannot run on the shape {}; give fields of two or three axes, none empty", format_shape(shape));
  if (shape.size() == 2 && steps.boundaries[2]) refuse("there are three boundaries for two axes; give one for each");
  std::vector<grid::GridAxis> axes;
  for (const int64_t cells : shape) axes.push_back({cells, steps.boundaries[axes.size()].value_or(steps.boundary)});
  return axes;
}

}  // namespace

std::vector<Array> detail::evolve_fields(const ForeignStencil& stencil, const Steps& steps,
                                         const std::vector<Array>& fields) {
  require_one_shape(fields, "evolve");
  const std::vector<grid::GridAxis> axes = axes_of(fields[0].shape(), steps);
  labels::ArrayNotes notes;
  notes.axes = ArrayRecipe::of(fields[0]).outline.notes.axes;
  notes.coordinates = ArrayRecipe::of(fields[0]).outline.notes.coordinates;
  const auto make_scheme = [stencil, axes](const std::vector<jobs::Labelled>& made, Workspace& workspace) {
    return std::make_unique<StencilScheme>(stencil, axes, made.size(), workspace.job.options().tile);
  };
  const io::Json operation = io::Json::array(
      {"stencil", name_of(stencil.type), stencil.reach, stencil.results, collect(axes, &grid::GridAxis::boundary)});
  return evolve_arrays(fields, {{steps.count, steps.every, steps.dt, steps.start},
                                std::vector(stencil.results, outline_of(fields[0].shape(), stencil.type, notes)),
                                make_scheme,
                                stencil.identity ? std::optional(operation) : std::nullopt,
                                notes_of_kernel(stencil.identity)});
}

}  // namespace spillway

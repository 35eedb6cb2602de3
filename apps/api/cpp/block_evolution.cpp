// A rule on blocks, as the scheme of an evolution.
#include "apps/api/cpp/block.h"
#include "apps/jobs/compute/alignment.h"
#include "engine/core/refusal.h"

namespace spillway {
namespace {

/// To the stepper, a whole block is one plane and one slab, whose halo is the next block on either side. That leaves
/// the reach, the types and the number of axes free. The fields follow each other in it, each in C order.
class BlockScheme final : public FieldScheme {
 public:
  BlockScheme(BlockRule rule, BlockLayout layout)
      : rule_(std::move(rule)),
        layout_(std::move(layout)),
        grid_({static_cast<int64_t>(offset_of(layout_.inputs.size()) / sizeof(float))}, {},
              {layout_.blocks, layout_.axes[0].boundary}, 1, 1, ElementType::f32) {}

  BlockScheme(const BlockScheme&) = delete;
  BlockScheme& operator=(const BlockScheme&) = delete;
  ~BlockScheme() override { rule_.leave(); }

  const grid::Grid& grid() const override { return grid_; }
  bool suits_relay() const override { return false; }
  size_t workspace_bytes(Range /*planes*/) const override { return layout_.workspace_bytes(); }

  void advance(device::Device& device, const grid::SlabUpdate& update) const override {
    const grid::Window& window = update.previous;
    const int64_t number = window.planes.first;
    const Block::Source own = source(number, window.slab);
    Block block{layout_,
                device,
                own.planes,
                static_cast<int64_t>(update.dt),
                {own, source(number - 1, window.before[0]), source(number + 1, window.after[0])},
                {},
                update.workspace};
    for (size_t field = 0; field < layout_.inputs.size(); ++field)
      block.outputs.push_back(update.out + offset_of(field));
    const expression::StridedCopy unchanged{{own.planes.count * layout_.plane_cells()}, {0, {1}}, {0, {1}}};
    for (size_t fixed = layout_.outputs.size(); fixed < layout_.inputs.size(); ++fixed)
      unchanged.run(device, layout_.inputs[fixed], own.inputs[fixed], block.outputs[fixed]);
    rule_.call(std::move(block));
  }

  ElementType type_of(size_t field) const override { return layout_.inputs[field]; }
  bool is_kernel() const override { return false; }
  grid::Skew skew_for(schedule::TaskQueue& /*queue*/, const grid::SkewRoom& room) const override {
    return grid::choose_skew(*this, room, {grid_.plane_bytes()});
  }

  Range planes_in(const grid::Slabs& /*slabs*/, int64_t slab) const override { return planes_of(slab); }
  int64_t slab_with(const grid::Slabs& /*slabs*/, int64_t plane) const override {
    return even_part_of(layout_.axes[0].cells, layout_.blocks, plane);
  }
  expression::Placing placing(size_t field) const override {
    return {static_cast<int64_t>(offset_of(field) / size_of(type_of(field))), strides_of(layout_.shape_with(1))};
  }

 private:
  Range planes_of(int64_t block) const { return even_part(layout_.axes[0].cells, layout_.blocks, block); }
  size_t offset_of(size_t field) const { return layout_.offset_of(field, layout_.shape_with(layout_.most_planes())); }

  Block::Source source(int64_t block, const std::byte* slab) const {
    Block::Source found{planes_of(grid_.planes.resolve(block).index), {}};
    for (size_t field = 0; field < layout_.inputs.size(); ++field) found.inputs.push_back(slab + offset_of(field));
    return found;
  }

  BlockRule rule_;
  BlockLayout layout_;
  grid::Grid grid_;
};

template <class T>
std::vector<T> for_each_axis(const std::vector<T>& given, size_t axes, const char* name) {
  if (given.size() == 1) return std::vector<T>(axes, given[0]);
  if (given.size() == axes) return given;
  refuse("'{}' has {} entries, and the fields have {} axes; give one for all, or one for each", name, given.size(),
         axes);
}

/// Each of the first `changing` fields, with the axes and the coordinates that all share.
std::vector<jobs::Labelled> results_like(const std::vector<jobs::Labelled>& fields, size_t changing) {
  std::vector<jobs::Labelled> aligned = fields;
  const labels::ArrayNotes shared = jobs::align(aligned);
  std::vector<jobs::Labelled> results;
  for (const jobs::Labelled& field : std::span(fields).first(changing)) {
    if (field.shape() != aligned[0].shape()) {
      refuse(
          "field {} has the shape {}, and with the others it makes {}; give fields that change one shape and the same "
          "axes, or pair them by position with .unlabelled()",
          results.size() + 1, format_shape(field.shape()), format_shape(aligned[0].shape()));
    }
    labels::ArrayNotes notes = shared;
    notes.attributes = field.notes.attributes;
    results.push_back(outline_of(field.shape(), type_for_rule(field), notes));
    results.back().is_boolean = field.is_boolean;
  }
  return results;
}

}  // namespace

std::vector<Array> evolve_blocks(const BlockRule& rule, const std::vector<Array>& fields, size_t changing,
                                 const Neighbourhood& neighbourhood, const Timeline& timeline) {
  if (changing == 0) refuse("evolve has no field to change; give at least one");
  const std::vector<jobs::Labelled> outlines = outlines_of(fields);
  const std::vector<jobs::Labelled> results = results_like(outlines, changing);
  const Shape& shape = results[0].shape();
  if (shape.empty()) refuse("a rule cannot run on a single number; give fields with at least one axis");
  const Shape reach = for_each_axis(neighbourhood.reach, shape.size(), "reach");
  const std::vector<grid::Boundary> boundaries = for_each_axis(neighbourhood.boundaries, shape.size(), "boundary");
  std::vector<grid::GridAxis> axes;
  for (const int64_t cells : shape) axes.push_back({cells, boundaries[axes.size()]});

  const auto make_scheme = [=](std::vector<jobs::Labelled>& made, Workspace& workspace) {
    const std::vector<ElementType> types = match_for_rule(made, outlines);
    std::vector<ElementType> outputs = types;
    outputs.resize(changing);
    return std::make_unique<BlockScheme>(rule, BlockLayout(axes, reach, types, outputs, workspace));
  };
  return evolve_arrays(
      fields, {timeline, results, make_scheme, io::Json::array({"evolve", changing, reach, boundaries}), rule.notes});
}

}  // namespace spillway

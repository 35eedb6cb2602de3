#include "apps/api/cpp/block.h"

#include "apps/jobs/compute/alignment.h"
#include "engine/core/refusal.h"
#include "engine/device/gpu.h"

namespace spillway {
namespace {

/// Cells along one axis of a padded block that follow each other in a source too, forwards or backwards.
struct Stretch {
  Range cells;  ///< In the padded block.
  int64_t from;
  int64_t direction;
  size_t source;
};

/// `own` and its neighbours, out of sources that have the `parts` of the axis.
std::vector<Stretch> stretches_of(const grid::GridAxis& axis, Range own, int64_t reach,
                                  const std::vector<Range>& parts) {
  std::vector<Stretch> stretches;
  for (int64_t done = 0, all = own.count + 2 * reach; done < all; done = stretches.back().cells.end()) {
    const grid::GridAxis::Source cell = axis.resolve(own.first - reach + done);
    const auto part = std::ranges::find_if(parts, [&](Range one) { return one.overlap({cell.index, 1}).count > 0; });
    const int64_t left = cell.mirrored ? cell.index - part->first + 1 : part->end() - cell.index;
    stretches.push_back({{done, std::min(left, all - done)},
                         cell.index - part->first,
                         cell.mirrored ? -1 : 1,
                         static_cast<size_t>(part - parts.begin())});
  }
  return stretches;
}

/// On the CPU a rule's temporaries then stay in the cache. On a GPU a call has a price that only large blocks repay.
size_t usual_block_bytes(size_t all_bytes, size_t bytes_of_reach, bool on_gpu) {
  constexpr size_t kLeast = 128 * kKiB;
  constexpr size_t kMostOnCpu = kMiB;
  constexpr size_t kMostOnGpu = 64 * kMiB;
  constexpr size_t kWantedBlocks = 256;
  constexpr size_t kReachesInBlock = 8;  // So that the neighbours add little.
  const size_t most = std::max(on_gpu ? kMostOnGpu : kMostOnCpu, kReachesInBlock * bytes_of_reach);
  return std::clamp(all_bytes / kWantedBlocks, kLeast, most);
}

}  // namespace

BlockLayout::BlockLayout(std::vector<grid::GridAxis> grid_axes, Shape reach_of_axes,
                         std::vector<ElementType> input_types, std::vector<ElementType> output_types,
                         Workspace& workspace)
    : axes(std::move(grid_axes)),
      reach(std::move(reach_of_axes)),
      inputs(std::move(input_types)),
      outputs(std::move(output_types)),
      on_gpu(workspace.job.options().device.kind == jobs::DeviceChoice::Kind::cuda) {
  constexpr int64_t kMostBlocks = 16384;  // The most slabs of a stepper.
  // The arrays that a rule may hold for each input, which is one of them.
  constexpr size_t kPaddedTemporaries = 4;
  constexpr size_t kInteriorTemporaries = 6;
  size_t cell_bytes = 0;
  size_t temporary_bytes = 0;  // Arithmetic makes small integers into wider numbers.
  for (const ElementType type : inputs) {
    cell_bytes += size_of(type);
    temporary_bytes += std::max(size_of(type), sizeof(float));
  }
  const size_t plane_bytes = cell_bytes * plane_cells();
  const size_t bytes = workspace.job.options().tile.value_or(
      usual_block_bytes(plane_bytes * axes[0].cells, plane_bytes * reach[0], on_gpu));
  const int64_t planes = std::max({int64_t{1}, reach[0], static_cast<int64_t>(bytes / plane_bytes)});
  blocks = std::clamp<int64_t>(axes[0].cells / planes, 1, kMostBlocks);

  double cells = 1;
  for (const int64_t length : padded(most_planes())) cells *= static_cast<double>(length);
  if (cells > INT32_MAX) {
    refuse(
        "a block of this rule would have the shape {}, which is over {} cells; lower the reach, or put the longest "
        "axis first",
        format_shape(padded(most_planes())), INT32_MAX);
  }
  const size_t room = temporary_bytes * (kPaddedTemporaries * static_cast<size_t>(cells) +
                                         kInteriorTemporaries * most_planes() * plane_cells());
  workspace.work.leave_room(on_gpu ? schedule::Allowance{.ram = 0, .vram = room}
                                   : schedule::Allowance{.ram = room, .vram = 0});
}

Shape BlockLayout::shape_with(int64_t planes) const {
  Shape shape = collect(axes, &grid::GridAxis::cells);
  shape[0] = planes;
  return shape;
}

Shape BlockLayout::padded(int64_t planes) const {
  Shape shape = shape_with(planes);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] += 2 * reach[axis];
  return shape;
}

size_t BlockLayout::offset_of(size_t index, const Shape& shape) const {
  constexpr size_t kAlignment = 256;  // That of CUDA's own allocations.
  size_t offset = 0;
  for (const ElementType type : std::span(inputs).first(index))
    offset += round_up(element_count(shape) * size_of(type), kAlignment);
  return offset;
}

void Block::read(size_t input, std::byte* values) const {
  const size_t rank = layout.axes.size();
  std::vector<std::vector<Stretch>> along{
      stretches_of(layout.axes[0], planes, layout.reach[0], collect(sources, &Source::planes))};
  for (size_t axis = 1; axis < rank; ++axis) {
    const Range all{0, layout.axes[axis].cells};
    along.push_back(stretches_of(layout.axes[axis], all, layout.reach[axis], {all}));
  }
  const Shape strides = strides_of(layout.shape_with(1));
  expression::StridedCopy copy{Shape(rank), {0, strides}, {0, strides_of(layout.padded(1))}};
  const Shape counts = collect(along, [](const std::vector<Stretch>& some) { return int64_t{std::ssize(some)}; });
  for_each_cell(whole_box(counts), Shape(rank, 1), [&](const Box& choice) {
    copy.from.first = copy.to.first = 0;
    for (size_t axis = 0; axis < rank; ++axis) {
      const Stretch& stretch = along[axis][choice[axis].first];
      copy.lengths[axis] = stretch.cells.count;
      copy.from.first += stretch.from * strides[axis];
      copy.from.steps[axis] = stretch.direction * strides[axis];
      copy.to.first += stretch.cells.first * copy.to.steps[axis];
    }
    copy.run(device, layout.inputs[input], sources[along[0][choice[0].first].source].inputs[input], values);
  });
}

void Block::write(size_t output, const std::byte* values, const Shape& steps) {
  const Shape shape = layout.shape_with(planes.count);
  expression::StridedCopy{shape, {0, steps}, {0, strides_of(shape)}}.run(device, layout.outputs[output], values,
                                                                         outputs[output]);
  if (device::Gpu* const gpu = device.gpu()) gpu->synchronize(device::GpuStream::compute);
  written.insert(output);
}

/// A rule launches on streams that are not known here, so on a GPU the host waits before and after it.
void BlockRule::call(Block block) const {
  if (device::Gpu* const gpu = block.device.gpu()) {
    for (size_t input = 0; input < block.layout.inputs.size(); ++input) block.read(input, block.in_workspace(input));
    gpu->synchronize(device::GpuStream::compute);
  }
  apply(block);
  if (block.written.size() == block.layout.outputs.size()) return;
  refuse("the rule wrote {} of its {} results; write each", block.written.size(), block.layout.outputs.size());
}

ElementType type_for_rule(const jobs::Labelled& array) {
  const ElementType type = array.node->type;
  return is_floating(type) && size_of(type) < sizeof(float) ? ElementType::f32 : type;
}

std::vector<ElementType> match_for_rule(std::vector<jobs::Labelled>& arrays,
                                        const std::vector<jobs::Labelled>& outlines) {
  for (size_t index = 0; index < arrays.size(); ++index) {
    if (is_floating(arrays[index].node->type) && !is_floating(outlines[index].node->type))
      refuse("array {} of the rule has integers, some of which are missing; multiply it by 1.0 first", index + 1);
  }
  jobs::align(arrays);
  return collect(outlines, type_for_rule);
}

}  // namespace spillway

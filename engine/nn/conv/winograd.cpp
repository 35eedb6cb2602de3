#include "engine/nn/conv/winograd.h"

#include "engine/nn/conv/winograd_kernels.h"

namespace spillway::nn::winograd {
namespace {

constexpr int64_t kMatrices = int64_t{kPoints} * kPoints;
constexpr int64_t kWeights = int64_t{kTaps} * kTaps;

size_t transformed_bytes(device::Extent extent) {
  return round_up<size_t>(kMatrices * extent.rows * extent.columns * sizeof(float), 256);  // As cuBLAS aligns.
}

int64_t count_blocks(const device::Sweep& sweep, int64_t samples) {
  return samples * Blocks{sweep}.down() * Blocks{sweep}.across();
}

template <template <bool> class Kernel, class... Fields>
void recover(device::Device& device, bool accumulate, Transformed<const float> products, const Fields&... fields) {
  if (accumulate) return device::launch(device, products.extent, Kernel<true>{{}, products, fields...});
  device::launch(device, products.extent, Kernel<false>{{}, products, fields...});
}

/// One task's work. It takes a tile's worth of blocks at a time, so that a large image needs no larger workspace.
class BlockWork {
 public:
  BlockWork(const device::ConvolutionShape& shape, const TileRule& rule) : shape_(shape) {
    if (shape.pass == device::ConvolutionPass::input_gradient) {
      shape_.sweep = {shape.sweep.y.reversed(), shape.sweep.x.reversed()};
      std::swap(shape_.in_channels, shape_.out_channels);
    }
    const int64_t fitting = rule.edge * rule.edge / kBlock / kBlock / std::max(shape.in_channels, shape.out_channels);
    runs_ = tiles::Tiling::balanced(count_blocks(shape_.sweep, shape.samples), std::max<int64_t>(1, fitting));
  }

  schedule::Effort cost() const {
    return {product(runs_.length, false).operations(),
            kMatrices * runs_.length * (shape_.in_channels + shape_.out_channels)};
  }

  size_t workspace_bytes(device::Device& device) const {
    size_t most = 0;
    for (const int64_t blocks : {runs_[0].count, runs_[runs_.count() - 1].count}) {
      most = std::max(most, device.matmul_workspace(product(blocks, false)));
      if (sums_blocks()) most = std::max(most, device.matmul_workspace(product(blocks, true)));
    }
    return bytes_for(shape_.in_channels) + bytes_for(shape_.out_channels) + most;
  }

  void filter(device::Device& device, device::View<const float> image, const float* filters, device::View<float> result,
              std::byte* room) const {
    for_each_run(device, image, room, [&](const Run& run) {
      device.matmul(product(run.outputs.extent.rows, false), {run.windows, filters, run.outputs.data, run.room});
      recover<RecoverImage>(device, shape_.accumulate, {run.outputs.data, run.outputs.extent}, result, run.blocks);
    });
  }

  void correlate(device::Device& device, device::View<const float> x, device::View<const float> dy, float* sums,
                 std::byte* room) const {
    for_each_run(device, x, room, [&](const Run& run) {
      device::launch(device, run.outputs.extent, TransformImage<Evaluate<kBlock>>{{}, dy, run.outputs, run.blocks});
      device.matmul(product(run.outputs.extent.rows, shape_.accumulate || run.blocks.first > 0),
                    {run.outputs.data, run.windows, sums, run.room});
    });
  }

 private:
  struct Run {
    Blocks blocks;
    const float* windows;  ///< Already transformed.
    Transformed<float> outputs;
    void* room;  ///< For the product.
  };

  bool sums_blocks() const { return shape_.pass == device::ConvolutionPass::weight_gradient; }
  size_t bytes_for(int64_t channels) const { return transformed_bytes({runs_[0].count, channels}); }

  device::MatmulShape product(int64_t blocks, bool accumulate) const {
    const auto stored = [](int64_t rows, int64_t columns) { return device::MatmulOperand{columns, rows * columns}; };
    const int64_t in = shape_.in_channels;
    const int64_t out = shape_.out_channels;
    if (sums_blocks())
      return {out,        in,       blocks, stored(blocks, out).transpose(), stored(blocks, in), stored(out, in),
              accumulate, kMatrices};
    const device::MatmulOperand filters =
        shape_.pass == device::ConvolutionPass::forward ? stored(out, in).transpose() : stored(in, out);
    return {blocks, out, in, stored(blocks, in), filters, stored(blocks, out), accumulate, kMatrices};
  }

  template <class Visitor>
  void for_each_run(device::Device& device, device::View<const float> image, std::byte* room, Visitor visitor) const {
    auto* const windows = reinterpret_cast<float*>(room);
    std::byte* const outputs = room + bytes_for(shape_.in_channels);
    for (int64_t run = 0; run < runs_.count(); ++run) {
      const Blocks blocks{shape_.sweep, static_cast<int32_t>(runs_[run].first)};
      const device::Extent extent{runs_[run].count, shape_.in_channels};
      device::launch(device, extent, TransformImage<WeighWindow>{{}, image, {windows, extent}, blocks});
      visitor(Run{blocks,
                  windows,
                  {reinterpret_cast<float*>(outputs), {extent.rows, shape_.out_channels}},
                  outputs + bytes_for(shape_.out_channels)});
    }
  }

  device::ConvolutionShape shape_;
  tiles::Tiling runs_;
};

}  // namespace

bool FilterTile::pays(const device::ConvolutionShape& piece, int64_t samples, const device::Device& device) {
  // With less, moving the transformed images or filters takes longer than the products that are spared.
  constexpr int64_t kLeastChannels = 32;
  constexpr int64_t kLeastBlocksInPiece = 16;
  constexpr int64_t kLeastBlocksInBatch = 64;
  const device::Sweep& sweep = piece.sweep;
  const auto suits = [](const device::Slide& slide) { return slide.size == kTaps && slide.stride == 1; };
  // The transforms would amplify the rounding of narrower factors.
  const bool rounds = piece.precision == device::Precision::bf16 ||
                      (piece.precision == device::Precision::tf32 && device.accelerates(device::Precision::tf32));
  const bool fills_blocks = 2 * int64_t{sweep.output_pixels()} > count_blocks(sweep, 1) * kBlock * kBlock;
  return suits(sweep.y) && suits(sweep.x) && piece.groups == 1 && !rounds && fills_blocks &&
         std::min(piece.in_channels, piece.out_channels) >= kLeastChannels &&
         count_blocks(sweep, piece.samples) >= kLeastBlocksInPiece &&
         count_blocks(sweep, samples) >= kLeastBlocksInBatch;
}

device::Extent FilterTile::pairs() const {
  const device::Extent weights = filters_.value.extent(at_);
  return {weights.rows, weights.columns / kWeights};
}

void FilterTile::filter(const char* name, const device::ConvolutionShape& shape, schedule::Operand<const float> image,
                        schedule::Operand<float> result) {
  if (!transformed_) {
    transformed_ = schedule::Tile(queue(), transformed_bytes(pairs()));
    const auto run = [extent = pairs(), turned = shape.pass == device::ConvolutionPass::input_gradient](
                         device::Device& device, device::View<const float> filters, device::View<float> to) {
      device::launch(device, extent, TransformFilters{{}, {filters, kWeights, turned}, {to.data, extent}});
    };
    queue().compute({"convolution: transform filters", {.points = kMatrices * pairs().rows * pairs().columns}}, run,
                    filters_.value.read(at_), transformed_.overwrite<float>());
  }
  const BlockWork work(shape, rule_);
  const schedule::Tile workspace(queue(), work.workspace_bytes(queue().device()));
  const auto run = [work](device::Device& device, device::View<const float> from, device::View<const float> filters,
                          device::View<float> to,
                          device::View<std::byte> room) { work.filter(device, from, filters.data, to, room.data); };
  queue().compute({name, work.cost()}, run, image, transformed_.read<float>(), result,
                  workspace.overwrite<std::byte>());
}

void FilterTile::correlate(const char* name, device::ConvolutionShape shape, schedule::Operand<const float> x,
                           schedule::Operand<const float> dy) {
  shape.accumulate = static_cast<bool>(gradient_);
  if (!shape.accumulate) gradient_ = schedule::Tile(queue(), transformed_bytes(pairs()));
  const BlockWork work(shape, rule_);
  const schedule::Tile workspace(queue(), work.workspace_bytes(queue().device()));
  const auto run = [work](device::Device& device, device::View<const float> inputs,
                          device::View<const float> from_above, device::View<float> sums,
                          device::View<std::byte> room) {
    work.correlate(device, inputs, from_above, sums.data, room.data);
  };
  queue().compute({name, work.cost()}, run, x, dy,
                  shape.accumulate ? gradient_.update<float>() : gradient_.overwrite<float>(),
                  workspace.overwrite<std::byte>());
}

void FilterTile::hand_over_gradient() {
  const auto run = [extent = pairs(), accumulate = filters_.gradient.has(at_)](
                       device::Device& device, device::View<const float> sums, device::View<float> gradient) {
    recover<RecoverFilters>(device, accumulate, {sums.data, extent}, Filters<float>{gradient, kWeights, false});
  };
  transformed_ = schedule::Tile();
  queue().compute({"convolution: recover filters", {.points = kMatrices * pairs().rows * pairs().columns}}, run,
                  gradient_.read<float>(), filters_.gradient.contribute(at_));
  gradient_ = schedule::Tile();
}

}  // namespace spillway::nn::winograd

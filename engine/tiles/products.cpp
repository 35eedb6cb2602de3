#include "engine/tiles/products.h"

#include "engine/device/staging.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::tiles {
namespace {

void list_ending(const Ending& ending, std::vector<schedule::Access>& accesses) {
  if (ending.bias) accesses.push_back(ending.bias->access());
  if (ending.before) accesses.push_back(ending.before->access());
}

}  // namespace

void submit_product(schedule::TaskQueue& queue, const char* name, const device::MatmulShape& shape,
                    schedule::Operand<const std::byte> a, schedule::Operand<const std::byte> b,
                    schedule::Operand<std::byte> c, const Ending& ending) {
  std::vector<schedule::Access> accesses{a.access(), b.access(), c.access()};
  list_ending(ending, accesses);
  const size_t bytes = queue.device().matmul_workspace(shape);
  const schedule::Tile workspace = bytes > 0 ? schedule::Tile(queue, bytes) : schedule::Tile();
  if (workspace) accesses.push_back(workspace.overwrite<std::byte>().access());
  const auto multiply = [shape, firsts = std::array{a.first, b.first, c.first}, has_bias = ending.bias.has_value(),
                         has_before = ending.before.has_value()](const schedule::TaskContext& task) {
    task.device.matmul(shape, {task.tile(0) + firsts[0], task.tile(1) + firsts[1], task.tile(2) + firsts[2],
                               task.tile(task.accesses.size() - 1), has_bias ? task.tile(3) : nullptr,
                               has_before ? task.tile(4) : nullptr});
  };
  queue.submit({{name, {.operations = shape.operations(), .variant = shape.c.type == ElementType::f64}},
                schedule::TaskKind::compute,
                std::move(accesses),
                multiply});
}

void add_product(const char* name, const Factor& a, const Factor& b, Matrix& sum, TileIndex at, const Ending& ending,
                 std::optional<device::Precision> precision) {
  const device::Precision chosen = precision.value_or(sum.queue().precision());
  const schedule::Operand<const float> left = a.matrix.factor(a.at, chosen);
  const schedule::Operand<const float> right = b.matrix.factor(b.at, chosen);
  const schedule::Operand<float> result = sum.add_to(at);
  const device::MatmulShape shape{.m = sum.extent(at).rows,
                                  .n = sum.extent(at).columns,
                                  .k = a.transposed ? a.matrix.extent(a.at).rows : a.matrix.extent(a.at).columns,
                                  .a = {left.stride, 0, a.transposed, left.type()},
                                  .b = {right.stride, 0, b.transposed, right.type()},
                                  .c = {result.stride, 0, false, result.type()},
                                  .accumulate = result.adds,
                                  .precision = chosen,
                                  .epilogue = ending.epilogue};
  submit_product(sum.queue(), name, shape, left.bytes(), right.bytes(), result.bytes(), ending);
}

void ProductSums::finish(TileIndex at, const Ending& ending) {
  if (!wide_) return;
  const device::Extent extent = result_.extent(at);
  const schedule::Operand<const float> sums = wide_->read(at);
  const schedule::Operand<float> result = result_.add_to(at);
  if (ending.bias) {
    std::vector<schedule::Access> accesses{sums.access(), result.access()};
    list_ending(ending, accesses);
    const auto run = [=, bias = ending.bias->broadcast()](const schedule::TaskContext& task) {
      device::apply_epilogue(task.device, ending.epilogue, extent, sums.floats(task.tile(0)), bias.floats(task.tile(2)),
                             result.floats(task.tile(1)),
                             ending.before ? ending.before->floats(task.tile(3)) : device::Floats());
    };
    const schedule::Effort effort{.points = result_.elements(at), .variant = static_cast<int64_t>(ending.epilogue)};
    result_.queue().submit({{"add bias", effort}, schedule::TaskKind::compute, std::move(accesses), run});
  } else {
    submit_call(result_.queue(), "round to bf16", extent, call<AddTo>(device::NoSettings(), sums, result));
  }
  wide_->release(at);
}

}  // namespace spillway::tiles

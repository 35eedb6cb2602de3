#include "engine/tiles/foreign_task.h"

#include "engine/device/gpu.h"

namespace spillway::tiles {

void require_code_for(schedule::TaskQueue& queue, bool has_gpu_code) {
  if (queue.device().gpu() && !has_gpu_code)
    throw device::GpuUnusable("this program's own kernels have no GPU code; compile them with nvcc");
}

std::vector<void*> tiles_of(const schedule::TaskContext& task) {
  std::vector<void*> tiles(task.accesses.size());
  for (size_t index = 0; index < tiles.size(); ++index) tiles[index] = task.tile(index);
  return tiles;
}

void submit_foreign(schedule::TaskQueue& queue, const char* name, ForeignKernelPtr kernel, device::Extent extent,
                    std::vector<schedule::Access> accesses) {
  require_code_for(queue, kernel->has_gpu_code);
  if (extent.rows * extent.columns == 0) return;
  const schedule::Effort effort{.points = extent.rows * extent.columns, .subject = kernel.get()};
  const auto run = [kernel = std::move(kernel), extent](const schedule::TaskContext& task) {
    kernel->launch(task.device, extent, tiles_of(task).data());
  };
  queue.submit({{name, effort}, schedule::TaskKind::compute, std::move(accesses), run});
}

}  // namespace spillway::tiles

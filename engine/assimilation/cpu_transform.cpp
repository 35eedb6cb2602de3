// nvcc does not take vectors in code that a GPU shares, so the CPU's loop has a file of its own.
#include <atomic>

#include "engine/assimilation/transform_loops.h"
#include "engine/device/cpu/runs.h"
#include "engine/device/cpu/threads.h"

namespace spillway::assimilation {
namespace {

using Lanes = double __attribute__((vector_size(kCpuLanes * sizeof(double))));

SPILLWAY_VECTOR_CLONES void transform_run(const TransformWork work, double* room, int64_t first, int64_t end) {
  LocalTransform<Lanes> transform(work, {reinterpret_cast<Lanes*>(room), 1});
  for (int64_t point = first; point < end; point += kCpuLanes) transform.run(point);
}

}  // namespace

/// Observations are seldom spread evenly, so each thread takes the next few points when it is done with its last.
void transform_on_cpu(const TransformWork& work, double* room, int64_t at_once) {
  constexpr int64_t kRun = 8 * int64_t{kCpuLanes};
  const int64_t points = work.settings.points;
  const int64_t room_each = int64_t{kCpuLanes} * LocalTransform<Lanes>::room_for(work.settings.members);
  std::atomic<int64_t> next = 0;
  device::cpu::share_out(at_once / kCpuLanes, points * room_each, [&](int64_t thread, int64_t /*end*/) {
    for (int64_t first = next.fetch_add(kRun); first < points; first = next.fetch_add(kRun))
      transform_run(work, room + thread * room_each, first, std::min(points, first + kRun));
  });
}

}  // namespace spillway::assimilation

#include "engine/assimilation/observation_kernels.h"
#include "engine/assimilation/transform_loops.h"
#include "engine/device/kernels/loops.cuh"

namespace spillway::assimilation {

#ifdef __CUDACC__
namespace {

constexpr int kTransformThreads = 64;

/// A thread for each point. The threads' numbers are interleaved in `room`, so that a warp's accesses are coalesced.
__global__ void __launch_bounds__(kTransformThreads, 1)
    transform_on_gpu(const __grid_constant__ TransformWork work, double* room, int64_t at_once) {
  const int64_t thread = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  LocalTransform<double> transform(work, {room + thread, static_cast<int32_t>(at_once)});
  for (int64_t point = thread; thread < at_once && point < work.settings.points; point += at_once) transform.run(point);
}

}  // namespace
#endif

void transform_points(device::Device& device, const TransformWork& work, double* room, int64_t at_once) {
  device::Gpu* const gpu = device.gpu();
  if (gpu && !gpu->admits_launch()) return;
#ifdef __CUDACC__
  if (gpu) {
    transform_on_gpu<<<ceil_div<int64_t>(at_once, kTransformThreads), kTransformThreads, 0,
                       static_cast<cudaStream_t>(gpu->stream())>>>(work, room, at_once);
    return device::cuda::check(cudaGetLastError(), "launching a kernel");
  }
#endif
  transform_on_cpu(work, room, at_once);
}

}  // namespace spillway::assimilation

namespace spillway {

SPILLWAY_KERNEL(assimilation::Interpolate<float>);
SPILLWAY_KERNEL(assimilation::Interpolate<double>);
SPILLWAY_KERNEL(assimilation::Compare);
SPILLWAY_KERNEL(assimilation::ScaleAnomalies);
SPILLWAY_KERNEL(assimilation::GatherRows);
SPILLWAY_KERNEL(assimilation::MeanAndSpread);
SPILLWAY_KERNEL(assimilation::ScoreLines);

}  // namespace spillway

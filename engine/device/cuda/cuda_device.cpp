#include <fmt/format.h>

#include <mutex>

#include "engine/device/cuda/convolution.h"
#include "engine/device/cuda/cublas.h"
#include "engine/device/cuda/cuda_memory.h"
#include "engine/device/gpu.h"

namespace spillway {
namespace cuda {
namespace {

GpuInfo select_and_examine(int index) {
  check(cudaSetDevice(index), "opening the GPU");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "opening the GPU");
  GpuInfo info{.index = index,
               .name = properties.name,
               .capability = properties.major * 10 + properties.minor,
               .can_oversubscribe = properties.managedMemory != 0 && properties.concurrentManagedAccess != 0,
               .integrated = properties.integrated != 0};
  std::copy_n(properties.uuid.bytes, info.uuid.size(), info.uuid.begin());
  check(cudaMemGetInfo(&info.free_memory, &info.total_memory), "opening the GPU");
  return info;
}

Stream create_proven_stream() {
  Stream stream = create_stream();
  check(launch_probe(stream.get()), "trying a kernel");
  return stream;
}

class CudaDevice final : public CublasGpu {
 public:
  explicit CudaDevice(int index)
      : info_(select_and_examine(index)),
        stream_(create_proven_stream()),
        cublas_(stream_.get(), cublas_workspace_bytes(info_.capability)) {}

  std::string id() const override { return fmt::format("cuda:{}", info_.index); }
  const GpuInfo& info() const override { return info_; }
  void* stream() const override { return stream_.get(); }

  void begin_compute() override { check(cudaSetDevice(info_.index), "selecting the GPU"); }

  void matmul(const MatmulShape& shape, const float* a, const float* b, float* c, void* workspace) override {
    const RoundedFactors rounded(*this, shape);
    const RoundedFactors::Places factors = rounded.write(*this, a, b, workspace);
    MatmulShape product = shape;
    if (!accelerates(shape.precision)) product.precision = Precision::f32;
    cublas_.multiply(product, rounded.are_narrow(), factors.a, factors.b, c);
  }

  void convolve(const ConvolutionShape& shape, const float* a, const float* b, float* c, void* workspace) override {
    cuda::convolve(*this, shape, a, b, c, static_cast<float*>(workspace));
  }

  std::function<void()> signal() override {
    const std::shared_ptr<CUevent_st> event(spare_event().release(), [this](cudaEvent_t used) {
      const std::lock_guard lock(events_mutex_);
      spare_events_.emplace_back(used);
    });
    check(cudaEventRecord(event.get(), stream_.get()), "running kernels");
    return [event, index = info_.index] {
      check(cudaSetDevice(index), "selecting the GPU");
      check(cudaEventSynchronize(event.get()), "running kernels");
    };
  }

  std::unique_ptr<GpuMemory> allocate(const GpuMemoryRequest& request, Traffic& traffic) override {
    return allocate_memory(info_.index, request, traffic);
  }

 private:
  Event spare_event() {
    const std::lock_guard lock(events_mutex_);
    if (spare_events_.empty()) return create_event(true);
    Event event = std::move(spare_events_.back());
    spare_events_.pop_back();
    return event;
  }

  GpuInfo info_;
  Stream stream_;
  Cublas cublas_;
  std::mutex events_mutex_;
  std::vector<Event> spare_events_;
};

}  // namespace
}  // namespace cuda

std::string describe_cuda_build() {
  return fmt::format("CUDA {} for {}", format_cuda_version(CUDART_VERSION), SPILLWAY_CUDA_ARCHITECTURES);
}

CudaVersions cuda_versions() {
  CudaVersions versions{.runtime = CUDART_VERSION};
  cuda::succeeded(cudaDriverGetVersion(&versions.driver));
  return versions;
}

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (!cuda::succeeded(status)) throw GpuUnusable(cuda::explain(status));
  if (count == 0) throw GpuUnusable(cuda::explain(cudaErrorNoDevice));
  return count;
}

std::unique_ptr<Gpu> open_gpu(int index) {
  if (const int count = count_gpus(); index >= count) {
    throw GpuUnusable(fmt::format("there is no cuda:{}; the GPUs here are numbered 0 to {}", index, count - 1));
  }
  try {
    return std::make_unique<cuda::CudaDevice>(index);
  } catch (const Error& error) {
    throw GpuUnusable(error.what());
  }
}

}  // namespace spillway

#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <optional>

#include "engine/device/cublas_gpu.h"
#include "engine/device/cuda/cublas.h"
#include "engine/device/cuda/cuda_memory.h"
#include "engine/device/gpu.h"

namespace spillway::device {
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
  return info;
}

class CudaDevice final : public CublasGpu {
 public:
  explicit CudaDevice(int index) : info_(select_and_examine(index)), streams_(index) {
    check(launch_probe(streams_[GpuStream::compute]), "trying a kernel");
    read_free_memory();
  }

  std::string id() const override { return fmt::format("cuda:{}", info_.index); }
  const GpuInfo& info() const override { return info_; }
  void* stream() const override { return streams_[GpuStream::compute]; }

  void begin_compute() override { select_device(info_.index); }

  void start_libraries() override {
    if (cublas_ || library_bytes() == 0) return;
    try {
      select_device(info_.index);
      cublas_.emplace(streams_[GpuStream::compute], library_bytes());
      read_free_memory();
    } catch (const Error& error) {
      throw GpuUnusable(error.message());
    }
  }

  std::shared_ptr<GpuEvent> record(GpuStream stream, bool timed) override { return streams_.record(stream, timed); }
  void order_after(GpuStream stream, const GpuEvent& event) override { streams_.order_after(stream, event); }

  void begin_range(const char* name) override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }
  void watch_products(ProductWatcher watcher) override { watcher_ = std::move(watcher); }

  std::unique_ptr<GpuMemory> allocate(const GpuMemoryRequest& request, sys::Traffic& traffic) override {
    return allocate_memory(streams_, request, traffic);
  }

 private:
  bool multiply(const MatmulShape& shape, const Arrays& arrays) override {
    start_libraries();
    bool has_epilogue = false;
    const auto launch = [&] { has_epilogue = cublas_.value().multiply(shape, arrays); };
    watcher_ ? watcher_(shape, launch) : launch();
    return has_epilogue;
  }

  void read_free_memory() {
    check(cudaMemGetInfo(&info_.free_memory, &info_.total_memory), "opening the GPU");
    info_.free_memory += library_bytes();
  }

  GpuInfo info_;
  Streams streams_;
  std::optional<Cublas> cublas_;
  ProductWatcher watcher_;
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
    throw GpuUnusable(error.message());
  }
}

}  // namespace spillway::device

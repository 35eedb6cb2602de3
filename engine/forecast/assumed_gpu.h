#pragma once

#include <stdexcept>

#include "engine/device/cuda/workspaces.h"
#include "engine/device/gpu.h"

namespace spillway {

/// A card that this machine does not have. Work can be planned for it, and never run.
class AssumedGpu final : public cuda::CublasGpu {
 public:
  explicit AssumedGpu(size_t memory)
      : info_{.name = "an assumed card",
              .capability = kAmpere,
              .total_memory = memory,
              .free_memory = memory,
              .can_oversubscribe = true} {}

  std::string id() const override { return "cuda:0"; }
  const GpuInfo& info() const override { return info_; }

  void* stream() const override { refuse(); }
  void begin_compute() override { refuse(); }
  void matmul(const MatmulShape&, const float*, const float*, float*, void*) override { refuse(); }
  void convolve(const ConvolutionShape&, const float*, const float*, float*, void*) override { refuse(); }
  std::function<void()> signal() override { refuse(); }
  std::unique_ptr<GpuMemory> allocate(const GpuMemoryRequest&, Traffic&) override { refuse(); }

 private:
  static constexpr int kAmpere = 80;
  [[noreturn]] static void refuse() { throw std::logic_error("an assumed card was asked to work"); }

  GpuInfo info_;
};

}  // namespace spillway

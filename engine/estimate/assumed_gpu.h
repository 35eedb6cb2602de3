#pragma once

#include <stdexcept>
#include <utility>

#include "engine/device/cublas_gpu.h"

namespace spillway::estimate {

/// A card that this machine does not have. Work can be planned for it, and its launches are counted and never run.
class AssumedGpu final : public device::CublasGpu {
 public:
  explicit AssumedGpu(size_t memory)
      : info_{.name = "an assumed card",
              .capability = kAmpere,
              .total_memory = memory,
              .free_memory = memory,
              .can_oversubscribe = true} {}

  std::string id() const override { return "cuda:0"; }
  const device::GpuInfo& info() const override { return info_; }
  void start_libraries() override {}

  /// Since the last call.
  int64_t take_launches() { return std::exchange(launches_, 0); }

  bool admits_launch() override {
    ++launches_;
    return false;
  }

  void* stream() const override { fail(); }
  void begin_compute() override { fail(); }
  std::shared_ptr<device::GpuEvent> record(device::GpuStream, bool) override { fail(); }
  void order_after(device::GpuStream, const device::GpuEvent&) override { fail(); }
  void begin_range(const char*) override { fail(); }
  void end_range() noexcept override {}
  void watch_products(ProductWatcher) override { fail(); }
  std::unique_ptr<device::GpuMemory> allocate(const device::GpuMemoryRequest&, sys::Traffic&) override { fail(); }

 private:
  static constexpr int kAmpere = 80;

  bool multiply(const device::MatmulShape&, const device::Arrays&) override {
    ++launches_;
    return true;
  }

  [[noreturn]] static void fail() { throw std::logic_error("an assumed card was asked to work"); }

  device::GpuInfo info_;
  int64_t launches_ = 0;
};

}  // namespace spillway::estimate

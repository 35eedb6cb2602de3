#pragma once

#include <memory>
#include <mutex>

#include "engine/device/gpu.h"
#include "engine/memory/host.h"
#include "engine/schedule/layout.h"
#include "engine/system/file.h"

namespace spillway::schedule {

/// The memory and the spill file that a plan's offsets refer to, counted against the budgets.
class Stores {
 public:
  /// `vram` is null on the CPU. The GPU's pool is made smaller than `layout` asks if the card refuses it.
  Stores(memory::Host& host, device::Device& device, memory::Budget* vram, Layout layout);

  const TierSizes& sizes() const { return layout_.tiers; }
  std::byte* host_base() const { return host_pool_.bytes().data(); }
  std::byte* compute_base() const { return gpu_memory_ ? gpu_memory_->base() : host_base(); }

  /// Pools take memory as they are first touched, so they are counted, and pinned, as the plan reaches into them.
  void count_use(size_t host_bytes, size_t card_bytes);

  /// Carries out a `fill` from `source`, or loads or stores that follow each other in the spill file.
  void transfer_on_disk(std::span<const Step> steps, const TileSource& source);
  /// Queues an upload, a download or a move of managed blocks.
  void transfer_on_link(const Step& step);

 private:
  void allocate_on_gpu(device::Gpu& gpu, memory::Budget& vram);
  sys::File& spill_file();

  memory::Host& host_;
  Layout layout_;
  memory::Mapping host_pool_;
  memory::Reservation host_pool_use_;
  memory::Reservation gpu_host_use_;
  memory::Reservation card_use_;
  size_t card_fixed_bytes_ = 0;
  std::unique_ptr<device::GpuMemory> gpu_memory_;
  std::mutex spill_mutex_;
  std::shared_ptr<sys::File> spill_file_;
};

}  // namespace spillway::schedule

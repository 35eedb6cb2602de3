#include "engine/schedule/stores.h"

#include <fmt/format.h>

namespace spillway::schedule {

Stores::Stores(memory::Host& host, device::Device& device, memory::Budget* vram, Layout layout)
    : host_(host),
      layout_(layout),
      host_pool_(layout.tiers.host.capacity),
      host_pool_use_(host.ram, 0, "the pool of tiles") {
  if (device::Gpu* gpu = device.gpu()) allocate_on_gpu(*gpu, *vram);
}

void Stores::allocate_on_gpu(device::Gpu& gpu, memory::Budget& vram) {
  const bool managed = layout_.tiers.is_managed();
  TierSize& pool = layout_.tiers.pool;
  for (;;) {
    gpu_memory_ = gpu.allocate(
        {managed, pool.capacity, layout_.ring_bytes, host_pool_.bytes().first(layout_.pinnable_bytes)}, host_.traffic);
    if (gpu_memory_) break;
    if (pool.capacity == layout_.least_pool) {
      throw device::GpuUnusable(
          fmt::format("the GPU cannot give the {} that this job needs; see in nvidia-smi what else uses it",
                      format_size(pool.capacity)));
    }
    // What the driver reports as free is an estimate, and other processes come and go.
    pool.capacity =
        std::max(layout_.least_pool, pool.capacity / 4 * 3 / device::kManagedBlockBytes * device::kManagedBlockBytes);
    pool.headroom = pool.cooling = std::min(pool.cooling, (pool.capacity - layout_.least_pool) / 2);
  }
  layout_.tiers.discards = gpu_memory_->discards();
  // The driver keeps host pages behind all managed memory, and an integrated GPU has no other kind.
  const bool pool_takes_ram = managed || gpu.info().integrated;
  gpu_host_use_ =
      memory::Reservation(host_.ram, layout_.ring_bytes + (pool_takes_ram ? pool.capacity : 0), "the GPU's buffers");
  card_fixed_bytes_ = gpu.library_bytes() + (managed ? 0 : pool.capacity);
  card_use_ = memory::Reservation(vram, card_fixed_bytes_, "the GPU's pool");
}

void Stores::count_use(size_t host_bytes, size_t card_bytes) {
  if (host_bytes > host_pool_use_.bytes()) {
    host_pool_use_.resize(layout_.host_bytes_taken(host_bytes));
    if (gpu_memory_) gpu_memory_->pin_ahead(host_bytes);
  }
  if (card_fixed_bytes_ + card_bytes > card_use_.bytes()) card_use_.resize(card_fixed_bytes_ + card_bytes);
}

sys::File& Stores::spill_file() {
  const std::lock_guard lock(spill_mutex_);
  if (!spill_file_) spill_file_ = sys::File::create_scratch(host_.scratch, host_.traffic);
  return *spill_file_;
}

void Stores::transfer_on_disk(std::span<const Step> steps, const TileSource& source) {
  const Bytes host = host_pool_.bytes();
  const Step& first = steps[0];
  if (first.action == Action::fill) return source(host.subspan(first.to, first.bytes));
  const bool loads = first.action == Action::load;
  std::vector<Bytes> parts;
  parts.reserve(steps.size());
  for (const Step& step : steps)
    parts.push_back(host.subspan(loads ? step.to : step.from, slot_bytes(step.bytes, Grain::pages)));
  loads ? spill_file().read_pages(first.from, parts) : spill_file().write_pages(first.to, parts);
}

void Stores::transfer_on_link(const Step& step) {
  const Bytes host = host_pool_.bytes();
  if (step.action == Action::upload) return gpu_memory_->upload(host.subspan(step.from, step.bytes), step.to);
  if (step.action == Action::download) return gpu_memory_->download(step.from, host.subspan(step.to, step.bytes));
  gpu_memory_->move_blocks(step.blocks, step.page_move, stream_for(step.ticket.lane));
}

}  // namespace spillway::schedule

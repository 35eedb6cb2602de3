#include "engine/schedule/layout.h"

namespace spillway::schedule {
namespace {

constexpr size_t kLeastRing = 8 * kPageBytes;
constexpr size_t kMostRing = 8 * kMiB;

size_t round_down(size_t bytes, size_t grain) { return bytes / grain * grain; }

/// What one tier has to hold.
struct Load {
  size_t least;
  size_t live;
  size_t grain;
  size_t burst = 0;

  /// At least enough to fetch for the task after next while one runs.
  size_t room() const { return std::max({2 * least, 8 * kMiB, burst}); }

  /// The eighth is for holes between tiles of different sizes.
  size_t ample() const { return round_up(std::max(live, least) + live / 8 + room(), grain); }

  TierSize fit(size_t allowed) const { return fit(allowed, room()); }

  /// Kernels and the link outrun each other by whole layers, so a card keeps more free than the host does. What is
  /// not cooling of that is for the holes between tiles.
  TierSize fit_card(size_t allowed) const {
    TierSize size = fit(allowed, std::max(room(), allowed / 8));
    if (size.headroom > 0) size.cooling = size.headroom / 4 * 3;
    return size;
  }

  TierSize fit(size_t allowed, size_t wanted_headroom) const {
    const size_t capacity = std::min(ample(), round_down(allowed, grain));
    const size_t headroom = round_down(std::min({wanted_headroom, capacity / 4, (capacity - least) / 2}), grain);
    // Where everything fits, evicting early would cause the very traffic that it is meant to hide.
    if (live > capacity) return {capacity, headroom, headroom};
    return {capacity, 0, std::max(std::min(headroom, room()), std::min(room(), capacity - live))};
  }
};

Load pool_load(const Footprint& footprint, Placement placement) {
  const bool managed = placement == Placement::managed_pool;
  const Footprint::Demand& demand = managed ? footprint.in_blocks : footprint.in_pages;
  const size_t grain = managed ? device::kManagedBlockBytes : kPageBytes;
  return {round_up(std::max(demand.kernel, grain), grain), demand.live, grain, footprint.burst};
}

/// `in_pool` bytes of tiles can stay in the GPU's pool.
Load host_load(const Footprint& footprint, Placement placement, size_t in_pool) {
  const size_t largest = placement == Placement::host ? footprint.in_pages.kernel : footprint.tile;
  const size_t least = std::max({largest, footprint.host_task, kPageBytes});
  const size_t live = footprint.in_pages.live;
  return {least, std::min(live, left_over(live, in_pool) + least), kPageBytes, footprint.burst};
}

/// What the planner keeps on the heap for each tile. The program's own allowance covers that for the first ones.
size_t record_bytes(const Footprint& footprint) {
  constexpr size_t kTilesInAllowance = 32768;
  constexpr size_t kBytesForEach = 512;
  return round_up(left_over(footprint.tile_count, kTilesInAllowance) * kBytesForEach, kPageBytes);
}

size_t kept_in(const TierSize& pool) { return pool.capacity - pool.headroom; }

bool pool_takes_ram(Placement placement) {
  return placement == Placement::managed_pool || placement == Placement::integrated_pool;
}

}  // namespace

Allowance least_allowance(const Footprint& footprint, Placement placement) {
  const size_t host = host_load(footprint, placement, 0).least + record_bytes(footprint);
  if (placement == Placement::host) return {host, 0};
  const size_t pool = pool_load(footprint, placement).least;
  return {host + kLeastRing + (pool_takes_ram(placement) ? pool : 0),
          placement == Placement::managed_pool ? std::max(footprint.kernel_on_card, device::kManagedBlockBytes) : pool};
}

size_t ample_ram(const Footprint& footprint, Placement placement, size_t vram) {
  if (placement == Placement::host) return host_load(footprint, placement, 0).ample() + record_bytes(footprint);
  const Load load = pool_load(footprint, placement);
  const TierSize pool =
      placement == Placement::managed_pool ? load.fit(load.ample()) : load.fit_card(std::max(vram, load.least));
  return host_load(footprint, placement, kept_in(pool)).ample() + record_bytes(footprint) + kMostRing +
         (pool_takes_ram(placement) ? pool.capacity : 0);
}

bool fits_card(const Footprint& footprint, size_t vram) { return footprint.in_pages.live <= vram; }

Layout lay_out(const Footprint& footprint, Placement placement, Allowance allowance) {
  Layout layout;
  TierSizes& tiers = layout.tiers;
  if (placement == Placement::host) {
    tiers.host = host_load(footprint, placement, 0).fit(allowance.ram - record_bytes(footprint));
    return layout;
  }

  const Allowance least = least_allowance(footprint, placement);
  size_t spare = allowance.ram - least.ram;
  layout.ring_bytes = std::min(kMostRing, kLeastRing + round_down(spare / 8, kLeastRing));
  spare -= layout.ring_bytes - kLeastRing;

  const Load pool = pool_load(footprint, placement);
  size_t for_pool = allowance.vram;
  if (pool_takes_ram(placement)) {
    // The host's pool only feeds this one, but needs some room to do so ahead of time.
    const size_t from_ram = pool.least + spare - std::min(spare / 4, host_load(footprint, placement, 0).room());
    for_pool = placement == Placement::managed_pool ? from_ram : std::min(from_ram, allowance.vram);
  }
  tiers.pool = placement == Placement::managed_pool ? pool.fit(for_pool) : pool.fit_card(for_pool);
  // Where the disk is needed too, it is the slower link, and every byte that the card holds spares it.
  const size_t for_host = allowance.ram - record_bytes(footprint) - layout.ring_bytes -
                          (pool_takes_ram(placement) ? tiers.pool.capacity : 0);
  tiers.foresees =
      placement == Placement::managed_pool || for_host >= host_load(footprint, placement, kept_in(tiers.pool)).ample();
  if (!tiers.foresees) tiers.pool = pool.fit(for_pool);
  layout.least_pool = pool.least;
  if (placement == Placement::managed_pool) {
    const Load card{least.vram, std::max(least.vram, tiers.pool.capacity), device::kManagedBlockBytes, footprint.burst};
    tiers.card = card.fit_card(allowance.vram);
  }

  const Load host = host_load(footprint, placement, kept_in(tiers.pool));
  // Untouched capacity costs nothing, and covers a pool that turns out smaller than planned.
  const Load unaided = host_load(footprint, placement, 0);
  tiers.host = (for_host >= unaided.ample() ? unaided : host).fit(for_host);
  // Pinning is slow, and pays only where tiles go to and fro; otherwise the ring carries them.
  if (placement != Placement::explicit_pool) return layout;
  if (pool.live > tiers.pool.capacity) {
    layout.pinnable_bytes = tiers.host.capacity;
  } else if (footprint.mailed > 0 || footprint.burst > 0) {
    layout.pinnable_bytes = std::min(tiers.host.capacity, host.ample() + footprint.mailed);
  }
  return layout;
}

}  // namespace spillway::schedule

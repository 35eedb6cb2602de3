#pragma once

#include "apps/job/job_options.h"
#include "engine/schedule/layout.h"

namespace spillway {

/// The GPU with this index, or else the first that works. Throws `GpuUnusable`.
std::unique_ptr<Gpu> open_some_gpu(std::optional<int> index);

/// What the user asked for, but no more than is free.
size_t vram_budget(const GpuInfo& gpu, std::optional<Size> asked);

struct PlacementChoice {
  Placement placement;
  std::string description;  ///< "explicit memory, since ..."
};

/// Throws `InputError` if managed memory was asked for and cannot be had.
PlacementChoice choose_placement(const GpuInfo& gpu, GpuMemoryMode mode, const Footprint& footprint,
                                 Allowance allowance);

}  // namespace spillway

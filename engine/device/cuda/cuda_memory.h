#pragma once

#include "engine/device/gpu.h"

namespace spillway::cuda {

/// Null if the pool itself cannot be allocated. Refused pinning only costs speed.
std::unique_ptr<GpuMemory> allocate_memory(int device, const GpuMemoryRequest& request, Traffic& traffic);

}  // namespace spillway::cuda

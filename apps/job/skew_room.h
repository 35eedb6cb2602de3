#pragma once

#include "apps/job/job.h"
#include "engine/grid/skew.h"

namespace spillway {

/// The memory that a job's stencils can be skewed within.
inline SkewRoom skew_room(Job& job, Device& device, Allowance allowance) {
  const int threads = job.host().threads;
  SkewRoom room{job.machine().cache_for(threads), allowance.ram, device.gpu() != nullptr, threads,
                job.machine().core_cache_bytes};
  if (room.on_gpu) room.near = allowance.vram;
  if (room.on_gpu && (job.options().gpu_memory == GpuMemoryMode::managed || device.gpu()->info().integrated)) {
    room.near = std::min(room.near, allowance.ram / 2);  // The pool comes out of RAM.
    room.host -= room.near;
  }
  return room;
}

}  // namespace spillway

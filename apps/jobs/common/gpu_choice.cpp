#include "apps/jobs/common/gpu_choice.h"

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// If `attempt` throws `GpuUnusable` on any rank, all throw it.
void try_on_all_ranks(ranks::Team& team, const std::function<void()>& attempt) {
  std::string problem;
  try {
    attempt();
  } catch (const device::GpuUnusable& error) {
    problem = error.message();
  }
  const std::vector<std::string> problems = team.gather(problem);
  for (size_t rank = 0; rank < problems.size(); ++rank) {
    if (!problems[rank].empty())
      throw device::GpuUnusable((rank > 0 ? "for rank " + std::to_string(rank) + ", " : "") + problems[rank]);
  }
}

}  // namespace

std::unique_ptr<device::Gpu> open_some_gpu(std::optional<int> index) {
  if (index) return device::open_gpu(*index);
  const int count = device::count_gpus();
  for (int candidate = 0; candidate + 1 < count; ++candidate) {
    try {
      return device::open_gpu(candidate);
    } catch (const device::GpuUnusable&) {
      continue;  // If none works, the last one's reason is given.
    }
  }
  return device::open_gpu(count - 1);
}

std::unique_ptr<device::Gpu> open_gpu_of_rank(std::optional<int> index, ranks::Team& team) {
  if (!team.messenger()) return open_some_gpu(index);
  std::unique_ptr<device::Gpu> gpu;
  try_on_all_ranks(team,
                   [&] { gpu = device::open_gpu(index ? *index : team.on_machine().number % device::count_gpus()); });
  return gpu;
}

void start_libraries_of_rank(device::Gpu& gpu, ranks::Team& team) {
  try_on_all_ranks(team, [&] { gpu.start_libraries(); });
}

device::GpuInfo share_of_card(device::GpuInfo gpu, ranks::Team& team) {
  const size_t users = team.messenger() ? std::ranges::count(team.gather(gpu.uuid), gpu.uuid) : 1;
  gpu.total_memory /= users;
  gpu.free_memory /= users;
  return gpu;
}

size_t vram_budget(const device::GpuInfo& gpu, std::optional<Size> asked) {
  // The driver loads each kernel when it is first launched, and libraries allocate as they go.
  const size_t for_driver = std::min({512 * kMiB, gpu.total_memory / 8, gpu.free_memory / 2});
  if (asked) return std::min(asked->of(gpu.total_memory), gpu.free_memory - for_driver);
  // By default the desktop and other programs get some too.
  return gpu.free_memory - std::max(for_driver, std::min(gpu.free_memory / 8, kGiB));
}

PlacementChoice choose_placement(const device::GpuInfo& gpu, GpuMemoryMode mode, const schedule::Footprint& footprint,
                                 schedule::Allowance allowance) {
  const schedule::Placement plain =
      gpu.integrated ? schedule::Placement::integrated_pool : schedule::Placement::explicit_pool;
  const auto explicit_since = [&](const char* reason) {
    return PlacementChoice{plain, std::string("explicit memory, since ") + reason};
  };
  if (mode == GpuMemoryMode::explicit_buffers) return {plain, "explicit memory"};
  if (managed_memory_is_barred()) return explicit_since("SPILLWAY_GPU_MEMORY says so");
  if (mode == GpuMemoryMode::automatic && schedule::fits_card(footprint, allowance.vram))
    return explicit_since("the job fits the card");
  if (!gpu.can_oversubscribe) {
    if (mode == GpuMemoryMode::automatic) return explicit_since("this platform cannot oversubscribe managed memory");
    refuse("this platform (such as WSL or Jetson) cannot oversubscribe managed memory; use ``gpu-memory=explicit``");
  }
  if (mode == GpuMemoryMode::automatic) {
    if (gpu.integrated) return explicit_since("the GPU shares the host's memory");
    if (allowance.vram < schedule::least_allowance(footprint, schedule::Placement::managed_pool).vram) {
      return explicit_since("managed memory would need more ``vram``");
    }
    if (allowance.ram < schedule::ample_ram(footprint, schedule::Placement::managed_pool, allowance.vram)) {
      return explicit_since("managed memory would need more ``ram``");
    }
  }
  return {schedule::Placement::managed_pool, "managed memory"};
}

}  // namespace spillway::jobs

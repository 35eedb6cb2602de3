#include "engine/system/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "engine/core/units.h"
#include "engine/system/cgroup.h"
#include "engine/system/thread.h"

namespace spillway::sys {
namespace {

size_t kibibytes_of(const std::filesystem::path& file, std::string_view key) {
  return leading_number(read_field(file, key)).value_or(0) * kKiB;
}

/// Slurm does not always enforce its allocation through a cgroup; it may poll and kill instead.
std::optional<size_t> slurm_memory(const SystemView& system) {
  const auto number = [&](const char* name) { return leading_number(system.variable(name)).value_or(0); };
  size_t mebibytes = number("SLURM_MEM_PER_NODE");
  if (mebibytes == 0) mebibytes = number("SLURM_MEM_PER_CPU") * std::max<size_t>(1, number("SLURM_CPUS_ON_NODE"));
  if (mebibytes == 0) mebibytes = number("SLURM_MEM_PER_GPU") * std::max<size_t>(1, number("SLURM_GPUS_ON_NODE"));
  return mebibytes > 0 ? std::optional(mebibytes * kMiB) : std::nullopt;
}

/// Of a thread of OpenMP's, and of one that decodes.
size_t stack_bytes_per_core() { return Thread::default_stack_bytes() + Thread::kStackBytes; }

/// Of a job's threads, with those that move data.
size_t stack_bytes(int threads) {
  constexpr size_t kOwnThreads = 32;  // More than the executor, the messenger and the readers of a small machine have.
  return threads * stack_bytes_per_core() + kOwnThreads * Thread::kStackBytes;
}

std::vector<MemoryLimit> memory_limits(const SystemView& system, size_t total, int threads) {
  const size_t available = kibibytes_of(system.root / "proc/meminfo", "MemAvailable");
  std::vector<MemoryLimit> limits{{"available memory", available > 0 ? available : total}};
  if (const auto bytes = cgroup_memory_left(system.root); bytes && *bytes < total) limits.push_back({"cgroup", *bytes});
  if (const auto bytes = slurm_memory(system)) limits.push_back({"Slurm", *bytes});
  for (MemoryLimit& limit : limits) {
    limit.bytes /= system.ranks;
    if (system.ranks > 1) limit.source += " over " + std::to_string(system.ranks) + " ranks";
  }

  const auto add_resource_limit = [&](auto resource, const char* source, const char* used_key) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      const size_t used = kibibytes_of(system.root / "proc/self/status", used_key);
      const size_t left = left_over(limit.rlim_cur, used);
      limits.push_back({source, std::max(left_over(left, stack_bytes(threads)), left / 2)});
    }
  };
  add_resource_limit(RLIMIT_AS, "ulimit -v", "VmSize");
  add_resource_limit(RLIMIT_DATA, "ulimit -d", "VmData");
  std::ranges::sort(limits, [](const auto& a, const auto& b) { return a.bytes < b.bytes; });
  return limits;
}

void count_threads(const SystemView& system, Machine& machine) {
  cpu_set_t allowed;
  machine.threads = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  machine.threads = std::max(1, machine.threads / system.ranks_on_its_cores);
  machine.threads_source = "CPU affinity";
  const auto lower_to = [&](double count, const char* source) {
    if (count <= 0 || count >= machine.threads) return;
    machine.threads = std::max(1, static_cast<int>(count));  // A thread beyond the quota is throttled at barriers.
    machine.threads_source = source;
  };
  lower_to(cgroup_cpu_quota(system.root).value_or(0) / system.ranks, "cgroup CPU quota");
  lower_to(static_cast<double>(leading_number(system.variable("SLURM_CPUS_PER_TASK")).value_or(0)), "Slurm");
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    // Stacks count in full against these, and may have a quarter.
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      lower_to(static_cast<double>(limit.rlim_cur) / 4 / static_cast<double>(stack_bytes_per_core()), "ulimit");
  }
  if (const size_t asked = leading_number(system.variable("OMP_NUM_THREADS")).value_or(0); asked > 0) {
    machine.threads = static_cast<int>(std::min<size_t>(asked, 1024));
    machine.threads_source = "OMP_NUM_THREADS";
  }
  lower_to(static_cast<double>(leading_number(system.variable("OMP_THREAD_LIMIT")).value_or(0)), "OMP_THREAD_LIMIT");
}

}  // namespace

size_t Machine::cache_for(int job_threads) const {
  // A large cache is shared with cores that this job does not have.
  constexpr size_t kMostCachePerThread = 4 * kMiB;
  return std::clamp(cache_bytes / 2, kMiB, kMostCachePerThread * job_threads);
}

size_t Machine::default_ram_budget() const {
  const size_t usable = usable_memory();
  return std::max(std::min(usable / 4 * 3, left_over(usable, 96 * kMiB)), usable / 4);
}

Machine examine_machine(const SystemView& system) {
  Machine machine;
  machine.total_memory = kibibytes_of(system.root / "proc/meminfo", "MemTotal");
  if (machine.total_memory == 0) machine.total_memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  count_threads(system, machine);
  machine.memory_limits = memory_limits(system, machine.total_memory, machine.threads);
  machine.processor = read_field(system.root / "proc/cpuinfo", "model name");
  const auto cache_at = [&](const char* index) {
    const std::string size = read_line(system.root / "sys/devices/system/cpu/cpu0/cache" / index / "size");
    return leading_number(size).value_or(0) * kKiB;
  };
  machine.core_cache_bytes = cache_at("index2");
  machine.cache_bytes = std::max(machine.core_cache_bytes, cache_at("index3"));
  const std::string kernel = read_line(system.root / "proc/sys/kernel/osrelease");
  machine.wsl = kernel.find("icrosoft") != std::string::npos || !system.variable("WSL_DISTRO_NAME").empty();
  return machine;
}

}  // namespace spillway::sys

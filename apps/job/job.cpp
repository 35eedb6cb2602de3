#include "apps/job/job.h"

#include <fmt/format.h>

#include <bit>

#include "apps/job/gpu_choice.h"
#include "datasets/formats/open_array.h"
#include "engine/device/cpu/cpu_device.h"
#include "engine/memory/scratch.h"

namespace spillway {
namespace {

namespace fs = std::filesystem;

/// A tile with which a task that now takes `present` would take `allowed` or less.
std::string smaller_tile(const Workload& workload, const Footprint& footprint, size_t allowed) {
  constexpr size_t kTilesPerTask = 8;
  const size_t tile = std::bit_floor(std::min(footprint.tile / 2, allowed / kTilesPerTask));
  return footprint.in_pages.kernel > allowed && tile >= std::max(kPageBytes, workload.least_tile_bytes())
             ? "--tile " + format_size_option(tile)
             : "";
}

std::string or_try(const std::string& first, const std::string& second = "") {
  if (first.empty() && second.empty()) return "";
  return ", or try " + first + (first.empty() || second.empty() ? "" : " ") + second;
}

}  // namespace

JobSummary JobSummary::of(const Host& host, std::string device, Clock::time_point began) {
  return {.device = std::move(device),
          .seconds = seconds_since(began),
          .ram_budget = host.ram.limit(),
          .ram_peak = host.ram.peak(),
          .disk_read = host.traffic.disk_read,
          .disk_written = host.traffic.disk_written,
          .to_device = host.traffic.to_device,
          .from_device = host.traffic.from_device};
}

size_t ram_budget(const Machine& machine, std::optional<Size> asked) {
  const size_t usable = machine.usable_memory();
  return asked && asked->of(usable) <= usable ? asked->of(usable) : machine.default_ram_budget();
}

Job::Job(const JobOptions& options, Console& console, const StopFlag& stop)
    : options_(options),
      console_(console),
      host_(ram_budget(machine_, options.ram), choose_scratch(options.scratch),
            static_cast<int>(options.threads.value_or(machine_.threads)), stop) {
  host_.ram.allow_overdraft(24 * kMiB);  // It fits in the program's own allowance.
  if (!options.trace.empty() && !options.out.empty() &&
      fs::absolute(options.trace).lexically_normal() == fs::absolute(options.out).lexically_normal()) {
    throw InputError("--trace and --out name the same file; give each its own");
  }
  if (managed_memory_is_barred() && options.gpu_memory == GpuMemoryMode::managed) {
    throw InputError("SPILLWAY_GPU_MEMORY=explicit rules managed memory out here; leave out --gpu-memory managed");
  }
  if (options.ram && options.ram->bytes > host_.ram.limit()) {
    console.note(fmt::format("--ram {} is more than this process can have ({}: {}); keeping to {}",
                             format_size(options.ram->bytes), machine_.memory_limits.front().source,
                             format_size(machine_.usable_memory()), format_size(host_.ram.limit())));
  }
  if (is_ram_backed(host_.scratch)) {
    console.note(fmt::format("{} is held in memory, so spilling there frees none; a disk is better for --scratch",
                             host_.scratch.string()));
  }
}

void Job::require_free(const fs::path& path, const std::vector<std::string>& inputs) const {
  require_free_output(path, inputs, options_.force);
}

void require_free_output(const fs::path& path, const std::vector<std::string>& inputs, bool force) {
  std::error_code ignored;
  for (const std::string& input : inputs) {
    const std::vector<std::string> files = ArrayName(input).files();
    if (std::none_of(files.begin(), files.end(),
                     [&](const std::string& file) { return fs::equivalent(path, file, ignored); }))
      continue;
    throw InputError(fmt::format("{} is an input of this job; write the result somewhere else", path.string()));
  }
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    throw InputError(fmt::format("{} exists and is not a plain file; name a file to write", path.string()));
  }
  if (fs::exists(path, ignored) && !force) {
    throw InputError(fmt::format("{} exists; add --force to replace it, or choose another name", path.string()));
  }
  require_writable(path);
}

void Job::run(Workload& workload) {
  if (!options_.trace.empty()) trace_.emplace(options_.trace, host_.traffic);
  std::string reason;
  try {
    if (options_.device.kind != DeviceChoice::Kind::cpu) start_on_gpu(workload);
  } catch (const GpuUnusable& error) {
    if (options_.device.kind == DeviceChoice::Kind::cuda)
      throw GpuUnusable(std::string("--device cuda: ") + error.what());
    reason = error.what();
  }
  if (!engine_) start_on_cpu(workload, reason);

  try {
    console_.begin_progress();
    workload.submit(*engine_);
    engine_->finish();
  } catch (...) {
    engine_.reset();  // Its threads must stop before the workload goes.
    throw;
  }
  stall_seconds_ = engine_->stall_seconds();
  engine_.reset();
  console_.end_progress();
  if (trace_) trace_->commit();
}

Footprint Job::rehearse(Workload& workload, size_t vram) {
  const size_t burst = workload.adapt(*device_, {host_.ram.available(), vram});
  Rehearsal rehearsal(*device_);
  workload.rehearse(rehearsal);
  Footprint footprint = rehearsal.footprint();
  footprint.burst = burst;
  return footprint;
}

void Job::start_on_gpu(Workload& workload) {
  device_ = open_some_gpu(options_.device.index);
  const Gpu& gpu = *device_->gpu();
  const size_t budget = vram_.emplace(vram_budget(gpu.info(), options_.vram), "--vram").limit();
  const size_t vram = left_over(budget, gpu.library_bytes());
  const Footprint footprint = rehearse(workload, vram);
  const PlacementChoice choice =
      choose_placement(gpu.info(), options_.gpu_memory, footprint, {host_.ram.limit(), vram});
  placement_ = choice.placement;

  if (const size_t least = least_allowance(footprint, placement_).vram; vram < least) {
    const size_t needed = least + gpu.library_bytes();
    const std::string other_way = or_try(placement_ == Placement::managed_pool ? "--gpu-memory explicit" : "",
                                         smaller_tile(workload, footprint, vram));
    if (needed > gpu.info().free_memory || !options_.vram) {
      throw GpuUnusable(fmt::format("this job needs {} of GPU memory, and {} can be had; free some{}",
                                    format_size(needed), format_size(budget), other_way));
    }
    throw InputError(fmt::format("--vram {} is too small for this job; use at least --vram {}{}", format_size(budget),
                                 format_size_option(needed), other_way));
  }
  start_engine(workload, footprint, vram);
  console_.note(fmt::format("device: {} ({}), {}; budgets {} of RAM and {} of VRAM", gpu.id(), gpu.info().name,
                            choice.description, format_size(host_.ram.limit()), format_size(budget)));
}

void Job::start_on_cpu(Workload& workload, const std::string& reason) {
  vram_.reset();
  device_ = open_cpu(workload.kernel_threads(host_.threads));
  placement_ = Placement::host;
  start_engine(workload, rehearse(workload, 0), 0);
  console_.note(fmt::format("device: cpu ({} thread{}, {}), budget {} of RAM{}", host_.threads,
                            host_.threads > 1 ? "s" : "", cpu_vector_name(), format_size(host_.ram.limit()),
                            reason.empty() ? "" : "; no GPU: " + reason));
}

void Job::require_ram(const Workload& workload, const Footprint& footprint) const {
  const size_t available = host_.ram.available();
  const size_t to_prepare = prepared_ ? 0 : workload.least_ram_to_prepare();
  const size_t least =
      std::max(host_.ram.peak(), host_.ram.used() + std::max(least_allowance(footprint, placement_).ram, to_prepare));
  if (least <= host_.ram.limit()) return;
  const std::string other_way =
      to_prepare > available || host_.ram.peak() > host_.ram.limit()
          ? ""
          : or_try(footprint.host_task > available ? workload.smaller_host_tasks(available) : "",
                   smaller_tile(workload, footprint, available));
  throw InputError(fmt::format("--ram {} is too small for this job; use at least --ram {}{}",
                               format_size(host_.ram.limit()), format_size_option(least), other_way));
}

void Job::start_engine(Workload& workload, const Footprint& footprint, size_t vram) {
  require_ram(workload, footprint);
  host_.ram.allow_overdraft(0);
  if (!std::exchange(prepared_, true)) {
    const size_t needed = std::max(ample_ram(footprint, placement_, vram), workload.least_ram_to_prepare());
    workload.prepare(left_over(host_.ram.available(), needed));
  }
  engine_.emplace(host_, *device_, vram_ ? &*vram_ : nullptr,
                  lay_out(footprint, placement_, {host_.ram.available(), vram}),
                  EngineOptions{.trace = trace_ ? &*trace_ : nullptr});
}

std::string Job::describe_memory() const {
  return "RAM " + format_size(host_.ram.peak()) + (vram_ ? "  VRAM " + format_size(vram_->peak()) : "");
}

JobSummary Job::summary() const {
  JobSummary summary = JobSummary::of(host_, device_->id(), began_);
  summary.stall_seconds = stall_seconds_;
  if (!vram_) return summary;
  summary.gpu_memory = placement_ == Placement::managed_pool ? "managed" : "explicit";
  summary.vram_budget = vram_->limit();
  summary.vram_peak = vram_->peak();
  return summary;
}

}  // namespace spillway

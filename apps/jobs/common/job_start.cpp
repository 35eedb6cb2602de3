// How a job chooses its device, checks its budgets, and starts its engine or prices the work.
#include <bit>

#include "apps/jobs/common/dry_run.h"
#include "apps/jobs/common/gpu_choice.h"
#include "apps/jobs/common/job.h"
#include "engine/core/refusal.h"
#include "engine/device/cpu/cpu_device.h"
#include "engine/estimate/assumed_gpu.h"

namespace spillway::jobs {
namespace {

/// A tile with which a task that now takes `present` would take `allowed` or less.
std::string smaller_tile(const Workload& workload, const schedule::Footprint& footprint, size_t allowed) {
  constexpr size_t kTilesPerTask = 8;
  const size_t tile = std::bit_floor(std::min(footprint.tile / 2, allowed / kTilesPerTask));
  return footprint.in_pages.kernel > allowed && tile >= std::max(kPageBytes, workload.least_tile_bytes())
             ? mention("tile", format_size_option(tile))
             : "";
}

std::string or_try(const std::string& first, const std::string& second = "") {
  if (first.empty() && second.empty()) return "";
  return ", or try " + first + (first.empty() || second.empty() ? "" : " ") + second;
}

std::string introduce(const ranks::Team& team) {
  return team.rank().is_alone() ? "" : fmt::format("{} ranks; the first has the ", team.rank().count);
}

}  // namespace

schedule::Footprint Job::rehearse(Workload& workload, size_t vram) {
  const size_t burst = workload.adapt(*device_, {team().least(host_.ram.available()), team().least(vram)});
  schedule::Rehearsal rehearsal(*device_, options_.is_dry());
  rehearsal.set_rank(team().rank());
  workload.rehearse(rehearsal);
  schedule::Footprint footprint = rehearsal.footprint();
  footprint.burst = burst;
  return footprint;
}

std::unique_ptr<device::Gpu> Job::choose_gpu() {
  const Assumptions& assumed = options_.assumed;
  // On a login node, `device` cuda and `vram` say which card the job will find.
  const bool names_a_size = options_.vram && options_.vram->bytes > 0;
  try {
    if (!assumed.are_of_a_gpu()) return open_gpu_of_rank(options_.device.index, team());
  } catch (const device::GpuUnusable&) {
    const bool wants_a_card = options_.device.kind == DeviceChoice::Kind::cuda || assumed.link_rate;
    if (!options_.is_dry() || !wants_a_card) throw;
  }
  if (!assumed.gpu_bytes && !names_a_size) refuse("say how large a card to plan for, as in ``assume-gpu=24G``");
  auto gpu =
      std::make_unique<estimate::AssumedGpu>(assumed.gpu_bytes ? *assumed.gpu_bytes : options_.vram.value().bytes);
  assumed_gpu_ = gpu.get();
  return gpu;
}

void Job::start_on_gpu(Workload& workload) {
  device_ = choose_gpu();
  device::Gpu& gpu = *device_->gpu();
  const auto budget_now = [&] { return vram_budget(share_of_card(gpu.info(), team()), options_.vram); };
  size_t budget = budget_now();
  const auto beside_tiles = [&] { return gpu.library_bytes() + workload.vram_of_libraries(); };
  schedule::Footprint footprint = rehearse(workload, left_over(budget, workload.vram_of_libraries()));
  // Only a rehearsal shows whether the job needs libraries, and only starting them shows what they take of the card.
  if (team().greatest(gpu.library_bytes()) > 0) {
    try {
      start_libraries_of_rank(gpu, team());
    } catch (const device::GpuUnusable&) {
      device_.reset();
      throw;
    }
    budget = budget_now();
    footprint = rehearse(workload, left_over(budget, beside_tiles()));
  }
  vram_.emplace(budget, "vram");
  const size_t vram = left_over(budget, beside_tiles());
  const PlacementChoice choice =
      choose_placement(gpu.info(), options_.gpu_memory, footprint, {host_.ram.limit(), vram});
  placement_ = choice.placement;

  if (const size_t least = schedule::least_allowance(footprint, placement_).vram; vram < least) {
    const size_t needed = least + beside_tiles();
    const std::string other_way =
        or_try(placement_ == schedule::Placement::managed_pool ? "``gpu-memory=explicit``" : "",
               smaller_tile(workload, footprint, vram));
    const bool card_is_short = !options_.vram || needed > vram_budget(gpu.info(), Size{needed});
    if (card_is_short && assumed_gpu_) {
      refuse("this job needs {} of GPU memory, and would have {}; assume a larger card{}", format_size(needed),
             format_size(budget), other_way);
    }
    if (card_is_short) {
      throw device::GpuUnusable(fmt::format("this job needs {} of GPU memory, and {} can be had; free some{}",
                                            format_size(needed), format_size(budget), other_way));
    }
    refuse("``vram={}`` is too small for this job; use at least ``vram={}``{}", format_size(budget),
           format_size_option(needed), other_way);
  }
  start_engine(workload, footprint, vram);
  if (estimate_) return;
  reporter_.note(fmt::format("{}device: {} ({}), {}; budgets {} of RAM and {} of VRAM", introduce(team()), gpu.id(),
                             gpu.info().name, choice.description, format_size(host_.ram.limit()), format_size(budget)));
}

void Job::start_on_cpu(Workload& workload, const std::string& reason) {
  vram_.reset();
  assumed_gpu_ = nullptr;
  device_ = device::open_cpu(workload.kernel_threads(host_.threads), workload.flushes_subnormals());
  placement_ = schedule::Placement::host;
  const schedule::Footprint footprint = rehearse(workload, 0);
  device_heap_ = memory::Reservation(host_.ram, device_->heap_bytes(), "the buffers of so many ``threads``");
  start_engine(workload, footprint, 0);
  if (estimate_) return;
  reporter_.note(fmt::format("{}device: cpu ({}, {}), budget {} of RAM{}", introduce(team()),
                             counted(host_.threads, "thread"), device::cpu_vector_name(),
                             format_size(host_.ram.limit()), reason.empty() ? "" : "; no GPU: " + reason));
}

void Job::require_ram(const Workload& workload, const schedule::Footprint& footprint) const {
  const size_t held = prepared_ ? 0 : workload.ram_of_libraries();
  const size_t available = left_over(host_.ram.available(), held);
  const size_t to_prepare = prepared_ ? 0 : workload.least_ram_to_prepare();
  const size_t least =
      std::max(host_.ram.peak(),
               host_.ram.used() + held + std::max(schedule::least_allowance(footprint, placement_).ram, to_prepare));
  const size_t for_all = team().greatest(least);  // So that the advice suits every rank.
  if (least <= host_.ram.limit()) return;
  const std::string other_way =
      to_prepare > available || host_.ram.peak() > host_.ram.limit()
          ? ""
          : or_try(footprint.host_task > available ? workload.smaller_host_tasks(available) : "",
                   smaller_tile(workload, footprint, available));
  throw TooLittleMemory(fmt::format("``ram={}`` is too small for this job; use at least ``ram={}``{}",
                                    format_size(host_.ram.limit()), format_size_option(for_all), other_way),
                        for_all);
}

void Job::warn_of_wear(const Workload& workload, const schedule::Footprint& footprint, size_t vram) {
  constexpr double kTerabyte = 1e12;
  const size_t spilled = left_over(footprint.written, host_.ram.available() + vram);
  const double on_the_way = workload.bytes_written(spilled) * team().rank().count;
  const double written = on_the_way + static_cast<double>(disk_needs_.output_bytes);
  if (written <= kTerabyte) return;
  const double with_more_ram = workload.bytes_written(0) * team().rank().count;
  std::string advice = "fewer or smaller results";
  if (on_the_way - with_more_ram > written / 2) {
    const std::string other_way = workload.fewer_writes();
    advice = other_way + (other_way.empty() ? "" : ", or ") +
             mention("ram", format_size_option(host_.ram.used() + footprint.written + footprint.written / 4 - vram));
  } else if (with_more_ram > written / 2) {
    advice = "a longer ``checkpoint-every``";
  }
  reporter_.note(fmt::format(
      "this job will write about {:.1f} TB, and an SSD wears out after some hundreds; what would avoid that is {}",
      written / kTerabyte, advice));
}

void Job::start_engine(Workload& workload, const schedule::Footprint& footprint, size_t vram) {
  require_ram(workload, footprint);
  if (options_.mode == RunMode::sizing) return static_cast<void>(estimate_.emplace());
  host_.ram.allow_overdraft(0);
  if (!std::exchange(prepared_, true)) {
    library_heap_ = memory::Reservation(host_.ram, workload.ram_of_libraries(), "writing a chunk");
    const size_t needed = std::max(schedule::ample_ram(footprint, placement_, vram), workload.least_ram_to_prepare());
    const size_t spare = left_over(host_.ram.available(), needed);
    disk_needs_.scratch = host_.scratch;
    disk_needs_.scratch_bytes =
        team().on_machine().count *
        (workload.bytes_to_stage(spare) + left_over(footprint.written, host_.ram.available() + vram));
    disk_needs_.output_bytes = leads() ? workload.output_bytes() : 0;
    if (const std::string shortage = disk_needs_.shortage(); !shortage.empty() && !options_.is_dry())
      throw Error(shortage);
    warn_of_wear(workload, footprint, vram);
    workload.prepare(spare);
  }
  const schedule::Layout layout = schedule::lay_out(footprint, placement_, {host_.ram.available(), vram});
  if (options_.is_dry()) return static_cast<void>(estimate_ = estimate(workload, footprint, layout));
  schedule::EngineOptions options{
      .trace = trace_ ? &*trace_ : nullptr, .defers_stop = keeps_checkpoints_, .messenger = team().messenger()};
  options.lookahead /= workload.task_bulk();
  options.run_ahead /= workload.task_bulk();
  engine_.emplace(host_, *device_, vram_ ? &*vram_ : nullptr, layout, options);
  engine_->set_rank(team().rank());
}

Estimate Job::estimate(Workload& workload, const schedule::Footprint& footprint, const schedule::Layout& layout) {
  Estimate expected{.job = summary(), .disk_needs = disk_needs_};
  const estimate::Rates rates =
      rates_for_estimate(*this, assumed_gpu_ ? nullptr : device_->gpu(), assumed_gpu_ != nullptr, expected.assumptions);
  const estimate::EstimateSetting setting{rates, workload.kernel_threads(host_.threads),
                                          machine_.cache_for(host_.threads), assumed_gpu_, workload.task_bulk()};
  estimator_.emplace(host_, *device_, footprint, layout, setting).set_rank(team().rank());
  workload.submit(*estimator_);
  estimator_->finish();
  estimate::PlanCost found = estimator_->cost();
  const size_t copied = workload.bytes_copied_at_end(found.seconds);
  found.add_copy(static_cast<double>(copied), rates);
  expected.disk_needs.output_bytes += copied - workload.bytes_copied_at_end(0);
  expected.add(found, host_);
  expected.advise(workload, host_.ram.used() + schedule::ample_ram(footprint, placement_, vram_ ? vram_->limit() : 0),
                  footprint.in_pages.live);
  estimator_.reset();
  return expected;
}

}  // namespace spillway::jobs

#include "apps/jobs/common/dry_run.h"

#include "apps/jobs/common/gpu_choice.h"
#include "apps/jobs/common/rates/rate_cache.h"
#include "engine/core/refusal.h"
#include "engine/estimate/gpu_costs.h"

namespace spillway::jobs {
namespace {

estimate::Rates measured_rates(Job& job, device::Gpu* gpu) {
  constexpr size_t kLeastToMeasure = 32 * kMiB;  // It fits in the program's own allowance.
  constexpr size_t kBeyondCaches = 256 * kMiB;
  if (const std::optional<estimate::Rates> stored = load_rates(job.machine(), job.host(), gpu)) return *stored;
  job.reporter().note("measuring this machine; 'spillway doctor ``bench=true``' does so once for all dry runs");
  const size_t ram =
      std::max(kLeastToMeasure, std::min(job.host().ram.available(), job.machine().default_ram_budget()));
  memory::Host host(ram, job.host().scratch, job.host().threads, job.host().stop);
  memory::Budget vram(gpu ? vram_budget(gpu->info(), std::nullopt) : 0, "vram");
  // Opened again, so that the job is not charged for libraries which only the measurement uses.
  const std::unique_ptr<device::Gpu> measured = gpu ? device::open_gpu(gpu->info().index) : nullptr;
  const estimate::Rates rates = measure_rates(host, measured.get(), vram);
  if (ram >= kBeyondCaches) store_rates(rates, job.machine(), job.host(), gpu);
  return rates;
}

std::string format_rate(double bytes_per_second) { return format_size(static_cast<size_t>(bytes_per_second)) + "/s"; }

Estimate estimate_ranks(const JobOptions& options, int ranks, Listener& listener, const DryCommand& command) {
  const auto imagine = [&](int number) {
    const Rank rank{number, ranks};
    return std::make_shared<ranks::Team>(rank, options.assumed.network_rate ? Rank() : rank);
  };
  const auto attempt = [&](RunMode mode, int rank, size_t ram, Listener& notes) -> Estimate {
    JobOptions varied = options;
    varied.mode = mode;
    varied.ram = Size{ram};
    varied.team = imagine(rank);
    return command(varied, notes);
  };

  // As a user would: by following each refusal's advice until there is none.
  Listener silent;
  size_t least = kPageBytes;
  for (int rank = 0, content = 0; content < ranks;) {
    try {
      attempt(RunMode::sizing, rank, least, silent);
      rank = (rank + 1) % ranks;
      ++content;
    } catch (const TooLittleMemory& refusal) {
      if (refusal.least <= least) throw;
      least = refusal.least;
      content = 0;
    }
  }
  const size_t asked = options.ram && options.ram->bytes > 0
                           ? options.ram->bytes
                           : ram_budget(imagine(Rank::kLeader)->examine_share(), options.ram);
  Estimate estimate = attempt(RunMode::estimate, Rank::kLeader, std::max(asked, least), listener);
  estimate.min_ram = least;
  estimate.ram_asked = asked;
  estimate.ranks = ranks;
  return estimate;
}

}  // namespace

estimate::Rates rates_for_estimate(Job& job, device::Gpu* gpu, bool gpu_is_assumed,
                                   std::vector<std::string>& assumptions) {
  const Assumptions& assumed = job.options().assumed;
  estimate::Rates rates = measured_rates(job, gpu);
  if (gpu_is_assumed) {
    rates.gpu_matmul_flops = assumed.gpu_teraflops.value_or(20) * 1e12;
    rates.gpu_memory_bytes = static_cast<double>(assumed.gpu_memory_rate.value_or(500 * kGiB));
    assumptions.push_back(fmt::format("a card of {:g} TFLOP/s whose memory moves {}", rates.gpu_matmul_flops / 1e12,
                                      format_rate(rates.gpu_memory_bytes)));
    rates.gpu_launches = estimate::kGpuLaunchesPerSecond;
    rates.gpu_copies = estimate::kGpuCopiesPerSecond;
    rates.gpu_waits = estimate::kGpuWaitsPerSecond;
    rates.pinning_bytes = estimate::kPinningBytesPerSecond;
    const std::string_view card = estimate::kGpuCostsSource;
    assumptions.push_back(fmt::format("launches of {:.2g} microseconds{}{}", 1e6 / rates.gpu_launches,
                                      card.empty() ? "" : " as on the ", card));
  }
  if (gpu_is_assumed || (gpu && assumed.link_rate)) {
    rates.to_device_bytes = rates.from_device_bytes = static_cast<double>(assumed.link_rate.value_or(12 * kGiB));
    assumptions.push_back("a link of " + format_rate(rates.to_device_bytes));
  }
  if (assumed.disk_rate) {
    rates.disk_read_bytes = rates.disk_write_bytes = rates.file_write_bytes = static_cast<double>(*assumed.disk_rate);
    assumptions.push_back("a disk of " + format_rate(rates.disk_read_bytes));
  }
  const int sharers = job.team().on_machine().count;
  for (double* rate : {&rates.disk_read_bytes, &rates.disk_write_bytes, &rates.file_write_bytes}) *rate /= sharers;
  rates.network_bytes = assumed.network_rate ? static_cast<double>(*assumed.network_rate) : rates.cpu_memory_bytes / 2;
  if (const int ranks = job.team().rank().count; ranks > 1) {
    assumptions.push_back(
        assumed.network_rate
            ? fmt::format("{} ranks joined at {}", ranks, format_rate(rates.network_bytes))
            : fmt::format("{} ranks on this machine{}", ranks, gpu || gpu_is_assumed ? ", with a card each" : ""));
  }
  if (job.host().ram.limit() > job.machine().usable_memory())
    assumptions.push_back(format_size(job.host().ram.limit()) + " of RAM");
  return rates;
}

Estimate dry_run(const JobOptions& options, Listener& listener, const DryCommand& command) {
  const auto ranks = static_cast<int>(options.assumed.ranks.value_or(options.team->rank().count));
  if (ranks == 1 && options.assumed.network_rate) refuse("``assume-network`` is for several ranks; add ``ranks=2``");
  Estimate estimate = estimate_ranks(options, ranks, listener, command);
  Listener silent;
  if (ranks > 1) estimate.seconds_alone = estimate_ranks(options, 1, silent, command).job.seconds;
  return estimate;
}

}  // namespace spillway::jobs

#include "apps/cli/summaries.h"

#include "datasets/labels/dates.h"

#include <fmt/format.h>

namespace spillway::cli {
namespace {

std::string describe_gpu(const jobs::GpuFinding& gpu, bool managed_barred) {
  if (!gpu.problem.empty()) return "unusable: " + gpu.problem;
  const device::GpuInfo& info = gpu.info;
  std::string unified =
      info.can_oversubscribe ? "can oversubscribe" : "cannot oversubscribe, so jobs use explicit memory";
  if (managed_barred) unified += "; ruled out by SPILLWAY_GPU_MEMORY";
  return fmt::format("{}, compute capability {}.{}, {} free of {}{}\n{:9}Unified Memory {}", info.name,
                     info.capability / 10, info.capability % 10, format_size(info.free_memory),
                     format_size(info.total_memory), info.integrated ? " shared with the host" : "", "", unified);
}

std::string ranks_line(const jobs::JobSummary& job) {
  if (job.ranks.empty()) return "";
  const auto shares = collect(
      job.ranks, [&](const jobs::JobSummary& rank) { return fmt::format("{} on {}", rank.work_done, rank.device); });
  return line("Ranks", fmt::format("{}, whose {} were {}", job.ranks.size(), job.work_unit, list_names(shares)));
}

}  // namespace

std::string frames_line(int64_t frames, const jobs::JobOptions& options) {
  return line("Frames", options.out.empty() ? "not saved; --out FILE.nc keeps them"
                                            : fmt::format("{} in {}", frames, options.out));
}

std::string summarize(const jobs::SimulateResult& result, const jobs::JobOptions& options) {
  std::string text = line("Simulation", fmt::format("{} of {:.4g} s on {} cells, at {:.1f} million cell-steps/s",
                                                    counted(result.steps, "step"), result.dt, result.cells,
                                                    result.cell_steps_per_second() / 1e6));
  text += line("Passes", fmt::format("{} a pass; {} of disk traffic a step, for a state of {}",
                                     counted(result.steps_per_pass, "step"), format_size(result.disk_bytes_per_step()),
                                     format_size(result.state_bytes)));
  text += line("Mass drift", fmt::format("{:.2g}", result.mass_drift));
  if (result.water_drift) text += line("Water drift", fmt::format("{:.2g}", *result.water_drift));
  if (!result.unused_variables.empty()) text += line("Not used", list_names(result.unused_variables));
  for (const models::ForecastScore& score : result.verification) {
    text +=
        line("Skill", fmt::format("at {}, a height error of {:.1f} m north of 30N, where persistence gives {:.1f} m",
                                  labels::describe_elapsed(score.lead_seconds), score.error, score.persistence_error));
  }
  return text + resource_lines(result.job) + frames_line(result.frames, options) +
         (result.other_files.empty() ? "" : line("Also", list_names(result.other_files)));
}

std::string summarize(const jobs::RenderResult& result, const jobs::JobOptions& options) {
  return line("Picture", fmt::format("{}: {} of {}x{} pixels, with values from {:.4g} to {:.4g}", options.out,
                                     counted(result.frames, "frame"), result.width, result.height, result.least,
                                     result.greatest)) +
         resource_lines(result.job);
}

std::string summarize(const jobs::Diagnosis& diagnosis, const jobs::JobOptions& /*options*/) {
  std::string text;
  const auto line = [&](const std::string& topic, const std::string& finding) {
    text += fmt::format("{:9}{}\n", topic, finding);
  };
  const sys::Machine& machine = diagnosis.machine;
  line("CPU", fmt::format("{}, {}, {} (from {})", machine.processor, diagnosis.vectors,
                          counted(diagnosis.threads, "thread"), machine.threads_source));
  line("Memory", fmt::format("{} in all; jobs get ``ram={}``", format_size(machine.total_memory),
                             format_size(diagnosis.job.ram_budget)));
  for (const sys::MemoryLimit& limit : machine.memory_limits)
    line("", fmt::format("limit from {}: {}", limit.source, format_size(limit.bytes)));
  line("Scratch", fmt::format("{}, {} free", diagnosis.scratch.string(), format_size(diagnosis.scratch_free)));
  line("Build", diagnosis.cuda_build);
  if (diagnosis.cuda.driver > 0) line("Driver", "supports CUDA " + device::format_cuda_version(diagnosis.cuda.driver));
  if (!diagnosis.cuda_problem.empty()) line("GPU", "none: " + diagnosis.cuda_problem);
  for (const jobs::GpuFinding& gpu : diagnosis.gpus)
    line(fmt::format("cuda:{}", gpu.info.index), describe_gpu(gpu, diagnosis.managed_barred));
  line("Jobs", "run on " + diagnosis.job.device);
  for (const std::string& advice : diagnosis.advice) line("Note", advice);
  for (const jobs::RateName& name : jobs::kRateNames) {
    const double rate = diagnosis.rates.*name.rate;
    if (rate == 0) continue;
    const std::string_view key = name.key;
    const char* const billions = key.ends_with("flops") ? "GFLOP/s" : "GB/s";
    const bool is_count = !key.ends_with("flops") && !key.ends_with("bytes_per_second");
    line(&name == jobs::kRateNames.data() ? "Measured" : "",
         fmt::format("{:24}{:10.1f} {}", name.description, rate / (is_count ? 1e3 : 1e9),
                     is_count ? "thousand/s" : billions));
  }
  return text;
}

std::string line(const char* topic, const std::string& text) { return fmt::format("{:12}{}\n", topic, text); }

std::string resource_lines(const jobs::JobSummary& job) {
  std::string memory = fmt::format("{} of {} RAM", format_size(job.ram_peak), format_size(job.ram_budget));
  std::string traffic = fmt::format("{} read, {} written", format_size(job.disk_read), format_size(job.disk_written));
  if (job.vram_budget > 0) {
    memory += fmt::format(", {} of {} VRAM", format_size(job.vram_peak), format_size(job.vram_budget));
    traffic += fmt::format(", {} to the GPU, {} back", format_size(job.to_device), format_size(job.from_device));
  }
  if (job.has_peers()) {
    memory += " for a rank";
    traffic += fmt::format(", {} to other ranks", format_size(job.to_ranks));
  }
  return ranks_line(job) + line("Peak memory", memory) + line("Traffic", traffic) +
         line("Time", fmt::format("{} on {}, of which {} waiting for data", format_duration(job.seconds), job.device,
                                  format_duration(job.stall_seconds)));
}

std::string summarize(const jobs::Estimate& estimate, const jobs::JobOptions& /*options*/) {
  const std::string shortage = estimate.disk_needs.shortage();
  const estimate::PlanCost& engine = estimate.engine;
  std::string text =
      line("Dry run", estimate.assumptions.empty() ? "a forecast for this machine; nothing was written"
                                                   : "estimates, for " + list_names(estimate.assumptions));
  text += line("Least RAM", mention("ram", format_size_option(estimate.min_ram)) +
                                (estimate.ram_asked < estimate.min_ram
                                     ? fmt::format("; {} is too small, so what follows is for the least",
                                                   format_size(estimate.ram_asked))
                                     : ""));
  text += resource_lines(estimate.job);
  if (estimate.seconds_alone) {
    text +=
        line("Ranks",
             fmt::format("{} would be {:.2f} times as fast as one, which takes {}; the other figures are one rank's",
                         estimate.ranks, *estimate.seconds_alone / estimate.job.seconds,
                         format_duration(*estimate.seconds_alone)));
  }
  text += line("Disk space",
               fmt::format("at least {} of scratch and {} of results", format_size(estimate.disk_needs.scratch_bytes),
                           format_size(estimate.disk_needs.output_bytes)));
  if (!shortage.empty()) text += line("No room", shortage);
  text += line("Busy",
               fmt::format("set-up {}, compute {}, disk {}, {}{}decoding {}", format_duration(estimate.set_up_seconds),
                           format_duration(engine.compute_seconds), format_duration(engine.disk_seconds),
                           estimate.job.vram_budget > 0 ? "link " + format_duration(engine.link_seconds) + ", " : "",
                           estimate.ranks > 1 ? "network " + format_duration(engine.network_seconds) + ", " : "",
                           format_duration(engine.host_seconds)));
  return text + line("Bottleneck", estimate.bottleneck + (estimate.advice.empty() ? "" : "; " + estimate.advice));
}

}  // namespace spillway::cli

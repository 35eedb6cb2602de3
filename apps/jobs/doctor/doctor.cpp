#include "apps/jobs/doctor/doctor.h"

#include <fmt/format.h>

#include "apps/jobs/common/gpu_choice.h"
#include "apps/jobs/common/rates/rate_cache.h"
#include "engine/device/cpu/cpu_device.h"
#include "engine/system/scratch.h"

namespace spillway::jobs {
namespace {

/// Returns the GPU that a job would take, if any.
std::unique_ptr<device::Gpu> examine_gpus(const DeviceChoice& choice, Diagnosis& diagnosis) {
  int count = 0;
  try {
    count = device::count_gpus();
  } catch (const device::GpuUnusable& error) {
    diagnosis.cuda_problem = error.message();
  }
  std::unique_ptr<device::Gpu> chosen;
  for (int index = 0; index < count; ++index) {
    GpuFinding& finding = diagnosis.gpus.emplace_back();
    finding.info.index = index;
    try {
      std::unique_ptr<device::Gpu> gpu = device::open_gpu(index);
      if (const std::optional<std::string> problem = try_products(*gpu)) {
        diagnosis.advice.push_back(
            fmt::format("On cuda:{} simulations can run, but training and products cannot: {}.", index, *problem));
      }
      finding.info = gpu->info();
      if (!chosen && choice.kind != DeviceChoice::Kind::cpu && choice.index.value_or(index) == index)
        chosen = std::move(gpu);
    } catch (const device::GpuUnusable& error) {
      finding.problem = error.message();
    }
  }
  return chosen;
}

void advise(Diagnosis& diagnosis) {
  if (diagnosis.scratch_in_memory)
    diagnosis.advice.emplace_back("Scratch is held in memory; point ``scratch`` at a disk.");
  if (!diagnosis.machine.wsl) return;
  diagnosis.advice.emplace_back(
      "WSL cannot oversubscribe Unified Memory and pins only about 0.5 to 1 GB, so jobs use explicit memory and a "
      "small pinned ring.");
  diagnosis.advice.emplace_back(
      "WSL gets half of the computer's memory, unless 'memory=' in .wslconfig says otherwise.");
  diagnosis.advice.emplace_back(
      "Keep data and ``scratch`` inside WSL: Windows drives under /mnt are many times slower.");
}

}  // namespace

void DoctorOptions::declare(OptionTable& table) {
  table.flag("bench", bench, "Also measure the matmul rate, and memory, disk and link bandwidth, for dry runs to use");
  table.flag("json", job.json, "Print the findings as JSON");
  table.flag("quiet,q", job.quiet, "Accepted as in every command; doctor shows no progress");
  job.declare_resources(table);
}

Diagnosis diagnose(const DoctorOptions& options, const StopFlag& stop, const sys::SystemView& system) {
  const Clock::time_point began = Clock::now();
  Diagnosis diagnosis;
  diagnosis.machine = sys::examine_machine(system);

  diagnosis.threads = static_cast<int>(options.job.threads.value_or(diagnosis.machine.threads));
  if (options.job.threads) diagnosis.machine.threads_source = "``threads``";
  diagnosis.vectors = device::cpu_vector_name();
  diagnosis.scratch = sys::choose_scratch(options.job.scratch);
  diagnosis.scratch_free = sys::free_space(diagnosis.scratch).value_or(0);
  diagnosis.scratch_in_memory = sys::is_ram_backed(diagnosis.scratch);
  diagnosis.cuda_build = device::describe_cuda_build();
  diagnosis.cuda = device::cuda_versions();
  diagnosis.managed_barred = managed_memory_is_barred();
  advise(diagnosis);

  std::unique_ptr<device::Gpu> gpu = examine_gpus(options.job.device, diagnosis);
  try {
    if (!gpu && options.job.device.kind == DeviceChoice::Kind::cuda) gpu = open_some_gpu(options.job.device.index);
  } catch (const device::GpuUnusable& error) {
    throw device::GpuUnusable(std::string("``device=cuda``: ") + error.message());
  }
  memory::Host host(ram_budget(diagnosis.machine, options.job.ram), diagnosis.scratch, diagnosis.threads, stop);
  memory::Budget vram(gpu ? vram_budget(gpu->info(), options.job.vram) : 0, "vram");
  if (options.bench) diagnosis.rates = measure_rates(host, gpu.get(), vram);
  // Small buffers would have measured the caches.
  if (options.bench && !options.job.ram && !options.job.vram)
    store_rates(diagnosis.rates, diagnosis.machine, host, gpu.get());
  diagnosis.job = JobSummary::of(host, gpu ? gpu->id() : "cpu", began);
  diagnosis.job.vram_budget = vram.limit();
  diagnosis.job.vram_peak = vram.peak();
  return diagnosis;
}

}  // namespace spillway::jobs

#include "apps/cli/summary_parts.h"

#include <fmt/format.h>

namespace spillway {

std::string as_json(const char* command, const JobSummary& job, const Json& result) {
  Json summary{{"command", command}, {"device", job.device}};
  if (!job.gpu_memory.empty()) summary["gpu_memory"] = job.gpu_memory;
  summary["seconds"] = job.seconds;
  summary["memory"] = {
      {"ram_budget", job.ram_budget}, {"ram_peak", job.ram_peak},       {"vram_budget", job.vram_budget},
      {"vram_peak", job.vram_peak},   {"disk_read", job.disk_read},     {"disk_written", job.disk_written},
      {"to_device", job.to_device},   {"from_device", job.from_device}, {"stall_seconds", job.stall_seconds}};
  summary["result"] = result;
  return json_text(summary) + "\n";
}

std::string line(const char* topic, const std::string& text) { return fmt::format("{:12}{}\n", topic, text); }

std::string resource_lines(const JobSummary& job) {
  std::string memory = fmt::format("{} of {} RAM", format_size(job.ram_peak), format_size(job.ram_budget));
  std::string traffic = fmt::format("{} read, {} written", format_size(job.disk_read), format_size(job.disk_written));
  if (job.vram_budget > 0) {
    memory += fmt::format(", {} of {} VRAM", format_size(job.vram_peak), format_size(job.vram_budget));
    traffic += fmt::format(", {} to the GPU, {} back", format_size(job.to_device), format_size(job.from_device));
  }
  return line("Peak memory", memory) + line("Traffic", traffic) +
         line("Time", fmt::format("{} on {}, of which {} waiting for data", format_duration(job.seconds), job.device,
                                  format_duration(job.stall_seconds)));
}

}  // namespace spillway

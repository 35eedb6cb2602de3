#include "apps/cli/summary_parts.h"

#include <fmt/format.h>

namespace spillway {
namespace {

bool has_peers(const JobSummary& job) { return job.to_ranks + job.from_ranks > 0; }

Json device_json(const JobSummary& job) {
  Json json{{"device", job.device}};
  if (!job.gpu_memory.empty()) json["gpu_memory"] = job.gpu_memory;
  return json;
}

Json memory_json(const JobSummary& job) {
  Json json{{"ram_budget", job.ram_budget}, {"ram_peak", job.ram_peak},       {"vram_budget", job.vram_budget},
            {"vram_peak", job.vram_peak},   {"disk_read", job.disk_read},     {"disk_written", job.disk_written},
            {"to_device", job.to_device},   {"from_device", job.from_device}, {"stall_seconds", job.stall_seconds}};
  if (has_peers(job)) json.update(Json{{"to_ranks", job.to_ranks}, {"from_ranks", job.from_ranks}});
  return json;
}

std::string ranks_line(const JobSummary& job) {
  if (job.ranks.empty()) return "";
  std::vector<std::string> shares;
  shares.reserve(job.ranks.size());
  for (const JobSummary& rank : job.ranks) shares.push_back(fmt::format("{} on {}", rank.work_done, rank.device));
  return line("Ranks", fmt::format("{}, whose {} were {}", job.ranks.size(), job.work_unit, list_names(shares)));
}

}  // namespace

std::string as_json(const char* command, const JobSummary& job, const Json& result) {
  Json summary{{"command", command}};
  summary.update(device_json(job));
  summary["seconds"] = job.seconds;
  summary["memory"] = memory_json(job);
  for (const JobSummary& rank : job.ranks) {
    Json& entry = summary["ranks"].emplace_back(device_json(rank));
    entry["memory"] = memory_json(rank);
    entry[job.work_unit] = rank.work_done;
  }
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
  if (has_peers(job)) {
    memory += " for a rank";
    traffic += fmt::format(", {} to other ranks", format_size(job.to_ranks));
  }
  return ranks_line(job) + line("Peak memory", memory) + line("Traffic", traffic) +
         line("Time", fmt::format("{} on {}, of which {} waiting for data", format_duration(job.seconds), job.device,
                                  format_duration(job.stall_seconds)));
}

}  // namespace spillway

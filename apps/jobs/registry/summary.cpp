#include "apps/jobs/registry/summary.h"

#include <cmath>

#include "apps/jobs/compute/labels_json.h"
#include "apps/jobs/registry/ensemble_summary.h"

namespace spillway::jobs {
namespace {

io::Json device_json(const JobSummary& job) {
  io::Json json{{"device", job.device}};
  if (!job.gpu_memory.empty()) json["gpu_memory"] = job.gpu_memory;
  return json;
}

io::Json memory_json(const JobSummary& job) {
  io::Json json{{"ram_budget", job.ram_budget}, {"ram_peak", job.ram_peak},       {"vram_budget", job.vram_budget},
                {"vram_peak", job.vram_peak},   {"disk_read", job.disk_read},     {"disk_written", job.disk_written},
                {"to_device", job.to_device},   {"from_device", job.from_device}, {"stall_seconds", job.stall_seconds}};
  if (job.has_peers()) json.update(io::Json{{"to_ranks", job.to_ranks}, {"from_ranks", job.from_ranks}});
  return json;
}

void add_metrics(io::Json& to, const std::string& prefix, const std::optional<Metrics>& metrics,
                 const std::vector<std::string>& names) {
  if (!metrics) return;
  for (const auto& [name, value] : named_values(*metrics)) to[prefix + name] = value;
  if (!metrics->counts) return;
  const nn::ClassCounts& counts = *metrics->counts;
  for (size_t number = 0; number < counts.actual.size(); ++number) {
    const ClassScore score = ClassScore::of(counts, number);
    to[prefix + "classes"].push_back({{"label", number < names.size() ? io::Json(names[number]) : io::Json(number)},
                                      {"precision", score.precision},
                                      {"recall", score.recall},
                                      {"f1", score.f1},
                                      {"support", counts.actual[number]}});
  }
  if (!counts.confusion.empty()) to[prefix + "confusion_matrix"] = counts.confusion;
}

void add_skipped(io::Json& to, const std::vector<formats::SkippedFile>& files) {
  to["skipped"] = files.size();
  for (const formats::SkippedFile& file : files)
    to["skipped_files"].push_back({{"path", file.path}, {"reason", file.reason}});
}

io::Json result_json(const TrainResult& result, const JobOptions& options) {
  io::Json json{{"parameters", result.parameters},     {"trained_parameters", result.trained_parameters},
                {"loss_function", result.loss},        {"steps", result.steps},
                {"step_seconds", result.step_seconds}, {"samples_per_second", result.samples_per_second},
                {"first_losses", result.first_losses}, {"epochs", io::Json::array()}};
  for (const EpochResult& epoch : result.epochs) {
    io::Json entry;
    add_metrics(entry, "", epoch.training, result.classes);
    add_metrics(entry, "val_", epoch.validation, result.classes);
    entry["seconds"] = epoch.seconds;
    json["epochs"].push_back(entry);
  }
  for (const Evaluation& evaluation : result.evaluations)
    add_metrics(json["evaluations"].emplace_back(io::Json{{"step", evaluation.step}}), "val_", evaluation.metrics,
                result.classes);
  if (result.tokens_per_second > 0) json["tokens_per_second"] = result.tokens_per_second;
  if (result.best_epoch) json["best_epoch"] = *result.best_epoch;
  if (options.resume) json["resumed_from_step"] = result.resumed_from_step;
  add_metrics(json, "test_", result.test, result.classes);
  add_skipped(json, result.skipped);
  return json;
}

io::Json result_json(const PredictResult& result, const JobOptions& /*options*/) {
  io::Json json{{"samples", result.samples}, {"samples_per_second", result.samples_per_second}};
  add_metrics(json, "", result.score, result.classes);
  add_skipped(json, result.skipped);
  return json;
}

io::Json result_json(const ExportResult& result, const JobOptions& /*options*/) {
  return {{"parameters", result.parameters}, {"type", name_of(result.type)}, {"merged", result.has_merged}};
}

io::Json result_json(const SimulateResult& result, const JobOptions& options) {
  io::Json json{{"cells", result.cells},
                {"steps", result.steps},
                {"dt", result.dt},
                {"step_seconds", result.step_seconds},
                {"cell_steps_per_second", result.cell_steps_per_second()},
                {"mass_drift", result.mass_drift},
                {"frames", result.frames},
                {"state_bytes", result.state_bytes},
                {"steps_per_pass", result.steps_per_pass},
                {"disk_bytes_per_step", result.disk_bytes_per_step()}};
  if (options.resume) json["resumed_from_step"] = result.resumed_from_step;
  if (result.water_drift) json["water_drift"] = *result.water_drift;
  if (!result.other_files.empty()) json["other_files"] = result.other_files;
  if (!result.unused_variables.empty()) json["unused_variables"] = result.unused_variables;
  for (const models::ForecastScore& score : result.verification) {
    json["verification"].push_back({{"lead_hours", score.lead_seconds / 3600},
                                    {"rmse", score.error},
                                    {"persistence_rmse", score.persistence_error}});
  }
  return json;
}

io::Json result_json(const RenderResult& result, const JobOptions& /*options*/) {
  return {{"frames", result.frames}, {"width", result.width},  {"height", result.height},
          {"min", result.least},     {"max", result.greatest}, {"colormap", result.colour_map},
          {"kind", result.kind},     {"title", result.title},  {"time", result.time}};
}

io::Json result_json(const Diagnosis& diagnosis, const JobOptions& /*options*/) {
  const sys::Machine& machine = diagnosis.machine;
  io::Json json{{"cpu", {{"name", machine.processor}, {"vectors", diagnosis.vectors}, {"threads", diagnosis.threads}}},
                {"total_memory", machine.total_memory},
                {"memory_limits", io::Json::object()},
                {"scratch", {{"path", diagnosis.scratch.string()}, {"free", diagnosis.scratch_free}}},
                {"wsl", machine.wsl},
                {"cuda",
                 {{"build", diagnosis.cuda_build},
                  {"runtime_version", diagnosis.cuda.runtime},
                  {"driver_version", diagnosis.cuda.driver}}},
                {"gpus", io::Json::array()},
                {"advice", diagnosis.advice}};
  for (const sys::MemoryLimit& limit : machine.memory_limits) json["memory_limits"][limit.source] = limit.bytes;
  if (!diagnosis.cuda_problem.empty()) json["cuda"]["problem"] = diagnosis.cuda_problem;
  for (const auto& [info, problem] : diagnosis.gpus) {
    json["gpus"].push_back(!problem.empty() ? io::Json{{"index", info.index}, {"problem", problem}}
                                            : io::Json{{"index", info.index},
                                                       {"name", info.name},
                                                       {"compute_capability", info.capability},
                                                       {"total_memory", info.total_memory},
                                                       {"free_memory", info.free_memory},
                                                       {"can_oversubscribe", info.can_oversubscribe}});
  }
  for (const RateName& name : kRateNames) {
    if (diagnosis.rates.*name.rate > 0) json["bench"][name.key] = diagnosis.rates.*name.rate;
  }
  return json;
}

io::Json result_json(const InfoResult& result, const JobOptions& /*options*/) {
  io::Json arrays = io::Json::array();
  for (const ArrayEntry& entry : result.arrays) {
    io::Json& json = arrays.emplace_back(io::Json{{"name", entry.name}});
    if (!entry.problem.empty()) {
      json["problem"] = entry.problem;
      continue;
    }
    json.update(io::Json{{"shape", entry.shape}, {"type", entry.type}});
    if (!entry.notes.chunk.empty()) json["chunks"] = entry.notes.chunk;
    if (!entry.notes.compression.empty()) json["compression"] = entry.notes.compression;
    if (const std::string units = entry.notes.attributes.text("units"); !units.empty()) json["units"] = units;
    for (const labels::Axis& axis : entry.notes.axes) json["dimensions"].push_back(axis.name);
  }
  return {{"arrays", arrays}};
}

io::Json result_json(const StatsResult& result, const JobOptions& /*options*/) {
  io::Json json{{"shape", result.shape},  {"count", result.count}, {"missing", result.missing}, {"min", result.least},
                {"max", result.greatest}, {"mean", result.mean},   {"std", result.spread}};
  if (!result.units.empty()) json["units"] = result.units;
  return json;
}

io::Json array_json(const ArrayResult& result) {
  io::Json json{{"shape", result.shape}, {"type", result.type_name()}};
  if (!result.units.empty()) json["units"] = result.units;
  for (const labels::Number value : result.values) json["values"].push_back(number_json(value, result.type));
  if (!result.values.empty() && result.shape.empty()) json["value"] = number_json(result.values[0], result.type);
  return json;
}

io::Json result_json(const ComputeResult& result, const JobOptions& /*options*/) {
  io::Json json = array_json(result);
  for (const auto& [name, array] : result.named) json["arrays"][name] = array_json(array);
  return json;
}

io::Json result_json(const Estimate& estimate, const JobOptions& /*options*/) {
  const std::string shortage = estimate.disk_needs.shortage();
  const estimate::PlanCost& engine = estimate.engine;
  io::Json json{{"dry_run", true},
                {"fits", estimate.ram_asked >= estimate.min_ram && shortage.empty()},
                {"min_ram", estimate.min_ram},
                {"expected_seconds", estimate.job.seconds},
                {"busy_seconds",
                 {{"set_up", estimate.set_up_seconds},
                  {"compute", engine.compute_seconds},
                  {"disk", engine.disk_seconds},
                  {"link", engine.link_seconds},
                  {"decoding", engine.host_seconds}}},
                {"bottleneck", estimate.bottleneck},
                {"advice", estimate.advice},
                {"scratch_bytes", estimate.disk_needs.scratch_bytes},
                {"output_bytes", estimate.disk_needs.output_bytes},
                {"estimate", !estimate.assumptions.empty()},
                {"assumptions", estimate.assumptions}};
  if (estimate.seconds_alone) {
    json["ranks"] = estimate.ranks;
    json["expected_seconds_on_one_rank"] = *estimate.seconds_alone;
    json["busy_seconds"]["network"] = engine.network_seconds;
  }
  if (engine.launches > 0) json["launches"] = std::llround(engine.launches);
  if (!shortage.empty()) json["disk_shortage"] = shortage;
  return json;
}

}  // namespace

io::Json summary_json(const std::string& command, const JobSummary& job, const io::Json& result) {
  io::Json summary{{"command", command}};
  summary.update(device_json(job));
  summary["seconds"] = job.seconds;
  summary["memory"] = memory_json(job);
  for (const JobSummary& rank : job.ranks) {
    io::Json& entry = summary["ranks"].emplace_back(device_json(rank));
    entry["memory"] = memory_json(rank);
    entry[job.work_unit] = rank.work_done;
  }
  summary["result"] = result;
  return summary;
}

io::Json summary_json(const std::string& command, const JobResult& result, const JobOptions& options) {
  return std::visit([&](const auto& held) { return summary_json(command, held.job, result_json(held, options)); },
                    result);
}

}  // namespace spillway::jobs

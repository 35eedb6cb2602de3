#include <fmt/format.h>

#include "apps/cli/summaries.h"
#include "apps/cli/summary_parts.h"

namespace spillway {

std::string summarize(const InfoResult& result, const JobOptions& options) {
  if (!options.json) return format_entries(result.arrays);
  Json arrays = Json::array();
  for (const ArrayEntry& entry : result.arrays) {
    Json& json = arrays.emplace_back(Json{{"name", entry.name}});
    if (!entry.problem.empty()) {
      json["problem"] = entry.problem;
      continue;
    }
    json.update(Json{{"shape", entry.shape}, {"type", entry.type}});
    if (!entry.notes.chunk.empty()) json["chunks"] = entry.notes.chunk;
    if (!entry.notes.compression.empty()) json["compression"] = entry.notes.compression;
    if (const std::string units = entry.notes.attributes.text("units"); !units.empty()) json["units"] = units;
    for (const AxisLabel& axis : entry.notes.axes) json["dimensions"].push_back(axis.name);
  }
  return as_json("info", result.job, {{"arrays", arrays}});
}

std::string summarize(const StatsResult& result, const JobOptions& options) {
  if (options.json) {
    Json json{{"shape", result.shape},  {"count", result.count}, {"missing", result.missing}, {"min", result.least},
              {"max", result.greatest}, {"mean", result.mean},   {"std", result.spread}};
    if (!result.units.empty()) json["units"] = result.units;
    return as_json("stats", result.job, json);
  }
  const auto figure = [&](const char* topic, double value) {
    return line(topic, fmt::format("{:.9g}{}{}", value, result.units.empty() ? "" : " ", result.units));
  };
  return line("Shape", format_shape(result.shape)) +
         line("Count", fmt::format("{}, and {} missing", result.count, result.missing)) + figure("Min", result.least) +
         figure("Max", result.greatest) + figure("Mean", result.mean) + figure("Std", result.spread) +
         resource_lines(result.job);
}

std::string summarize(const char* command, const ComputeResult& result, const JobOptions& options) {
  if (options.json) {
    Json json{{"shape", result.shape}, {"type", name_of(result.type)}};
    if (!result.units.empty()) json["units"] = result.units;
    if (!result.values.empty()) json["values"] = result.values;
    if (!result.values.empty() && result.shape.empty()) json["value"] = result.values[0];
    return as_json(command, result.job, json);
  }
  if (result.values.empty())
    return line("Result",
                fmt::format("{} of {}, in {}", format_shape(result.shape), name_of(result.type), options.out)) +
           resource_lines(result.job);
  const size_t width = result.shape.size() < 2 ? 1 : result.shape.back();
  std::string text;
  for (size_t i = 0; i < result.values.size(); ++i)
    text += fmt::format("{:.12g}{}", result.values[i], (i + 1) % width == 0 ? '\n' : ' ');
  return text;
}

}  // namespace spillway

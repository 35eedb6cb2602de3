#include "apps/jobs/registry/ensemble_summary.h"

namespace spillway::jobs {
namespace {

io::Json facts_json(const EnsembleFacts& facts) {
  return {{"members", facts.members}, {"cells", facts.cells},   {"steps", facts.steps},
          {"dt", facts.dt},           {"frames", facts.frames}, {"state_bytes", facts.state_bytes}};
}

io::Json departures_json(const FieldDepartures& field) {
  const auto figures = [](const Departures& found) {
    return io::Json{{"mean", found.mean()}, {"rms", found.rms()}, {"spread", found.spread()}};
  };
  return {{"used", field.before.count},
          {"before", figures(field.before)},
          {"after", figures(field.after)},
          {"excess", field.excess()}};
}

io::Json score_json(const TwinScore& score) {
  io::Json json{{"rmse", score.rmse}, {"spread", score.spread}};
  if (score.crps) json["crps"] = *score.crps;
  if (score.free_rmse) json["free_rmse"] = *score.free_rmse;
  return json;
}

}  // namespace

io::Json result_json(const EnsembleResult& result, const JobOptions& /*options*/) {
  io::Json json = facts_json(result);
  for (const EnsembleScore& score : result.scores) {
    io::Json& entry = json["scores"].emplace_back(
        io::Json{{"variable", score.variable}, {"lead_hours", score.lead_seconds / 3600}, {"spread", score.spread}});
    if (score.has_truth) entry.update(io::Json{{"rmse", score.rmse}, {"crps", score.crps}});
  }
  return json;
}

io::Json result_json(const AnalysisResult& result, const JobOptions& /*options*/) {
  const ObservationCounts& counts = result.counts;
  io::Json json = result.forecasts ? facts_json(*result.forecasts) : io::Json{{"members", result.members}};
  json["observations"] = {{"total", counts.rows},
                          {"used", counts.used},
                          {"missing", counts.missing},
                          {"off_grid", counts.off_grid},
                          {"other_times", counts.other_times},
                          {"other_variables", counts.other_variables},
                          {"over_gaps", counts.over_gaps},
                          {"gross_errors", counts.gross_errors}};
  for (const FieldDepartures& field : result.departures) json["departures"][field.variable] = departures_json(field);
  if (result.score) {
    json["spin_up"] = result.spin_up;
    json.update(score_json(*result.score));
  }
  for (const Cycle& cycle : result.cycles) {
    io::Json& entry = json["cycles"].emplace_back(io::Json{{"lead_hours", cycle.lead_seconds / 3600}});
    entry.update(departures_json(cycle.heights));
    if (cycle.score) entry.update(score_json(*cycle.score));
  }
  return json;
}

io::Json result_json(const LorenzResult& result, const JobOptions& /*options*/) {
  io::Json json{
      {"method", result.method}, {"members", result.members}, {"cycles", result.cycles}, {"spin_up", result.spin_up}};
  json.update(score_json(result.score));
  json["status"] = result.health_name();
  return json;
}

}  // namespace spillway::jobs

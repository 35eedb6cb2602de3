#include <fmt/format.h>

#include "apps/cli/summaries.h"

namespace spillway::cli {
namespace {

using Row = std::vector<std::string>;

std::string state_name(jobs::TrialState state) {
  constexpr std::array kNames{"waiting", "done", "skipped", "failed", "blocked", "stopped", "forecast"};
  return kNames[static_cast<size_t>(state)];
}

std::string aligned(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) text += fmt::format("{:{}}  ", row[column], widths[column]);
    text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
  }
  return text;
}

std::string remark(const jobs::TrialOutcome& outcome) {
  if (outcome.state == jobs::TrialState::done_before) return "finished before";
  if (outcome.state != jobs::TrialState::forecast) return outcome.detail;
  const io::Json& result = outcome.summary.at("result");
  return fmt::format("least --ram {}, limited by {}", format_size_option(result.at("min_ram")),
                     result.at("bottleneck").get<std::string>());
}

std::string ranking_table(const jobs::JobOutcome& job) {
  std::vector<Row> rows{{"rank"}};
  for (const auto& [axis, value] : job.trials[0].trial.choices) rows[0].push_back(axis);
  rows[0].insert(rows[0].end(), {job.ranked_by, "out"});
  for (const jobs::TrialOutcome& outcome : job.trials) {
    if (!outcome.score) continue;
    Row row{std::to_string(rows.size())};
    for (const auto& [axis, value] : outcome.trial.choices) row.push_back(value);
    row.insert(row.end(), {fmt::format("{:.6g}", *outcome.score), outcome.trial.output()});
    rows.push_back(row);
  }
  return rows.size() > 1
             ? fmt::format("\n{}, ranked by {}\n{}", job.trials[0].trial.job->name, job.ranked_by, aligned(rows))
             : "";
}

io::Json trial_json(const jobs::TrialOutcome& outcome) {
  const jobs::Trial& trial = outcome.trial;
  io::Json json{
      {"index", outcome.index}, {"name", trial.name()}, {"job", trial.job->name}, {"state", state_name(outcome.state)}};
  for (const auto& [axis, value] : trial.choices) json["values"][axis] = value;
  if (!trial.output().empty()) json["out"] = trial.output();
  if (!outcome.detail.empty()) json["detail"] = outcome.detail;
  if (outcome.score) json["score"] = *outcome.score;
  if (outcome.summary.is_object()) json["summary"] = outcome.summary;
  return json;
}

}  // namespace

std::string summarize(const jobs::BatchResult& result, const jobs::JobOptions& options) {
  std::map<int64_t, const jobs::TrialOutcome*> by_index;
  for (const jobs::JobOutcome& job : result.jobs) {
    for (const jobs::TrialOutcome& outcome : job.trials) by_index[outcome.index] = &outcome;
  }
  if (options.json) {
    io::Json json{{"jobs", io::Json::array()}, {"rankings", io::Json::object()}};
    for (const auto& [index, outcome] : by_index) json["jobs"].push_back(trial_json(*outcome));
    for (const jobs::JobOutcome& job : result.jobs) {
      for (const jobs::TrialOutcome& outcome : job.trials) {
        if (!outcome.score) continue;
        json["rankings"][outcome.trial.job->name]["by"] = job.ranked_by;
        json["rankings"][outcome.trial.job->name]["indices"].push_back(outcome.index);
      }
    }
    return io::json_text(jobs::summary_json("run", result.job, json)) + "\n";
  }
  std::vector<Row> rows{{"index", "job", "state", "time", ""}};
  for (const auto& [index, outcome] : by_index) {
    const std::string time = outcome->summary.is_object() ? format_duration(outcome->summary.at("seconds")) : "";
    rows.push_back({std::to_string(index), outcome->trial.name(), state_name(outcome->state), time, remark(*outcome)});
  }
  std::string text = aligned(rows);
  for (const jobs::JobOutcome& job : result.jobs) text += ranking_table(job);
  return text;
}

}  // namespace spillway::cli

#include <fmt/ranges.h>

#include "apps/cli/summaries.h"

namespace spillway::cli {
namespace {

std::string forecasts_line(const jobs::EnsembleFacts& facts) {
  return line("Ensemble", fmt::format("{} members of {} cells, or {}; steps of {:.4g} s, {} for each", facts.members,
                                      facts.cells, format_size(facts.state_bytes), facts.dt, facts.steps));
}

std::string counts_lines(const jobs::ObservationCounts& counts) {
  std::vector<std::string> reasons;
  for (const auto& [count, reason] : {std::pair(counts.missing, "missing"),
                                      {counts.off_grid, "off the grid"},
                                      {counts.other_times, "at other times (see ``window``)"},
                                      {counts.other_variables, "of other variables"},
                                      {counts.over_gaps, "where a member has no value"},
                                      {counts.gross_errors, "with gross errors"}}) {
    if (count > 0) reasons.push_back(fmt::format("{} {}", count, reason));
  }
  return line("Used", fmt::format("{} of {}", counts.used, counted(counts.rows, "observation"))) +
         (reasons.empty() ? "" : line("Left out", fmt::to_string(fmt::join(reasons, ", "))));
}

std::string departures_lines(const jobs::FieldDepartures& field) {
  if (field.before.count == 0) return "";
  const std::string units = field.units.empty() ? "" : " " + field.units;
  return line("Departures",
              fmt::format("of {0}: rms {1:.4g}{5} before and {2:.4g} after; mean {3:.4g} and {4:.4g}", field.variable,
                          field.before.rms(), field.after.rms(), field.before.mean(), field.after.mean(), units)) +
         line("Spread", fmt::format("of {} at the observations: {:.4g}{} before and {:.4g} after", field.variable,
                                    field.before.spread(), units, field.after.spread()));
}

}  // namespace

std::string summarize(const jobs::EnsembleResult& result, const jobs::JobOptions& options) {
  std::string text = forecasts_line(result);
  for (const jobs::EnsembleScore& score : result.scores) {
    const std::string subject =
        fmt::format("of {} after {}", score.variable, labels::describe_elapsed(score.lead_seconds));
    text += score.has_truth ? line("Skill", fmt::format("{}: error of the mean {:.4g}, spread {:.4g}, CRPS {:.4g}",
                                                        subject, score.rmse, score.spread, score.crps))
                            : line("Spread", fmt::format("{}: {:.4g}", subject, score.spread));
  }
  return text + resource_lines(result.job) + frames_line(result.frames, options);
}

std::string summarize(const jobs::AnalysisResult& result, const jobs::JobOptions& options) {
  std::string text = (result.forecasts ? forecasts_line(*result.forecasts) : "") + counts_lines(result.counts);
  for (const jobs::FieldDepartures& field : result.departures) text += departures_lines(field);
  if (const std::optional<jobs::TwinScore>& score = result.score) {
    text += line(
        "Error",
        fmt::format("of the height in cycles {} to {}: {:.3g} m with a spread of {:.3g}, and {:.3g} m without analyses",
                    result.spin_up + 1, result.cycles.size(), score->rmse, score->spread, score->free_rmse.value()));
  }
  return text + resource_lines(result.job) +
         (result.forecasts ? frames_line(result.forecasts->frames, options)
                           : line("Analysis", fmt::format("{} members in {}", result.members, options.out)));
}

std::string summarize(const jobs::LorenzResult& result, const jobs::JobOptions& /*options*/) {
  const std::array verdicts{
      "it follows the truth",
      "it has diverged from the truth; try more ``members``, or another ``inflation`` or ``radius``",
      "it has collapsed, and lost the truth; try more ``members`` or ``jitter``, or fewer variables"};
  return line("Filter", fmt::format("{} with {} members; {}", result.method, result.members,
                                    verdicts[static_cast<size_t>(result.health)])) +
         line("Error", fmt::format("rmse {:.3f} and spread {:.3f}, in cycles {} to {}", result.score.rmse,
                                   result.score.spread, result.spin_up + 1, result.cycles)) +
         resource_lines(result.job);
}

}  // namespace spillway::cli

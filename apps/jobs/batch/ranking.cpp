#include "apps/jobs/batch/ranking.h"

#include <fmt/format.h>

#include "engine/core/error.h"

namespace spillway::jobs {
namespace {

/// All the numbers of a summary, with those of the epoch whose weights were kept.
std::map<std::string, double> figures_of(const io::Json& summary) {
  std::map<std::string, double> figures;
  const auto add = [&](const io::Json& part) {
    for (const auto& entry : part.items()) {
      if (entry.value().is_number()) figures[entry.key()] = entry.value();
    }
  };
  const io::Json& result = summary.at("result");
  if (const io::Json epochs = result.value("epochs", io::Json::array()); !epochs.empty())
    add(epochs.at(result.value("best_epoch", epochs.size()) - 1));
  if (const io::Json scores = result.value("verification", io::Json::array()); !scores.empty()) add(scores.back());
  for (const io::Json* part : {&summary, &summary.at("memory"), &result}) add(*part);
  return figures;
}

bool higher_is_better(const std::string& key) {
  return key.ends_with("accuracy") || key.ends_with("r2") || key.ends_with("per_second");
}

}  // namespace

void JobOutcome::rank() {
  const JobEntry& job = *trials.at(0).trial.job;
  ranked_by = job.rank_by;
  for (TrialOutcome& outcome : trials) {
    if (!outcome.is_done()) continue;
    const std::map<std::string, double> figures = figures_of(outcome.summary);
    for (const char* usual : {"val_loss", "loss"}) {
      if (ranked_by.empty() && !job.sweep.axes.empty() && figures.contains(usual)) ranked_by = usual;
    }
    if (figures.contains(ranked_by)) {
      outcome.score = figures.at(ranked_by);
    } else if (!ranked_by.empty()) {
      const auto keys = keys_of(figures);
      problem = fmt::format("{} has no result '{}' to rank by; {}it has {}", job.name, ranked_by,
                            suggest(ranked_by, keys), list_names(keys, keys.size()));
    }
  }
  const double sign = job.highest_first.value_or(higher_is_better(ranked_by)) ? -1 : 1;
  const auto place = [&](const TrialOutcome& outcome) {
    return std::tuple(!outcome.is_done(), !outcome.score, sign * outcome.score.value_or(0));
  };
  std::ranges::stable_sort(trials, [&](const TrialOutcome& a, const TrialOutcome& b) { return place(a) < place(b); });
}

}  // namespace spillway::jobs

#include "apps/jobs/train/metrics.h"

#include <fmt/format.h>

namespace spillway::jobs {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

ClassScore ClassScore::of(const nn::ClassCounts& counts, size_t number) {
  const auto correct = static_cast<double>(counts.correct[number]);
  const auto predicted = static_cast<double>(counts.predicted[number]);
  const auto actual = static_cast<double>(counts.actual[number]);
  return {ratio(correct, predicted), ratio(correct, actual), ratio(2 * correct, predicted + actual)};
}

Metrics Metrics::of(const nn::Score& score, bool has_accuracy) {
  return {ratio(score.loss, score.samples),
          has_accuracy ? std::optional(ratio(score.correct, score.samples)) : std::nullopt};
}

void Metrics::set_classes(std::shared_ptr<const nn::ClassCounts> found) {
  counts = std::move(found);
  ClassScore sums;
  double seen = 0;
  for (size_t number = 0; number < counts->actual.size(); ++number) {
    const ClassScore score = ClassScore::of(*counts, number);
    sums = {sums.precision + score.precision, sums.recall + score.recall, sums.f1 + score.f1};
    seen += counts->actual[number] + counts->predicted[number] > 0 ? 1 : 0;
  }
  macro = {ratio(sums.precision, seen), ratio(sums.recall, seen), ratio(sums.f1, seen)};
}

std::vector<std::pair<std::string, double>> named_values(const Metrics& metrics) {
  std::vector<std::pair<std::string, double>> values{{"loss", metrics.loss}};
  for (const auto& [name, value] : {std::pair("accuracy", metrics.accuracy),
                                    {"rmse", metrics.rmse},
                                    {"r2", metrics.r2},
                                    {"persistence_rmse", metrics.persistence_rmse}}) {
    if (value) values.emplace_back(name, *value);
  }
  if (const std::optional<ClassScore>& macro = metrics.macro)
    values.insert(values.end(), {{"precision", macro->precision}, {"recall", macro->recall}, {"f1", macro->f1}});
  return values;
}

std::string describe(const Metrics& metrics) {
  return fmt::format("loss {:.4g}", metrics.loss) +
         (metrics.accuracy ? fmt::format(", accuracy {:.2f}%", 100 * *metrics.accuracy) : "") +
         (metrics.macro ? fmt::format(", macro F1 {:.4f}", metrics.macro->f1) : "") +
         (metrics.rmse ? fmt::format(", RMSE {:.5g}", *metrics.rmse) : "") +
         (metrics.r2 ? fmt::format(", R² {:.3f}", *metrics.r2) : "") +
         (metrics.persistence_rmse
              ? fmt::format(", where repeating the last value gives {:.5g}", *metrics.persistence_rmse)
              : "");
}

io::Json score_json(const nn::Score& score) { return {score.loss, score.correct, score.samples}; }

nn::Score score_from(const io::Json& json) { return {json.at(0), json.at(1), json.at(2)}; }

io::Json metrics_json(const Metrics& metrics) {
  io::Json json = io::Json::array({metrics.loss});
  if (metrics.accuracy) json.push_back(*metrics.accuracy);
  if (const std::optional<ClassScore>& macro = metrics.macro)
    json.push_back({macro->precision, macro->recall, macro->f1});
  if (const auto& counts = metrics.counts)
    json.push_back({counts->actual, counts->predicted, counts->correct, counts->confusion});
  return json;
}

Metrics metrics_from(const io::Json& json) {
  Metrics metrics{json.at(0), json.size() > 1 ? std::optional<double>(json[1].get<double>()) : std::nullopt};
  if (json.size() > 2) metrics.macro = {json[2].at(0), json[2].at(1), json[2].at(2)};
  if (json.size() <= 3) return metrics;
  nn::ClassCounts counts{json[3].at(0), json[3].at(1), json[3].at(2), json[3].at(3)};
  const size_t classes = counts.actual.size();
  counts.predicted.resize(classes);  // Whatever a damaged file says.
  counts.correct.resize(classes);
  metrics.counts = std::make_shared<const nn::ClassCounts>(std::move(counts));
  return metrics;
}

}  // namespace spillway::jobs

// What train, predict and export print.

#include <fmt/format.h>

#include "apps/cli/summaries.h"
#include "engine/core/text.h"
#include "engine/core/units.h"

namespace spillway::cli {
namespace {

std::string skipped_line(const std::vector<formats::SkippedFile>& files) {
  return files.empty()
             ? ""
             : line("Skipped", fmt::format("{}: {}", counted(files.size(), "file"), jobs::list_skipped(files)));
}

/// A row for each class, where they are few. The counts on the right say what its samples were taken for.
std::string class_table(const jobs::Metrics& metrics, const std::vector<std::string>& names) {
  constexpr size_t kMostClasses = 12;
  if (!metrics.counts || metrics.counts->actual.size() > kMostClasses) return "";
  const nn::ClassCounts& counts = *metrics.counts;
  const size_t digits = std::to_string(std::ranges::max(counts.actual)).size() + 1;
  std::string table =
      line("", fmt::format("precision  recall      F1  {:<{}}  class", "predicted as", digits * counts.actual.size()));
  for (size_t number = 0; number < counts.confusion.size(); ++number) {
    const jobs::ClassScore score = jobs::ClassScore::of(counts, number);
    std::string taken_for;
    for (const int64_t count : counts.confusion[number]) taken_for += fmt::format("{:{}}", count, digits);
    table += line("", fmt::format("{:9.4f}{:8.4f}{:8.4f}  {:12}  {}", score.precision, score.recall, score.f1,
                                  taken_for, number < names.size() ? names[number] : std::to_string(number)));
  }
  return table;
}

std::string training_lines(const jobs::TrainResult& result) {
  if (result.epochs.empty()) return line("Training", "no steps");
  const bool has_tokens = result.tokens_per_second > 0;
  const double speed = has_tokens ? result.tokens_per_second : result.samples_per_second;
  std::string text =
      line("Training",
           fmt::format("{} after {}, at {:.{}f} {}/s", describe(result.epochs.back().training),
                       counted(result.steps, "step"), speed, speed < 10 ? 2 : 0, has_tokens ? "tokens" : "samples"));
  const std::optional<jobs::Metrics>& validation =
      result.epochs[result.best_epoch.value_or(std::ssize(result.epochs)) - 1].validation;
  if (!validation) return text;
  text += line("Validation",
               describe(*validation) +
                   (result.best_epoch ? fmt::format(" in epoch {}, whose weights are kept", *result.best_epoch) : ""));
  return text + (result.test ? "" : class_table(*validation, result.classes));
}

}  // namespace

std::string summarize(const jobs::TrainResult& result, const jobs::JobOptions& options) {
  return training_lines(result) +
         (result.test ? line("Test", describe(*result.test)) + class_table(*result.test, result.classes) : "") +
         skipped_line(result.skipped) + resource_lines(result.job) +
         line(result.is_adapter ? "Adapter" : "Model",
              options.out.empty() ? "not saved; --out FOLDER keeps it" : "saved in " + options.out);
}

std::string summarize(const jobs::PredictResult& result, const jobs::JobOptions& options) {
  return line("Predicted",
              fmt::format("{}, at {:.0f} samples/s", counted(result.samples, "sample"), result.samples_per_second)) +
         (result.score ? line("Score", describe(*result.score)) + class_table(*result.score, result.classes) : "") +
         skipped_line(result.skipped) + resource_lines(result.job) +
         (options.out.empty() ? "" : line("Answers", "saved in " + options.out));
}

std::string summarize(const jobs::ExportResult& result, const jobs::JobOptions& options) {
  return resource_lines(result.job) +
         line("Model", fmt::format("{} parameters in {}{}, saved in {}", result.parameters, name_of(result.type),
                                   result.has_merged ? ", with the adapter merged" : "", options.out));
}

}  // namespace spillway::cli

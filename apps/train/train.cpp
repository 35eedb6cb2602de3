#include "apps/train/train.h"

#include <fmt/format.h>

#include <cmath>

#include "apps/train/curves.h"
#include "apps/train/targets.h"
#include "apps/train/training_run.h"

namespace spillway {
namespace {

constexpr const char* kMetricsFile = "metrics.csv";
constexpr const char* kCurvesFile = "curves.svg";

void require_free_outputs(const Job& job, const TrainOptions& options) {
  if (!options.job.trace.empty()) job.require_free(options.job.trace, options.inputs());
  const std::filesystem::path folder = options.job.out;
  if (folder.empty()) return;
  if (std::error_code ignored;
      std::filesystem::exists(folder, ignored) && !std::filesystem::is_directory(folder, ignored)) {
    throw InputError(fmt::format("--out {} is a file, and a model is a folder; choose another name", folder.string()));
  }
  for (const char* name : {kWeightsFile, kCardFile, kMetricsFile, kCurvesFile})
    job.require_free(folder / name, options.inputs());
}

ModelCard design_model(Architecture architecture, const TrainOptions& options, const Samples& training, Host& host) {
  const TargetFacts targets = examine_targets(*training[1], host);
  const Loss loss = options.loss ? *options.loss : infer_loss(targets, architecture.outputs());
  const Shape sample_shape = training[0]->info().row_shape();
  architecture.fit(sample_shape, outputs_for(targets, loss));
  require_fit(targets, loss, architecture.outputs());
  return {std::move(architecture), sample_shape, loss, choose_normalization(options.normalize, *training[0], host)};
}

int64_t held_out_rows(double share, int64_t rows) {
  const int64_t held_out = std::llround(share * static_cast<double>(rows));
  if (held_out > 0 && held_out < rows) return held_out;
  throw InputError(fmt::format("--val-split {} of {} samples leaves none for {}; choose another share", share, rows,
                               held_out == 0 ? "validation" : "training"));
}

TrainingData make_feeds(Job& job, const TrainOptions& options, const ModelCard& card, const Samples& training,
                        Feeds& feeds) {
  const auto scored_feed = [&](const std::string& x, const std::string& y, double passes) -> std::optional<Feed> {
    if (x.empty()) return std::nullopt;
    const Samples samples = open_samples(x, y, job.host().traffic);
    require_suitable(samples, card, job.host());
    return feeds.make(samples, false, passes);
  };
  const int64_t rows = training[0]->info().rows();
  const int64_t held_out = options.val_split.value_or(0) > 0 ? held_out_rows(options.val_split.value_or(0), rows) : 0;
  const RunLength length = run_length(options, rows - held_out);
  const double passes = static_cast<double>(length.samples) / static_cast<double>(rows - held_out);
  const bool shuffled = options.shuffle == Shuffle::blocks;

  TrainingData data;
  if (held_out > 0) {
    std::tie(data.training, data.validation) = feeds.make_split(training, shuffled, passes, held_out);
  } else {
    data.training = feeds.make(training, shuffled, passes);
    data.validation = scored_feed(options.val_x, options.val_y, static_cast<double>(length.epochs));
  }
  data.test = scored_feed(options.test_x, options.test_y, 1);
  return data;
}

}  // namespace

TrainResult train(const TrainOptions& options, Console& console, const StopFlag& stop) {
  options.require_consistent();
  Architecture architecture(options.model);
  Job job(options.job, console, stop);
  require_free_outputs(job, options);

  const Samples training = open_samples(options.x, options.y, job.host().traffic);
  const ModelCard card = design_model(std::move(architecture), options, training, job.host());
  Feeds feeds(job, options.shuffle_window);
  TrainingData data = make_feeds(job, options, card, training, feeds);

  std::optional<OutputFolder> folder;
  if (!options.job.out.empty()) folder.emplace(options.job.out, job.host().traffic);
  TrainingRun run(job, options, card, feeds, std::move(data), folder ? &folder->add(kWeightsFile).file() : nullptr);
  job.run(run);

  const std::vector<EpochResult>& epochs = run.history().epochs();
  if (folder) {
    folder->add(kCardFile).append(format_model_card(card));
    folder->add(kMetricsFile).append(format_metrics_csv(epochs));
    folder->add(kCurvesFile).append(draw_curves_svg(epochs));
    folder->commit();
  }
  double seconds = 0;
  for (const EpochResult& epoch : epochs) seconds += epoch.seconds;
  return {.job = job.summary(),
          .loss = loss_names()[static_cast<size_t>(card.loss)],
          .parameters = card.architecture.parameter_count(),
          .steps = run.length().steps,
          .step_seconds = run.history().median_step_seconds(),
          .samples_per_second = static_cast<double>(run.length().samples) / seconds,
          .epochs = epochs,
          .test = run.test_metrics()};
}

}  // namespace spillway

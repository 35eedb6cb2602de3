#include "apps/jobs/train/train.h"

#include <fmt/format.h>

#include "apps/jobs/train/card/targets.h"
#include "apps/jobs/train/model_design.h"
#include "apps/jobs/train/training_identity.h"
#include "apps/jobs/train/training_run.h"
#include "apps/jobs/train/yardstick.h"

namespace spillway::jobs {
namespace {

TrainingData make_feeds(Job& job, const TrainOptions& options, const Design& design, Feeds& feeds,
                        std::vector<formats::SkippedFile>& skipped, RunIdentity* identity) {
  const auto scored_feed = [&](const DataName& name, double passes) -> std::optional<loader::Feed> {
    if (name.empty()) return std::nullopt;
    const Dataset data(name, design.card, true, job);
    if (data.tables()) data.tables()->report_gaps(design.card);
    if (identity && &name == &options.validation) identify_data(*identity, name, data.images());
    require_same_images(job.team(), data.images());
    for (const formats::SkippedFile& file : data.skipped()) skipped.push_back(file);
    const Samples samples = data.samples(design.card);
    require_fitting_targets(samples, design.card, job.host());
    return feeds.make(samples, false, passes);
  };
  int64_t rows = design.samples[0]->info().rows();
  for (const Range& run : design.split.value_or(loader::RowSplit()).held_out) rows -= run.count;
  const RunLength length = run_length(options, rows);
  const double passes = static_cast<double>(length.samples) / static_cast<double>(rows);
  const bool shuffled = options.shuffle == Shuffle::blocks;
  TrainingData data;
  if (design.split) {
    std::tie(data.training, data.validation) = feeds.make_split(design.samples, shuffled, passes, *design.split);
  } else {
    data.training = feeds.make(design.samples, shuffled, passes);
    data.validation = scored_feed(options.validation, static_cast<double>(length.epochs));
  }
  data.test = scored_feed(options.test, 1);
  return data;
}

Outcome<TrainResult> run_training(const TrainOptions& options, Listener& listener, const StopFlag& stop) {
  Job job(options.job, listener, stop, Checkpoints::are_kept(options.job));
  RunFolder::claim(job);
  Checkpoints checkpoints(job, "train", options.job.out);
  const bool resumes = checkpoints.earlier() != nullptr;
  Origin origin = Origin::open(options.model, options.custom_model, options.init,
                               resumes ? card_version_of(checkpoints.earlier_state()) : kCardVersion, job.host());
  origin.adapt(options.lora);
  const models::Architecture& architecture = *origin.architecture;
  options.require_consistent(architecture);
  std::vector<std::string> inputs = options.inputs();
  inputs.insert(inputs.end(), origin.files.begin(), origin.files.end());
  if (!options.job.trace.empty()) job.require_free(options.job.trace, inputs, resumes);
  RunFolder::require_free(job, architecture, inputs, resumes);
  for (const std::string& remark : architecture.remarks()) job.reporter().note(remark);
  if (!origin.weights && !architecture.folder().empty())
    job.reporter().note(
        fmt::format("{} holds no weights, so the model starts from random ones", architecture.folder().string()));

  const ModelCard outline = outline_model(options, origin);
  const Dataset dataset(options.training, outline, true, job);
  const Design design = design_model(outline, options, origin, dataset, job);
  const ModelCard& card = design.card;
  Feeds feeds(job, options.shuffle_window);
  std::vector<formats::SkippedFile> skipped = dataset.skipped();
  const TrainingData data = make_feeds(job, options, design, feeds, skipped, checkpoints.identity());
  if (RunIdentity* identity = checkpoints.identity()) {
    identify_data(*identity, options.training, dataset.images());
    identify_training(*identity, options, card, design.sources);
    if (origin.card || origin.preset) identify_preparation(*identity, card);
  }

  job.require_same_inputs(options.inputs());
  require_same_images(job.team(), dataset.images());
  require_same_model(job, card, design.sources);

  std::optional<RunFolder> folder;
  if (!options.job.out.empty() && job.leads()) folder.emplace(job, architecture, resumes);
  TrainingRun run(job, options, design, feeds, data, folder ? &*folder : nullptr, checkpoints);
  if (std::optional<Estimate> estimate = job.run(run)) return *estimate;

  History& history = run.history();
  std::vector<EpochResult> epochs = history.epochs();
  std::optional<Metrics> test = run.test_metrics();
  if (data.test && job.leads()) Yardstick(card, *data.test->arrays[1], job.host()).complete(test);
  std::vector<Evaluation> evaluations = history.evaluations();
  if (data.validation && !epochs.empty() && job.leads()) {
    const Yardstick yardstick(card, *data.validation->arrays[1], job.host());
    for (EpochResult& epoch : epochs) yardstick.complete(epoch.validation);
    for (Evaluation& evaluation : evaluations) yardstick.complete(evaluation.metrics);
  }
  if (folder) {
    folder->commit(card, epochs, history);
    checkpoints.tidy();
  }
  return TrainResult{.job = job.summary_of_ranks("samples", run.own_samples()),
                     .loss = loss_names()[static_cast<size_t>(card.loss)],
                     .parameters = card.parameter_count(),
                     .trained_parameters = card.trained_parameter_count(),
                     .steps = epochs.empty() ? 0 : epochs.back().steps,
                     .resumed_from_step = checkpoints.first_step(),
                     .step_seconds = history.median_step_seconds(),
                     .samples_per_second = history.samples_per_second(),
                     .tokens_per_second = history.tokens_per_second(),
                     .first_losses = history.first_losses(),
                     .epochs = epochs,
                     .evaluations = std::move(evaluations),
                     .best_epoch = run.best_epoch(),
                     .test = test,
                     .skipped = std::move(skipped),
                     .classes = card.classes,
                     .is_adapter = card.adapted() != nullptr};
}

}  // namespace

Outcome<TrainResult> train(const TrainOptions& options, Listener& listener, const StopFlag& stop) {
  return run_resumably(options.job, [&] { return run_training(options, listener, stop); });
}

}  // namespace spillway::jobs

#include "apps/train/train.h"

#include <fmt/format.h>
#include <cmath>

#include "apps/train/card/targets.h"
#include "apps/train/curves.h"
#include "apps/train/training_identity.h"
#include "apps/train/training_run.h"
#include "apps/train/yardstick.h"

namespace spillway {
namespace {

constexpr const char* kMetricsFile = "metrics.csv";
constexpr const char* kCurvesFile = "curves.svg";

void claim_folder(Job& job, const Architecture& architecture) {
  const std::filesystem::path folder = job.options().out;
  if (folder.empty()) return;
  std::error_code ignored;
  if (std::filesystem::exists(folder, ignored) && !std::filesystem::is_directory(folder, ignored)) {
    throw InputError(fmt::format("--out {} is a file, and a model is a folder; choose another name", folder.string()));
  }
  if (std::filesystem::equivalent(folder, architecture.folder(), ignored)) {
    throw InputError(fmt::format("--out {} is the model that this job starts from; write the result somewhere else",
                                 folder.string()));
  }
  job.claim_output(folder);
}

void require_free_outputs(const Job& job, const TrainOptions& options, const Architecture& architecture, bool resumes) {
  if (!options.job.trace.empty()) job.require_free(options.job.trace, options.inputs(), resumes);
  const std::filesystem::path folder = options.job.out;
  if (folder.empty()) return;
  for (const char* name : {kWeightsFile, kCardFile, kMetricsFile, kCurvesFile})
    job.require_free(folder / name, options.inputs(), resumes);
  for (const CompanionFile& file : architecture.companions())
    job.require_free(folder / file.name, options.inputs(), resumes);
}

/// Decides the loss and the number of outputs.
void fit_to_targets(ModelCard& card, const TrainOptions& options, const Dataset& data, ArrayReader& array, Host& host) {
  TargetFacts targets = examine_targets(array, host);
  if (data.tables() && data.tables()->has_whole_targets()) targets.array.type = ElementType::i64;
  if (card.classes.size() == 1 && !options.classes && card.outputs == 0) {
    throw InputError(fmt::format("{} has the one class '{}'; name {}", array.info().label, card.classes[0],
                                 data.images() ? "the folder that has a folder for each class" : "another column"));
  }
  const int64_t given = card.outputs > 0 ? card.outputs : options.classes.value_or(0);
  if (options.classes.value_or(given) != given) {
    throw InputError(
        fmt::format("--classes contradicts the {} outputs of the model's last layer; leave it out", given));
  }
  const std::optional<Loss> asked = options.lookback ? Loss::mse : options.loss;
  card.loss = asked ? *asked : infer_loss(targets, given > 0 ? given : std::ssize(card.classes));
  card.outputs = given > 0 ? given : outputs_for(targets, card.loss);
  require_fit(targets, card.loss, card.outputs);
}

struct Design {
  ModelCard card;
  Samples samples;
};

Design design_model(ModelCard card, const TrainOptions& options, const Dataset& data, Host& host) {
  const TableSamples* const tables = data.tables();
  card.sample_shape = data.sample_shape(*card.architecture, options.sizes);
  if (data.images()) card.classes = data.images()->classes();
  if (tables) tables->design(card, options.normalize, options.val_split.value_or(0));
  card.survey();
  Samples samples = data.samples(card);
  if (!card.takes_tokens()) {
    fit_to_targets(card, options, data, *samples[1], host);
    if (tables && card.loss == Loss::mse) {
      tables->design_target_scale(card);
      samples = data.samples(card);
    }
    const bool is_pretrained = !options.init.empty() || !card.architecture->folder().empty();
    if (card.schema.features.empty())
      card.normalization = choose_normalization(options.normalize, *samples[0],
                                                is_pretrained && card.architecture->is_for_photographs(), host);
    card.survey();
  }
  if (tables) tables->report_gaps(card);
  freeze(options.freeze, card.tensors);
  return {std::move(card), std::move(samples)};
}

WeightSources find_initial_weights(const ModelCard& card, const TrainOptions& options, Job& job) {
  const std::filesystem::path own = card.architecture->folder();
  if (options.init.empty() && own.empty()) return {};
  if (options.init.empty() && !WeightFiles::is_in(own)) {
    job.console().note(fmt::format("{} holds no weights, so the model starts from random ones", own.string()));
    return {};
  }
  return match_weights(
      card, WeightFiles(options.init.empty() ? own : std::filesystem::path(options.init), job.host().traffic),
      &job.console());
}

int64_t held_out_rows(double share, int64_t rows) {
  const int64_t held_out = std::llround(share * static_cast<double>(rows));
  if (held_out > 0 && held_out < rows) return held_out;
  throw InputError(fmt::format("--val-split {} of {} samples leaves none for {}; choose another share", share, rows,
                               held_out == 0 ? "validation" : "training"));
}

TrainingData make_feeds(Job& job, const TrainOptions& options, const Design& design, Feeds& feeds,
                        std::vector<SkippedFile>& skipped, RunIdentity* identity) {
  const auto scored_feed = [&](const DataName& name, double passes) -> std::optional<Feed> {
    if (name.empty()) return std::nullopt;
    const Dataset data(name, design.card, true, job);
    if (data.tables()) data.tables()->report_gaps(design.card);
    if (identity && &name == &options.validation) identify_data(*identity, name, data.images());
    require_same_images(job.team(), data.images());
    for (const SkippedFile& file : data.skipped()) skipped.push_back(file);
    const Samples samples = data.samples(design.card);
    require_fitting_targets(samples, design.card, job.host());
    return feeds.make(samples, false, passes);
  };
  const int64_t rows = design.samples[0]->info().rows();
  const int64_t held_out = options.val_split.value_or(0) > 0 ? held_out_rows(options.val_split.value_or(0), rows) : 0;
  const RunLength length = run_length(options, rows - held_out);
  const double passes = static_cast<double>(length.samples) / static_cast<double>(rows - held_out);
  const bool shuffled = options.shuffle == Shuffle::blocks;
  TrainingData data;
  if (held_out > 0) {
    const RowSplit split = options.lookback
                               ? RowSplit{{{0, rows - held_out}}, {{rows - held_out, held_out}}}
                               : split_rows(rows, held_out, RandomStream(options.job.seed, Purpose::validation_split));
    std::tie(data.training, data.validation) = feeds.make_split(design.samples, shuffled, passes, split);
  } else {
    data.training = feeds.make(design.samples, shuffled, passes);
    data.validation = scored_feed(options.validation, static_cast<double>(length.epochs));
  }
  data.test = scored_feed(options.test, 1);
  return data;
}

/// Before training, so that no missing file can cost its result.
void write_companions(const Architecture& architecture, OutputFolder& folder, Traffic& traffic) {
  for (const CompanionFile& file : architecture.companions()) {
    OutputFile& out = folder.add(file.name);
    out.append(file.contents);
    if (file.copied_from.empty()) continue;
    const std::shared_ptr<File> source = File::open_input(file.copied_from, traffic);
    std::string piece;
    for (uint64_t done = 0; done < source->size(); done += piece.size()) {
      piece.resize(std::min<uint64_t>(64 * kKiB, source->size() - done));
      source->read(done, std::as_writable_bytes(std::span(piece)));
      out.append(piece);
    }
  }
}

TrainResult run_training(const TrainOptions& options, Console& console, const StopFlag& stop) {
  const std::shared_ptr<const Architecture> architecture =
      options.custom_model ? options.custom_model : open_architecture(options.model);
  options.require_consistent(*architecture);
  Job job(options.job, console, stop, Checkpoints::are_kept(options.job));
  claim_folder(job, *architecture);
  Checkpoints checkpoints(job, "train", options.job.out);
  require_free_outputs(job, options, *architecture, checkpoints.earlier() != nullptr);
  for (const std::string& remark : architecture->remarks()) console.note(remark);

  const ModelCard outline{.architecture = architecture, .schema = {.lookback = options.lookback.value_or(0)}};
  const Dataset dataset(options.training, outline, true, job);
  const Design design = design_model(outline, options, dataset, job.host());
  const ModelCard& card = design.card;
  WeightSources sources = find_initial_weights(card, options, job);
  Feeds feeds(job, options.shuffle_window);
  std::vector<SkippedFile> skipped = dataset.skipped();
  const TrainingData data = make_feeds(job, options, design, feeds, skipped, checkpoints.identity());
  if (RunIdentity* identity = checkpoints.identity()) {
    identify_data(*identity, options.training, dataset.images());
    identify_training(*identity, options, card, sources);
  }

  job.require_same_inputs(options.inputs());
  require_same_images(job.team(), dataset.images());
  require_same_model(job, card, sources);

  std::optional<OutputFolder> folder;
  if (!options.job.out.empty() && job.leads())
    write_companions(*architecture, folder.emplace(job.place_to_write(options.job.out), job.host().traffic),
                     job.host().traffic);
  TrainingRun run(job, options, card, feeds, data, std::move(sources),
                  folder ? &folder->add(kWeightsFile).file() : nullptr, checkpoints);
  job.run(run);

  History& history = run.history();
  std::vector<EpochResult> epochs = history.epochs();
  std::optional<Metrics> test = run.test_metrics();
  if (data.test && job.leads()) Yardstick(card, *data.test->arrays[1], job.host()).complete(test);
  if (data.validation && !epochs.empty() && job.leads()) {
    const Yardstick yardstick(card, *data.validation->arrays[1], job.host());
    for (EpochResult& epoch : epochs) yardstick.complete(epoch.validation);
  }
  if (folder) {
    folder->add(kCardFile).append(format_model_card(card));
    if (!epochs.empty()) {
      folder->add(kMetricsFile).append(format_metrics_csv(epochs));
      folder->add(kCurvesFile).append(draw_curves_svg(epochs));
    }
    folder->commit();
    checkpoints.tidy();
  }
  return {.job = job.summary_of_ranks("samples", run.own_samples()),
          .loss = loss_names()[static_cast<size_t>(card.loss)],
          .parameters = card.parameter_count(),
          .trained_parameters = card.trained_parameter_count(),
          .steps = epochs.empty() ? 0 : epochs.back().steps,
          .resumed_from_step = checkpoints.first_step(),
          .step_seconds = history.median_step_seconds(),
          .samples_per_second = history.samples_per_second(),
          .first_losses = history.first_losses(),
          .epochs = epochs,
          .best_epoch = run.best_epoch(),
          .test = test,
          .skipped = std::move(skipped)};
}

}  // namespace

TrainResult train(const TrainOptions& options, Console& console, const StopFlag& stop) {
  return run_resumably(options.job, [&] { return run_training(options, console, stop); });
}

}  // namespace spillway

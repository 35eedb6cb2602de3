#include "apps/train/training_run.h"

#include <fmt/format.h>

#include <cmath>

#include "apps/train/best_weights.h"
#include "apps/train/inference.h"
#include "apps/train/targets.h"
#include "apps/train/weights_file.h"
#include "engine/device/gpu.h"
#include "engine/nn/clipping.h"

namespace spillway {
namespace {

/// Often enough to show progress and catch a divergence, but seldom enough that waking a thread does not show.
int64_t steps_between_reports(int64_t parameters, int64_t batch_size) {
  constexpr double kWorkBetweenReports = 1e9;
  const double steps = kWorkBetweenReports / static_cast<double>(parameters) / static_cast<double>(batch_size);
  return static_cast<int64_t>(std::clamp(steps, 1.0, 256.0));
}

}  // namespace

RunLength run_length(const TrainOptions& options, int64_t rows) {
  const int64_t per_epoch = ceil_div(rows, options.batch_size);
  const int64_t steps = std::min(options.epochs * per_epoch, options.steps.value_or(INT64_MAX));
  return {ceil_div(steps, per_epoch), steps, steps / per_epoch * rows + steps % per_epoch * options.batch_size};
}

TrainingRun::TrainingRun(Job& job, const TrainOptions& options, const ModelCard& card, Feeds& feeds, TrainingData data,
                         WeightSources sources, File* weights)
    : job_(job),
      options_(options),
      card_(card),
      feeds_(feeds),
      data_(std::move(data)),
      weights_(weights),
      sources_(std::move(sources)),
      optimizer_(options.optimizer_settings()),
      length_(run_length(options, data_.training.geometry.rows)),
      schedule_{options.schedule,
                static_cast<int64_t>(
                    std::ceil(options.warmup * (options.warmup < 1 ? static_cast<double>(length_.steps) : 1))),
                length_.steps},
      history_(job, length_, card.has_accuracy(), data_.validation.has_value()) {
  const ImageShape image = card.input().shape;
  if (const int64_t shift = options.augmentation.shift; shift > 0 && 2 * shift > std::min(image.height, image.width)) {
    throw InputError(
        fmt::format("--random-crop {} could shift an image of {}x{} more than halfway out of view; it is the padding "
                    "in pixels, so try --random-crop {}",
                    shift, image.height, image.width, std::min(image.height, image.width) / 8));
  }
}

Network TrainingRun::make_network(TaskQueue& queue) {
  Network network(queue, card_, options_.job.tile);
  start_weights(network, sources_, RandomStream(options_.job.seed, Purpose::weights));
  return network;
}

void TrainingRun::rehearse(TaskQueue& queue) {
  Network network = make_network(queue);
  Loader loader(queue, data_.training);
  Tally tally(queue);
  BestWeights best;
  if (options_.patience) best.consider(network, 1, 0);
  // The optimizer's state is whole only from the second step on.
  const std::vector<int64_t> sizes = distinct_batch_sizes(data_.training.geometry.rows, options_.batch_size);
  for (const int64_t rows : {sizes.front(), sizes.front(), sizes.back()}) {
    loader.start_pass(std::nullopt);
    submit_step(network, loader, tally, 0, rows);
  }
  loader.start_pass(std::nullopt);
  if (data_.validation) submit_scoring(network, *data_.validation, tally, true);
  if (data_.test) submit_scoring(network, *data_.test, tally, true);
  tally.report([](const Score&) {});
  save_weights(network, nullptr, [] {});
}

void TrainingRun::announce(Device& device) const {
  Console& console = job_.console();
  const int64_t trained = card_.trained_parameter_count();
  console.note(fmt::format("model: {} ({} parameters{}), loss {}, on {} samples of the shape {}{}", card_.describe(),
                           card_.parameter_count(),
                           trained < card_.parameter_count() ? fmt::format(", of which {} are trained", trained) : "",
                           loss_names()[static_cast<size_t>(card_.loss)], data_.training.geometry.rows,
                           format_shape(card_.sample_shape),
                           card_.normalization.imagenet ? ", scaled as ImageNet is" : ""));
  if (options_.steps > length_.steps) {
    console.note(
        fmt::format("{} epochs are only {} steps; raise --epochs to reach --steps", length_.epochs, length_.steps));
  }
  if (schedule_.warmup > length_.steps)
    console.note(fmt::format("the run ends after {} steps, before its warm-up does", length_.steps));
  constexpr int kAmpere = 80;
  if (options_.tf32 && (!device.gpu() || device.gpu()->info().capability < kAmpere))
    console.note("this device has no TF32, so products are in float32");
}

void TrainingRun::submit(TaskQueue& queue) {
  announce(queue.device());
  if (Gpu* gpu = queue.device().gpu(); gpu && options_.tf32) gpu->allow_tf32();
  // Planning counts as training time; drawing weights and scoring do not.
  history_.resume_clock();
  queue.when_done([this] { history_.pause_clock(); });
  Network network = make_network(queue);
  Tally tally(queue);
  queue.when_done([this] { history_.resume_clock(); });
  submit_epochs(network, tally);
  for (Parameter& parameter : network.parameters()) parameter.state.clear();  // So that it is not spilled.
  if (data_.test) {
    submit_scoring(network, *data_.test, tally, false);
    tally.report([this](const Score& score) {
      if (!std::isfinite(score.loss)) fail_diverged("the test loss is not finite");
      test_metrics_ = Metrics::of(card_.in_users_units(score), card_.has_accuracy());
    });
  }
  save_weights(network, weights_, [this] { fail_diverged("the weights are no longer finite"); });
}

void TrainingRun::submit_epochs(Network& network, Tally& tally) {
  TaskQueue& queue = network.queue();
  Loader loader(queue, data_.training);
  BestWeights best;
  for (int64_t epoch = 1; epoch <= length_.epochs; ++epoch) {
    submit_epoch(network, loader, tally, epoch - 1);
    if (!data_.validation) continue;
    submit_scoring(network, *data_.validation, tally, false);
    tally.report([this](const Score& score) {
      if (!std::isfinite(score.loss)) fail_diverged("the validation loss is not finite");
      history_.add_validation_score(card_.in_users_units(score));
    });
    if (options_.patience) {
      queue.finish();  // What comes next depends on the score.
      best.consider(network, epoch, history_.epochs().back().validation.value().loss);
      if (epoch - best.epoch() >= *options_.patience) break;
    }
    queue.when_done([this] { history_.resume_clock(); });
  }
  if (best.epoch() == 0) return;
  best_epoch_ = best.epoch();
  best.restore();
  job_.console().note(fmt::format("keeping the weights of epoch {} of {}, which had the lowest validation loss",
                                  best.epoch(), history_.epochs().size()));
}

void TrainingRun::submit_epoch(Network& network, Loader& loader, Tally& tally, int64_t epoch) {
  const Tiling batches{data_.training.geometry.rows, options_.batch_size};
  const int64_t first = epoch * batches.count();
  const int64_t count = std::min(batches.count(), length_.steps - first);
  const int64_t report_every = steps_between_reports(card_.parameter_count(), options_.batch_size);
  const RandomStream order = RandomStream(options_.job.seed, Purpose::shuffle).branch(epoch);
  loader.start_pass(options_.shuffle == Shuffle::blocks ? std::optional(order) : std::nullopt);

  for (int64_t batch = 0; batch < count; ++batch) {
    const int64_t step = first + batch;
    const int64_t rows = batches[batch].count;
    const bool ends_epoch = batch + 1 == count;
    submit_step(network, loader, tally, step, rows);
    network.queue().when_done([this, rows, ends_epoch] { history_.finish_step(rows, ends_epoch); });
    if (!ends_epoch && step >= kStepsScoredSingly && step % report_every != 0) continue;
    tally.report([this, step, ends_epoch](const Score& score) {
      watch_loss(score, step);
      history_.add_training_score(card_.in_users_units(score), ends_epoch);
    });
  }
  loader.start_pass(std::nullopt);  // Lets go of a window that --steps cut short.
}

void TrainingRun::submit_step(Network& network, Loader& loader, Tally& tally, int64_t step, int64_t rows) const {
  OptimizerSettings settings = optimizer_;
  settings.rate *= schedule_.factor(step);
  const GradientSink update = optimizer_step(settings, step + 1);
  std::optional<GradientClipper> clipper;
  if (options_.clip_norm) clipper.emplace(network.queue(), static_cast<float>(*options_.clip_norm));
  Tape tape(clipper ? GradientSink(std::bind_front(&GradientClipper::hold, &*clipper)) : update);

  const Chance chance{RandomStream(options_.job.seed, Purpose::dropout).branch(step), options_.augmentation,
                      options_.dropout};
  Batch batch = network.next_batch(loader, rows, chance);
  score_batch(tape, card_.loss, network.forward(tape, std::move(batch.inputs), chance),
              std::move(batch.targets).value(), tally);
  tape.backward();
  if (clipper) clipper->release_to(update);
}

void TrainingRun::submit_scoring(Network& network, const Feed& feed, Tally& tally, bool rehearsing) const {
  for_each_batch(network, feed, options_.batch_size, rehearsing,
                 [&](const Outputs& outputs, Batch& batch) { score_outputs(card_.loss, outputs, batch, tally); });
}

void TrainingRun::watch_loss(const Score& score, int64_t step) {
  // A classifier's loss can explode and yet stay finite. A regression's may jump like that from one outlier.
  constexpr double kExplosion = 1e6;
  const double loss = score.loss / score.samples;
  const double first = first_loss_.value_or(loss);
  first_loss_ = first;
  if (std::isfinite(loss) && (card_.loss == Loss::mse || loss <= kExplosion * std::max(first, 1.0))) return;
  if (step == 0) {
    throw InputError(
        "the loss is not finite before any training, since the data's values are too large; "
        "use --normalize standard, or rescale the targets");
  }
  const std::string reached = std::isnan(loss) ? "NaN" : fmt::format("{:.3g}", loss);
  fail_diverged(fmt::format("the loss went from {:.3g} to {} by step {}", first, reached, step + 1));
}

void TrainingRun::fail_diverged(const std::string& symptom) const {
  throw Error(fmt::format("training diverged: {}; lower --lr (now {:g}), or scale the inputs with --normalize standard",
                          symptom, optimizer_.rate));
}

}  // namespace spillway

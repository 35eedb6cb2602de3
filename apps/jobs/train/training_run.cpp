#include "apps/jobs/train/training_run.h"

#include <cmath>

#include "apps/jobs/train/card/targets.h"
#include "apps/jobs/train/inference.h"
#include "apps/jobs/train/tile_choice.h"
#include "apps/jobs/train/weights_file.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"
#include "engine/memory/progress_meter.h"
#include "engine/nn/optim/clipping.h"
#include "engine/nn/optim/sharding.h"

namespace spillway::jobs {
namespace {

/// Often enough to show progress and catch a divergence, but seldom enough that waking a thread does not show.
int64_t steps_between_reports(int64_t parameters, int64_t batch_size) {
  constexpr double kWorkBetweenReports = 1e9;
  const double steps = kWorkBetweenReports / static_cast<double>(parameters) / static_cast<double>(batch_size);
  return static_cast<int64_t>(std::clamp(steps, 1.0, 256.0));
}

nn::Outputs with_room(nn::Outputs outputs, size_t room_for_logits) {
  outputs.room_for_logits = room_for_logits;
  return outputs;
}

}  // namespace

RunLength run_length(const TrainOptions& options, int64_t rows) {
  const int64_t per_epoch = ceil_div(rows, options.batch_size);
  const int64_t steps = std::min(options.epochs * per_epoch, options.steps.value_or(INT64_MAX));
  return {ceil_div(steps, per_epoch), steps, steps / per_epoch * rows + steps % per_epoch * options.batch_size,
          per_epoch};
}

TrainingRun::TrainingRun(Job& job, const TrainOptions& options, const Design& design, Feeds& feeds, TrainingData data,
                         RunFolder* folder, Checkpoints& checkpoints)
    : job_(job),
      options_(options),
      card_(design.card),
      feeds_(feeds),
      data_(std::move(data)),
      folder_(folder),
      sources_(design.sources),
      class_weights_(design.class_weights),
      optimizer_(options.optimizer_settings()),
      checkpoints_(checkpoints),
      length_(run_length(options, data_.training.geometry.rows)),
      schedule_{options.schedule,
                static_cast<int64_t>(
                    std::ceil(options.warmup * (options.warmup < 1 ? static_cast<double>(length_.steps) : 1))),
                length_.steps},
      history_(job, length_, card_.has_accuracy(), data_.validation.has_value(),
               {[folder](std::span<const EpochResult> epochs) {
                  if (folder) folder->record(epochs);
                },
                [folder](int64_t step, const std::string& tag, double value) {
                  if (folder) folder->log(step, tag, value);
                }}) {
  const ImageShape image = card_.input().shape;
  if (const int64_t shift = options.augmentation.shift; shift > 0 && 2 * shift > std::min(image.height, image.width)) {
    refuse(
        "``random-crop={}`` could shift an image of {}x{} more than halfway out of view; it is the padding "
        "in pixels, so try ``random-crop={}``",
        shift, image.height, image.width, std::min(image.height, image.width) / 8);
  }
  if (options.augmentation.shift > 0 && card_.target_image && card_.target_zoom() == 0) {
    refuse("``random-crop`` cannot shift targets of {}x{} with inputs of {}x{} by whole pixels; leave it out",
           card_.target_image->shape.height, card_.target_image->shape.width, image.height, image.width);
  }
  checkpoints.plan(length_.steps, state_bytes());
  if (checkpoints.earlier()) resume(checkpoints.earlier_state());
}

size_t TrainingRun::output_bytes() const {
  const int64_t saved = card_.adapted() ? card_.trained_parameter_count() : card_.parameter_count();
  return checkpoints_.bytes_needed() + (folder_ ? saved * sizeof(float) : 0);
}

double TrainingRun::bytes_written(size_t spilled) const {
  return static_cast<double>(spilled) * static_cast<double>(length_.steps - checkpoints_.first_step()) +
         checkpoints_.bytes_on_the_way();
}

std::string TrainingRun::fewer_writes() const {
  if (card_.adapted()) return "a smaller ``batch-size``, whose activations fit";
  return fmt::format("{}, or fewer and larger batches", card_.takes_tokens()
                                                            ? "``lora=16``, which leaves the weights in their files"
                                                            : "``freeze`` on most layers");
}

/// A checkpoint fixes the tiles.
size_t TrainingRun::least_tile_bytes() const { return checkpoints_.earlier() ? SIZE_MAX : kPageBytes; }

std::string TrainingRun::denser_work(double factor) const { return larger_batch(options_.batch_size, factor); }

size_t TrainingRun::adapt(device::Device& device, schedule::Allowance allowance) {
  const int64_t batch_size = std::min(options_.batch_size, data_.training.geometry.rows);
  rule_ = choose_tile_rule(job_, card_, batch_size, device);
  const size_t number_bytes = options_.precision == device::Precision::bf16 ? sizeof(BrainFloat) : sizeof(float);
  const auto activations =
      static_cast<size_t>(card_.activations(ceil_div<int64_t>(batch_size, job_.team().rank().count))) * number_bytes;
  const size_t rounded = number_bytes < sizeof(float) ? card_.trained_parameter_count() * number_bytes : 0;
  const size_t held = state_bytes() + rounded;
  recomputes_ = device.gpu() && activations > left_over(allowance.vram, held);
  recomputation_ = {card_, held, number_bytes, allowance, device.gpu() != nullptr};
  // The other activations are several times as large as the logits, and must not spill for their sake.
  room_for_logits_ = left_over(device.gpu() ? allowance.vram : allowance.ram, held) / 8;
  // Where the state spills anyway, the disk brings a logit back sooner than a few threads could make it again.
  constexpr int64_t kWidthForEachThread = 128;
  if (!device.gpu() && held > allowance.ram && card_.block_width >= kWidthForEachThread * job_.host().threads)
    room_for_logits_ = held / 4;
  // On a GPU, what is downloaded for a checkpoint is a copy already.
  const size_t spare = left_over(allowance.ram, held + activations);
  room_for_copies_ = checkpoints_.are_frequent() && !device.gpu() ? spare / 3 : 0;
  return std::min(room_for_copies_, state_bytes());
}

void TrainingRun::rehearse(schedule::TaskQueue& queue) {
  const std::unique_ptr<TrainingState> state = make_state(queue);
  loader::Loader loader(queue, feed_to_rehearse(data_.training), options_.batch_size);
  if (options_.patience && state->best.epoch == 0) state->best.consider(state->network, 1, 0);
  // The optimizer's state is whole only from the second step on.
  const std::vector<Range> batches = batches_to_rehearse(data_.training.geometry.rows, options_.batch_size);
  for (const Range rows : {batches.front(), batches.front(), batches.back()}) {
    loader.start_pass(std::nullopt, rows);
    submit_step(*state, loader, 0, rows.count);
  }
  loader.start_pass(std::nullopt);
  checkpoints_.rehearse(queue, snapshot(*state));
  if (data_.validation) submit_scoring(*state, *data_.validation, true);
  if (data_.test) submit_scoring(*state, *data_.test, true);
  state->tally.report([](const nn::Score&) {});
  if (data_.validation || data_.test) report_metrics(state->scores, card_, [](const Metrics&) {});
  if (queue.rank().leads()) save_weights(state->network, {nullptr, [] {}}, job_.host());
}

void TrainingRun::announce(device::Device& device) const {
  Reporter& reporter = job_.reporter();
  const int64_t trained = card_.trained_parameter_count();
  reporter.note(fmt::format(
      "model: {} ({} parameters{}), loss {}, on {} of the shape {}{}", card_.describe(), card_.parameter_count(),
      trained < card_.parameter_count() ? fmt::format(", of which {} are trained", trained) : "",
      loss_names()[static_cast<size_t>(card_.loss)], counted(data_.training.geometry.rows, "sample"),
      format_shape(card_.sample_shape), card_.normalization.is_imagenet() ? ", scaled as ImageNet is" : ""));
  if (const formats::ImagePreparation& images = card_.images; images.resize > 0)
    reporter.note(fmt::format("image files are scaled to {} pixels before they are cropped", images.resize));
  if (options_.steps > length_.steps) {
    reporter.note(fmt::format("the run has only {} in {}; raise ``epochs`` to reach ``steps``",
                              counted(length_.steps, "step"), counted(length_.epochs, "epoch")));
  }
  if (schedule_.warmup > length_.steps)
    reporter.note(fmt::format("the run ends after {}, before its warm-up does", counted(length_.steps, "step")));
  if (device.accelerates(options_.precision)) return;
  reporter.note(options_.precision == device::Precision::tf32
                    ? "this device has no TF32, so products are in float32"
                    : "this device has no bf16 instructions, so numbers are rounded "
                      "but multiplied no faster; ``precision=f32`` is quicker here");
}

void TrainingRun::submit(schedule::TaskQueue& queue) {
  announce(queue.device());
  if (folder_) folder_->begin(checkpoints_.first_step() + (resumes_mid_epoch() ? 0 : 1));
  // Planning counts as training time; drawing weights and scoring do not.
  history_.resume_clock();
  job_.reporter().begin_progress(history_.samples());
  queue.when_done([this] { history_.pause_clock(); });
  const std::unique_ptr<TrainingState> state = make_state(queue);
  queue.when_done([this] { history_.resume_clock(); });
  if (length_.epochs > 0) submit_epochs(*state);
  for (nn::Parameter& parameter : state->network.parameters()) parameter.state.clear();  // So that it is not spilled.
  if (data_.test) {
    submit_scoring(*state, *data_.test, false);
    report_metrics(state->scores, card_, [this](const Metrics& metrics) {
      losses_.require_finite(metrics.loss, "test");
      test_metrics_ = metrics;
    });
  }
  if (queue.rank().leads()) {
    save_weights(state->network,
                 {folder_ ? &folder_->weights() : nullptr,
                  [this] { losses_.fail_diverged("the weights are no longer finite"); }},
                 job_.host());
  }
}

void TrainingRun::submit_epochs(TrainingState& state) {
  schedule::TaskQueue& queue = state.network.queue();
  loader::Loader loader(queue, data_.training, options_.batch_size);
  bool goes_on = true;
  const auto train_and_validate = [&](int64_t epoch) {
    goes_on = goes_on && consult_program(state, epoch);
    if (!goes_on) return;
    submit_epoch(state, loader, epoch);
    goes_on = validate(state, epoch);
  };
  // A resumed run begins in the epoch of its last step, even if all that is left of that is its end.
  const int64_t first = std::max<int64_t>(0, steps_submitted_ - 1) / length_.steps_per_epoch;
  const int64_t last = length_.epochs - 1;
  if (first < last) train_and_validate(first);
  queue.repeat(last - first - 1, [&](int64_t turn) { train_and_validate(first + 1 + turn); });
  train_and_validate(last);
  if (state.best.epoch == 0 || options_.job.is_dry()) return;
  best_epoch_ = state.best.epoch;
  state.best.restore();
  job_.reporter().note(fmt::format("keeping the weights of epoch {} of {}, which had the lowest validation loss",
                                   state.best.epoch, history_.epochs().size()));
}

bool TrainingRun::consult_program(TrainingState& state, int64_t epoch) {
  const int64_t end = std::min((epoch + 1) * length_.steps_per_epoch, length_.steps);
  if (!options_.before_epoch || steps_submitted_ == end) return true;
  state.network.queue().finish();
  const Clock::time_point asked = Clock::now();
  const std::optional<double> rate = options_.before_epoch(history_.epochs());
  history_.leave_out(seconds_since(asked));
  if (!rate) save_early_end(state);
  optimizer_.rate = rate.value_or(optimizer_.rate);
  return rate.has_value();
}

void TrainingRun::save_early_end(TrainingState& state) {
  if (steps_submitted_ > checkpoints_.first_step() && steps_submitted_ < length_.steps)
    checkpoints_.save_last(state.network.queue(), snapshot(state));
}

void TrainingRun::submit_epoch(TrainingState& state, loader::Loader& loader, int64_t epoch) {
  schedule::TaskQueue& queue = state.network.queue();
  const tiles::Tiling batches{data_.training.geometry.rows, options_.batch_size};
  const int64_t first = epoch * batches.count();
  const int64_t begin = std::max(first, checkpoints_.first_step());
  const int64_t end = std::min(first + batches.count(), length_.steps);
  const RandomStream order = RandomStream(options_.job.seed, Purpose::shuffle).branch(epoch);
  if (begin < end) {
    const int64_t first_row = batches[begin - first].first;
    loader.start_pass(options_.shuffle == Shuffle::blocks ? std::optional(order) : std::nullopt,
                      Range{first_row, batches[end - 1 - first].end() - first_row});
  }

  // An evaluation comes after the checkpoint of its step, so that a resumed run begins with it.
  const int64_t period = options_.eval_every.value_or(INT64_MAX / 2);
  const int64_t aligned = std::min(end, round_up(begin, period));
  const auto evaluate_and_train = [&](int64_t step) {
    if (step > first) evaluate(state, step);
    submit_steps(state, loader, first, {step, std::min(period, end - step)});
  };
  const int64_t periods = std::max<int64_t>(0, end - aligned) / period;
  submit_steps(state, loader, first, {begin, aligned - begin});
  queue.repeat(periods, [&](int64_t turn) { evaluate_and_train(aligned + turn * period); });
  if (aligned + periods * period < end) evaluate_and_train(aligned + periods * period);
  loader.start_pass(std::nullopt);  // Lets go of a window that `steps` cut short.
  if (begin < end && end == length_.steps) checkpoints_.save_last(queue, snapshot(state));
  if (epoch < epochs_restored_) return;
  queue.when_done([this] { history_.finish_epoch(); });
  report_training(state.tally, end - 1, true);
}

void TrainingRun::submit_steps(TrainingState& state, loader::Loader& loader, int64_t first, Range steps) {
  schedule::TaskQueue& queue = state.network.queue();
  const tiles::Tiling batches{data_.training.geometry.rows, options_.batch_size};
  const int64_t report_every =
      card_.takes_tokens() ? 1 : steps_between_reports(card_.parameter_count(), options_.batch_size);
  const auto is_reported = [&](int64_t step) { return step < kStepsScoredSingly || step % report_every == 0; };
  // A checkpoint comes before its step's report, which depends on whether the run ends there.
  queue.repeat(steps.count, [&](int64_t turn) {
    const int64_t step = steps.first + turn;
    if (step > first && is_reported(step - 1)) report_training(state.tally, step - 1, false);
    const int64_t rows = batches[step - first].count;
    const std::optional<int64_t> tokens = submit_step(state, loader, step, rows);
    const bool is_logged = is_reported(step) || step + 1 == std::min(first + batches.count(), length_.steps);
    queue.when_done([this, rows, tokens, is_logged] { history_.finish_step(rows, tokens, is_logged); });
    own_samples_ += queue.rank().share_of(rows).count;
    steps_submitted_ = step + 1;
    if (steps_submitted_ < length_.steps) pass_boundary(state);
  });
}

void TrainingRun::report_training(nn::Tally& tally, int64_t step, bool ends_epoch) {
  tally.report([this, step, ends_epoch, rate = optimizer_.rate * schedule_.factor(step)](const nn::Score& score) {
    losses_.watch(score, step);
    history_.add_training_score(step + 1, card_.in_users_units(score), rate, ends_epoch);
  });
}

void TrainingRun::evaluate(TrainingState& state, int64_t step) {
  schedule::TaskQueue& queue = state.network.queue();
  queue.when_done([this] { history_.pause_clock(); });
  submit_scoring(state, data_.validation.value(), false);
  report_metrics(state.scores, card_, [this, step](const Metrics& metrics) {
    losses_.require_finite(metrics.loss, "validation");
    history_.add_evaluation(step, metrics);
  });
  queue.when_done([this] { history_.resume_clock(); });
}

bool TrainingRun::validate(TrainingState& state, int64_t epoch) {
  if (!data_.validation) return true;
  schedule::TaskQueue& queue = state.network.queue();
  submit_scoring(state, *data_.validation, false);
  report_metrics(state.scores, card_, [this, step = steps_submitted_](const Metrics& metrics) {
    losses_.require_finite(metrics.loss, "validation");
    history_.add_validation(step, metrics);
  });
  if (options_.patience) {
    queue.finish();  // What comes next depends on the score. A dry run has none, and takes each epoch for the best.
    state.best.consider(state.network, epoch + 1,
                        options_.job.is_dry() ? state.best.loss - 1 : history_.epochs().back().validation.value().loss);
    if (epoch + 1 - state.best.epoch >= *options_.patience) {
      save_early_end(state);
      return false;
    }
  }
  queue.when_done([this] { history_.resume_clock(); });
  return true;
}

std::optional<int64_t> TrainingRun::submit_step(TrainingState& state, loader::Loader& loader, int64_t step,
                                                int64_t rows) const {
  Network& network = state.network;
  nn::OptimizerSettings settings = optimizer_;
  settings.rate *= schedule_.factor(step);
  const nn::GradientSink update = nn::and_share_weights(nn::optimizer_step(settings, step + 1));
  std::optional<nn::GradientClipper> clipper;
  if (options_.clip_norm) clipper.emplace(network.queue(), static_cast<float>(*options_.clip_norm));

  const Generator generator{RandomStream(options_.job.seed, Purpose::dropout).branch(step), options_.augmentation,
                            options_.dropout};
  Batch batch = network.next_batch(loader, rows, generator);
  nn::GradientExchange exchange(
      batch.portion, clipper ? nn::GradientSink(std::bind_front(&nn::GradientClipper::hold, &*clipper)) : update);
  nn::Tape tape(std::bind_front(&nn::GradientExchange::offer, &exchange), batch.portion);
  tape.set_recomputes(recomputes_);
  const int64_t recomputed = recomputation_.blocks_for(batch.inputs.value->rows().length);
  const nn::Criterion criterion{card_.loss, loader.feed().lengths != nullptr,
                                state.class_weights ? &state.class_weights : nullptr};
  nn::score_batch(tape, criterion, with_room(network.forward(tape, batch, generator, recomputed), room_for_logits_),
                  std::move(batch.targets).value(), state.tally);
  tape.backward();
  exchange.finish();
  if (clipper) clipper->release_to(update);
  return batch.tokens;
}

void TrainingRun::submit_scoring(TrainingState& state, const loader::Feed& feed, bool rehearsing) {
  const auto meter = std::make_shared<memory::ProgressMeter>(job_.host(), "scoring", feed.geometry.rows, "samples");
  for_each_batch(state.network, feed, options_.batch_size, rehearsing, [&](const nn::Outputs& outputs, Batch& batch) {
    score_outputs(card_.loss, outputs, batch, state.scores);
    if (rehearsing) return;
    state.network.queue().when_done([meter, rows = batch.portion.batch_samples] { meter->advance(rows); });
    pass_boundary(state);
  });
}

}  // namespace spillway::jobs

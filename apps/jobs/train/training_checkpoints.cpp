// What a training run saves in its checkpoints, and how it goes on from one.
#include <fmt/format.h>

#include "apps/jobs/train/saved_model.h"
#include "apps/jobs/train/training_run.h"
#include "apps/jobs/train/weights_file.h"

namespace spillway::jobs {

size_t TrainingRun::state_bytes() const {
  const int64_t copies = optimizer_.moments() + (options_.patience ? 1 : 0);
  int64_t numbers = card_.parameter_count() + copies * card_.trained_parameter_count();
  for (size_t index = 0; index < sources_.size(); ++index) {
    if (stays_in_its_file(card_.tensors[index], sources_[index])) numbers -= element_count(card_.tensors[index].shape);
  }
  return numbers * sizeof(float);
}

void TrainingRun::resume(const io::Json& saved) {
  const CheckpointReader& file = *checkpoints_.earlier();
  steps_submitted_ = checkpoints_.first_step();
  const io::Json& history = saved.at("history");
  const int64_t per_epoch = length_.steps_per_epoch;
  epochs_restored_ =
      file.whole(history.at("epochs").size(), (steps_submitted_ - 1) / per_epoch, steps_submitted_ / per_epoch);
  file.whole(history.at("steps"), steps_submitted_, steps_submitted_);
  file.whole(history.at("samples"), 1, length_.samples);
  file.whole(saved.at("best_epoch"), 0, epochs_restored_);
  history_.restore(history);
  const auto is_validated = [](const EpochResult& epoch) { return epoch.validation.has_value(); };
  const int64_t validated = data_.validation ? (steps_submitted_ - 1) / per_epoch : 0;
  file.whole(std::ranges::count_if(history_.epochs(), is_validated), validated, validated);
  losses_.first_loss = saved.at("first_loss").get<double>();
  schedule_.warmup = file.whole(saved.at("warmup_steps"), 0, INT64_MAX);
  if (schedule_.decay != nn::Decay::constant && saved.at("last_step") != length_.steps) {
    job_.reporter().note(fmt::format("the ``schedule`` was made for {} steps, and goes on as one for {}",
                                     file.whole(saved["last_step"], 1, INT64_MAX), length_.steps));
  }
}

bool TrainingRun::resumes_mid_epoch() const {
  return epochs_restored_ == 0 || history_.epochs()[epochs_restored_ - 1].steps < checkpoints_.first_step();
}

std::unique_ptr<TrainingState> TrainingRun::make_state(schedule::TaskQueue& queue) const {
  queue.set_precision(options_.precision);
  if (!checkpoints_.earlier()) {
    auto state = std::make_unique<TrainingState>(queue, card_, rule_, sources_, class_weights_);
    start_weights(state->network, sources_, RandomStream(options_.job.seed, Purpose::weights));
    return state;
  }
  const io::Json& saved = checkpoints_.earlier_state();
  auto state = std::make_unique<TrainingState>(queue, card_, TrainingState::rule_of(*checkpoints_.earlier(), saved),
                                               sources_, class_weights_);
  state->restore(*checkpoints_.earlier(), saved);
  // After an epoch's end the score is of a validation, which begins again.
  if (resumes_mid_epoch()) state->tally.restore(score_from(saved.at("unreported_score")));
  return state;
}

Snapshot::Description TrainingRun::describe_state(TrainingState& state) {
  Snapshot::Description description =
      state.describe([this, step = steps_submitted_ - 1](const nn::Score& score) { losses_.watch(score, step); });
  const auto progress = std::make_shared<History::Progress>();
  description.note = [this, progress] { *progress = history_.progress(); };
  description.give = [this, progress, of_state = description.give] {
    io::Json saved = of_state();
    saved.update(io::Json{{"history", history_.record(*progress)},
                          {"first_loss", losses_.first_loss.value_or(0)},
                          {"warmup_steps", schedule_.warmup},
                          {"last_step", length_.steps},
                          {"model", describe_for_checkpoint(card_, sources_)}});
    return saved;
  };
  return description;
}

Snapshot TrainingRun::snapshot(TrainingState& state) {
  const auto submit_numbers = [this, &state](schedule::Turnstile& order, const Snapshot::Sink& sink) {
    state.submit_numbers(order, sink, room_for_copies_,
                         [this] { losses_.fail_diverged("the weights are no longer finite"); });
  };
  return {steps_submitted_, state.checkpoint_order, [this, &state] { return describe_state(state); }, submit_numbers};
}

void TrainingRun::pass_boundary(TrainingState& state) {
  checkpoints_.pass_boundary(state.network.queue(), snapshot(state));
}

}  // namespace spillway::jobs

#include "engine/nn/optim/optimizer.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {
namespace {

UpdateSettings numbers_of_step(const OptimizerSettings& settings, int64_t step) {
  const bool adam = settings.kind == OptimizerKind::adam || settings.kind == OptimizerKind::adamw;
  const bool decoupled = settings.kind == OptimizerKind::adamw;
  const auto unbias = [&](double beta) { return adam ? 1 / (1 - std::pow(beta, static_cast<double>(step))) : 1; };
  const double square_decay = adam ? settings.beta2 : settings.alpha;
  return {.rate = static_cast<float>(settings.rate * unbias(settings.beta1)),
          .weight_decay = static_cast<float>(decoupled ? 0 : settings.weight_decay),
          .shrink = static_cast<float>(decoupled ? 1 - settings.rate * settings.weight_decay : 1),
          .momentum = static_cast<float>(settings.momentum),
          .mean_gain = static_cast<float>(1 - settings.beta1),
          .square_decay = static_cast<float>(square_decay),
          .square_gain = static_cast<float>(1 - square_decay),
          .root_correction = static_cast<float>(std::sqrt(unbias(settings.beta2))),
          .eps = static_cast<float>(settings.eps)};
}

/// State begins as zeros, made just before their first use so that they are never spilled.
schedule::Operand<float> update_state(Parameter& parameter, size_t which, tiles::TileIndex at) {
  tiles::Matrix& state = parameter.state[which];
  if (!state.has(at)) fill(state, at, 0);
  return state.update(at);
}

template <class Rule, size_t... kState>
GradientSink apply(const UpdateSettings& numbers) {
  return [numbers](Parameter& parameter, tiles::TileIndex at) {
    while (std::cmp_less(parameter.state.size(), sizeof...(kState))) parameter.state.push_back(parameter.value.like());
    if (!parameter.gradient.has(at)) return;
    tiles::Matrix& weights = parameter.value;
    if (weights.has_rounded(at)) {
      const auto both = weights.update_with_rounded(at);
      tiles::submit_kernel<Update<WithRoundedCopy<Rule>>>(weights.queue(), weights.extent(at), numbers,
                                                          parameter.gradient.read(at), both.first, both.second,
                                                          update_state(parameter, kState, at)...);
    } else {
      tiles::submit_kernel<Update<Rule>>(weights.queue(), weights.extent(at), numbers, parameter.gradient.read(at),
                                         weights.update(at), update_state(parameter, kState, at)...);
    }
    parameter.gradient.release(at);
  };
}

}  // namespace

double Schedule::factor(int64_t step) const {
  if (step < warmup) return static_cast<double>(step) / static_cast<double>(warmup);
  const double progress =
      static_cast<double>(step - warmup) / static_cast<double>(std::max<int64_t>(1, steps - warmup));
  if (decay == Decay::cosine) return (1 + std::cos(std::numbers::pi * progress)) / 2;
  return decay == Decay::linear ? 1 - progress : 1;
}

GradientSink optimizer_step(const OptimizerSettings& settings, int64_t step) {
  const UpdateSettings numbers = numbers_of_step(settings, step);
  const bool momentum = settings.momentum != 0;
  switch (settings.kind) {
    case OptimizerKind::sgd:
      return momentum ? apply<SgdWithMomentum, 0>(numbers) : apply<Sgd>(numbers);
    case OptimizerKind::rmsprop:
      return momentum ? apply<RmspropWithMomentum, 0, 1>(numbers) : apply<Rmsprop, 0>(numbers);
    case OptimizerKind::adam:
    case OptimizerKind::adamw:
      break;
  }
  return apply<Adam, 0, 1>(numbers);
}

}  // namespace spillway::nn

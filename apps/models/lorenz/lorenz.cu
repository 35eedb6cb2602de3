#include "apps/models/lorenz/lorenz.h"
#include "engine/device/kernels/loops.cuh"

namespace spillway::models {
namespace {

/// One of a step's four stages. A row is a state.
struct LorenzStage {
  static constexpr int64_t kCost = 8;

  device::View<const double> start;
  device::View<const double> guess;
  device::View<double> sum;   ///< Of the stages' slopes, with their weights.
  device::View<double> next;  ///< The next guess, or after the last stage the new state.
  Lorenz::Kind kind;
  int stage;
  double dt;

  SPILLWAY_HD double slope(int64_t row, int64_t i) const {
    const double* const x = &guess(row, 0);
    const int64_t size = guess.stride;
    if (kind == Lorenz::Kind::of_1996) {
      const auto at = [&](int64_t place) { return x[place < 0 ? place + size : (place < size ? place : 0)]; };
      return (at(i + 1) - at(i - 2)) * at(i - 1) - x[i] + 8;
    }
    if (i == 0) return 10 * (x[1] - x[0]);
    return i == 1 ? 28 * x[0] - x[1] - x[0] * x[2] : x[0] * x[1] - 8 * x[2] / 3;
  }

  SPILLWAY_HD void operator()(int64_t row, int64_t i) const {
    const double own = slope(row, i);
    device::add_or_set(sum(row, i), stage == 0 || stage == 3 ? own : 2 * own, stage > 0);
    next(row, i) = start(row, i) + dt * (stage == 3 ? sum(row, i) / 6 : (stage == 2 ? own : own / 2));
  }
};

}  // namespace

expression::Piece Lorenz::advance(const expression::Piece& states) const {
  schedule::TaskQueue& queue = states.queue();
  const device::Extent extent{states.box()[0].count, states.box()[1].count};
  expression::Piece later(queue, states.box(), ElementType::f64);
  const schedule::Tile room(queue, 3 * states.elements() * sizeof(double));
  const auto run = [own = kind, extent](device::Device& device, device::View<const double> first,
                                        device::View<double> state, device::View<double> spare) {
    const auto part = [&](int number) { return spare.data + number * extent.rows * extent.columns; };
    const int steps = own == Kind::of_1963 ? 25 : 1;
    for (int stages = 0; stages < 4 * steps; ++stages) {
      const int stage = stages % 4;
      const double* const start = stages < 4 ? first.data : state.data;
      const double* const guess = stage == 0 ? start : part(stage % 2);
      double* const next = stage == 3 ? state.data : part((stage + 1) % 2);
      const int64_t size = extent.columns;
      device::launch(device, extent,
                     LorenzStage{{start, size},
                                 {guess, size},
                                 {part(2), size},
                                 {next, size},
                                 own,
                                 stage,
                                 own == Kind::of_1963 ? 0.01 : 0.05});
    }
  };
  queue.compute({"Lorenz's model", {.points = states.elements()}}, run, states.read<double>(), later.write<double>(),
                room.overwrite<double>());
  return later;
}

}  // namespace spillway::models

#include "engine/grid/stepper.h"

#include <numbers>

#include "engine/grid/ring_filter.h"
#include "tests/engine/grid/drift_stencil.h"
#include "tests/engine/grid/plain_state.h"
#include "tests/support/backends.h"
#include "tests/support/dense.h"

namespace spillway::test {
namespace {

class DriftScheme final : public StoredStart {
 public:
  explicit DriftScheme(const Grid& grid, int stages = 2) : StoredStart(grid), stages_(stages) {}
  int stages() const override { return stages_; }

  void advance(Device& device, const SlabUpdate& update) const override {
    Drift stencil{};
    stencil.per_column = stencil.per_row = stencil.per_plane = 1;
    stencil.dt = update.dt / (stages_ - update.stage);
    apply_stencil(device, update, update.previous.planes, stencil);
  }

 private:
  int stages_;
};

std::array<double, 2> plain_divergence(PlainState& state, CellIndex cell) {
  const std::array axes{state.grid.columns, state.grid.rows, state.grid.planes};
  std::array<double, 2> divergence{};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto at = [&](int variable, int shift) {
      CellIndex index = cell;
      index[axis] += shift;
      return state.at(variable, index) * (variable == 1 && axes[axis].resolve(index[axis]).mirrored ? -1 : 1);
    };
    divergence[0] += at(1, -1) + at(1, 2) - at(1, -2) - at(1, 1);
    divergence[1] += at(0, 0) - 0.5 * at(0, 1) - at(0, -1) + 0.5 * at(0, 0);
  }
  return divergence;
}

PlainState plain_drift_step(PlainState start, double dt) {
  PlainState previous = start;
  const Grid& grid = start.grid;
  for (const double length : {dt / 2, dt}) {
    PlainState next(grid);
    for (int64_t i = 0; i < grid.cells(); ++i) {
      const CellIndex cell{i % grid.columns.cells, i / grid.columns.cells % grid.rows.cells,
                           i / grid.columns.cells / grid.rows.cells};
      const std::array divergence = plain_divergence(previous, cell);
      next.at(0, cell) = start.at(0, cell) - length * divergence[0];
      next.at(1, cell) =
          start.at(1, cell) - length * (divergence[1] + previous.at(0, {cell[0] + 2, cell[1] - 1, cell[2] - 2}));
    }
    previous = next;
  }
  return previous;
}

/// Stages with random inputs. Each variable of a stage is a weighted sum of all that it may read.
class TangledScheme final : public StoredStart {
 public:
  TangledScheme(const Grid& grid, std::mt19937& generator) : StoredStart(grid) {
    const auto below = [&](int end) { return static_cast<int>(generator() % end); };
    for (int number = 0, count = 1 + below(7); number < count; ++number) {
      Stage stage{"sum", number + 1 == count ? grid.variables : 1 + below(4), {}, below(4)};
      stage.inputs = {{number, number == 0 ? grid.halo : below(grid.halo + 1)}};
      for (int more = below(3); more > 0; --more) stage.inputs.push_back({below(number + 1), below(grid.halo + 1)});
      stages_.push_back(stage);
    }
  }

  int stages() const override { return static_cast<int>(stages_.size()); }
  Stage stage(int number) const override { return stages_[number]; }

  void advance(Device& /*device*/, const SlabUpdate& update) const override {
    const Grid made = grid().holding(stages_[update.stage].variables);
    for (int64_t plane = 0; plane < update.previous.planes.count; ++plane) {
      for (int variable = 0; variable < made.variables; ++variable) {
        reinterpret_cast<double*>(update.out)[plane * made.plane_stride + made.line_offset(0, variable)] =
            sum(update.stage, variable, [&](size_t input, int shift) {
              const Window& window = update.inputs[input];
              return window.plane<double>(window.planes.first + plane +
                                          shift)[window.grid.line_offset(0, variable % window.grid.variables)];
            });
      }
    }
  }

  PlainState plain_step(const PlainState& start) const {
    std::vector<PlainState> levels{start};
    for (int number = 0; number < stages(); ++number) {
      PlainState made(grid().holding(stages_[number].variables));
      for (int64_t i = 0; i < std::ssize(made.values); ++i) {
        const auto variable = static_cast<int>(i % made.grid.variables);
        made.values[i] = sum(number, variable, [&](size_t input, int shift) {
          PlainState& level = levels[stages_[number].inputs[input].level];
          return level.at(variable % level.grid.variables, {0, 0, i / made.grid.variables + shift});
        });
      }
      levels.push_back(made);
    }
    return levels.back();
  }

 private:
  template <class Read>
  double sum(int number, int variable, Read read) const {
    double total = variable;
    for (size_t input = 0; input < stages_[number].inputs.size(); ++input) {
      const int halo = stages_[number].inputs[input].halo;
      for (int shift = -halo; shift <= halo; ++shift) total += read(input, shift) / (5 + shift);
    }
    return total;
  }

  std::vector<Stage> stages_;
};

/// One stage that filters the state, and adds the result to it.
class FilterScheme final : public StoredStart {
 public:
  FilterScheme(const Grid& grid, std::vector<double> strengths) : StoredStart(grid), strengths_(std::move(strengths)) {}

  int64_t constant_count() const override { return std::ssize(strengths_); }
  void write_constants(ConstantWriter out) const override {
    for (const double strength : strengths_) out.add(ring_decay(strength));
  }
  size_t workspace_bytes(Range planes) const override { return planes.count * grid().plane_bytes(); }

  void advance(Device& device, const SlabUpdate& update) const override {
    apply_stencil(device, update, update.previous.planes, Drift{});  // With a step of zero it copies.
    add_filtered(device, update, {update.previous.planes, 1, update.constants, update.workspace});
  }

 private:
  std::vector<double> strengths_;
};

}  // namespace

TEST_P(EveryBackend, AnySkewOfAnyGridEqualsPlainSteps) {
  for (unsigned seed = 0; seed < (on_gpu() ? 25 : 150); ++seed) {
    std::mt19937 generator(seed);
    const auto up_to = [&](unsigned most) { return 1 + static_cast<int64_t>(generator() % most); };
    const auto axis = [&](unsigned most) { return GridAxis{up_to(most), static_cast<Boundary>(generator() % 2)}; };
    DriftScheme scheme(
        Grid{axis(seed % 5 == 0 ? 300 : 9), axis(seed % 7 == 0 ? 20 : 4), axis(17), 2, 2, ElementType::f64});
    scheme.first.values = Dense::random(1, std::ssize(scheme.first.values), generator).values;
    const Skew skew{up_to(seed % 3 == 0 ? 12 : 3), up_to(3), up_to(3), up_to(4)};
    const Slabs slabs(scheme.grid(), skew.slab_planes);

    constexpr int64_t kSteps = 5;
    std::vector<PlainState> seen(kSteps + 1, PlainState(scheme.grid()));
    run(seed % 2 == 0 ? kLeastRoom : kAmpleRoom, [&](TaskQueue& queue) {
      Stepper stepper(queue, scheme, slabs, skew);
      while (stepper.steps_done() < kSteps) {
        const std::vector<double> lengths(std::min(skew.steps_per_pass, kSteps - stepper.steps_done()), 0.1);
        std::vector<Observer> observers;
        for (int64_t i = 1; i <= std::ssize(lengths); ++i)
          observers.push_back(seen[stepper.steps_done() + i].fetcher(stepper.steps_done() + i));
        stepper.submit_pass(lengths, observers);
      }
    });

    PlainState expected = scheme.first;
    for (int64_t step = 1; step <= kSteps; ++step) {
      expected = plain_drift_step(expected, 0.1);
      ASSERT_TRUE(all_near(seen[step].values, expected.values, 1e-13)) << "seed " << seed << ", step " << step;
    }
  }
}

TEST_P(EveryBackend, StagesOfAnyDesignEqualPlainSteps) {
  if (on_gpu()) GTEST_SKIP() << "this scheme has no kernels";
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 generator(seed);
    const auto up_to = [&](unsigned most) { return 1 + static_cast<int64_t>(generator() % most); };
    TangledScheme scheme(Grid({1}, {}, {up_to(60), static_cast<Boundary>(seed % 2)}, 2, 3, ElementType::f64),
                         generator);
    scheme.first.values = Dense::random(1, std::ssize(scheme.first.values), generator).values;
    const Skew skew{up_to(5), 2, up_to(2), up_to(4), false, std::nullopt, false, static_cast<int>(seed % 3)};
    const Slabs slabs(scheme.grid(), skew.slab_planes);
    std::array seen{PlainState(scheme.grid()), PlainState(scheme.grid())};
    run(kAmpleRoom, [&](TaskQueue& queue) {
      Stepper(queue, scheme, slabs, skew).submit_pass(std::vector(2, 1.0), {seen[0].fetcher(1), seen[1].fetcher(2)});
    });
    ASSERT_TRUE(all_near(seen[0].values, scheme.plain_step(scheme.first).values, 1e-11)) << "seed " << seed;
    ASSERT_TRUE(all_near(seen[1].values, scheme.plain_step(seen[0]).values, 1e-11)) << "seed " << seed;
  }
}

TEST_P(EveryBackend, ARelayGivesTheBitsOfSingleStages) {
  if (on_gpu()) GTEST_SKIP() << "only the CPU relays";
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 generator(seed);
    const auto up_to = [&](unsigned most) { return 1 + static_cast<int64_t>(generator() % most); };
    const auto axis = [&](unsigned most) { return GridAxis{up_to(most), static_cast<Boundary>(generator() % 2)}; };
    DriftScheme scheme(Grid{axis(9), axis(30), axis(40), 2, 2, ElementType::f64}, static_cast<int>(up_to(3)));
    scheme.first.values = Dense::random(1, std::ssize(scheme.first.values), generator).values;
    const RelayShape shape{scheme.stages() == 1 ? up_to(4) : 1, up_to(12), static_cast<int>(up_to(5))};
    const int64_t on_the_way = up_to(6);

    const auto states = [&](const Skew& skew) {
      const Slabs slabs = skew.cut(scheme);
      std::array seen{PlainState(scheme.grid()), PlainState(scheme.grid())};
      run(seed % 2 == 0 ? kLeastRoom : kAmpleRoom, [&](TaskQueue& queue) {
        Stepper stepper(queue, scheme, slabs, skew);
        stepper.submit_pass(std::vector{0.1, 0.2, 0.1, 0.3, 0.1, 0.2}, {seen[0].fetcher(on_the_way)});
        stepper.submit_pass(std::vector{0.1, 0.05}, {seen[1].fetcher(8)});
      });
      return std::pair(seen[0].values, seen[1].values);
    };
    ASSERT_TRUE(states({.slab_planes = up_to(9), .run_slabs = up_to(6), .relay = shape}) == states({40}))
        << "seed " << seed;
  }
}

TEST_P(EveryBackend, TheFirstValueThatOverflowsIsNamed) {
  DriftScheme scheme(Grid({11}, {5}, {13}, 2, 2, ElementType::f64));
  scheme.first.at(0, {4, 2, 7}) = 1.5e308;  // Its faces' fluxes differ by more than a double holds.
  const Slabs slabs(scheme.grid(), 3);
  std::optional<BlowUp> found;
  run(kLeastRoom, [&](TaskQueue& queue) {
    Stepper stepper(queue, scheme, slabs, {3, 4});
    Turnstile order(queue);
    stepper.submit_pass(std::vector(4, 0.1));
    stepper.report_blow_up(order, [&](const std::optional<BlowUp>& blow_up) { found = blow_up; });
  });
  const BlowUp blow_up = found.value();
  EXPECT_EQ(std::tuple(blow_up.step, blow_up.variable, blow_up.column, blow_up.row, blow_up.plane),
            std::tuple(1, 1, 4, 2, 7));
}

TEST_P(EveryBackend, TheRingFilterHasItsResponse) {
  const std::vector<double> strengths{0, 0.3, 8, 500, 1e5};
  for (const int64_t length : {7, 64, 601}) {
    FilterScheme scheme(Grid({length}, {}, {5}, 2, 2, ElementType::f64), strengths);
    const double wavenumber = 6 * std::numbers::pi / static_cast<double>(length);
    const auto wave = [&](int64_t i) { return std::cos(wavenumber * static_cast<double>(i)); };
    for (int64_t i = 0; i < 5 * length; ++i) scheme.first.at(0, {i % length, 0, i / length}) = 1 + wave(i);
    const Slabs slabs(scheme.grid(), 2);
    PlainState seen(scheme.grid());
    run(kLeastRoom,
        [&](TaskQueue& queue) { Stepper(queue, scheme, slabs, {2}).submit_pass(std::vector{1.0}, {seen.fetcher(1)}); });

    for (int64_t i = 0; i < 5 * length; ++i) {
      const double response = 1 / (1 + strengths[i / length] * std::pow(std::sin(wavenumber / 2), 2));
      ASSERT_NEAR(seen.at(0, {i % length, 0, i / length}), 2 + (1 + response) * wave(i), 0.005 * response) << length;
    }
  }
}

}  // namespace spillway::test

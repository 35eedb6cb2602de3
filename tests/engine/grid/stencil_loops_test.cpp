#include <algorithm>

#include "tests/engine/grid/plain_stencil.h"
#include "tests/engine/grid/probe_stencils.h"
#include "tests/support/backends.h"
#include "tests/support/dense.h"

namespace spillway::test {
namespace {

template <class Rule>
class ProbeScheme final : public StoredStart {
 public:
  ProbeScheme(const std::array<GridAxis, 3>& axes, std::mt19937& generator, int stages)
      : StoredStart(Grid(axes[0], axes[1], axes[2], Rule::kVariables, Rule::kHalo,
                         sizeof(typename Rule::Real) == 4 ? ElementType::f32 : ElementType::f64)),
        stages_(stages) {
    first.values = Dense::random(1, std::ssize(first.values), generator).values;
    if constexpr (requires { stencil.shift; }) {
      for (int& shift : stencil.shift.items)
        shift = generator() % 2 == 0 ? 0 : static_cast<int>(generator() % (2 * Rule::kHalo + 1)) - Rule::kHalo;
      stencil.variable = static_cast<int>(generator() % Rule::kVariables);
    }
  }

  int stages() const override { return stages_; }
  bool shares_corners() const override { return Rule::kSharesCorners; }
  void advance(Device& device, const SlabUpdate& update) const override {
    apply_stencil(device, update, update.previous.planes, stencil);
  }

  PlainState plain_step(const PlainState& start) const {
    PlainState state = start;
    for (int stage = 0; stage < stages_; ++stage) state = plain_stage(stencil, state, start);
    return state;
  }

  Rule stencil{};

 private:
  int stages_;
};

/// Columns, rows and planes: fewer than a halo, and on both sides of the edges of a pack, a warp, a tile and a run.
constexpr std::array<CellIndex, 12> kAwkwardSizes{{{1, 1, 1},
                                                   {2, 3, 2},
                                                   {3, 2, 9},
                                                   {13, 9, 5},
                                                   {14, 1, 21},
                                                   {32, 8, 4},
                                                   {33, 17, 3},
                                                   {131, 10, 2},
                                                   {5, 70, 3},
                                                   {256, 1, 6},
                                                   {513, 1, 11},
                                                   {1027, 1, 5}}};

std::array<GridAxis, 3> with_random_boundaries(CellIndex size, std::mt19937& generator) {
  const auto axis = [&](int64_t cells) { return GridAxis{cells, static_cast<Boundary>(generator() % 2)}; };
  return {axis(size[0]), axis(size[1]), axis(size[2])};
}

/// Takes two steps, so that the second reads the ghosts that the first wrote.
template <class Rule, class Run>
void expect_plain_bits(const ProbeScheme<Rule>& scheme, const Skew& skew, const Run& run) {
  const Slabs slabs = skew.cut(scheme);
  PlainState seen(scheme.grid());
  run([&](TaskQueue& queue) {
    Stepper(queue, scheme, slabs, skew).submit_pass(std::vector(2, 1.0), {seen.fetcher(2)});
  });
  EXPECT_TRUE(seen.values == scheme.plain_step(scheme.plain_step(scheme.first)).values)
      << typeid(Rule).name() << " on " << scheme.grid().columns.cells << "x" << scheme.grid().rows.cells << "x"
      << scheme.grid().planes.cells;
}

template <class Run>
std::optional<BlowUp> blow_up_in_one_step(const Scheme& scheme, const Run& run) {
  const Skew skew{scheme.grid().planes.cells};
  const Slabs slabs = skew.cut(scheme);
  std::optional<BlowUp> found;
  run([&](TaskQueue& queue) {
    Stepper stepper(queue, scheme, slabs, skew);
    Turnstile order(queue);
    stepper.submit_pass(std::vector{1.0});
    stepper.report_blow_up(order, [&](const std::optional<BlowUp>& blow_up) { found = blow_up; });
  });
  return found;
}

template <class... Rules, class Check>
void for_each_probe(const Check& check) {
  (check(Rules{}), ...);
}

}  // namespace

TEST_P(EveryBackend, StencilLoopsGiveTheBitsOfAPlainLoop) {
  unsigned seed = 0;
  for_each_probe<GatherProbe<float, 2, 1>, GatherProbe<double, 1, 1>, GatherProbe<float, 5, 1>,
                 GatherProbe<double, 3, 4>, CornerProbe<float, 1>, CornerProbe<double, 2>, FluxProbe<float, true>,
                 FluxProbe<double, false>>([&]<class Rule>(Rule) {
    for (const CellIndex& size : kAwkwardSizes) {
      std::mt19937 generator(++seed);
      const ProbeScheme<Rule> scheme(with_random_boundaries(size, generator), generator, size[0] % 2 == 0 ? 1 : 2);
      const int64_t slab_planes = generator() % 2 == 0 ? size[2] : 1 + static_cast<int64_t>(generator() % size[2]);
      expect_plain_bits(scheme, {slab_planes}, [&](const Program& program) { run(kAmpleRoom, program); });
    }
  });
}

TEST_P(EveryBackend, ARelayKeepsTheCornersOfEachStage) {
  if (on_gpu()) GTEST_SKIP() << "only the CPU relays";
  for_each_probe<CornerProbe<float, 1>, CornerProbe<double, 2>>([&]<class Rule>(Rule) {
    for (unsigned seed = 0; seed < 40; ++seed) {
      std::mt19937 generator(seed);
      const auto up_to = [&](unsigned most) { return 1 + static_cast<int64_t>(generator() % most); };
      const CellIndex size{up_to(seed % 4 == 0 ? 1100 : 9), 1, up_to(30)};
      const ProbeScheme<Rule> scheme(with_random_boundaries(size, generator), generator, static_cast<int>(up_to(3)));
      const RelayShape shape{scheme.stages() == 1 ? 2 : 1, 1, static_cast<int>(up_to(4))};
      expect_plain_bits(scheme, {.slab_planes = up_to(9), .run_slabs = up_to(4), .relay = shape},
                        [&](const Program& program) { run(kLeastRoom, program); });
    }
  });
}

TEST_P(EveryBackend, EachStencilLoopNamesTheFirstValueThatIsNotFinite) {
  unsigned seed = 0;
  for_each_probe<GatherProbe<float, 2, 1>, CornerProbe<double, 2>, FluxProbe<float, true>>([&]<class Rule>(Rule) {
    for (const CellIndex& size : kAwkwardSizes) {
      std::mt19937 generator(++seed);
      const ProbeScheme<Rule> scheme(with_random_boundaries(size, generator), generator, 1);
      for (const double bad : {INFINITY, NAN}) scheme.first.values[generator() % scheme.first.values.size()] = bad;
      const BlowUp blow_up =
          blow_up_in_one_step(scheme, [&](const Program& program) { run(kAmpleRoom, program); }).value();

      PlainState next = scheme.plain_step(scheme.first);
      int64_t first = 0;
      const auto cell = [&] {
        return CellIndex{first / 2 % size[0], first / 2 / size[0] % size[1], first / 2 / size[0] / size[1]};
      };
      while (std::isfinite(next.at(static_cast<int>(first % 2), cell()))) ++first;
      EXPECT_EQ((CellIndex{blow_up.column, blow_up.row, blow_up.plane}), cell());
      EXPECT_EQ(blow_up.variable, first % 2);
    }
  });
}

TEST_P(EveryBackend, FiniteValuesWhoseSumOverflowsRaiseNoAlarm) {
  constexpr CellIndex kSize{40, 2, 3};
  for (unsigned seed = 0; seed < 3; ++seed) {
    std::mt19937 generator(seed);
    const ProbeScheme<GatherProbe<float, 2, 1>> scheme(with_random_boundaries(kSize, generator), generator, 1);
    std::ranges::fill(scheme.first.values, 3e38);  // Seven eighths of it are left.
    EXPECT_FALSE(blow_up_in_one_step(scheme, [&](const Program& program) { run(kAmpleRoom, program); }));
  }
}

TEST_P(EveryBackend, AGpuRefusesAPlaneBeyondItsOffsets) {
  if (!on_gpu()) GTEST_SKIP() << "the CPU's offsets have 64 bits";
  const Grid huge({1 << 16}, {1 << 15}, {1}, 1, 1, ElementType::f64);
  const SlabUpdate update{.previous = {huge, {0, 1}}, .rows = {0, huge.rows.cells}};
  EXPECT_THROW(apply_stencil(*device_, update, {0, 1}, GatherProbe<double, 1, 1>{}), InputError);
}

}  // namespace spillway::test

#include <fmt/format.h>

#include <cmath>

#include "apps/models/lorenz/lorenz.h"
#include "engine/assimilation/inverse_root.h"
#include "engine/assimilation/localization.h"
#include "tests/support/backends.h"
#include "tests/support/command_line.h"

namespace spillway::test {
namespace {

void expect_near_values(const std::vector<double>& found, const std::vector<double>& expected, double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], expected[i], tolerance) << "at " << i;
}

}  // namespace

TEST(InverseRootRule, HoldsToRoundingUpToItsLimit) {
  for (int number = 0; number < assimilation::InverseRootRule::kCount; ++number) {
    const auto rule = assimilation::InverseRootRule::numbered(number);
    for (int step = 0; step <= 100; ++step) {
      const double x = std::pow(rule.limit, step / 100.0);
      double sum = 0;
      for (int term = 0; term < assimilation::InverseRootRule::kMostTerms; ++term)
        sum += rule.weights[term] / (x + rule.shifts[term]);
      ASSERT_NEAR(sum * std::sqrt(x), 1, 2e-15) << "rule " << number << " at " << x;
    }
  }
  EXPECT_GT(assimilation::InverseRootRule::numbered(assimilation::InverseRootRule::kCount - 1).limit, 0x1p52);
}

TEST_P(EveryBackend, Lorenz96TakesItsKnownSteps) {
  std::vector<double> last(40);
  run(kLeastRoom, [&](TaskQueue& queue) {
    expression::Piece state(queue, whole_box({1, 40}), ElementType::f64);
    queue.on_host(
        "start",
        [](device::View<double> x) {
          std::fill_n(x.data, 40, 8);
          x.data[0] = 8.01;
        },
        state.write<double>());
    for (int step = 0; step < 20; ++step) state = models::Lorenz{models::Lorenz::Kind::of_1996}.advance(state);
    queue.on_host(
        "end", [&last](device::View<const double> x) { std::copy_n(x.data, 40, last.begin()); }, state.read<double>());
  });
  expect_near_values({last[0], last[1], last[39]}, {8.95514892, 8.47432438, 8.34304009}, 1e-8);
}

/// Where the members' anomalies are the same everywhere, any observations act as one, whose precision is the sum of
/// their weights over their variances. The points have from none of them to more than there are members.
TEST_P(EveryBackend, AnAnalysisOfUniformAnomaliesIsTheScalarKalmanFilter) {
  constexpr int64_t kPoints = 301;
  const std::vector<double> anomalies{-2, -1, 0, 1, 2};
  const std::vector<double> places{3, 4.5, 5, 5.25, 7, 8, 9, 100, 199.5, 200, 300};
  std::string table = "x,value,sd\n";
  for (const double place : places) table += fmt::format("{},13,2\n", place);
  folder_.write("obs.csv", table);
  std::vector<double> members;
  std::vector<double> expected;
  for (const double anomaly : anomalies) {
    for (int64_t point = 0; point < kPoints; ++point) {
      double gain = 0;  // The members' variance over that of the one observation.
      for (const double place : places)
        gain += 2.5 / 4 * assimilation::gaspari_cohn(std::abs(static_cast<double>(point) - place) / 6);
      members.push_back(10 + anomaly);
      expected.push_back(10 + 3 * gain / (1 + gain) + 1.25 * anomaly / std::sqrt(1 + gain));
    }
  }
  folder_.write_npy("members.npy", {5, kPoints}, ElementType::f64, members);
  summary_of(folder_,
             "assimilate --ensemble @members.npy --obs @obs.csv --radius 6 --inflation 1.25 --tile 4K --out @out.npy" +
                 device_options());
  expect_near_values(read_array(folder_ / "out.npy"), expected, 1e-13);
}

TEST_P(EveryBackend, CyclesOnTheSphereGiveTheCpusAnswer) {
  const std::string job =
      "assimilate williamson6 --grid 16x8 --members 3 --stations 9 --radius 3000km --cycles 2 --every 20min "
      "--precision f64";
  const auto expected = summary_of(folder_, job + " --device cpu --threads 1 --out @cpu.nc")["result"];
  const auto found = summary_of(folder_, job + " --tile 4K --out @out.nc" + device_options())["result"];
  expect_near_values(read_array(folder_ / "out.nc:u"), read_array(folder_ / "cpu.nc:u"), 1e-9);
  EXPECT_NEAR(found["crps"], expected["crps"], 1e-9);
  EXPECT_LT(found["departures"]["height"]["after"]["rms"], found["departures"]["height"]["before"]["rms"]);
}

TEST(LorenzTwins, EveryFilterErrsLessThanItsObservations) {
  const TemporaryFolder folder;
  for (const char* method : {"letkf --rotate", "enkf", "particle --members 50 --jitter 2"}) {
    const std::string job =
        fmt::format("assimilate lorenz63 --method {} --cycles 30 --device cpu --plot @plot.png --force", method);
    EXPECT_LT(summary_of(folder, job)["result"]["rmse"], std::sqrt(2)) << method;
  }
}

}  // namespace spillway::test

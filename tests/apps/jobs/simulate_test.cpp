#include <cmath>
#include <numbers>

#include "datasets/labels/dates.h"
#include "datasets/labels/time_scale.h"
#include "tests/support/backends.h"
#include "tests/support/command_line.h"
#include "tests/support/dense.h"

namespace spillway::test {

/// Sizes are prime, so that slabs of two or three planes leave a last one that is thinner than the halo.
TEST_P(EveryBackend, SimulationsGiveTheCpusBitsHoweverTheyAreCut) {
  struct Example {
    std::string job;
    std::string field;
    size_t plane_bytes;
  };
  const std::vector<Example> examples{{"heat --grid 13x7x19", "temperature", 512},
                                      {"heat --grid 13x7x19 --boundary wall --precision f64", "temperature", 960},
                                      {"thermal --grid 29x19", "w", 832},
                                      {"density-current --grid 29x19 --precision f64", "u", 1344},
                                      {"thermal --grid 13x19x7 --symmetry round --precision f64", "v", 6784},
                                      {"density-current --grid 13x19x7 --symmetry round", "theta_perturbation", 4544},
                                      {"williamson6 --grid 37x19", "vorticity", 640},
                                      {"williamson5 --grid 37x19 --viscosity 1e5 --precision f64", "u", 1600}};
  for (const auto& [simulation, field, plane_bytes] : examples) {
    const std::string job = "simulate " + simulation + " --steps 7 --force";
    const auto reference = summary_of(folder_, job + " --device cpu --threads 1 --out @reference.nc")["result"];
    ASSERT_EQ(reference["state_bytes"], 19 * plane_bytes) << job;
    const std::vector<double> expected = read_array(folder_ / "reference.nc:" + field);
    ASSERT_FALSE(
        std::equal(expected.begin(), expected.begin() + expected.size() / 2, expected.begin() + expected.size() / 2));

    for (const int planes : {1, 2, 3, 19}) {
      std::string cut = job + device_options() + " --out @cut.nc --threads 3 --tile " +
                        std::to_string(planes * plane_bytes) + " --steps-per-pass " + std::to_string(planes + 1);
      if (on_gpu() && planes != 3) cut += least_budget(folder_, cut, "--vram");
      if (planes != 3) cut += least_budget(folder_, cut, "--ram");
      EXPECT_EQ(summary_of(folder_, cut)["result"]["mass_drift"], reference["mass_drift"]) << cut;
      EXPECT_TRUE(all_near(read_array(folder_ / "cut.nc:" + field), expected, 0)) << cut;
    }
  }
}

TEST_P(EveryBackend, HeatDecaysAtTheExactRate) {
  summary_of(folder_,
             "simulate heat --grid 11x7x5 --precision f64 --dt 0.1 --steps 9 --out @heat.nc" + device_options());
  double factor = 1;
  for (const int cells : {11, 7, 5}) factor -= 4 * 0.1 * std::pow(std::sin(std::numbers::pi / cells), 2);
  const std::vector<double> frames = read_array(folder_ / "heat.nc:temperature");
  std::vector<double> expected(frames.begin(), frames.begin() + frames.size() / 2);
  for (double& value : expected) value = 20 + (value - 20) * std::pow(factor, 9);
  EXPECT_TRUE(all_near({frames.begin() + expected.size(), frames.end()}, expected, 1e-13));
}

TEST(Simulate, ThreadsAndBudgetsDoNotChangeALargerRun) {
  const TemporaryFolder folder;
  for (const std::string simulation :
       {"thermal --grid 67x211x37", "gravity-wave --grid 1201x307", "galewsky --grid 1031x509"}) {
    const std::string job = "simulate " + simulation + " --steps 11 --device cpu --variables u --force";
    summary_of(folder, job + " --threads 1 --out @ample.nc");
    const auto scarce = summary_of(folder, job + " --threads 3 --ram 3MiB --out @scarce.nc");
    EXPECT_GT(scarce["result"]["disk_bytes_per_step"], 0) << job;
    EXPECT_TRUE(all_near(read_array(folder / "scarce.nc:u"), read_array(folder / "ample.nc:u"), 0)) << job;
  }
}

TEST(Simulate, DiskTrafficFallsWithTheStepsPerPass) {
  const TemporaryFolder folder;
  const std::string job = "simulate thermal --grid 32x1024x16 --steps 24 --device cpu --ram 2MiB";
  const auto one = summary_of(folder, job + " --steps-per-pass 1")["result"];
  const auto chosen = summary_of(folder, job)["result"];
  EXPECT_GE(chosen["steps_per_pass"], 4);
  EXPECT_LT(chosen["disk_bytes_per_step"], one["disk_bytes_per_step"].get<double>() / 3);
}

TEST(Simulate, FramesFallOnTheTimesAskedFor) {
  const TemporaryFolder folder;
  const auto times_of = [&](const std::string& options) {
    summary_of(folder, "simulate thermal --grid 20x10 --device cpu --force --out @run.nc " + options);
    return read_array(folder / "run.nc:time");
  };
  EXPECT_EQ(times_of("--until 3min --every 60"), (std::vector<double>{0, 60, 120, 180}));
  EXPECT_EQ(times_of("--until 101 --every 47"), (std::vector<double>{0, 47, 94, 101}));
  EXPECT_EQ(times_of("--until 10.5 --every 5 --dt 1"), (std::vector<double>{0, 5, 10, 10.5}));
  EXPECT_EQ(times_of("--steps 2 --every 0.1 --dt 1"), (std::vector<double>{0, 1, 2}));
  EXPECT_EQ(times_of("--until 100 --steps 3 --dt 2"), (std::vector<double>{0, 6}));
}

TEST(Simulate, AnAtmosphereContinuesFromItsOwnFile) {
  const TemporaryFolder folder;
  for (const std::string simulation : {"density-current --grid 64x16", "gravity-wave --grid 4x30x8 --symmetry yz"}) {
    const std::string job = "simulate --device cpu --every 20 --until 60 --force ";
    summary_of(folder, job + simulation + " --precision f64 --out @whole.nc");
    summary_of(folder, job + "atmosphere --init @whole.nc --time 40s --out @rest.nc");
    EXPECT_EQ(read_array(folder / "rest.nc:time"), (std::vector<double>{40, 60}));
    const std::vector<double> whole = read_array(folder / "whole.nc:w");
    const std::vector<double> rest = read_array(folder / "rest.nc:w");
    const size_t cells = rest.size() / 2;
    EXPECT_TRUE(all_near({rest.end() - cells, rest.end()}, {whole.end() - cells, whole.end()}, 1e-11)) << simulation;
  }
}

TEST(Simulate, MistakesAreRefusedWithTheWayOut) {
  const TemporaryFolder folder;
  const auto refuses = [&](const std::string& line, const std::vector<std::string>& parts) {
    return is_refused(folder, "simulate " + line + " --device cpu --out @out.nc", parts);
  };
  EXPECT_TRUE(refuses("thermal --dt 1", {"--dt 1 is too long", "the limit is 0.256 s"}));
  EXPECT_TRUE(refuses("heat --dt 0.17", {"the limit is 0.166 s"}));
  EXPECT_TRUE(refuses("termal", {"did you mean 'thermal'"}));
  EXPECT_TRUE(refuses("thermal --grid 100", {"512x64"}));
  EXPECT_TRUE(refuses("galewsky --grid 8x8x8", {"NLONxNLAT"}));
  EXPECT_TRUE(refuses("thermal --tilt 45", {"williamson2"}));
  EXPECT_TRUE(refuses("thermal --variables w,densty", {"did you mean 'density'"}));
  EXPECT_TRUE(refuses("thermal --grid 256x256x128 --ram 1MiB", {"use at least --ram"}));
  EXPECT_TRUE(refuses("forecast", {"--init"}));

  summary_of(folder, "simulate thermal --grid 20x10 --until 10 --device cpu --out @whole.nc");
  summary_of(folder, "simulate thermal --grid 20x10 --until 10 --device cpu --variables w --out @part.nc");
  EXPECT_TRUE(refuses("atmosphere --init @part.nc", {"lacks theta_perturbation", "--variables"}));
  EXPECT_TRUE(refuses("atmosphere --init @whole.nc --until 5", {"not after the start"}));
  EXPECT_TRUE(refuses("atmosphere --init @whole.nc --time 2", {"index from 0 to 1"}));
}

TEST(Dates, AreReadAsFilesSpellThem) {
  const auto seconds = [](const char* text) {
    return labels::read_date(text).value_or(labels::WrittenDate()).seconds();
  };
  EXPECT_EQ(seconds("2017-01-01"), 1483228800);
  EXPECT_EQ(seconds("2017-1-1T12"), 1483272000);
  EXPECT_EQ(seconds("2017-01-01 13:00:00.0 +01:00"), 1483272000);
  const std::optional<labels::WrittenDate> impossible = labels::read_date("2017-02-30");
  EXPECT_FALSE(impossible && impossible->seconds());
  // NCEP's reanalyses begin at this many hours after the Julian year 1 does.
  const auto scale = labels::TimeScale::of({{{"units", "hours since 1-1-1 00:00:0.0"}}}, ElementType::f64);
  EXPECT_EQ(labels::format_date(scale.value().date(17067072).value()), "1948-01-01 00:00:00");
}

}  // namespace spillway::test

#include "tests/support/backends.h"
#include "tests/support/command_line.h"
#include "tests/support/dense.h"

namespace spillway::test {

TEST_P(EveryBackend, TrainingLearnsAndPredictAgrees) {
  write_three_classes(folder_, 300, 12);
  const auto trained = summary_of(folder_,
                                  "train --x @x.npy --y @y.npy --test-x @x.npy --test-y @y.npy --val-split 0.2 "
                                  "--normalize standard --model mlp:16 --lr 0.02 --batch 50 --epochs 4 "
                                  "--out @run" +
                                      device_options())["result"];
  EXPECT_EQ(trained["parameters"], 13 * 16 + 17 * 3);
  EXPECT_EQ(trained["steps"], 4 * 5);
  EXPECT_GT(trained["epochs"][3]["val_accuracy"], 0.9);
  EXPECT_TRUE(read_file(folder_ / "run/metrics.csv").starts_with("epoch,steps,loss,accuracy,val_loss,val_accuracy"));

  const auto predicted =
      summary_of(folder_, "predict @run --x @x.npy --y @y.npy --out @labels.npy" + device_options())["result"];
  EXPECT_NEAR(predicted["loss"], trained["test_loss"], 1e-6);
  const std::vector<double> labels = read_array(folder_ / "labels.npy");
  const std::vector<double> truth = read_array(folder_ / "y.npy");
  const int correct = std::inner_product(labels.begin(), labels.end(), truth.begin(), 0, std::plus(), std::equal_to());
  EXPECT_EQ(trained["test_accuracy"], correct / 300.0);
}

namespace {

/// Beside the workspace that cuBLAS has on a large card, a refusal names whole MiB, which would hold a small model.
std::string least_vram_in_kib(const TemporaryFolder& folder, const std::string& job) {
  std::string named = least_budget(folder, job, "--vram");
  if (!named.ends_with("MiB")) return named;
  const auto option = [](int kib) { return " --vram " + std::to_string(kib) + "KiB"; };
  int enough = 1024 * std::stoi(named.substr(named.find_first_of("123456789")));
  for (int step = 512; step > 0; step /= 2) {
    if (run_command(folder, job + option(enough - step)).status == 0) enough -= step;
  }
  return option(enough);
}

}  // namespace

TEST_P(EveryBackend, TheBudgetDoesNotChangeTheWeights) {
  write_three_classes(folder_, 100, 70);
  const std::string job =
      "train --x @x.npy --y @y.npy --model 'linear 90, gelu, dropout 0.1, linear 3' --tile 8KiB "
      "--batch 60 --epochs 2" +
      device_options();
  const std::string vram = on_gpu() ? least_vram_in_kib(folder_, job) : "";
  const std::string ram = least_budget(folder_, job + vram, "--ram");
  const auto least = summary_of(folder_, job + vram + ram + " --out @least")["memory"];
  const auto ample = summary_of(folder_, job + " --out @ample")["memory"];

  EXPECT_EQ(read_file(folder_ / "least/model.safetensors"), read_file(folder_ / "ample/model.safetensors"));
  EXPECT_LE(least["ram_peak"], least["ram_budget"]);
  EXPECT_LE(least["vram_peak"], least["vram_budget"]);
  // The least managed pool is a whole block, which holds this model.
  if (GetParam() != Placement::managed_pool) {
    EXPECT_GT(least["disk_written"], 2 * ample["disk_written"].get<size_t>());
  }
}

TEST_P(EveryBackend, EachOptimizerMatchesTheCpuOnOtherTiles) {
  write_three_classes(folder_, 50, 21);
  for (const char* optimizer :
       {"sgd", "sgd --momentum 0.9", "adam", "adamw", "rmsprop --lr 1e-3", "rmsprop --lr 1e-3 --momentum 0.5"}) {
    const std::string job =
        "train --x @x.npy --y @y.npy --model 'linear 19, tanh, linear 3' --batch 23 --steps 4 "
        "--weight-decay 0.1 --force --optimizer " +
        std::string(optimizer);
    summary_of(folder_, job + " --device cpu --out @reference");
    summary_of(folder_, job + " --tile 1KiB --out @tiled" + device_options());
    EXPECT_TRUE(all_near(read_array(folder_ / "tiled/model.safetensors:0.weight"),
                         read_array(folder_ / "reference/model.safetensors:0.weight"), 2e-6))
        << optimizer;
  }
}

TEST(Train, ARegressionOnFourPointsConverges) {
  const TemporaryFolder folder;
  const std::vector<double> targets{0.5, 1.5, 1.5, 0.5};
  folder.write_npy("x.npy", {4, 2}, ElementType::f32, std::vector<float>{0, 0, 0, 1, 1, 0, 1, 1});
  folder.write_npy("y.npy", {4}, ElementType::f64, targets);
  for (const char* seed : {"0", "1", "2", "3", "4"}) {
    summary_of(folder,
               "train --x @x.npy --y @y.npy --model 'linear 5, tanh, linear 1' --optimizer sgd --lr 0.1 "
               "--epochs 3000 --device cpu --force --out @run --seed " +
                   std::string(seed));
    summary_of(folder, "predict @run --x @x.npy --device cpu --force --out @answers.npy");
    EXPECT_TRUE(all_near(read_array(folder / "answers.npy"), targets, 1e-3)) << "seed " << seed;
  }
}

TEST(Train, TheTraceShowsKernelsAndSpills) {
  const TemporaryFolder folder;
  write_three_classes(folder, 100, 70);
  summary_of(folder,
             "train --x @x.npy --y @y.npy --model mlp:300 --tile 16KiB --ram 200KiB --epochs 2 --device cpu "
             "--trace @trace.json");
  const auto trace = nlohmann::json::parse(read_file(folder / "trace.json"));
  std::set<std::string> names;
  for (const auto& event : trace["traceEvents"]) names.insert(event["name"]);
  for (const char* name : {"fill window", "linear", "adam", "write spill", "read spill"}) {
    EXPECT_TRUE(names.contains(name)) << name;
  }
}

TEST_P(EveryBackend, EarlyStoppingKeepsTheBestEpochsWeights) {
  write_three_classes(folder_, 60, 12);
  std::vector<int64_t> unrelated(60);
  for (size_t row = 0; row < unrelated.size(); ++row) unrelated[row] = static_cast<int64_t>(row % 3);
  folder_.write_npy("unrelated.npy", {60}, ElementType::i64, unrelated);
  const std::string job =
      "train --x @x.npy --y @y.npy --val-x @x.npy --val-y @unrelated.npy --model 'linear 8, batchnorm, linear 3' --lr "
      "0.05" +
      device_options();
  const nlohmann::json result = summary_of(folder_, job + " --epochs 50 --patience 2 --out @stopped")["result"];
  const int best = result["best_epoch"];
  ASSERT_EQ(result["epochs"].size(), best + 2);
  EXPECT_EQ(result["steps"], best + 2);
  for (const auto& epoch : result["epochs"]) EXPECT_GE(epoch["val_loss"], result["epochs"][best - 1]["val_loss"]);
  summary_of(folder_, job + " --epochs " + std::to_string(best) + " --out @short");
  EXPECT_EQ(read_file(folder_ / "stopped/model.safetensors"), read_file(folder_ / "short/model.safetensors"));
}

}  // namespace spillway::test

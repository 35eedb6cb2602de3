#include <csignal>

#include "spillway/spillway.h"
#include "tests/support/files.h"

namespace spillway::test {
namespace {

using OwnedOptions = std::unique_ptr<spillway_options, decltype(&spillway_options_free)>;

OwnedOptions c_options(const std::vector<std::pair<std::string, std::string>>& entries) {
  spillway_options* options = nullptr;
  EXPECT_EQ(spillway_options_create(&options), SPILLWAY_OK);
  for (const auto& [name, value] : entries)
    EXPECT_EQ(spillway_options_set(options, name.c_str(), value.c_str()), SPILLWAY_OK);
  return {options, spillway_options_free};
}

std::vector<void*> signal_handlers() {
  std::vector<void*> handlers;
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0) handlers.push_back(reinterpret_cast<void*>(action.sa_handler));
  }
  return handlers;
}

}  // namespace

TEST(CInterface, RunsARuleAndReturnsItsCode) {
  const auto shift = [](void* context, spillway_block* block, const spillway_place* place) {
    std::vector<int16_t> padded(place->planes + 2);
    void* values = padded.data();
    EXPECT_EQ(spillway_block_read(block, 1, &values), SPILLWAY_BAD_INPUT);
    EXPECT_EQ(spillway_block_read(block, 0, &values), SPILLWAY_OK);
    const int code = *static_cast<int*>(context);
    return code == 0 ? static_cast<int>(spillway_block_write(block, 0, values, nullptr)) : std::max(code, 0);
  };
  int code = 0;
  const spillway_rule rule{shift, nullptr, nullptr, &code};
  std::array<int16_t, 3> values{1, 2, 3};
  const int64_t length = 3;
  spillway_array* field = nullptr;
  spillway_array* moved = nullptr;
  ASSERT_EQ(spillway_array_borrow(values.data(), "int16", 1, &length, &field), SPILLWAY_OK);
  ASSERT_EQ(spillway_array_evolve(&rule, 1, 0, &field, c_options({{"steps", "2"}}).get(), &moved), SPILLWAY_OK);
  std::array<int16_t, 3> found{};
  const auto read = [&](int returned) {
    code = returned;
    spillway_job* job = nullptr;
    EXPECT_EQ(spillway_start_read(moved, found.data(), sizeof found, "int16", nullptr, &job), SPILLWAY_OK);
    const spillway_status status = spillway_job_wait(job, SPILLWAY_FOREVER);
    spillway_job_free(job);
    return status;
  };
  EXPECT_EQ(read(0), SPILLWAY_OK);
  EXPECT_EQ(found, (std::array<int16_t, 3>{2, 3, 1}));
  EXPECT_EQ(read(7), SPILLWAY_FAILED);
  EXPECT_EQ(spillway_rule_failure(), 7);
  EXPECT_EQ(read(-1), SPILLWAY_BAD_INPUT);
  EXPECT_TRUE(contains(spillway_message(), "wrote 0 of its 1 results"));
  EXPECT_EQ(spillway_rule_failure(), 0);
  spillway_array_free(field);
  spillway_array_free(moved);
}

TEST(CInterface, TurnsFailuresIntoStatusesAndMessages) {
  spillway_array* array = nullptr;
  EXPECT_EQ(spillway_array_open("no such file.npy", nullptr, &array), SPILLWAY_BAD_INPUT);
  EXPECT_TRUE(contains(spillway_message(), "no such file.npy"));
  EXPECT_EQ(array, nullptr);
  EXPECT_EQ(spillway_array_open(nullptr, nullptr, &array), SPILLWAY_BAD_INPUT);
  EXPECT_EQ(spillway_job_wait(nullptr, 0), SPILLWAY_BAD_INPUT);

  const std::array<int16_t, 3> values{1, 2, 3};
  const int64_t length = 3;
  ASSERT_EQ(spillway_array_borrow(values.data(), "int16", 1, &length, &array), SPILLWAY_OK);
  std::array<float, 3> floats{};
  spillway_job* job = nullptr;
  EXPECT_EQ(spillway_start_read(array, floats.data(), sizeof floats, "float64", nullptr, &job), SPILLWAY_BAD_INPUT);
  EXPECT_TRUE(contains(spillway_message(), "take 24 bytes, and the buffer has 12"));
  EXPECT_EQ(spillway_start_read(array, floats.data(), sizeof floats, "int32", nullptr, &job), SPILLWAY_BAD_INPUT);
  ASSERT_EQ(spillway_start_read(array, floats.data(), sizeof floats, "float32", nullptr, &job), SPILLWAY_OK);
  spillway_array_free(array);  // The job has its own share of it.
  EXPECT_EQ(spillway_job_wait(job, SPILLWAY_FOREVER), SPILLWAY_OK);
  EXPECT_EQ(floats, (std::array<float, 3>{1, 2, 3}));
  spillway_job_free(job);
}

TEST(CInterface, StopsAJobAndLeavesTheHostsSignalsAlone) {
  const TemporaryFolder folder;
  const std::vector<void*> handlers = signal_handlers();
  for (const bool saves : {false, true}) {
    const OwnedOptions options = c_options({{"case", "heat"}, {"steps", "100000000"}, {"device", "cpu"}});
    if (saves) spillway_options_set(options.get(), "out", (folder / "heat.nc").c_str());
    spillway_job* job = nullptr;
    ASSERT_EQ(spillway_start("simulate", options.get(), &job), SPILLWAY_OK);
    while (*spillway_job_progress(job) == 0)
      ASSERT_EQ(spillway_job_wait(job, 0.01), SPILLWAY_WAITING) << spillway_message();
    EXPECT_TRUE(contains(spillway_job_notes(job), "device: cpu"));
    EXPECT_EQ(signal_handlers(), handlers);
    spillway_job_stop(job);
    EXPECT_EQ(spillway_job_wait(job, SPILLWAY_FOREVER), saves ? SPILLWAY_SUSPENDED : SPILLWAY_STOPPED);
    EXPECT_STREQ(spillway_job_summary(job), "");
    spillway_job_free(job);
  }
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_FALSE(sigismember(&blocked, SIGINT));
}

}  // namespace spillway::test

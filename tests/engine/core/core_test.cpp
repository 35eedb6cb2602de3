#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <set>

#include "engine/core/element_type.h"
#include "engine/core/error.h"
#include "engine/core/inline_powers.h"
#include "engine/core/permutation.h"
#include "engine/core/units.h"
#include "tests/support/rooms.h"

namespace spillway::test {

TEST(Sizes, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_size("512M").bytes, 512 * kMiB);
  EXPECT_EQ(parse_size("1.5GiB").bytes, 1536 * kMiB);
  EXPECT_EQ(parse_size("2 GB").bytes, 2 * kGiB);
  EXPECT_EQ(parse_size("8g").bytes, 8 * kGiB);
  EXPECT_EQ(parse_size("4096").bytes, 4096);
  EXPECT_EQ(parse_size("50%").of(1000), 500);
  for (const char* wrong : {"", "big", "-1M", "0", "12 parsecs", "150%", "1e30G", "nan"}) {
    EXPECT_THROW(parse_size(wrong), InputError) << wrong;
  }
}

TEST(Sizes, AdviceNeverRoundsDown) {
  for (size_t bytes = 1; bytes < 64 * kGiB; bytes = bytes * 3 + 1) {
    EXPECT_GE(parse_size(format_size_option(bytes)).bytes, bytes);
  }
}

TEST(Durations, AreReadAsPeopleTypeThem) {
  const std::map<std::string, double> examples{
      {"900", 900},   {"1e-3", 1e-3},     {"90s", 90},       {"15min", 900},     {"1.5 h", 5400},
      {"5d", 432000}, {"2 days", 172800}, {"1h30min", 5400}, {"01:30:05", 5405}, {"1-02:00:00", 93600}};
  for (const auto& [text, seconds] : examples) EXPECT_EQ(parse_duration(text), seconds) << text;
  for (const char* wrong : {"", "soon", "-5", "5 ms", "1:30", "3-4", "nan", "h"}) {
    EXPECT_THROW(parse_duration(wrong), InputError) << wrong;
  }
}

TEST(Random, PhiloxGivesRandom123sKnownAnswers) {
  EXPECT_EQ(philox(0, 0), 0x6cd10df2ff1dae59U);
  EXPECT_EQ(philox(UINT64_MAX, UINT32_MAX), 0xab4fd7ad2c3f628bU);
}

TEST(Random, APermutationHitsEveryIndexOnce) {
  for (const int64_t size : {1, 2, 7, 64, 1000}) {
    const Permutation order(size, RandomStream(size));
    std::set<int64_t> seen;
    for (int64_t i = 0; i < size; ++i) {
      seen.insert(order(i));
      EXPECT_EQ(order.inverse(order(i)), i);
    }
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(InlineMath, MatchesTheStandardLibrary) {
  for (int step = -8000; step <= 8000; ++step) {
    const float x = static_cast<float>(step) / 100;
    const double exact = x;
    EXPECT_NEAR(math::exp(x) / std::exp(exact), 1, 3e-7);
    EXPECT_NEAR(math::tanh(x), std::tanh(exact), 2e-7);
    EXPECT_NEAR(math::normal_cumulative(x), std::erfc(-exact / std::sqrt(2)) / 2, 4e-7);
  }
  for (int i = -800; i <= 800; ++i) {
    EXPECT_NEAR(math::exp_of_double(0.877 * i) / std::exp(0.877 * i), 1, 5e-16);
    const float x = std::exp(0.1F * static_cast<float>(i));
    EXPECT_NEAR(math::log(x), std::log(static_cast<double>(x)), 3.6e-7 * std::abs(std::log(x)));
  }
  EXPECT_TRUE(std::isnan(math::exp(NAN)));
}

TEST(ElementTypes, HalvesWidenExactly) {
  EXPECT_EQ(static_cast<float>(Half{0xc100}), -2.5F);
  EXPECT_EQ(static_cast<float>(Half{0x0001}), 0x1p-24F);
  EXPECT_EQ(static_cast<float>(Half{0x7c00}), INFINITY);
  EXPECT_EQ(static_cast<float>(BrainFloat{0x4049}), 3.140625F);
}

}  // namespace spillway::test

#include <gtest/gtest.h>

#include <vector>

#include "engine/device/cpu/primitive.h"

namespace spillway::device {
namespace {

constexpr int64_t kPaddedStride = 24;

/// Small whole numbers, whose products are exact.
std::vector<float> padded_matrix(int period) {
  std::vector<float> values(kPaddedStride * kPaddedStride);
  for (size_t index = 0; index < values.size(); ++index) values[index] = static_cast<float>(index % period) - 2;
  return values;
}

void check_padded_product(int64_t m, int64_t n, int64_t k, bool a_is_transposed, bool b_is_transposed) {
  const MatmulShape shape{
      m, n, k, {kPaddedStride, 0, a_is_transposed}, {kPaddedStride, 0, b_is_transposed}, {kPaddedStride}};
  const std::vector<float> a = padded_matrix(7);
  const std::vector<float> b = padded_matrix(5);
  std::vector<float> c = padded_matrix(11);
  const auto place = [](int64_t row, int64_t column, bool is_transposed) {
    return is_transposed ? column * kPaddedStride + row : row * kPaddedStride + column;
  };
  std::vector<float> expected = c;
  for (int64_t cell = 0; cell < m * n; ++cell) {
    float sum = 0;
    for (int64_t term = 0; term < k; ++term)
      sum += a[place(cell / n, term, a_is_transposed)] * b[place(term, cell % n, b_is_transposed)];
    expected[place(cell / n, cell % n, false)] = sum;
  }
  const std::unique_ptr<cpu::Primitive> product = cpu::prepare(shape);
  struct alignas(4096) Page {};
  std::vector<Page> workspace(product->workspace_bytes() / sizeof(Page) + 1);
  product->run({a.data(), b.data(), c.data(), workspace.data()});
  EXPECT_EQ(c, expected) << m << 'x' << n << 'x' << k << ' ' << a_is_transposed << b_is_transposed;
}

TEST(CpuMatmul, KeepsToTheStridesOfSingleRowsAndColumns) {
  for (const int64_t m : {1, 19}) {
    for (const int64_t n : {1, 19}) {
      for (const int64_t k : {1, 2, 19}) {
        for (const int turned : {0, 1, 2, 3}) check_padded_product(m, n, k, turned % 2 == 1, turned >= 2);
      }
    }
  }
}

}  // namespace
}  // namespace spillway::device

#include "tests/support/dense.h"

#include <cmath>

#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::test {

Dense Dense::random(int64_t rows, int64_t columns, std::mt19937& generator) {
  Dense dense(rows, columns);
  for (double& value : dense.values) value = std::uniform_real_distribution<float>(-1, 1)(generator);
  return dense;
}

void load(const Dense& from, Matrix& to) {
  if (to.is_narrow()) {
    Matrix floats = to.like(Storage::dense);
    load(from, floats);
    return add_matrix(floats, to);
  }
  const auto copy = std::make_shared<Dense>(from);
  to.for_each_tile([&](TileIndex at) {
    to.set_source(at, [copy, rows = to.rows()[at.row], columns = to.columns()[at.column]](Bytes out) {
      auto* next = reinterpret_cast<float*>(out.data());
      for (int64_t row = rows.first; row < rows.end(); ++row) {
        next = std::copy_n(&(*copy)(row, columns.first), columns.count, next);
      }
    });
  });
}

Matrix tiled(TaskQueue& queue, const Dense& from, int64_t edge) {
  Matrix matrix(queue, {from.rows, edge}, {from.columns, edge});
  load(from, matrix);
  return matrix;
}

void fetch(const Matrix& from, TileIndex at, Dense& to) {
  const auto copy = [&to, rows = from.rows()[at.row], columns = from.columns()[at.column]](View<const float> tile) {
    for (int64_t row = 0; row < rows.count; ++row) {
      std::copy_n(&tile(row, 0), columns.count, &to(rows.first + row, columns.first));
    }
  };
  if (!from.is_narrow()) return from.queue().on_host("fetch", copy, from.read(at));
  Matrix floats(from.queue(), from.extent(at));
  submit_kernel<Copy>(from.queue(), from.extent(at), NoSettings(), from.read(at), floats.overwrite({0, 0}));
  from.queue().on_host("fetch", copy, floats.read({0, 0}));
}

void fetch(const Matrix& from, Dense& to) {
  from.for_each_tile([&](TileIndex at) { fetch(from, at, to); });
}

::testing::AssertionResult all_near(const std::vector<double>& actual, const std::vector<double>& expected,
                                    double tolerance) {
  if (actual.empty() || actual.size() != expected.size()) {
    return ::testing::AssertionFailure() << actual.size() << " values in place of " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= tolerance) continue;
    return ::testing::AssertionFailure() << "value " << i << " is " << actual[i] << " in place of " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

}  // namespace spillway::test

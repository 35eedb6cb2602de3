// Checks an operation against a plain version in double, and its gradients against that one's finite differences.

#pragma once

#include <map>

#include "engine/nn/tape/tape.h"
#include "engine/nn/tape/tile_rule.h"
#include "tests/support/backends.h"
#include "tests/support/dense.h"

namespace spillway::test {

/// The operands of a check as tiles. Asking again for the same one gives the same tiles.
class TiledOperands {
 public:
  TiledOperands(TaskQueue& queue, const std::vector<Dense>& values, Storage storage = Storage::dense)
      : queue_(queue), values_(values), storage_(storage) {}

  TaskQueue& queue() const { return queue_; }
  /// Cut as `shape` is.
  Variable variable(size_t which, const Matrix& shape);
  Variable variable(size_t which, const TileRule& rule);
  Parameter& parameter(size_t which, int64_t row_edge, int64_t column_edge);

  std::map<size_t, Variable> variables;
  std::map<size_t, Parameter> parameters;

 private:
  TaskQueue& queue_;
  const std::vector<Dense>& values_;
  Storage storage_;  // Of the variables.
};

struct Operation {
  std::vector<Extent> operands;  ///< They are drawn at random.
  std::function<Variable(Tape&, TiledOperands&)> tiled;
  std::function<Dense(const std::vector<Dense>&)> plain;
  /// Of each operand, given the result's, where finite differences would take too long.
  std::function<std::vector<Dense>(const std::vector<Dense>&, const Dense& from_above)> gradients{};
  double magnitude = 1;  ///< Of a typical result. The tolerances grow with it.
};

/// The operation is applied twice and the results are added, so that it must both begin gradients and add to them.
/// It runs under the least budget and under an ample one, which must give the same bits, and then in bf16.
void check_operation(Device& device, Placement placement, const Operation& operation);

/// For a product of its operands: in bf16, small whole numbers that are a little off must give exactly what the whole
/// numbers give in f32, rounded once. The gradients, which are floats here, must be the same.
void check_bf16(Device& device, Placement placement, const Operation& operation);

}  // namespace spillway::test

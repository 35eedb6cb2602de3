#include "tests/engine/nn/operation_check.h"

#include <cmath>
#include <numeric>

#include "engine/nn/dense/activations.h"
#include "engine/tiles/operations.h"
#include "tests/support/rooms.h"

namespace spillway::test {
namespace {

struct Findings {
  Dense result;
  std::vector<Dense> gradients;
};

void submit_twice(TaskQueue& queue, const Operation& operation, const std::vector<Dense>& values,
                  const Dense& from_above, Findings& findings, Storage storage = Storage::dense) {
  TiledOperands operands(queue, values, storage);
  Tape tape([&](Parameter& parameter, TileIndex at) {
    for (auto& [which, known] : operands.parameters) {
      if (&known == &parameter) fetch(parameter.gradient, at, findings.gradients[which]);
    }
    fill(parameter.value, at, NAN);  // An optimizer changes it now, so nothing may still need it.
  });
  const Variable first = operation.tiled(tape, operands);
  const Variable sum = add(tape, first, operation.tiled(tape, operands));
  fetch(*first.value, findings.result);
  load(from_above, *sum.gradient);
  tape.backward();
  for (const auto& [which, variable] : operands.variables) fetch(*variable.gradient, findings.gradients[which]);
}

std::vector<double> slopes_of(const Operation& operation, std::vector<Dense> values, size_t which,
                              const Dense& from_above) {
  if (operation.gradients) {
    std::vector<double> slopes = operation.gradients(values, from_above)[which].values;
    for (double& slope : slopes) slope *= 2;
    return slopes;
  }
  constexpr double kStep = 1e-6;
  const auto loss = [&] {
    const Dense result = operation.plain(values);
    return 2 * std::inner_product(result.values.begin(), result.values.end(), from_above.values.begin(), 0.0);
  };
  std::vector<double> slopes;
  for (double& value : values[which].values) {
    const double original = std::exchange(value, value + kStep);
    const double above = loss();
    value = original - kStep;
    slopes.push_back((above - loss()) / (2 * kStep));
    value = original;
  }
  return slopes;
}

void round_to_bf16(std::vector<double>& values) {
  for (double& value : values) value = static_cast<double>(BrainFloat::nearest(static_cast<float>(value)));
}

double relative_distance(const Dense& found, const Dense& expected) {
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < expected.values.size(); ++i) {
    errors += std::pow(found.values[i] - expected.values[i], 2);
    squares += std::pow(expected.values[i], 2);
  }
  return errors == 0 ? 0 : std::sqrt(errors / squares);
}

/// With its variables kept in bf16, and from numbers that lose nothing there.
void check_narrow_storage(Device& device, Placement placement, const Operation& operation, std::vector<Dense> values,
                          Dense from_above) {
  for (Dense& operand : values) round_to_bf16(operand.values);
  round_to_bf16(from_above.values);
  const auto findings = [&](Precision precision) {
    Findings found{from_above, values};
    run_on(device, placement, kAmpleRoom, [&](TaskQueue& queue) {
      queue.set_precision(precision);
      submit_twice(queue, operation, values, from_above, found, storage_for(precision));
    });
    return found;
  };
  const Findings wide = findings(Precision::f32);
  const Findings narrow = findings(Precision::bf16);
  constexpr double kFewRoundings = 3 * 0x1p-8;
  EXPECT_LT(relative_distance(narrow.result, wide.result), kFewRoundings);
  for (size_t which = 0; which < values.size(); ++which)
    EXPECT_LT(relative_distance(narrow.gradients[which], wide.gradients[which]), kFewRoundings) << "operand " << which;
}

}  // namespace

Variable TiledOperands::variable(size_t which, const Matrix& shape) {
  Variable& variable = variables[which];
  if (variable.value) return variable;
  variable = {std::make_shared<Matrix>(shape.like(storage_)), std::make_shared<Matrix>(shape.like(storage_))};
  load(values_[which], *variable.value);
  return variable;
}

Variable TiledOperands::variable(size_t which, const TileRule& rule) {
  return variable(which, Matrix(queue_, rule.bands(values_[which].rows), rule.features(values_[which].columns)));
}

Parameter& TiledOperands::parameter(size_t which, int64_t row_edge, int64_t column_edge) {
  const Dense& value = values_[which];
  const auto [entry, is_new] =
      parameters.try_emplace(which, queue_, Tiling{value.rows, row_edge}, Tiling{value.columns, column_edge});
  if (is_new) load(value, entry->second.value);
  return entry->second;
}

void check_operation(Device& device, Placement placement, const Operation& operation) {
  std::mt19937 generator(operation.operands[0].rows);
  std::vector<Dense> values;
  values.reserve(operation.operands.size());
  for (const Extent& operand : operation.operands)
    values.push_back(Dense::random(operand.rows, operand.columns, generator));
  const Dense expected = operation.plain(values);
  const Dense from_above = Dense::random(expected.rows, expected.columns, generator);

  Findings tight{from_above, values};
  Findings ample = tight;
  run_on(device, placement, kLeastRoom,
         [&](TaskQueue& queue) { submit_twice(queue, operation, values, from_above, tight); });
  run_on(device, placement, kAmpleRoom,
         [&](TaskQueue& queue) { submit_twice(queue, operation, values, from_above, ample); });
  EXPECT_TRUE(all_near(tight.result.values, expected.values, 5e-6 * operation.magnitude));
  EXPECT_EQ(tight.result.values, ample.result.values);
  for (size_t which = 0; which < values.size(); ++which) {
    EXPECT_TRUE(all_near(tight.gradients[which].values, slopes_of(operation, values, which, from_above),
                         3e-5 * operation.magnitude))
        << "operand " << which;
    EXPECT_EQ(tight.gradients[which].values, ample.gradients[which].values) << "operand " << which;
  }
  if (placement != Placement::managed_pool) check_narrow_storage(device, placement, operation, values, from_above);
}

void check_bf16(Device& device, Placement placement, const Operation& operation) {
  const auto findings = [&](Precision precision, double error) {
    std::mt19937 generator(operation.operands[0].rows);
    const auto draw = [&](int64_t rows, int64_t columns) {
      Dense numbers = Dense::random(rows, columns, generator);
      for (double& value : numbers.values) value = std::round(8 * value) * (generator() % 2 ? 1 + error : 1 - error);
      return numbers;
    };
    std::vector<Dense> values;
    values.reserve(operation.operands.size());
    for (const Extent& operand : operation.operands) values.push_back(draw(operand.rows, operand.columns));
    const Dense shape = operation.plain(values);
    const Dense from_above = draw(shape.rows, shape.columns);
    Findings found{from_above, values};
    run_on(device, placement, kLeastRoom, [&](TaskQueue& queue) {
      queue.set_precision(precision);
      submit_twice(queue, operation, values, from_above, found);
    });
    std::vector<std::vector<double>> arrays{found.result.values};
    for (const Dense& gradient : found.gradients) arrays.push_back(gradient.values);
    return arrays;
  };
  constexpr double kLostInRounding = 0x1p-10;
  auto exact = findings(Precision::f32, 0);
  EXPECT_NE(findings(Precision::f32, kLostInRounding), exact);
  round_to_bf16(exact[0]);
  EXPECT_EQ(findings(Precision::bf16, kLostInRounding), exact);
}

}  // namespace spillway::test

// A two-layer network on ragged tiles under the least budget, against a plain one in double and its finite
// differences.
#include <cmath>

#include "engine/nn/dense/activation.h"
#include "engine/nn/dense/activations.h"
#include "engine/nn/dense/linear.h"
#include "engine/nn/loss/losses.h"
#include "tests/engine/nn/operation_check.h"
#include "tests/support/backends.h"
#include "tests/support/dense.h"

namespace spillway::test {
namespace {

constexpr int64_t kEdge = 4;
constexpr int64_t kBatch = 6;
constexpr int64_t kOutputs = 5;
constexpr float kDropped = 0.25F;

struct PointFunction {
  const char* name;
  std::function<Variable(Tape&, const Variable&)> tiled;
  std::function<double(double, size_t)> plain;  // Of a value and its index.
};

std::vector<PointFunction> activations() {
  const RandomStream mask(5);
  return {{"relu", relu, [](double x, size_t) { return std::max(x, 0.0); }},
          {"gelu", gelu, [](double x, size_t) { return x * std::erfc(-x / std::sqrt(2)) / 2; }},
          {"gelu by tanh", gelu_tanh,
           [](double x, size_t) {
             return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
           }},
          {"silu", silu, [](double x, size_t) { return x / (1 + std::exp(-x)); }},
          {"tanh", Registered<Activation>::find("tanh")->apply, [](double x, size_t) { return std::tanh(x); }},
          {"sigmoid", sigmoid, [](double x, size_t) { return 1 / (1 + std::exp(-x)); }},
          {"dropout", [=](Tape& tape, const Variable& x) { return dropout(tape, x, kDropped, mask); },
           [=](double x, size_t index) { return mask.uniform(index) < kDropped ? 0 : x / (1 - kDropped); }}};
}

Dense plain_linear(const Dense& x, const Dense& weight, const Dense& bias) {
  Dense y(x.rows, weight.rows);
  for (int64_t row = 0; row < y.rows; ++row) {
    for (int64_t out = 0; out < y.columns; ++out) {
      y(row, out) = bias(0, out);
      for (int64_t in = 0; in < x.columns; ++in) y(row, out) += x(row, in) * weight(out, in);
    }
  }
  return y;
}

struct Problem {
  Problem(PointFunction hidden, Loss kind, bool class_numbers) : activation(std::move(hidden)), loss(kind) {
    std::mt19937 generator(static_cast<unsigned>(kind));
    x = Dense::random(kBatch, 7, generator);
    weights = {Dense::random(9, 7, generator), Dense::random(1, 9, generator), Dense::random(kOutputs, 9, generator),
               Dense::random(1, kOutputs, generator)};
    targets = Dense::random(kBatch, class_numbers ? 1 : kOutputs, generator);
    for (double& value : targets.values)
      value = class_numbers ? std::floor(std::abs(value) * kOutputs) : std::abs(value);
  }

  double plain_loss() const {
    Dense hidden = plain_linear(x, weights[0], weights[1]);
    for (size_t i = 0; i < hidden.values.size(); ++i) hidden.values[i] = activation.plain(hidden.values[i], i);
    const Dense outputs = plain_linear(hidden, weights[2], weights[3]);
    double sum = 0;
    for (int64_t row = 0; row < kBatch; ++row) {
      double exponentials = 0;
      for (int64_t column = 0; column < kOutputs; ++column) exponentials += std::exp(outputs(row, column));
      for (int64_t column = 0; column < kOutputs; ++column) {
        const double output = outputs(row, column);
        const double target =
            targets.columns == 1 ? targets(row, 0) == static_cast<double>(column) : targets(row, column);
        if (loss == Loss::cross_entropy) sum += target * (std::log(exponentials) - output);
        if (loss == Loss::bce) sum += (std::log1p(std::exp(output)) - target * output) / kOutputs;
        if (loss == Loss::mse) sum += (output - target) * (output - target) / kOutputs;
      }
    }
    return sum / kBatch;
  }

  std::vector<double> finite_differences(size_t which) {
    constexpr double kStep = 1e-6;
    std::vector<double> slopes;
    for (double& weight : weights[which].values) {
      const double original = std::exchange(weight, weight + kStep);
      const double above = plain_loss();
      weight = original - kStep;
      slopes.push_back((above - plain_loss()) / (2 * kStep));
      weight = original;
    }
    return slopes;
  }

  void submit(TaskQueue& queue) {
    std::deque<Parameter> parameters;
    std::map<const Parameter*, Dense*> gradient_of;
    for (size_t which = 0; which < weights.size(); ++which) {
      const Dense& weight = weights[which];
      load(weight, parameters.emplace_back(queue, Tiling{weight.rows, kEdge}, Tiling{weight.columns, kEdge}).value);
      gradient_of[&parameters.back()] = &(gradients[which] = Dense(weight.rows, weight.columns));
    }
    Tape tape([&](Parameter& parameter, TileIndex at) { fetch(parameter.gradient, at, *gradient_of[&parameter]); });
    const Variable hidden = linear(tape, Variable::constant(tiled(queue, x, kEdge)), parameters[0], &parameters[1]);
    const Variable outputs = linear(tape, activation.tiled(tape, hidden), parameters[2], &parameters[3]);
    Tally tally(queue);
    score_batch(tape, {loss}, {outputs}, tiled(queue, targets, kEdge), tally);
    tape.backward();
    tally.report([this](const Score& reported) { score = reported; });
  }

  PointFunction activation;
  Loss loss;
  Dense x;
  Dense targets;
  std::array<Dense, 4> weights;
  std::array<Dense, 4> gradients;
  Score score;
};

}  // namespace

TEST_P(EveryBackend, GradientsMatchFiniteDifferences) {
  std::vector<Problem> problems;
  for (const PointFunction& activation : activations()) problems.emplace_back(activation, Loss::cross_entropy, true);
  for (const Loss loss : {Loss::cross_entropy, Loss::bce, Loss::mse})
    problems.emplace_back(activations()[2], loss, false);

  for (Problem& problem : problems) {
    SCOPED_TRACE(std::string(problem.activation.name) + ", loss " + std::to_string(static_cast<int>(problem.loss)));
    run(kLeastRoom, [&](TaskQueue& queue) { problem.submit(queue); });
    EXPECT_EQ(problem.score.samples, kBatch);
    EXPECT_NEAR(problem.score.loss / kBatch, problem.plain_loss(), 5e-6);
    for (size_t which = 0; which < problem.weights.size(); ++which) {
      EXPECT_TRUE(all_near(problem.gradients[which].values, problem.finite_differences(which), 2e-6));
    }
  }
}

TEST_P(EveryBackend, TheTopClassIsFoundAcrossTiles) {
  Dense logits(2, 6);
  logits.values = {0, 0, 0, 0, 0, std::log(5.0), 1000, -1000, 0, 0, 1000, 0};
  Dense answers(2, 2);
  run(kLeastRoom,
      [&](TaskQueue& queue) { fetch(top_classes({Variable::constant(tiled(queue, logits, kEdge))}), answers); });
  EXPECT_TRUE(all_near(answers.values, {5, 0.5, 0, 0.5}, 1e-6));
}

TEST_P(EveryBackend, ALinearLayerAppliesItsActivationAsItStores) {
  const auto gelu = [](double x) { return x * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2; };
  for (const Epilogue epilogue : {Epilogue::relu, Epilogue::gelu_tanh}) {
    // One tile of inputs and two; and a tile of outputs that suits cuBLASLt's GELU beside one that does not.
    for (const int64_t edge : {7, 4}) {
      const auto tiled = [=](Tape& tape, TiledOperands& operands) {
        const Variable x = operands.variable(0, Matrix(operands.queue(), {5, 3}, {7, edge}));
        return linear(tape, x, operands.parameter(1, 16, edge), &operands.parameter(2, 1, 16), {.epilogue = epilogue});
      };
      const auto plain = [=](const std::vector<Dense>& in) {
        Dense y = plain_linear(in[0], in[1], in[2]);
        for (double& value : y.values) value = epilogue == Epilogue::relu ? std::max(value, 0.0) : gelu(value);
        return y;
      };
      check_operation(*device_, GetParam(), {{{5, 7}, {19, 7}, {1, 19}}, tiled, plain});
    }
  }
}

TEST_P(EveryBackend, LinearLayersInBf16RoundTheirFactors) {
  const auto tiled = [](Tape& tape, TiledOperands& operands) {
    const Variable x = operands.variable(0, Matrix(operands.queue(), {kBatch, kEdge}, {7, kEdge}));
    return linear(tape, x, operands.parameter(1, kEdge, kEdge), nullptr);
  };
  const auto plain = [](const std::vector<Dense>& in) { return plain_linear(in[0], in[1], Dense(1, in[1].rows)); };
  check_bf16(*device_, GetParam(), {{{kBatch, 7}, {9, 7}}, tiled, plain});
}

}  // namespace spillway::test

#include <cmath>

#include "engine/nn/attention/attention.h"
#include "engine/nn/dense/activations.h"
#include "engine/nn/dense/embedding.h"
#include "engine/nn/dense/linear.h"
#include "engine/nn/loss/losses.h"
#include "engine/nn/norm/layer_norm.h"
#include "engine/nn/optim/clipping.h"
#include "tests/engine/nn/operation_check.h"
#include "tests/support/rooms.h"

namespace spillway::test {
namespace {

Dense plain_row_norm(const std::vector<Dense>& in) {
  const bool centred = in.size() == 3;
  Dense y = in[0];
  for (int64_t row = 0; row < y.rows; ++row) {
    double mean = 0;
    double square = 0;
    for (int64_t column = 0; column < y.columns; ++column) {
      mean += centred ? y(row, column) / static_cast<double>(y.columns) : 0;
      square += y(row, column) * y(row, column) / static_cast<double>(y.columns);
    }
    for (int64_t column = 0; column < y.columns; ++column) {
      y(row, column) = (y(row, column) - mean) / std::sqrt(square - mean * mean + 0.01) * in[1](0, column) +
                       (centred ? in[2](0, column) : 0);
    }
  }
  return y;
}

/// Of one matrix with queries, keys and values side by side.
class PlainAttention {
 public:
  PlainAttention(const Attention& attention, Dense joined, RandomStream random)
      : of_(attention), in_(std::move(joined)), random_(random) {
    const int64_t half = std::ssize(of_.rotary_frequencies);
    for (int64_t token = 0; token < in_.rows; ++token) {
      for (int64_t pair = 0; pair < (of_.heads + of_.key_heads) * half; ++pair) {
        const double angle = static_cast<double>(token % of_.sequences.context) * of_.rotary_frequencies[pair % half];
        double& first = in_(token, pair / half * of_.head_size + pair % half);
        double& second = (&first)[half];
        std::tie(first, second) = std::pair(first * std::cos(angle) - second * std::sin(angle),
                                            second * std::cos(angle) + first * std::sin(angle));
      }
    }
  }

  Dense outputs() const {
    Dense y(in_.rows, of_.heads * of_.head_size);
    for (int64_t token = 0; token < y.rows; ++token) {
      for (int64_t head = 0; head < of_.heads; ++head) attend(token, head, &y(token, head * of_.head_size));
    }
    return y;
  }

 private:
  void attend(int64_t token, int64_t head, double* out) const {
    const int64_t size = of_.head_size;
    const int64_t place = token % of_.sequences.context;
    const int64_t key = (of_.heads + head / (of_.heads / of_.key_heads)) * size;
    double total = 0;
    for (int64_t other = of_.window > 0 ? std::max<int64_t>(0, place + 1 - of_.window) : 0; other <= place; ++other) {
      double score = 0;
      for (int64_t i = 0; i < size; ++i) score += in_(token, head * size + i) * in_(token - place + other, key + i);
      const double weight = std::exp(score * of_.scale);
      total += weight;
      if (random_.uniform(((token / of_.sequences.context * of_.heads + head) * of_.sequences.context + place) *
                              of_.sequences.context +
                          other) < of_.dropout)
        continue;
      for (int64_t i = 0; i < size; ++i) out[i] += weight * in_(token - place + other, key + of_.key_heads * size + i);
    }
    for (int64_t i = 0; i < size; ++i) out[i] /= total * (1 - of_.dropout);
  }

  const Attention& of_;
  Dense in_;
  RandomStream random_;
};

Dense column_of(std::vector<double> values) {
  Dense column(std::ssize(values), 1);
  column.values = std::move(values);
  return column;
}

Variable attend_to(Tape& tape, const Variable& joined, const Attention& attention, const TileRule& rule) {
  const int64_t keys = attention.heads * attention.head_size;
  return causal_attention(tape, {joined}, {joined, keys}, {joined, keys + attention.key_heads * attention.head_size},
                          attention, rule, RandomStream(3));
}

}  // namespace

TEST_P(EveryBackend, LayerAndRmsNormMatchPlainOnes) {
  constexpr int64_t kColumns = 50;  // One tile that fills the CPU's lanes, and a short one.
  const auto x = [](TiledOperands& operands) {
    return operands.variable(0, Matrix(operands.queue(), {5, 3}, {kColumns, 37}));
  };
  const auto centred = [&](Tape& tape, TiledOperands& operands) {
    return layer_norm(tape, x(operands), operands.parameter(1, 1, 37), operands.parameter(2, 1, 37), 0.01F);
  };
  const auto uncentred = [&](Tape& tape, TiledOperands& operands) {
    return rms_norm(tape, x(operands), operands.parameter(1, 1, 37), 0.01F);
  };
  check_operation(*device_, GetParam(), {{{5, kColumns}, {1, kColumns}, {1, kColumns}}, centred, plain_row_norm});
  check_operation(*device_, GetParam(), {{{5, kColumns}, {1, kColumns}}, uncentred, plain_row_norm});
}

TEST_P(EveryBackend, SwigluAndTransposedWeightsMatchPlainOnes) {
  const auto tiled = [](Tape& tape, TiledOperands& operands) {
    const Variable gated = swiglu(tape, operands.variable(0, TileRule{4}), operands.variable(1, TileRule{4}));
    return linear(tape, gated, operands.parameter(2, 4, 3), nullptr, {WeightLayout::row_per_input});
  };
  const auto plain = [](const std::vector<Dense>& in) {
    Dense y(6, 5);
    for (int64_t i = 0; i < y.rows * y.columns * 7; ++i) {
      const auto [row, out, k] = std::array{i / 35, i / 7 % 5, i % 7};
      y(row, out) += in[0](row, k) / (1 + std::exp(-in[0](row, k))) * in[1](row, k) * in[2](k, out);
    }
    return y;
  };
  check_operation(*device_, GetParam(), {{{6, 7}, {6, 7}, {7, 5}}, tiled, plain});
}

TEST_P(EveryBackend, AnEmbeddingSumsTheGradientsOfRepeatedIds) {
  const Dense ids = column_of({8, 0, 8, 3, 8, 4, 0, 3, 3});
  const auto look_up = [&](Tape& tape, TiledOperands& operands) {
    return embed(tape, Variable::constant(tiled(operands.queue(), ids, 5)), operands.parameter(0, 4, 3));
  };
  const auto plain = [&](const std::vector<Dense>& in) {
    Dense y(ids.rows, 5);
    for (int64_t i = 0; i < y.rows * 5; ++i) y.values[i] = in[0](static_cast<int64_t>(ids.values[i / 5]), i % 5);
    return y;
  };
  check_operation(*device_, GetParam(), {{{9, 5}}, look_up, plain});
}

TEST_P(EveryBackend, AttentionMatchesAPlainOne) {
  // Blocks of keys with heads across tiles; several sequences in a tile; rows that fill the CPU's lanes; and windows.
  const std::vector<std::tuple<Attention, int64_t, TileRule>> all{
      {{{7}, 4, 2, 6, 0.4F, 0, {1, 0.3F, 0.05F}}, 2, {10}}, {{{5}, 2, 2, 3, 0.5F, 0.25F}, 2, {12}},
      {{{3}, 2, 1, 2, 1, 0.25F, {0.7F}}, 5, {12}},          {{{37}, 1, 1, 2, 2}, 1, {140}},
      {{{11}, 2, 1, 2, 1, 0.25F, {0.7F}, 3}, 2, {4}},       {{{5}, 2, 2, 3, 0.5F, 0, {}, 2}, 3, {12}}};
  for (const auto& [attention, sequences, rule] : all) {
    SCOPED_TRACE(attention.sequences.context);
    const Extent joined{sequences * attention.sequences.context,
                        (attention.heads + 2 * attention.key_heads) * attention.head_size};
    check_operation(*device_, GetParam(),
                    {{joined},
                     [&of = attention, cut = rule](Tape& tape, TiledOperands& operands) {
                       return attend_to(tape, operands.variable(0, cut), of, cut);
                     },
                     [&of = attention](const std::vector<Dense>& in) {
                       return PlainAttention(of, in[0], RandomStream(3)).outputs();
                     }});
  }
}

TEST_P(EveryBackend, ScoresInBf16SurviveKeysThatAreFarFromZero) {
  // Whole keys near 200 lose nothing in bf16, but their scores would be rounded to multiples of 4.
  constexpr int64_t kSize = 4;
  std::mt19937 generator(static_cast<unsigned>(GetParam()));
  std::vector<Dense> joined{Dense::random(2 * 23, 6 * kSize, generator)};
  Dense near_zero = joined[0];
  for (int64_t token = 0; token < near_zero.rows; ++token) {
    for (int64_t column = 0; column < 2 * kSize; ++column) {
      joined[0](token, column) = near_zero(token, column) = 1 + std::round(4 * joined[0](token, column)) / 8;
      double& key = near_zero(token, 2 * kSize + column);
      key = std::round(2 * key);
      joined[0](token, 2 * kSize + column) = 200 + key;
    }
  }
  const Attention attention{.sequences = {23}, .heads = 2, .key_heads = 2, .head_size = kSize, .has_far_keys = true};
  const Dense expected = PlainAttention(attention, near_zero, RandomStream(3)).outputs();
  for (const TileRule rule : {TileRule{8}, TileRule{256}}) {
    Dense found(expected.rows, expected.columns);
    run(kAmpleRoom, [&](TaskQueue& queue) {
      queue.set_precision(Precision::bf16);
      TiledOperands operands(queue, joined, Storage::narrow);
      Tape tape;
      fetch(*attend_to(tape, operands.variable(0, rule), attention, rule).value, found);
    });
    EXPECT_TRUE(all_near(found.values, expected.values, 0.02));
  }
}

TEST_P(EveryBackend, AttentionsMemoryIsLinearInTheContext) {
  const auto live_bytes = [&](int64_t context) {
    Rehearsal rehearsal(*device_);
    const std::vector<Dense> values{Dense(context, 48)};
    TiledOperands operands(rehearsal, values);
    Tape tape([](Parameter&, TileIndex) {});
    const Variable y = attend_to(tape, operands.variable(0, TileRule{256}), {{context}, 1, 1, 16}, {256});
    load(Dense(context, 16), *y.gradient);
    tape.backward();
    return rehearsal.footprint().in_pages.live;
  };
  EXPECT_LE(live_bytes(4096), 4 * live_bytes(1024));
}

TEST_P(EveryBackend, AReadoutGivesWhatWholeLogitsGiveInLessMemory) {
  std::mt19937 generator(static_cast<unsigned>(GetParam()));
  const std::vector<Dense> values{Dense::random(6, 7, generator), Dense::random(200, 7, generator)};
  const Dense targets = column_of({0, 199, 40, 39, 7, 120});
  struct Found {
    std::vector<Dense> gradients;
    Dense answers{6, 2};
    Score score{};
  };
  const auto submit = [&](TaskQueue& queue, bool fused, Found& found) {
    TiledOperands operands(queue, values);
    Tape tape([&](Parameter& parameter, TileIndex at) {
      fetch(parameter.gradient, at, found.gradients[1]);
      parameter.gradient.release(at);
    });
    const Variable x = operands.variable(0, TileRule{4});
    Parameter& table = operands.parameter(1, 40, 4);
    const Outputs outputs = fused ? Outputs{x, &table} : Outputs{linear(tape, x, table, nullptr)};
    Tally tally(queue);
    score_batch(tape, {Loss::cross_entropy}, outputs, tiled(queue, targets, 4), tally);
    fetch(top_classes(outputs), found.answers);
    tape.backward();
    fetch(*x.gradient, found.gradients[0]);
    tally.report([&](const Score& score) { found.score = score; });
  };
  std::array<Found, 2> found{Found{values}, Found{values}};
  std::array<size_t, 2> live{};
  for (const size_t fused : {0, 1}) {
    run(kLeastRoom, [&](TaskQueue& queue) { submit(queue, fused == 1, found[fused]); });
    Rehearsal rehearsal(*device_);
    submit(rehearsal, fused == 1, found[fused]);
    live[fused] = rehearsal.footprint().in_pages.live;
  }
  EXPECT_EQ(found[1].score.loss, found[0].score.loss);
  EXPECT_EQ(found[1].answers.values, found[0].answers.values);
  for (const size_t which : {0, 1})
    EXPECT_TRUE(all_near(found[1].gradients[which].values, found[0].gradients[which].values, 1e-7));
  EXPECT_LE(live[1] + 10 * kPageBytes, live[0]);  // The logits are ten tiles.
}

TEST_P(EveryBackend, ClippingScalesAllGradientsTogether) {
  const Dense gradient = column_of({3, 4, 12});
  for (const auto& [limit, factor] : {std::pair{6.5F, 0.5}, {14.0F, 1.0}}) {
    Dense clipped(3, 1);
    run(kLeastRoom, [&, most = limit](TaskQueue& queue) {
      Parameter parameter(queue, {3, 2}, {1, 1});
      load(gradient, parameter.gradient);
      GradientClipper clipper(queue, most);
      parameter.gradient.for_each_tile([&](TileIndex at) { clipper.hold(parameter, at); });
      clipper.release_to([&](Parameter& held, TileIndex at) { fetch(held.gradient, at, clipped); });
    });
    EXPECT_TRUE(all_near(clipped.values, {3 * factor, 4 * factor, 12 * factor}, 2e-6));
  }
}

}  // namespace spillway::test

#include <cmath>
#include <set>

#include "engine/nn/conv/convolution.h"
#include "engine/nn/conv/images.h"
#include "engine/nn/conv/winograd.h"
#include "engine/nn/norm/batch_norm.h"
#include "tests/engine/nn/operation_check.h"
#include "tests/support/rooms.h"

namespace spillway::test {
namespace {

constexpr int64_t kImages = 3;
constexpr int32_t kHeight = 5;
constexpr int32_t kWidth = 6;
constexpr int64_t kPixels = int64_t{kHeight} * kWidth;
/// Five channels a tile, and a sample a band until an image is pooled.
constexpr TileRule kImageRule{10};

Variable tiled_images(TiledOperands& operands, int64_t channels) {
  return operands.variable(0, kImageRule.images(operands.queue(), kImages, {channels, kHeight, kWidth}));
}

Sweep square_sweep(int32_t size, int32_t stride, int32_t pad) {
  return {Slide::fixed(kHeight, size, stride, pad), Slide::fixed(kWidth, size, stride, pad)};
}

/// The rows under the window of an output pixel, with -1 for padding.
std::vector<int64_t> window_rows(const Sweep& sweep, int64_t output) {
  const auto along = [](const Slide& slide, int64_t at) -> Range {
    if (slide.size > 0) return {at * slide.stride - slide.pad, slide.size};
    const int64_t first = at * slide.inputs / slide.outputs;
    return {first, ceil_div<int64_t>((at + 1) * slide.inputs, slide.outputs) - first};
  };
  const Range ys = along(sweep.y, output / sweep.x.outputs % sweep.y.outputs);
  const Range xs = along(sweep.x, output % sweep.x.outputs);
  std::vector<int64_t> rows;
  for (int64_t y = ys.first; y < ys.end(); ++y) {
    for (int64_t x = xs.first; x < xs.end(); ++x) {
      rows.push_back(y < 0 || y >= sweep.y.inputs || x < 0 || x >= sweep.x.inputs
                         ? -1
                         : output / sweep.output_pixels() * sweep.input_pixels() + y * sweep.x.inputs + x);
    }
  }
  return rows;
}

/// Calls `visitor(output, weight, input)` with the places of each product and its sum.
template <class Visitor>
void for_each_product(const Convolution& convolution, int64_t images, Visitor visitor) {
  const int64_t taps = convolution.sweep.taps();
  const int64_t channels = convolution.in_channels / convolution.groups;
  for (int64_t row = 0; row < images * convolution.sweep.output_pixels(); ++row) {
    const std::vector<int64_t> window = window_rows(convolution.sweep, row);
    for (int64_t filter = 0; filter < convolution.out_channels; ++filter) {
      const int64_t first_channel = filter / (convolution.out_channels / convolution.groups) * channels;
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t channel = 0; channel < channels && window[tap] >= 0; ++channel) {
          visitor(row * convolution.out_channels + filter, (filter * channels + channel) * taps + tap,
                  window[tap] * convolution.in_channels + first_channel + channel);
        }
      }
    }
  }
}

Dense plain_convolution(const Convolution& convolution, const Dense& x, const Dense& filters, const Dense& bias) {
  const int64_t images = x.rows / convolution.sweep.input_pixels();
  Dense y(images * convolution.sweep.output_pixels(), convolution.out_channels);
  for (int64_t i = 0; i < std::ssize(y.values); ++i) y.values[i] = bias(0, i % y.columns);
  for_each_product(convolution, images, [&](int64_t output, int64_t weight, int64_t input) {
    y.values[output] += filters.values[weight] * x.values[input];
  });
  return y;
}

std::vector<Dense> plain_convolution_gradients(const Convolution& convolution, const Dense& x, const Dense& filters,
                                               const Dense& dy) {
  Dense dx(x.rows, x.columns);
  Dense dw(filters.rows, filters.columns);
  for_each_product(convolution, x.rows / convolution.sweep.input_pixels(),
                   [&](int64_t output, int64_t weight, int64_t input) {
                     dx.values[input] += dy.values[output] * filters.values[weight];
                     dw.values[weight] += dy.values[output] * x.values[input];
                   });
  return {dx, dw};
}

Dense plain_pool(const Sweep& sweep, const Dense& x, bool takes_largest) {
  Dense y(kImages * sweep.output_pixels(), x.columns);
  for (int64_t row = 0; row < y.rows; ++row) {
    const std::vector<int64_t> window = window_rows(sweep, row);
    for (int64_t channel = 0; channel < y.columns; ++channel) {
      double& result = y(row, channel) = takes_largest ? -1e9 : 0;
      for (const int64_t from : window) {
        if (from >= 0)
          result = takes_largest ? std::max(result, x(from, channel))
                                 : result + x(from, channel) / static_cast<double>(window.size());
      }
    }
  }
  return y;
}

/// With the batch's statistics, or else with a mean of 0.25 and a variance of 4.
Dense plain_batch_norm(const std::vector<Dense>& in, Clamp clamp, bool measures) {
  Dense y = in[0];
  for (int64_t column = 0; column < y.columns; ++column) {
    double mean = 0;
    double square = 0;
    for (int64_t row = 0; row < y.rows; ++row) {
      mean += y(row, column) / static_cast<double>(y.rows);
      square += y(row, column) * y(row, column) / static_cast<double>(y.rows);
    }
    const double spread = std::sqrt((measures ? square - mean * mean : 4) + 1e-5);
    for (int64_t row = 0; row < y.rows; ++row) {
      y(row, column) =
          std::clamp<double>((y(row, column) - (measures ? mean : 0.25)) / spread * in[1](0, column) + in[2](0, column),
                             clamp.least, clamp.most);
    }
  }
  return y;
}

Parameter constant_parameter(TaskQueue& queue, Tiling columns, double value) {
  Parameter parameter(queue, {1, 1}, columns);
  Dense row(1, columns.length);
  std::fill(row.values.begin(), row.values.end(), value);
  load(row, parameter.value);
  return parameter;
}

}  // namespace

TEST_P(EveryBackend, ConvolutionsMatchAPlainOne) {
  const std::vector<Convolution> all{
      {square_sweep(3, 1, 1), 7, 6},    {square_sweep(3, 2, 0), 2, 7},    {square_sweep(1, 1, 0), 7, 6},
      {square_sweep(1, 2, 0), 3, 2},    {square_sweep(2, 3, 1), 6, 9, 3}, {square_sweep(3, 1, 2), 6, 6, 3},
      {square_sweep(3, 2, 1), 7, 7, 7}, {square_sweep(3, 1, 1), 3, 6, 3}, {square_sweep(1, 1, 0), 4, 4, 2}};
  for (const Convolution& convolution : all) {
    SCOPED_TRACE(&convolution - all.data());
    const Tiling rows = convolution.filter_rows(kImageRule);
    const Tiling columns = convolution.filter_columns(kImageRule);
    const auto tiled = [&](Tape& tape, TiledOperands& operands) {
      return convolve(tape, tiled_images(operands, convolution.in_channels), convolution,
                      operands.parameter(1, rows.edge, columns.edge),
                      &operands.parameter(2, 1, kImageRule.channels(rows.length).edge), kImageRule);
    };
    const auto plain = [&](const std::vector<Dense>& in) {
      return plain_convolution(convolution, in[0], in[1], in[2]);
    };
    check_operation(*device_, GetParam(),
                    {{{kImages * kPixels, convolution.in_channels}, {rows.length, columns.length}, {1, rows.length}},
                     tiled,
                     plain});
  }
}

TEST_P(EveryBackend, ConvolutionsOfRandomShapesMatchAPlainOne) {
  std::mt19937 generator(static_cast<unsigned>(GetParam()));
  const auto draw = [&](int32_t least, int32_t most) { return std::uniform_int_distribution(least, most)(generator); };
  const TileRule rule{128};
  for (int trial = 0; trial < (device_->gpu() ? 4 : 60); ++trial) {
    const int32_t size = trial % 2 == 0 ? 1 : draw(1, 4);
    const int32_t stride = trial % 2 == 0 ? 2 : draw(1, 3);
    const int32_t pad = draw(0, size - 1);
    const int64_t groups = trial % 3 == 0 ? draw(1, 3) : 1;
    const Convolution convolution{
        {Slide::fixed(2 * draw(2, 6), size, stride, pad), Slide::fixed(2 * draw(2, 6), size, stride, pad)},
        groups * draw(1, 5),
        groups * draw(1, 20),
        groups};
    const int64_t images = draw(1, 5);
    const ImageShape input{convolution.in_channels, convolution.sweep.y.inputs, convolution.sweep.x.inputs};
    const Extent filters{convolution.out_channels, convolution.filter_columns(rule).length};
    SCOPED_TRACE(trial);
    const auto tiled = [&](Tape& tape, TiledOperands& operands) {
      return convolve(tape, operands.variable(0, rule.images(operands.queue(), images, input)), convolution,
                      operands.parameter(1, convolution.filter_rows(rule).edge, filters.columns), nullptr, rule);
    };
    const auto plain = [&](const std::vector<Dense>& in) {
      return plain_convolution(convolution, in[0], in[1], Dense(1, filters.rows));
    };
    const auto gradients = [&](const std::vector<Dense>& in, const Dense& dy) {
      return plain_convolution_gradients(convolution, in[0], in[1], dy);
    };
    check_operation(*device_, GetParam(),
                    {{{images * input.pixels(), input.channels}, filters}, tiled, plain, gradients, 4});
  }
}

TEST_P(EveryBackend, WinogradsConvolutionsMatchAPlainOne) {
  struct Case {
    Convolution convolution;
    int64_t images;
    TileRule rule;
  };
  const auto sweep = [](int32_t height, int32_t width, int32_t pad) {
    return Sweep{Slide::fixed(height, 3, 1, pad), Slide::fixed(width, 3, 1, pad)};
  };
  // The first has several tiles of channels and runs of blocks; the others have several images in a band.
  for (const Case& each : {Case{{sweep(13, 15, 1), 35, 37}, 4, {64}}, Case{{sweep(9, 9, 0), 32, 33}, 17, {128}},
                           Case{{sweep(5, 9, 2), 33, 32}, 11, {128}}}) {
    const Convolution& convolution = each.convolution;
    SCOPED_TRACE(convolution.sweep.x.pad);
    const Tiling rows = convolution.filter_rows(each.rule);
    const Tiling columns = convolution.filter_columns(each.rule);
    const ImageShape input{convolution.in_channels, convolution.sweep.y.inputs, convolution.sweep.x.inputs};
    const ConvolutionShape piece{
        .samples = std::min(each.rule.images_in_band(input), each.rule.images_in_band(convolution.output())),
        .sweep = convolution.sweep,
        .in_channels = columns.edge / 9,
        .out_channels = rows.edge};
    ASSERT_TRUE(winograd::FilterTile::pays(piece, each.images, *device_));
    const auto tiled = [&](Tape& tape, TiledOperands& operands) {
      return convolve(tape, operands.variable(0, each.rule.images(operands.queue(), each.images, input)), convolution,
                      operands.parameter(1, rows.edge, columns.edge), nullptr, each.rule);
    };
    const auto plain = [&](const std::vector<Dense>& in) {
      return plain_convolution(convolution, in[0], in[1], Dense(1, rows.length));
    };
    const auto gradients = [&](const std::vector<Dense>& in, const Dense& dy) {
      return plain_convolution_gradients(convolution, in[0], in[1], dy);
    };
    const std::vector<Extent> operands{{each.images * input.pixels(), input.channels}, {rows.length, columns.length}};
    check_operation(*device_, GetParam(), {operands, tiled, plain, gradients, std::sqrt(columns.length)});
  }
}

TEST_P(EveryBackend, ConvolutionsInBf16RoundTheirFactors) {
  for (const Convolution& convolution : std::vector<Convolution>{
           {square_sweep(3, 2, 1), 7, 6}, {square_sweep(1, 1, 0), 7, 6}, {square_sweep(3, 1, 2), 6, 6, 3}}) {
    const Tiling rows = convolution.filter_rows(kImageRule);
    const Tiling columns = convolution.filter_columns(kImageRule);
    const auto tiled = [&](Tape& tape, TiledOperands& operands) {
      return convolve(tape, tiled_images(operands, convolution.in_channels), convolution,
                      operands.parameter(1, rows.edge, columns.edge), nullptr, kImageRule);
    };
    const auto plain = [&](const std::vector<Dense>& in) {
      return plain_convolution(convolution, in[0], in[1], Dense(1, rows.length));
    };
    check_bf16(*device_, GetParam(),
               {{{kImages * kPixels, convolution.in_channels}, {rows.length, columns.length}}, tiled, plain});
  }
}

TEST_P(EveryBackend, PoolingMatchesAPlainOne) {
  const auto adaptive = [](int32_t side) {
    return Sweep{Slide::adaptive(kHeight, side), Slide::adaptive(kWidth, side)};
  };
  for (const Sweep& sweep : {square_sweep(2, 2, 0), square_sweep(3, 2, 1), adaptive(1), adaptive(4), adaptive(7)}) {
    for (const auto pool : {max_pool, average_pool}) {
      check_operation(*device_, GetParam(),
                      {{{kImages * kPixels, 7}},
                       [&](Tape& tape, TiledOperands& operands) {
                         return pool(tape, tiled_images(operands, 7), sweep, kImageRule);
                       },
                       [&](const std::vector<Dense>& in) { return plain_pool(sweep, in[0], pool == max_pool); }});
    }
  }
}

TEST_P(EveryBackend, FlatteningGoesChannelByChannel) {
  const auto plain = [](const std::vector<Dense>& in) {
    Dense flat(kImages, 7 * kPixels);
    for (int64_t row = 0; row < in[0].rows; ++row) {
      for (int64_t channel = 0; channel < 7; ++channel)
        flat(row / kPixels, channel * kPixels + row % kPixels) = in[0](row, channel);
    }
    return flat;
  };
  const auto tiled = [](Tape& tape, TiledOperands& operands) {
    return flatten(tape, tiled_images(operands, 7), kPixels, {47});
  };
  check_operation(*device_, GetParam(), {{{kImages * kPixels, 7}}, tiled, plain});
}

TEST_P(EveryBackend, BatchNormMatchesAPlainOne) {
  for (const bool measures : {true, false}) {
    for (const Clamp clamp : {Clamp(), Clamp{0, 0.75F}}) {
      const auto tiled = [&](Tape& tape, TiledOperands& operands) {
        Parameter mean = constant_parameter(operands.queue(), {7, 5}, 0.25);
        Parameter variance = constant_parameter(operands.queue(), {7, 5}, 4);
        Parameter batches = constant_parameter(operands.queue(), {1, 1}, 0);
        mean.frozen = !measures;
        const Variable x =
            operands.variable(0, Matrix(operands.queue(), {90, 70}, {7, 5}));  // More than a strip a band.
        return batch_norm(tape, x, {operands.parameter(1, 1, 5), operands.parameter(2, 1, 5), mean, variance, batches},
                          clamp);
      };
      check_operation(*device_, GetParam(), {{{90, 7}, {1, 7}, {1, 7}}, tiled, [&](const auto& in) {
                                               return plain_batch_norm(in, clamp, measures);
                                             }});
    }
  }
}

TEST_P(EveryBackend, BatchNormTracksStatisticsFarFromZero) {
  Dense x(3, 1);
  x.values = {9999, 10000, 10001};
  std::array<Dense, 3> tracked{Dense(1, 1), Dense(1, 1), Dense(1, 1)};
  run(kLeastRoom, [&](TaskQueue& queue) {
    std::vector<Parameter> weights;
    for (const double start : {1, 0, 0, 2, 5}) weights.push_back(constant_parameter(queue, {1, 1}, start));
    Tape tape([](Parameter&, TileIndex) {});
    batch_norm(tape, Variable::constant(tiled(queue, x, 2)),
               {weights[0], weights[1], weights[2], weights[3], weights[4]});
    for (size_t i = 0; i < tracked.size(); ++i) fetch(weights[2 + i].value, tracked[i]);
  });
  EXPECT_TRUE(all_near({tracked[0](0, 0) / 1000, tracked[1](0, 0), tracked[2](0, 0)}, {1, 1.9, 6}, 1e-6));
}

TEST_P(EveryBackend, AugmentationMirrorsAndShiftsWholeImages) {
  constexpr int64_t kMany = 300;
  Dense stored(kMany, kPixels);
  for (int64_t i = 0; i < kMany * kPixels; ++i) stored.values[i] = static_cast<double>(1 + i % kPixels);
  Dense found(kMany * kPixels, 1);
  run(kLeastRoom, [&](TaskQueue& queue) {
    Matrix in(queue, {kMany, 128}, {kPixels, kPixels});
    load(stored, in);
    Matrix out(queue, {kMany * kPixels, 128 * kPixels}, {1, 1});
    arrange_images(in, {{kHeight, kWidth, 0, 1}, {}, {true, 1}, RandomStream(1), 0, 0}, out);
    fetch(out, found);
  });
  std::set<std::vector<double>> variants;
  for (int64_t image = 0; image < kMany; ++image)
    variants.emplace(&found(image * kPixels, 0), &found(image * kPixels, 0) + kPixels);
  std::set<std::vector<double>> possible;
  for (int choice = 0; choice < 18; ++choice) {
    std::vector<double> image;
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const int y = pixel / kWidth + choice % 3 - 1;
      const int x = (choice < 9 ? pixel % kWidth : kWidth - 1 - pixel % kWidth) + choice / 3 % 3 - 1;
      image.push_back(y < 0 || y >= kHeight || x < 0 || x >= kWidth ? 0 : 1 + y * kWidth + x);
    }
    possible.insert(image);
  }
  EXPECT_EQ(variants, possible);
}

}  // namespace spillway::test

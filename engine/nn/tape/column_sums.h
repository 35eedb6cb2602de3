// Sums down the columns of a tile take two stages: over strips of rows, and then over the strips.
#pragma once

#include "engine/nn/tape/column_sum_kernels.h"
#include "engine/nn/tape/tape.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {

inline tiles::Tiling strips_of(schedule::TaskQueue& queue, int64_t rows) {
  constexpr int64_t kMostStripsOnGpu = 512;
  return {rows, queue.device().gpu() ? std::max<int64_t>(256, ceil_div(rows, kMostStripsOnGpu)) : 64};
}

template <class Terms, class... Part>
void sum_strips(schedule::TaskQueue& queue, const char* name, tiles::Tiling strips, int64_t columns,
                const tiles::Call<Terms, Part...>& terms, schedule::Operand<float> firsts,
                schedule::Operand<float> seconds) {
  tiles::submit_call(
      queue, name, {strips.length, columns},
      tiles::call_with<SumStrips<Terms>>(terms, tiles::AsFloats{firsts}, tiles::AsFloats{seconds}, strips.edge));
}

/// Writes the sums of the terms to the row `firsts`, and those of their second halves to `seconds` if they are pairs.
template <class Terms, class... Part>
void sum_columns(schedule::TaskQueue& queue, device::Extent extent, const tiles::Call<Terms, Part...>& terms,
                 schedule::Operand<float> firsts, schedule::Operand<float> seconds) {
  const tiles::Tiling strips = strips_of(queue, extent.rows);
  if (strips.count() == 1) return sum_strips(queue, Terms::kName, strips, extent.columns, terms, firsts, seconds);
  constexpr bool kHasPairs = std::is_same_v<typename Terms::State, Pair>;
  const int64_t second = kHasPairs ? strips.count() : 0;
  tiles::Matrix parts(queue, device::Extent{second + strips.count(), extent.columns}, tiles::Storage::padded);
  const schedule::Operand<float> written = parts.overwrite({0, 0});
  sum_strips(queue, Terms::kName, strips, extent.columns, terms, written, written.from(second));
  const auto finish = [&](const auto& of_strips) {
    sum_strips(queue, "sum strips", {strips.count(), strips.count()}, extent.columns, of_strips, firsts, seconds);
  };
  if constexpr (kHasPairs) {
    finish(tiles::call<PairTerms>(device::NoSettings(), written.as_read(), written.from(second).as_read()));
  } else {
    finish(tiles::call<PlainTerms>(device::NoSettings(), written.as_read()));
  }
}

/// For a parameter that is one row and is added to each row of an operation's result.
inline void add_bias_gradient(Tape& tape, const tiles::Matrix& dy, Parameter& bias) {
  bias.value.for_each_tile([&](tiles::TileIndex at) {
    for (int64_t band = 0; band < dy.rows().count(); ++band) {
      const schedule::Operand<float> sums = bias.gradient.add_to(at);
      sum_columns(dy.queue(), dy.extent({band, at.column}),
                  tiles::call<PlainTerms>(device::NoSettings(), dy.read({band, at.column})), sums, sums);
    }
    tape.contributed(bias, at);
  });
}

/// A tile of the gradients of a normalisation's two rows of weights. The share of one that is null goes nowhere.
class NormGradients {
 public:
  NormGradients(schedule::TaskQueue& queue, Parameter* shift, Parameter* gain, int64_t tile, int64_t columns)
      : parameters_{shift, gain}, tile_(tile), unused_(queue, device::Extent{1, columns}) {}

  schedule::Operand<float> of_shift() { return add_to(parameters_[0]); }
  schedule::Operand<float> of_gain() { return add_to(parameters_[1]); }

  void hand_over(Tape& tape) const {
    for (Parameter* parameter : parameters_) {
      if (parameter) tape.contributed(*parameter, {0, tile_});
    }
  }

 private:
  schedule::Operand<float> add_to(Parameter* parameter) {
    return parameter ? parameter->gradient.add_to({0, tile_}) : unused_.overwrite({0, 0});
  }

  std::array<Parameter*, 2> parameters_;
  int64_t tile_;
  tiles::Matrix unused_;
};

/// Two sums in double for each column of a tile, built up band by band.
class ColumnSums {
 public:
  ColumnSums(schedule::TaskQueue& queue, int64_t columns)
      : queue_(queue), columns_(columns), totals_(queue, 2 * columns * sizeof(double)) {}

  template <class Terms, class... Part>
  void add(int64_t rows, const tiles::Call<Terms, Part...>& terms) {
    const tiles::Tiling strips = strips_of(queue_, rows);
    const device::Extent both{strips.count(), 2 * columns_};
    tiles::Matrix parts(queue_, both);
    const schedule::Operand<float> written = parts.overwrite({0, 0});
    sum_strips(queue_, Terms::kName, strips, columns_, terms, written, written.from(0, columns_));
    const bool accumulate = std::exchange(begun_, true);
    tiles::submit_kernel<tiles::SumColumns<float>>(queue_, both, accumulate, written.as_read(),
                                                   accumulate ? totals_.update<double>() : totals_.overwrite<double>());
  }

  /// A row for the first sums and one for the second.
  schedule::Operand<const double> read() const { return totals_.read<double>(columns_); }
  schedule::Operand<double> update() const { return totals_.update<double>(columns_); }

  /// Makes them those of the whole batch.
  void add_other_ranks(const tiles::Portion& portion) {
    tiles::sum_over_ranks(queue_, totals_, 2 * columns_, portion.busy_ranks());
  }

  void write_to(schedule::Operand<float> firsts, schedule::Operand<float> seconds) const {
    tiles::submit_call(queue_, "add sums", {1, columns_},
                       tiles::call_with<AddSums>(read(), tiles::AsFloats{firsts}, tiles::AsFloats{seconds}));
  }

 private:
  schedule::TaskQueue& queue_;
  int64_t columns_;
  schedule::Tile totals_;
  bool begun_ = false;
};

}  // namespace spillway::nn

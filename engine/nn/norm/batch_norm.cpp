#include "engine/nn/norm/batch_norm.h"

#include "engine/nn/tape/column_sums.h"

namespace spillway::nn {
namespace {

constexpr float kBatchNormEps = 1e-5F;
constexpr float kMomentum = 0.1F;

/// The means of a tile's columns, and their variances below them.
schedule::Tile measure_batch(const tiles::Matrix& x, int64_t tile, const BatchNormWeights& weights,
                             const tiles::Portion& portion) {
  const int64_t columns = x.columns()[tile].count;
  schedule::Tile moments(x.queue(), 2 * columns * sizeof(float));
  tiles::submit_kernel<tiles::Copy>(x.queue(), {1, columns}, device::NoSettings(), x.read({0, tile}),
                                    moments.overwrite<float>(columns));
  ColumnSums sums(x.queue(), columns);
  for (int64_t band = 0; band < x.rows().count(); ++band) {
    sums.add(x.rows()[band].count,
             tiles::call<MomentTerms>(device::NoSettings(), x.read({band, tile}), moments.read<float>()));
  }
  if (!portion.rank.is_alone()) {
    tiles::submit_kernel<MoveOriginToZero>(x.queue(), {1, columns}, static_cast<double>(x.rows().length), sums.update(),
                                           moments.update<float>(columns));
    sums.add_other_ranks(portion);
  }
  tiles::submit_kernel<FinishMoments>(
      x.queue(), {1, columns},
      FinishMoments::Settings{static_cast<double>(portion.in_batch(x.rows().length)), kMomentum}, sums.read(),
      moments.update<float>(columns), weights.running_mean.value.update({0, tile}),
      weights.running_variance.value.update({0, tile}));
  return moments;
}

/// For a kernel that begins with `NormPorts`.
template <class Kernel, class Settings, class... T>
auto call_on(const tiles::Matrix& x, const tiles::Matrix& coefficients, tiles::TileIndex at, const Settings& settings,
             schedule::Operand<T>... others) {
  const auto row = [&](int64_t number) { return coefficients.read({0, at.column}).from(number).broadcast(); };
  return tiles::call<Kernel>(settings, x.read(at), row(0), row(1), row(2), row(3), others...);
}

struct BatchNormBackward {
  Tape& tape;
  Variable x;
  std::shared_ptr<tiles::Matrix> coefficients;
  std::shared_ptr<tiles::Matrix> dy;
  Parameter* gain;  // Null if frozen, as is the next.
  Parameter* shift;
  AddBatchNormGradient::Settings settings;

  void operator()() const {
    const bool accumulate = x.gradient && x.gradient->is_written();
    const tiles::Tiling& bands = dy->rows();
    for (int64_t tile = 0; tile < dy->columns().count(); ++tile) {
      const int64_t columns = dy->columns()[tile].count;
      ColumnSums sums(dy->queue(), columns);
      for (int64_t band = 0; band < bands.count(); ++band) {
        sums.add(bands[band].count, call_on<BatchNormTerms>(*x.value, *coefficients, {band, tile}, settings.clamp,
                                                            dy->read({band, tile})));
      }
      NormGradients gradients(dy->queue(), shift, gain, tile, columns);
      if (shift || gain) sums.write_to(gradients.of_shift(), gradients.of_gain());
      gradients.hand_over(tape);
      if (!x.gradient) continue;
      if (settings.share > 0) sums.add_other_ranks(tape.portion());
      tiles::Matrix of_batch(dy->queue(), device::Extent{2, columns}, tiles::Storage::padded);
      const schedule::Operand<float> both = of_batch.overwrite({0, 0});
      sums.write_to(both, both.from(1));
      // From the last band, which is the likeliest to be at hand.
      for (int64_t band = bands.count() - 1; band >= 0; --band) {
        const tiles::TileIndex at{band, tile};
        tiles::submit_call(dy->queue(), AddBatchNormGradient::kName, dy->extent(at),
                           call_on<AddBatchNormGradient>(*x.value, *coefficients, at, settings, dy->read(at),
                                                         both.as_read().broadcast(), both.as_read().from(1).broadcast(),
                                                         x.gradient->contribute(at).adding(accumulate)));
      }
    }
  }
};

}  // namespace

Variable batch_norm(Tape& tape, const Variable& x, const BatchNormWeights& weights, Clamp clamp) {
  const tiles::Matrix& in = *x.value;
  const int64_t rows = tape.portion().in_batch(in.rows().length);
  const bool measures =
      tape.is_training() && !weights.running_mean.frozen && !weights.running_variance.frozen && rows > 1;
  Parameter* const gain = tape.enlist(&weights.gain) ? &weights.gain : nullptr;
  Parameter* const shift = tape.enlist(&weights.shift) ? &weights.shift : nullptr;
  Variable y = tape.result(in.like(), x.gradient || gain || shift);
  const auto coefficients = std::make_shared<tiles::Matrix>(in.queue(), tiles::Tiling{kCoefficients, kCoefficients},
                                                            in.columns(), tiles::Storage::padded);
  for (int64_t tile = 0; tile < in.columns().count(); ++tile) {
    const tiles::TileIndex top{0, tile};
    const int64_t columns = in.columns()[tile].count;
    const schedule::Tile moments = measures ? measure_batch(in, tile, weights, tape.portion()) : schedule::Tile();
    tiles::submit_kernel<GatherCoefficients>(
        in.queue(), {1, columns}, kBatchNormEps,
        measures ? moments.read<float>() : weights.running_mean.value.read(top),
        measures ? moments.read<float>(columns).from(1) : weights.running_variance.value.read(top),
        weights.gain.value.read(top), weights.shift.value.read(top), coefficients->overwrite(top));
    for (int64_t band = in.rows().count() - 1; band >= 0; --band) {
      const tiles::TileIndex at{band, tile};
      tiles::submit_call(in.queue(), NormalizeColumns::kName, in.extent(at),
                         call_on<NormalizeColumns>(in, *coefficients, at, clamp, y.value->overwrite(at)));
    }
  }
  if (measures)
    tiles::submit_kernel<CountBatch>(in.queue(), {1, 1}, device::NoSettings(), weights.batches.value.update({0, 0}));
  const float share = measures ? 1 / static_cast<float>(rows) : 0;
  if (y.gradient) tape.record(BatchNormBackward{tape, x, coefficients, y.gradient, gain, shift, {clamp, share}});
  return y;
}

}  // namespace spillway::nn

#include "engine/nn/norm/layer_norm.h"

#include "engine/nn/dense/activations.h"
#include "engine/nn/norm/layer_norm_kernels.h"
#include "engine/nn/tape/column_sums.h"

namespace spillway::nn {
namespace {

class RowNorm {
 public:
  /// Without `shift` the rows are not centred either. Weights that are narrower than `x` serve each of its heads.
  RowNorm(Variable x, Parameter& gain, Parameter* shift, float eps)
      : x_(std::move(x)), gain_(gain), shift_(shift), eps_(eps) {}

  tiles::Matrix forward() {
    const tiles::Matrix& x = *x_.value;
    tiles::Matrix y = x.like();
    for (int64_t band = 0; band < bands(); ++band) {
      scales_.emplace_back(x.queue(), extent({band, 0}).rows * sizeof(RowScale));
      if (shift_) measure<false>(band, true);
      measure<true>(band, !shift_);
      for_each_tile(band, [&](tiles::TileIndex at) {
        tiles::submit_kernel<NormalizeRows>(x.queue(), extent(at), shift_ != nullptr, read(x, at), scales(band),
                                            gains(at), shift_ ? shift_->value.read({0, at.column}) : gains(at),
                                            contribute(y, at));
      });
    }
    return y;
  }

  void backward_to_input(const tiles::Matrix& dy) const {
    const tiles::Matrix& x = *x_.value;
    const bool accumulate = x_.gradient->is_written();
    for (int64_t band = 0; band < bands(); ++band) {
      const schedule::Tile means(x.queue(), extent({band, 0}).rows * sizeof(Pair));
      for_each_tile(band, [&](tiles::TileIndex at) {
        tiles::submit_kernel<MeasureRowGradients>(x.queue(), extent(at), settings(at), read(x, at), scales(band),
                                                  gains(at), read(dy, at),
                                                  at.column == 0 ? means.overwrite<Pair>(1) : means.update<Pair>(1));
      });
      for_each_tile(band, [&](tiles::TileIndex at) {
        tiles::submit_kernel<AddLayerNormGradient>(x.queue(), extent(at), accumulate, read(x, at), scales(band),
                                                   gains(at), read(dy, at), means.read<Pair>(1),
                                                   contribute(*x_.gradient, at));
      });
    }
  }

  void backward_to_weights(Tape& tape, const tiles::Matrix& dy) const {
    for (int64_t tile = 0; tile < columns().count(); ++tile) {
      ColumnSums sums(dy.queue(), columns()[tile].count);
      for (int64_t band = bands() - 1; band >= 0; --band) {
        sums.add<LayerNormTerms>(extent({band, tile}).rows, device::NoSettings(), read(*x_.value, {band, tile}),
                                 scales(band), read(dy, {band, tile}));
      }
      if (shift_ && !shift_->frozen) sums.hand_over(0, tape, *shift_, tile);
      if (!gain_.frozen) sums.hand_over(1, tape, gain_, tile);
    }
  }

 private:
  // Each tile of heads counts as a band of its own, with a row for each head of each token.
  const tiles::Tiling& columns() const { return gain_.value.columns(); }
  int64_t bands_abreast() const { return x_.value->columns().count() / columns().count(); }
  int64_t bands() const { return x_.value->rows().count() * bands_abreast(); }
  tiles::TileIndex place_of(tiles::TileIndex at) const {
    return {at.row / bands_abreast(), at.row % bands_abreast() + at.column};
  }
  device::Extent extent(tiles::TileIndex at) const {
    return {x_.value->elements(place_of(at)) / columns()[at.column].count, columns()[at.column].count};
  }
  schedule::Operand<const float> read(const tiles::Matrix& matrix, tiles::TileIndex at) const {
    return matrix.read(place_of(at)).with_stride(extent(at).columns);
  }
  schedule::Operand<float> contribute(tiles::Matrix& matrix, tiles::TileIndex at) const {
    return matrix.contribute(place_of(at)).with_stride(extent(at).columns);
  }

  template <class Visitor>
  void for_each_tile(int64_t band, Visitor visitor) const {
    for (int64_t column = 0; column < columns().count(); ++column) visitor(tiles::TileIndex{band, column});
  }

  template <bool kSquares>
  void measure(int64_t band, bool is_first_pass) const {
    for_each_tile(band, [&](tiles::TileIndex at) {
      const schedule::Tile& tile = scales_[band];
      tiles::submit_kernel<MeasureRows<kSquares>>(
          x_.value->queue(), extent(at), settings(at), read(*x_.value, at),
          is_first_pass && at.column == 0 ? tile.overwrite<RowScale>(1) : tile.update<RowScale>(1));
    });
  }

  RowSettings settings(tiles::TileIndex at) const {
    return {1 / static_cast<float>(columns().length), eps_, shift_ != nullptr, at.column > 0};
  }
  schedule::Operand<const RowScale> scales(int64_t band) const { return scales_[band].read<RowScale>(1); }
  schedule::Operand<const float> gains(tiles::TileIndex at) const { return gain_.value.read({0, at.column}); }

  Variable x_;
  Parameter& gain_;
  Parameter* shift_;
  float eps_;
  std::vector<schedule::Tile> scales_;
};

Variable normalize_rows(Tape& tape, const Variable& x, Parameter& gain, Parameter* shift, float eps) {
  const bool trains_gain = tape.enlist(&gain);
  const bool trains = tape.enlist(shift) || trains_gain;
  const auto norm = std::make_shared<RowNorm>(x, gain, shift, eps);
  Variable y = tape.result(norm->forward(), x.gradient || trains);
  if (!y.gradient) return y;
  tape.record([&tape, norm, dy = y.gradient, passes_on = x.gradient != nullptr, trains] {
    if (passes_on) norm->backward_to_input(*dy);
    if (trains) norm->backward_to_weights(tape, *dy);
  });
  return y;
}

}  // namespace

Variable layer_norm(Tape& tape, const Variable& x, Parameter& gain, Parameter& shift, float eps) {
  return normalize_rows(tape, x, gain, &shift, eps);
}

Variable rms_norm(Tape& tape, const Variable& x, Parameter& gain, float eps) {
  return normalize_rows(tape, x, gain, nullptr, eps);
}

Variable rms_norm_of_heads(Tape& tape, const Variable& x, Parameter& gain, float eps) {
  const int64_t size = gain.value.columns().length;
  const tiles::Tiling& columns = x.value->columns();
  const tiles::Tiling whole_heads{columns.length, std::max(size, columns.edge / size * size)};
  return rms_norm(tape, recut(tape, x, whole_heads), gain, eps);
}

}  // namespace spillway::nn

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

  tiles::Matrix forward(tiles::Storage storage);
  void backward_to_input(const tiles::Matrix& dy) const;
  void backward_to_weights(Tape& tape, const tiles::Matrix& dy) const;

 private:
  schedule::TaskQueue& queue() const { return x_.value->queue(); }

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
  template <class T>
  schedule::Operand<T> by_heads(schedule::Operand<T> tile) const {
    return columns().length < x_.value->columns().length ? tile.with_stride(columns().length) : tile;
  }
  schedule::Operand<const float> read(const tiles::Matrix& matrix, tiles::TileIndex at) const {
    return by_heads(matrix.read(place_of(at)));
  }

  template <class Visitor>
  void for_each_tile(int64_t band, Visitor visitor) const {
    for (int64_t column = 0; column < columns().count(); ++column) visitor(tiles::TileIndex{band, column});
  }

  template <bool kSquares>
  auto measure(tiles::TileIndex at) const {
    const schedule::Tile& tile = scales_[at.row];
    const bool begins = at.column == 0 && kSquares == !shift_;
    return tiles::call<MeasureRows<kSquares>>(settings(at), read(*x_.value, at),
                                              begins ? tile.overwrite<RowScale>(1) : tile.update<RowScale>(1));
  }

  template <class Kernel, class... Part>
  void submit(tiles::TileIndex at, const tiles::Call<Kernel, Part...>& call) const {
    tiles::submit_call(queue(), Kernel::kName, extent(at), call);
  }

  RowSettings settings(tiles::TileIndex at) const {
    return {1 / static_cast<float>(columns().length), eps_, shift_ != nullptr, at.column > 0};
  }
  schedule::Operand<const RowScale> scales(int64_t band) const { return scales_[band].read<RowScale>(1); }
  schedule::Operand<const float> gains(tiles::TileIndex at) const {
    return gain_.value.read({0, at.column}).broadcast();
  }

  Variable x_;
  Parameter& gain_;
  Parameter* shift_;
  float eps_;
  std::vector<schedule::Tile> scales_;
};

// Rows that lie in one tile take one launch in each direction.

tiles::Matrix RowNorm::forward(tiles::Storage storage) {
  tiles::Matrix y = x_.value->like(storage);
  const auto normalize = [&](tiles::TileIndex at) {
    return tiles::call<NormalizeRows>(shift_ != nullptr, read(*x_.value, at), gains(at),
                                      shift_ ? shift_->value.read({0, at.column}).broadcast() : gains(at),
                                      by_heads(y.contribute(place_of(at))), scales(at.row));
  };
  for (int64_t band = 0; band < bands(); ++band) {
    const tiles::TileIndex first{band, 0};
    scales_.emplace_back(queue(), extent(first).rows * sizeof(RowScale));
    if (columns().count() > 1) {
      if (shift_) for_each_tile(band, [&](tiles::TileIndex at) { submit(at, measure<false>(at)); });
      for_each_tile(band, [&](tiles::TileIndex at) { submit(at, measure<true>(at)); });
      for_each_tile(band, [&](tiles::TileIndex at) { submit(at, normalize(at)); });
    } else if (const auto rescale = then(measure<true>(first), normalize(first)); shift_) {
      tiles::submit_call(queue(), NormalizeRows::kName, extent(first), then(measure<false>(first), rescale));
    } else {
      tiles::submit_call(queue(), NormalizeRows::kName, extent(first), rescale);
    }
  }
  return y;
}

void RowNorm::backward_to_input(const tiles::Matrix& dy) const {
  const bool accumulate = x_.gradient->is_written();
  for (int64_t band = 0; band < bands(); ++band) {
    const tiles::TileIndex first{band, 0};
    const schedule::Tile means(queue(), extent(first).rows * sizeof(Pair));
    const auto find_means = [&](tiles::TileIndex at) {
      return tiles::call<MeasureRowGradients>(settings(at), read(*x_.value, at), gains(at), read(dy, at), scales(band),
                                              at.column == 0 ? means.overwrite<Pair>(1) : means.update<Pair>(1));
    };
    const auto add_gradient = [&](tiles::TileIndex at) {
      return tiles::call<AddLayerNormGradient>(device::NoSettings(), read(*x_.value, at), gains(at), read(dy, at),
                                               by_heads(x_.gradient->contribute(place_of(at))).adding(accumulate),
                                               scales(band), means.read<Pair>(1));
    };
    if (columns().count() > 1) {
      for_each_tile(band, [&](tiles::TileIndex at) { submit(at, find_means(at)); });
      for_each_tile(band, [&](tiles::TileIndex at) { submit(at, add_gradient(at)); });
    } else {
      tiles::submit_call(queue(), AddLayerNormGradient::kName, extent(first),
                         then(find_means(first), add_gradient(first)));
    }
  }
}

void RowNorm::backward_to_weights(Tape& tape, const tiles::Matrix& dy) const {
  for (int64_t tile = 0; tile < columns().count(); ++tile) {
    NormGradients gradients(queue(), shift_ && !shift_->frozen ? shift_ : nullptr, gain_.frozen ? nullptr : &gain_,
                            tile, columns()[tile].count);
    for (int64_t band = bands() - 1; band >= 0; --band) {
      const tiles::TileIndex at{band, tile};
      sum_columns(queue(), extent(at),
                  tiles::call<LayerNormTerms>(device::NoSettings(), read(*x_.value, at), read(dy, at), scales(band)),
                  gradients.of_shift(), gradients.of_gain());
    }
    gradients.hand_over(tape);
  }
}

tiles::Storage usual_storage(const Variable& x) { return tiles::storage_for(x.value->queue().precision()); }

Variable normalize_rows(Tape& tape, const Variable& x, Parameter& gain, Parameter* shift, float eps,
                        tiles::Storage storage) {
  const bool trains_gain = tape.enlist(&gain);
  const bool trains = tape.enlist(shift) || trains_gain;
  const auto norm = std::make_shared<RowNorm>(x, gain, shift, eps);
  Variable y = tape.result(norm->forward(storage), x.gradient || trains);
  if (!y.gradient) return y;
  tape.record([&tape, norm, dy = y.gradient, passes_on = x.gradient != nullptr, trains] {
    if (passes_on) norm->backward_to_input(*dy);
    if (trains) norm->backward_to_weights(tape, *dy);
  });
  return y;
}

}  // namespace

Variable layer_norm(Tape& tape, const Variable& x, Parameter& gain, Parameter& shift, float eps) {
  return normalize_rows(tape, x, gain, &shift, eps, usual_storage(x));
}

Variable rms_norm(Tape& tape, const Variable& x, Parameter& gain, float eps) {
  return normalize_rows(tape, x, gain, nullptr, eps, usual_storage(x));
}

Variable rms_norm_of_heads(Tape& tape, const Variable& x, Parameter& gain, float eps) {
  const int64_t size = gain.value.columns().length;
  const tiles::Tiling& columns = x.value->columns();
  const tiles::Tiling whole_heads{columns.length, std::max(size, columns.edge / size * size)};
  // Padding would come between the heads of one token and those of the next.
  const tiles::Storage storage =
      device::padded_stride(size, ElementType::bf16) == size ? usual_storage(x) : tiles::Storage::dense;
  return normalize_rows(tape, recut(tape, x, whole_heads, storage), gain, nullptr, eps, storage);
}

}  // namespace spillway::nn

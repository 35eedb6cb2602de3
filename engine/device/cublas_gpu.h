// What a GPU does round cuBLAS. It needs no CUDA, so any build can plan for a card.
#pragma once

#include "engine/device/gpu.h"
#include "engine/device/staging.h"
#include "engine/device/unfolding.h"

namespace spillway::device {

/// A card whose products are cuBLAS's. Work names each shape before it multiplies, so a job that has named none
/// needs neither the library nor its workspace.
class CublasGpu : public Gpu {
 public:
  /// The workspace that cuBLAS recommends. It never follows the budget, since it affects the order of sums.
  size_t library_bytes() const final {
    if (!multiplies_) return 0;
    return info().capability >= 90 ? 32 * kMiB : 4 * kMiB;
  }

  size_t matmul_workspace(const MatmulShape& shape) final {
    multiplies_ = true;
    MatmulShape plain = shape;
    return Staging(plain, terms_for(shape)).bytes();
  }

  void matmul(const MatmulShape& shape, const Arrays& arrays) final {
    MatmulShape plain = shape;
    const Staging staging(plain, terms_for(shape));
    if (!accelerates(shape.precision)) plain.precision = Precision::f32;
    const Arrays staged = staging.begin(*this, arrays);
    staging.end(*this, staged, arrays, multiply(plain, staged));
  }

  size_t convolution_workspace(const ConvolutionShape& shape) final { return unfolding_workspace(*this, shape); }
  void convolve(const ConvolutionShape& shape, const Arrays& arrays) final { convolve_unfolded(*this, shape, arrays); }

 private:
  /// Returns whether it has applied the shape's epilogue too.
  virtual bool multiply(const MatmulShape& shape, const Arrays& arrays) = 0;

  Staging::Terms terms_for(const MatmulShape& shape) const {
    if (shape.precision == Precision::f32 || !accelerates(shape.precision)) return {};
    return {.reads_narrow = true, .writes_narrow = true, .rows = RowSpacing::padded};
  }

  bool multiplies_ = false;
};

}  // namespace spillway::device

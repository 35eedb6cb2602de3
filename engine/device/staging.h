// Libraries do not take every operand as it is kept. Those that they cannot take go through copies in the workspace.
#pragma once

#include "engine/device/device.h"
#include "engine/device/view.h"

namespace spillway::device {

enum class RowSpacing : uint8_t { any, dense, padded };

/// Writes `sums` to `result` by way of an epilogue other than `none`. They may be the same array.
void apply_epilogue(Device& device, Epilogue epilogue, Extent extent, Floats sums, Floats bias, Floats result,
                    Floats before);

class Staging {
 public:
  /// What the library can do.
  struct Terms {
    bool reads_narrow = false;
    bool writes_narrow = false;
    RowSpacing rows = RowSpacing::any;
  };

  /// These change `shape` into what the library is to be asked for.
  Staging(MatmulShape& shape, Terms terms);
  Staging(ConvolutionShape& shape, Terms terms);

  /// At the start of the workspace.
  size_t bytes() const { return a_.bytes() + b_.bytes() + c_.bytes(); }

  /// Copies the factors, and returns the arrays for the library.
  Arrays begin(Device& device, const Arrays& given) const;
  /// Delivers the result, and applies the epilogue unless the library `has_epilogue`.
  void end(Device& device, const Arrays& staged, const Arrays& given, bool has_epilogue = false) const;

 private:
  /// A batch of matrices as they are kept, and as the library sees them.
  struct Detour {
    Detour(int64_t matrices, Extent used, const MatmulOperand& operand, bool may_be_narrow, RowSpacing spacing);

    bool is_needed() const { return seen != kept; }
    size_t bytes() const;
    void copy(Device& device, const void* from, void* to, bool returns, bool adds) const;

    int64_t batch;
    Extent stored;
    MatmulOperand kept;
    MatmulOperand seen;
  };

  static Detour detour_for(const ConvolutionShape& shape, ConvolutionPass writer, Terms terms);

  Detour a_;
  Detour b_;
  Detour c_;
  bool accumulate_;
  Epilogue epilogue_ = Epilogue::none;
};

}  // namespace spillway::device

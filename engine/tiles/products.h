// Tasks that multiply tiles.
#pragma once

#include <optional>

#include "engine/tiles/matrix.h"

namespace spillway::tiles {

/// One tile as a factor of a product.
struct Factor {
  const Matrix& matrix;
  TileIndex at;
  bool transposed = false;
};

/// What the last product of a tile does as well.
struct Ending {
  device::Epilogue epilogue = device::Epilogue::none;
  std::optional<schedule::Operand<const float>> bias{};
  std::optional<schedule::Operand<float>> before{};  ///< See `device::Arrays`.
};

/// The task that multiplies two tiles, for layers and expressions alike.
void submit_product(schedule::TaskQueue& queue, const char* name, const device::MatmulShape& shape,
                    schedule::Operand<const std::byte> a, schedule::Operand<const std::byte> b,
                    schedule::Operand<std::byte> c, const Ending& ending = {});

/// Adds the product to a tile of `sum`, which counts as zero if it is unwritten. It has the queue's precision unless it
/// is given another.
void add_product(const char* name, const Factor& a, const Factor& b, Matrix& sum, TileIndex at,
                 const Ending& ending = {}, std::optional<device::Precision> precision = std::nullopt);

/// Adds to a matrix what takes several products for each tile. If the matrix is in bf16, they are summed in floats
/// beside it, so that each number is rounded once.
class ProductSums {
 public:
  ProductSums(Matrix& result, int64_t parts) : result_(result) {
    if (result.is_narrow() && parts > 1) wide_ = result.like(Storage::dense);
  }

  /// Where the products go.
  Matrix& target() { return wide_ ? *wide_ : result_; }
  bool is_beside() const { return wide_.has_value(); }

  /// Follows a tile's last product. Only sums that are beside the result take an `ending`.
  void finish(TileIndex at, const Ending& ending = {});

 private:
  Matrix& result_;
  std::optional<Matrix> wide_;
};

}  // namespace spillway::tiles

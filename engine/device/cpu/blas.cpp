// Products in double, which oneDNN lacks.
#include <blis.h>

#include "engine/core/shape.h"
#include "engine/core/units.h"
#include "engine/device/cpu/primitive.h"
#include "engine/device/cpu/threads.h"

namespace spillway::device::cpu {
namespace {

/// BLIS stays on one thread, and each of the device's takes a rectangle of the result.
class DoubleMatmul final : public Primitive {
 public:
  DoubleMatmul(const MatmulShape& shape, int threads) : shape_(shape) {
    constexpr int64_t kLeastEdge = 96;  // Below it, packing the factors would take as long as multiplying them.
    across_ = std::clamp<int64_t>(shape.n / kLeastEdge, 1, threads);
    down_ = std::clamp<int64_t>(shape.m / kLeastEdge, 1, threads / across_);
  }

  size_t workspace_bytes() const override { return 0; }
  bool packs_on_heap() const override { return true; }

  void run(const Arrays& arrays) override {
    const auto part = [](int64_t length, int64_t parts, int64_t number) {
      return Range{length * number / parts, length * (number + 1) / parts - length * number / parts};
    };
    share_out(down_ * across_, static_cast<int64_t>(shape_.operations()), [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number)
        multiply(arrays, part(shape_.m, down_, number / across_), part(shape_.n, across_, number % across_));
    });
  }

 private:
  struct Strided {
    Strided(const void* first, const MatmulOperand& layout, int64_t row, int64_t column)
        : down(layout.transposed ? 1 : layout.stride),
          across(layout.transposed ? layout.stride : 1),
          data(static_cast<double*>(const_cast<void*>(first)) + row * down + column * across) {}

    int64_t down;
    int64_t across;
    double* data;
  };

  void multiply(const Arrays& arrays, Range rows, Range columns) const {
    const Strided a(arrays.a, shape_.a, rows.first, 0);
    const Strided b(arrays.b, shape_.b, 0, columns.first);
    const Strided c(arrays.c, shape_.c, rows.first, columns.first);
    double one = 1;
    double kept = shape_.accumulate ? 1 : 0;
    rntm_t settings;
    bli_rntm_init_from_global(&settings);
    bli_rntm_set_num_threads(1, &settings);
    bli_dgemm_ex(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, rows.count, columns.count, shape_.k, &one, a.data, a.down,
                 a.across, b.data, b.down, b.across, &kept, c.data, c.down, c.across, nullptr, &settings);
  }

  MatmulShape shape_;
  int64_t across_;
  int64_t down_;
};

}  // namespace

std::unique_ptr<Primitive> prepare_in_double(const MatmulShape& shape, int threads) {
  return std::make_unique<DoubleMatmul>(shape, threads);
}

}  // namespace spillway::device::cpu

// What cuBLAS and cuBLASLt have in common.
#pragma once

#include <cublas_v2.h>
#include <dlfcn.h>

#include <limits>

#include "engine/core/refusal.h"
#include "engine/device/device.h"

namespace spillway::device::cuda {

class BlasLibrary {
 public:
  explicit BlasLibrary(const char* name)
      : library_(dlopen(fmt::format("lib{}.so.{}", name, CUBLAS_VER_MAJOR).c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_) return;
    throw Error(
        fmt::format("cuBLAS could not be loaded ({}); install it, or add its folder to LD_LIBRARY_PATH", dlerror()));
  }

  template <class Function>
  Function* find(const char* name) const {
    if (void* symbol = dlsym(library_, name)) return reinterpret_cast<Function*>(symbol);
    throw Error(fmt::format("the cuBLAS that was found lacks {}; install a complete CUDA toolkit", name));
  }

 private:
  void* library_;
};

inline int to_int(int64_t size) {
  if (size > std::numeric_limits<int>::max()) refuse("a tile is too large for cuBLAS; lower ``tile``");
  return static_cast<int>(size);
}

inline cublasOperation_t operation_of(const MatmulOperand& operand) {
  return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

inline cudaDataType data_type(const MatmulOperand& operand) {
  if (operand.type == ElementType::f64) return CUDA_R_64F;
  return operand.is_narrow() ? CUDA_R_16BF : CUDA_R_32F;
}

inline cublasComputeType_t compute_type(const MatmulShape& shape) {
  if (shape.c.type == ElementType::f64) return CUBLAS_COMPUTE_64F;
  return shape.precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

/// BLAS's alpha and beta, in the type of the sums.
struct Weights {
  explicit Weights(const MatmulShape& shape) {
    static constexpr std::array<float, 2> kFloats{0, 1};
    static constexpr std::array<double, 2> kDoubles{0, 1};
    const auto number = [&](bool one) -> const void* {
      if (shape.c.type == ElementType::f64) return &kDoubles[one];
      return &kFloats[one];
    };
    of_product = number(true);
    of_old = number(shape.accumulate);
  }

  const void* of_product;
  const void* of_old;
};

}  // namespace spillway::device::cuda

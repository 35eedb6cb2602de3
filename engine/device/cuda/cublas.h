#pragma once

#include "engine/device/cuda/cublas_lt.h"

struct cublasContext;

namespace spillway::device::cuda {

/// cuBLAS, loaded only for a job that multiplies: linking it would cost every start hundreds of megabytes.
class Cublas {
 public:
  Cublas(cudaStream_t stream, size_t workspace_bytes);

  /// Returns whether it has applied the shape's epilogue too.
  bool multiply(const MatmulShape& shape, const Arrays& arrays);

 private:
  struct Destroyer {
    void operator()(cublasContext* handle) const noexcept;
  };

  cublasContext* start() const;

  DeviceBuffer workspace_;
  std::unique_ptr<cublasContext, Destroyer> handle_;
  CublasLt lt_;
};

}  // namespace spillway::device::cuda

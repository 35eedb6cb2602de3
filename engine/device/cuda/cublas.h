#pragma once

#include "engine/device/cuda/runtime.h"
#include "engine/device/device.h"

struct cublasContext;

namespace spillway::cuda {

/// cuBLAS, loaded only when a GPU is opened: linking it would cost every start hundreds of megabytes.
class Cublas {
 public:
  Cublas(cudaStream_t stream, size_t workspace_bytes);

  void allow_tf32();
  void multiply(const MatmulShape& shape, const float* a, const float* b, float* c);

 private:
  struct Destroyer {
    void operator()(cublasContext* handle) const noexcept;
  };

  DeviceBuffer workspace_;
  std::unique_ptr<cublasContext, Destroyer> handle_;
};

}  // namespace spillway::cuda

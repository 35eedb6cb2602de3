#pragma once

#include <map>

#include "engine/device/cuda/runtime.h"
#include "engine/device/device.h"

struct cublasContext;

namespace spillway::device::cuda {

/// Products that add their bias and apply their activation as they store their result.
class CublasLt {
 public:
  /// It borrows all that cuBLAS has, whose handle holds one of cuBLASLt's.
  CublasLt(cublasContext* handle, cudaStream_t stream, void* workspace, size_t workspace_bytes)
      : handle_(handle), stream_(stream), workspace_(workspace), workspace_bytes_(workspace_bytes) {}

  /// Does nothing and returns false where the library has no algorithm.
  bool multiply(const MatmulShape& shape, const Arrays& arrays);

 private:
  struct Plan;

  cublasContext* handle_;
  cudaStream_t stream_;
  void* workspace_;
  size_t workspace_bytes_;
  std::map<MatmulShape, std::shared_ptr<Plan>> plans_;
};

}  // namespace spillway::device::cuda

#pragma once

#include <map>

#include "engine/device/cuda/runtime.h"
#include "engine/device/device.h"

struct cublasLtContext;

namespace spillway::device::cuda {

/// Products that add their bias and apply their activation as they store their result.
class CublasLt {
 public:
  /// The workspace may be shared with other work of the same stream.
  CublasLt(cudaStream_t stream, void* workspace, size_t workspace_bytes);

  /// Does nothing and returns false where the library has no algorithm.
  bool multiply(const MatmulShape& shape, const Arrays& arrays);

 private:
  struct Plan;

  cudaStream_t stream_;
  void* workspace_;
  size_t workspace_bytes_;
  std::shared_ptr<cublasLtContext> handle_;
  std::map<MatmulShape, std::shared_ptr<Plan>> plans_;
};

}  // namespace spillway::device::cuda

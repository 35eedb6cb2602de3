#include "engine/device/cuda/cublas.h"

#include <cublas_v2.h>

#include "engine/device/cuda/blas_library.h"

namespace spillway::device::cuda {
namespace {

// The header overloads these two for C++, so `decltype` cannot name them.
using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                            const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                            cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
using BatchedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                   const void*, cudaDataType, int, long long, const void*, cudaDataType, int, long long,
                                   const void*, void*, cudaDataType, int, long long, int, cublasComputeType_t,
                                   cublasGemmAlgo_t);
static_assert(requires(Gemm * one, BatchedGemm* many) {
  one = &cublasGemmEx;
  many = &cublasGemmStridedBatchedEx;
});

struct Api {
  BlasLibrary library{"cublas"};
  decltype(&cublasCreate_v2) create = library.find<decltype(cublasCreate_v2)>("cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = library.find<decltype(cublasDestroy_v2)>("cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream = library.find<decltype(cublasSetStream_v2)>("cublasSetStream_v2");
  decltype(&cublasSetWorkspace_v2) set_workspace =
      library.find<decltype(cublasSetWorkspace_v2)>("cublasSetWorkspace_v2");
  decltype(&cublasSetMathMode) set_mode = library.find<decltype(cublasSetMathMode)>("cublasSetMathMode");
  Gemm* gemm = library.find<Gemm>("cublasGemmEx");
  BatchedGemm* batched_gemm = library.find<BatchedGemm>("cublasGemmStridedBatchedEx");
  decltype(&cublasGetStatusString) describe = library.find<decltype(cublasGetStatusString)>("cublasGetStatusString");
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check_cublas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(fmt::format("cuBLAS failed while {}: {}; check the card and its free memory with nvidia-smi", action,
                          api().describe(status)));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): where there is a handle, the library has been loaded.
void Cublas::Destroyer::operator()(cublasContext* handle) const noexcept { api().destroy(handle); }

cublasContext* Cublas::start() const {
  if (!workspace_) fail(cudaErrorMemoryAllocation, "starting cuBLAS");
  cublasHandle_t handle = nullptr;
  check_cublas(api().create(&handle), "starting");
  return handle;
}

Cublas::Cublas(cudaStream_t stream, size_t workspace_bytes)
    : workspace_(try_allocate(workspace_bytes, false)),
      handle_(start()),
      lt_(handle_.get(), stream, workspace_.get(), workspace_bytes) {
  cublasHandle_t handle = handle_.get();
  check_cublas(api().set_stream(handle, stream), "starting");  // First, since it forgets the workspace.
  check_cublas(api().set_workspace(handle, workspace_.get(), workspace_bytes), "starting");
  check_cublas(api().set_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "starting");
}

bool Cublas::multiply(const MatmulShape& shape, const Arrays& arrays) {
  if (shape.epilogue != Epilogue::none && lt_.multiply(shape, arrays)) return true;
  const Weights weights(shape);
  // cuBLAS is column-major, so it computes the transpose of C from the operands in the other order.
  const auto call = [&](auto* function, auto... operands) {
    return function(handle_.get(), operation_of(shape.b), operation_of(shape.a), to_int(shape.n), to_int(shape.m),
                    to_int(shape.k), weights.of_product, operands..., compute_type(shape), CUBLAS_GEMM_DEFAULT);
  };
  const cudaDataType factors = data_type(shape.a);
  const cudaDataType result = data_type(shape.c);
  const cublasStatus_t status =
      shape.batch == 1 ? call(api().gemm, arrays.b, factors, to_int(shape.b.stride), arrays.a, factors,
                              to_int(shape.a.stride), weights.of_old, arrays.c, result, to_int(shape.c.stride))
                       : call(api().batched_gemm, arrays.b, factors, to_int(shape.b.stride), shape.b.batch_stride,
                              arrays.a, factors, to_int(shape.a.stride), shape.a.batch_stride, weights.of_old, arrays.c,
                              result, to_int(shape.c.stride), shape.c.batch_stride, to_int(shape.batch));
  check_cublas(status, "multiplying matrices");
  return false;
}

}  // namespace spillway::device::cuda

#include "engine/device/cuda/cublas.h"

#include <cublas_v2.h>
#include <dlfcn.h>

#include <limits>

#include "engine/core/refusal.h"

namespace spillway::device::cuda {
namespace {

void* load_library() {
  const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  throw Error(
      fmt::format("cuBLAS could not be loaded ({}); install it, or add its folder to LD_LIBRARY_PATH", dlerror()));
}

template <class Function>
Function* find(void* library, const char* name) {
  if (void* symbol = dlsym(library, name)) return reinterpret_cast<Function*>(symbol);
  throw Error(fmt::format("the cuBLAS that was found lacks {}; install a complete CUDA toolkit", name));
}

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
  void* library = load_library();
  decltype(&cublasCreate_v2) create = find<decltype(cublasCreate_v2)>(library, "cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = find<decltype(cublasDestroy_v2)>(library, "cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream = find<decltype(cublasSetStream_v2)>(library, "cublasSetStream_v2");
  decltype(&cublasSetWorkspace_v2) set_workspace =
      find<decltype(cublasSetWorkspace_v2)>(library, "cublasSetWorkspace_v2");
  Gemm* gemm = find<Gemm>(library, "cublasGemmEx");
  BatchedGemm* batched_gemm = find<BatchedGemm>(library, "cublasGemmStridedBatchedEx");
  decltype(&cublasGetStatusString) describe = find<decltype(cublasGetStatusString)>(library, "cublasGetStatusString");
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

int to_int(int64_t size) {
  if (size > std::numeric_limits<int>::max()) refuse("a tile is too large for cuBLAS; lower ``tile``");
  return static_cast<int>(size);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): where there is a handle, the library has been loaded.
void Cublas::Destroyer::operator()(cublasContext* handle) const noexcept { api().destroy(handle); }

Cublas::Cublas(cudaStream_t stream, size_t workspace_bytes) : workspace_(try_allocate(workspace_bytes, false)) {
  if (!workspace_) fail(cudaErrorMemoryAllocation, "starting cuBLAS");
  cublasHandle_t handle = nullptr;
  check_cublas(api().create(&handle), "starting");
  handle_.reset(handle);
  check_cublas(api().set_stream(handle, stream), "starting");  // First, since it forgets the workspace.
  check_cublas(api().set_workspace(handle, workspace_.get(), workspace_bytes), "starting");
}

void Cublas::multiply(const MatmulShape& shape, bool narrow, const void* a, const void* b, float* c) {
  const float one = 1;
  const float kept = shape.accumulate ? 1 : 0;
  const auto operation = [](const MatmulOperand& operand) { return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const cudaDataType factors = narrow ? CUDA_R_16BF : CUDA_R_32F;
  const cublasComputeType_t sums =
      shape.precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  // cuBLAS is column-major, so it computes the transpose of C from the operands in the other order.
  const auto call = [&](auto* function, auto... operands) {
    return function(handle_.get(), operation(shape.b), operation(shape.a), to_int(shape.n), to_int(shape.m),
                    to_int(shape.k), &one, operands..., sums, CUBLAS_GEMM_DEFAULT);
  };
  const cublasStatus_t status =
      shape.batch == 1 ? call(api().gemm, b, factors, to_int(shape.b.stride), a, factors, to_int(shape.a.stride), &kept,
                              c, CUDA_R_32F, to_int(shape.c.stride))
                       : call(api().batched_gemm, b, factors, to_int(shape.b.stride), shape.b.batch_stride, a, factors,
                              to_int(shape.a.stride), shape.a.batch_stride, &kept, c, CUDA_R_32F,
                              to_int(shape.c.stride), shape.c.batch_stride, to_int(shape.batch));
  check_cublas(status, "multiplying matrices");
}

}  // namespace spillway::device::cuda

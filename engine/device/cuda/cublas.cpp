#include "engine/device/cuda/cublas.h"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <limits>

#include "engine/core/error.h"

namespace spillway::cuda {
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

struct Api {
  void* library = load_library();
  decltype(&cublasCreate_v2) create = find<decltype(cublasCreate_v2)>(library, "cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = find<decltype(cublasDestroy_v2)>(library, "cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream = find<decltype(cublasSetStream_v2)>(library, "cublasSetStream_v2");
  decltype(&cublasSetWorkspace_v2) set_workspace =
      find<decltype(cublasSetWorkspace_v2)>(library, "cublasSetWorkspace_v2");
  decltype(&cublasSgemm_v2) sgemm = find<decltype(cublasSgemm_v2)>(library, "cublasSgemm_v2");
  decltype(&cublasSgemmStridedBatched) sgemm_batch =
      find<decltype(cublasSgemmStridedBatched)>(library, "cublasSgemmStridedBatched");
  decltype(&cublasSetMathMode) set_math_mode = find<decltype(cublasSetMathMode)>(library, "cublasSetMathMode");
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

int narrow(int64_t size) {
  if (size > std::numeric_limits<int>::max()) throw InputError("a tile is too large for cuBLAS; lower --tile");
  return static_cast<int>(size);
}

}  // namespace

void Cublas::Destroyer::operator()(cublasContext* handle) const noexcept { api().destroy(handle); }

Cublas::Cublas(cudaStream_t stream, size_t workspace_bytes) : workspace_(try_allocate(workspace_bytes, false)) {
  if (!workspace_) fail(cudaErrorMemoryAllocation, "starting cuBLAS");
  cublasHandle_t handle = nullptr;
  check_cublas(api().create(&handle), "starting");
  handle_.reset(handle);
  check_cublas(api().set_stream(handle, stream), "starting");  // First, since it forgets the workspace.
  check_cublas(api().set_workspace(handle, workspace_.get(), workspace_bytes), "starting");
}

void Cublas::allow_tf32() {
  check_cublas(api().set_math_mode(handle_.get(), CUBLAS_TF32_TENSOR_OP_MATH), "choosing TF32");
}

void Cublas::multiply(const MatmulShape& shape, const float* a, const float* b, float* c) {
  const float one = 1;
  const float kept = shape.accumulate ? 1 : 0;
  const auto operation = [](const MatmulOperand& operand) { return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  // cuBLAS is column-major, so it computes the transpose of C from the operands in the other order.
  const cublasStatus_t status =
      shape.batch == 1 ? api().sgemm(handle_.get(), operation(shape.b), operation(shape.a), narrow(shape.n),
                                     narrow(shape.m), narrow(shape.k), &one, b, narrow(shape.b.stride), a,
                                     narrow(shape.a.stride), &kept, c, narrow(shape.c.stride))
                       : api().sgemm_batch(handle_.get(), operation(shape.b), operation(shape.a), narrow(shape.n),
                                           narrow(shape.m), narrow(shape.k), &one, b, narrow(shape.b.stride),
                                           shape.b.batch_stride, a, narrow(shape.a.stride), shape.a.batch_stride, &kept,
                                           c, narrow(shape.c.stride), shape.c.batch_stride, narrow(shape.batch));
  check_cublas(status, "multiplying matrices");
}

}  // namespace spillway::cuda

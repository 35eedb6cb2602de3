#include "engine/device/cuda/cublas_lt.h"

#include <cublasLt.h>

#include "engine/device/cuda/blas_library.h"

namespace spillway::device::cuda {
namespace {

struct LtApi {
  BlasLibrary library{"cublasLt"};
  decltype(&cublasLtGetStatusString) describe =
      library.find<decltype(cublasLtGetStatusString)>("cublasLtGetStatusString");
  decltype(&cublasLtMatmulDescInit_internal) init_product =
      library.find<decltype(cublasLtMatmulDescInit_internal)>("cublasLtMatmulDescInit_internal");
  decltype(&cublasLtMatmulDescSetAttribute) set_product =
      library.find<decltype(cublasLtMatmulDescSetAttribute)>("cublasLtMatmulDescSetAttribute");
  decltype(&cublasLtMatrixLayoutInit_internal) init_layout =
      library.find<decltype(cublasLtMatrixLayoutInit_internal)>("cublasLtMatrixLayoutInit_internal");
  decltype(&cublasLtMatmulPreferenceInit_internal) init_preference =
      library.find<decltype(cublasLtMatmulPreferenceInit_internal)>("cublasLtMatmulPreferenceInit_internal");
  decltype(&cublasLtMatmulPreferenceSetAttribute) set_preference =
      library.find<decltype(cublasLtMatmulPreferenceSetAttribute)>("cublasLtMatmulPreferenceSetAttribute");
  decltype(&cublasLtMatmulAlgoGetHeuristic) choose =
      library.find<decltype(cublasLtMatmulAlgoGetHeuristic)>("cublasLtMatmulAlgoGetHeuristic");
  decltype(&cublasLtMatmul) multiply = library.find<decltype(cublasLtMatmul)>("cublasLtMatmul");
};

const LtApi& lt() {
  static const LtApi loaded;
  return loaded;
}

void check_lt(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(
      fmt::format("cuBLASLt failed: {}; check the card and its free memory with nvidia-smi", lt().describe(status)));
}

cublasLtMatrixLayoutOpaque_t layout_of(const MatmulOperand& operand, int64_t rows, int64_t columns) {
  cublasLtMatrixLayoutOpaque_t layout{};
  if (operand.transposed) std::swap(rows, columns);
  check_lt(lt().init_layout(&layout, sizeof layout, data_type(operand), columns, rows, operand.stride));
  return layout;
}

}  // namespace

/// cuBLAS is column-major, so it computes the transpose of C from the operands in the other order.
struct CublasLt::Plan {
  explicit Plan(const MatmulShape& shape)
      : a(layout_of(shape.a, shape.m, shape.k)),
        b(layout_of(shape.b, shape.k, shape.n)),
        c(layout_of(shape.c, shape.m, shape.n)) {
    constexpr std::array kEpilogues{CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS,
                                    CUBLASLT_EPILOGUE_GELU_AUX_BIAS};
    check_lt(lt().init_product(&product, sizeof product, compute_type(shape), CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, operation_of(shape.b));
    set(CUBLASLT_MATMUL_DESC_TRANSB, operation_of(shape.a));
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, kEpilogues[static_cast<size_t>(shape.epilogue)]);
    if (shape.epilogue == Epilogue::gelu_tanh) set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, shape.c.stride);
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, const Value& value) {
    check_lt(lt().set_product(&product, attribute, static_cast<const void*>(&value), sizeof(Value)));
  }

  void choose_algorithm(cublasLtHandle_t handle, uint64_t workspace_bytes) {
    cublasLtMatmulPreferenceOpaque_t preference{};
    check_lt(lt().init_preference(&preference, sizeof preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_lt(lt().set_preference(&preference, attribute, &value, sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    int found = 0;
    const cublasStatus_t status = lt().choose(handle, &product, &b, &a, &c, &c, &preference, 1, &chosen, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check_lt(status);
    has_algorithm = status == CUBLAS_STATUS_SUCCESS && found > 0;
  }

  cublasLtMatrixLayoutOpaque_t a;
  cublasLtMatrixLayoutOpaque_t b;
  cublasLtMatrixLayoutOpaque_t c;
  cublasLtMatmulDescOpaque_t product{};
  cublasLtMatmulHeuristicResult_t chosen{};
  bool has_algorithm = false;
};

// A product with an epilogue has whole tiles for operands, so their addresses are as aligned as any algorithm wants.
bool CublasLt::multiply(const MatmulShape& shape, const Arrays& arrays) {
  constexpr int64_t kStrideOfGelu = 8;
  if (shape.epilogue == Epilogue::gelu_tanh && shape.c.stride % kStrideOfGelu != 0) return false;
  auto* const handle = reinterpret_cast<cublasLtHandle_t>(handle_);
  std::shared_ptr<Plan>& plan = plans_[shape];
  const bool is_new = !plan;
  if (is_new) plan = std::make_shared<Plan>(shape);
  plan->set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, arrays.bias);
  if (arrays.before) plan->set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, arrays.before);
  if (is_new) plan->choose_algorithm(handle, workspace_bytes_);
  if (!plan->has_algorithm) return false;
  const Weights weights(shape);
  check_lt(lt().multiply(handle, &plan->product, weights.of_product, arrays.b, &plan->b, arrays.a, &plan->a,
                         weights.of_old, arrays.c, &plan->c, arrays.c, &plan->c, &plan->chosen.algo, workspace_,
                         workspace_bytes_, stream_));
  return true;
}

}  // namespace spillway::device::cuda

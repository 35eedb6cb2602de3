#include <omp.h>

#include <array>
#include <string_view>

#include "engine/device/cpu/onednn.h"
#include "engine/device/cpu/primitive.h"

namespace spillway::device::cpu {
namespace {

dnnl::memory::desc describe(int64_t batch, int64_t rows, int64_t columns, const MatmulOperand& operand) {
  Dims lengths{rows, columns};
  Dims strides = operand.transposed ? Dims{1, operand.stride} : Dims{operand.stride, 1};
  if (batch > 1) {
    lengths.insert(lengths.begin(), batch);
    strides.insert(strides.begin(), operand.batch_stride);
  }
  return {lengths, data_type(operand.type), strides};
}

dnnl::matmul::primitive_desc plan(const MatmulShape& shape) {
  const dnnl::primitive_attr attributes = attributes_for(shape.accumulate);
  const auto a = describe(shape.batch, shape.m, shape.k, shape.a);
  const auto b = describe(shape.batch, shape.k, shape.n, shape.b);
  const auto c = describe(shape.batch, shape.m, shape.n, shape.c);
#if DNNL_VERSION_MAJOR >= 3
  dnnl::matmul::primitive_desc chosen(cpu_engine(), a, b, c, attributes);
  // The brgemm kernels of oneDNN 3.7 ignore the gaps in a first factor of one row, and in a result of one column.
  const bool has_vector_with_gaps = (shape.m == 1 && shape.k > 1 && shape.a.transposed && shape.a.stride > 1) ||
                                    (shape.n == 1 && shape.m > 1 && shape.c.stride > 1);
  while (has_vector_with_gaps && std::string_view(chosen.impl_info_str()).starts_with("brg")) {
    if (!chosen.next_impl()) throw dnnl::error(dnnl_unimplemented, "oneDNN has no product for a vector with gaps");
  }
  return chosen;
#else
  return {dnnl::matmul::desc(a, b, c), attributes, cpu_engine()};
#endif
}

/// While it lives, oneDNN sees one thread if a product is so small that sharing it would cost as much as it saves.
class ThreadsForProduct {
 public:
  explicit ThreadsForProduct(double operations) {
    constexpr double kLeastShared = 2e6;
    if (operations < kLeastShared) omp_set_num_threads(1);
  }
  ThreadsForProduct(const ThreadsForProduct&) = delete;
  ThreadsForProduct& operator=(const ThreadsForProduct&) = delete;
  ~ThreadsForProduct() { omp_set_num_threads(all_); }

 private:
  int all_ = omp_get_max_threads();
};

class PrimitiveMatmul final : public Primitive {
 public:
  PrimitiveMatmul(const dnnl::matmul::primitive_desc& plan, double operations)
      : operations_(operations),
        primitive_(plan),
        stream_(cpu_engine()),
        workspace_bytes_(plan.scratchpad_desc().get_size()),
        packs_on_heap_(std::string_view(plan.impl_info_str()).starts_with("gemm")),
        operands_{unbound(plan.src_desc()), unbound(plan.weights_desc()), unbound(plan.dst_desc()),
                  unbound(plan.scratchpad_desc())} {}

  size_t workspace_bytes() const override { return workspace_bytes_; }
  bool packs_on_heap() const override { return packs_on_heap_; }

  void run(const Arrays& arrays) override {
    constexpr std::array kRoles{DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    const std::array<void*, 4> addresses{const_cast<void*>(arrays.a), const_cast<void*>(arrays.b), arrays.c,
                                         arrays.workspace};
    std::array<dnnl_exec_arg_t, 4> arguments{};
    for (size_t i = 0; i < arguments.size(); ++i) {
      operands_[i].set_data_handle(addresses[i]);
      arguments[i] = {kRoles[i], operands_[i].get()};
    }
    const ThreadsForProduct threads(operations_);
    // The C call spares the hash map that the C++ one builds, which shows in small products.
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream_.get(), 4, arguments.data()),
                            "oneDNN could not multiply two matrices");
  }

 private:
  static dnnl::memory unbound(const dnnl::memory::desc& layout) { return {layout, cpu_engine(), DNNL_MEMORY_NONE}; }

  double operations_;
  dnnl::matmul primitive_;
  dnnl::stream stream_;
  size_t workspace_bytes_;
  bool packs_on_heap_;
  std::array<dnnl::memory, 4> operands_;
};

}  // namespace

bool multiplies_bf16() {
  constexpr auto kNeeded = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  static const bool multiplies = (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & kNeeded) == kNeeded;
  return multiplies;
}

std::unique_ptr<Primitive> prepare(const MatmulShape& shape) {
  if (shape.c.type == ElementType::f64) return prepare_in_double(shape, omp_get_max_threads());
  const ThreadsForProduct threads(shape.operations());
  return std::make_unique<PrimitiveMatmul>(plan(shape), shape.operations());
}

}  // namespace spillway::device::cpu

#include "engine/device/cpu/cpu_device.h"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <cfenv>
#include <map>
#include <optional>
#include <utility>
#include <variant>

#include "engine/core/random.h"
#include "engine/device/cpu/primitive.h"
#include "engine/device/cpu/threads.h"
#include "engine/device/staging.h"
#include "engine/device/unfolding.h"

namespace spillway::device {
namespace {

/// oneDNN allocates aligned buffers for each product, and glibc before 2.38 leaves up to 120 MiB of holes between them
/// that it never uses again. So the holes go back to the system once so many pages are new.
class HeapTrimmer {
 public:
  void after_product(int threads) {
    constexpr int64_t kPagesOfHoles = 1024;
    constexpr int64_t kPagesOfThread = 128;
    if (new_pages() - trimmed_at_ < kPagesOfHoles + kPagesOfThread * threads) return;
    malloc_trim(0);
    trimmed_at_ = new_pages();
  }

 private:
  static int64_t new_pages() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
  }

  int64_t trimmed_at_ = new_pages();
};

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, bool flushes_subnormals) : threads_(threads), flushes_subnormals_(flushes_subnormals) {}

  std::string id() const override { return "cpu"; }
  void begin_compute() override {
    kernel_threads_.emplace(threads_);
    if (!flushes_subnormals_)
      cpu::share_out(threads_, cpu::kLeastSharedWork, [](int64_t, int64_t) { std::fesetenv(FE_DFL_ENV); });
  }
  void end_compute() noexcept override { kernel_threads_.reset(); }

  bool accelerates(Precision precision) const override {
    return precision == Precision::f32 || (precision == Precision::bf16 && cpu::multiplies_bf16());
  }

  size_t heap_bytes() const override {
    constexpr size_t kBytesPerThread = 512 * kKiB;
    constexpr int kThreadsInAllowance = 32;
    const auto packs = [](const auto& entry) {
      return entry.second.primitive && entry.second.primitive->packs_on_heap();
    };
    return std::ranges::any_of(prepared_, packs) ? std::max(0, threads_ - kThreadsInAllowance) * kBytesPerThread : 0;
  }

  size_t matmul_workspace(const MatmulShape& shape) override { return workspace_for(shape); }

  void matmul(const MatmulShape& shape, const Arrays& arrays) override { prepared(shape).run(*this, arrays); }

  size_t convolution_workspace(const ConvolutionShape& shape) override {
    return unfolds(shape) ? unfolding_workspace(*this, shape) : workspace_for(shape);
  }

  void convolve(const ConvolutionShape& shape, const Arrays& arrays) override {
    unfolds(shape) ? convolve_unfolded(*this, shape, arrays) : prepared(shape).run(*this, arrays);
  }

 private:
  struct Prepared {
    void run(CpuDevice& device, const Arrays& arrays) const {
      const Arrays staged = staging.begin(device, arrays);
      primitive->run(staged);
      staging.end(device, staged, arrays);
      if (primitive->packs_on_heap()) device.heap_.after_product(device.threads_);
    }

    Staging staging;
    std::unique_ptr<cpu::Primitive> primitive{};  ///< Null while it has made room for others.
    size_t workspace_bytes = 0;
  };

  /// Where oneDNN 2.6 gathers the pixels for a 1x1 filter with a stride, its threads may overwrite each other's, and
  /// the gradient of filters with few channels comes out wrong.
  static bool unfolds(const ConvolutionShape& shape) {
    const Sweep& sweep = shape.sweep;
    return shape.pass == ConvolutionPass::weight_gradient && sweep.taps() == 1 && sweep.y.stride * sweep.x.stride > 1;
  }

  static Staging::Terms terms_for(const MatmulShape& /*shape*/) { return {.reads_narrow = cpu::multiplies_bf16()}; }

  /// With AVX-512 BF16, oneDNN 2.6's backward-data convolution gives wrong gradients for some small shapes. That pass
  /// therefore multiplies the rounded factors as floats, which gives the same products.
  static Staging::Terms terms_for(const ConvolutionShape& shape) {
    return {.reads_narrow = cpu::multiplies_bf16() && shape.precision == Precision::bf16 &&
                            shape.pass != ConvolutionPass::input_gradient,
            .rows = RowSpacing::dense};
  }

  template <class Shape>
  size_t workspace_for(const Shape& shape) {
    const auto known = prepared_.find(shape);
    return (known != prepared_.end() ? known->second : prepared(shape)).workspace_bytes;
  }

  template <class Shape>
  const Prepared& prepared(const Shape& shape) {
    auto known = prepared_.find(shape);
    if (known != prepared_.end() && known->second.primitive) return known->second;
    Shape plain = shape;
    const Staging staging(plain, terms_for(shape));
    Prepared& entry = prepared_.try_emplace(shape, Prepared{staging}).first->second;
    const cpu::KernelThreads threads(threads_);  // oneDNN plans for the number of threads that it sees now.
    entry.primitive = cpu::prepare(plain);
    entry.workspace_bytes = staging.bytes() + entry.primitive->workspace_bytes();
    if constexpr (std::is_same_v<Shape, MatmulShape>) make_room_for(entry);
    return entry;
  }

  /// Rows of many lengths bring thousands of shapes, whose code would outgrow the program's allowance. They recur in
  /// cycles, so the one that goes is chosen at random.
  void make_room_for(Prepared& entry) {
    constexpr size_t kMostProducts = 96;  // With AVX-512 each takes about 55 KiB.
    if (products_.size() < kMostProducts) return products_.push_back(&entry);
    std::exchange(products_[RandomStream(0).bits(evictions_++) % kMostProducts], &entry)->primitive.reset();
  }

  int threads_;
  bool flushes_subnormals_;
  HeapTrimmer heap_;
  std::optional<cpu::KernelThreads> kernel_threads_;
  std::map<std::variant<MatmulShape, ConvolutionShape>, Prepared> prepared_;
  std::vector<Prepared*> products_;
  uint64_t evictions_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_cpu(int threads, bool flushes_subnormals) {
  return std::make_unique<CpuDevice>(threads, flushes_subnormals);
}

const char* cpu_vector_name() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl")) return "AVX-512";
  return __builtin_cpu_supports("avx2") ? "AVX2" : "SSE2";
#elif defined(__aarch64__)
  return "NEON";
#else
  return "scalar code";
#endif
}

}  // namespace spillway::device

#include "engine/device/cpu/cpu_device.h"

#include <map>
#include <optional>
#include <variant>

#include "engine/device/cpu/primitive.h"
#include "engine/device/cpu/threads.h"

namespace spillway {
namespace {

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int threads) : threads_(threads) {}

  std::string id() const override { return "cpu"; }
  void begin_compute() override { kernel_threads_.emplace(threads_); }
  void end_compute() noexcept override { kernel_threads_.reset(); }

  size_t matmul_workspace(const MatmulShape& shape) override { return prepared(shape).workspace_bytes(); }

  void matmul(const MatmulShape& shape, const float* a, const float* b, float* c, void* workspace) override {
    prepared(shape).run(a, b, c, workspace);
  }

  size_t convolution_workspace(const ConvolutionShape& shape) override { return prepared(shape).workspace_bytes(); }

  void convolve(const ConvolutionShape& shape, const float* a, const float* b, float* c, void* workspace) override {
    prepared(shape).run(a, b, c, workspace);
  }

 private:
  template <class Shape>
  cpu::Primitive& prepared(const Shape& shape) {
    std::unique_ptr<cpu::Primitive>& primitive = primitives_[shape];
    if (!primitive) {
      const cpu::KernelThreads threads(threads_);  // oneDNN plans for the number of threads that it sees now.
      primitive = cpu::prepare(shape);
    }
    return *primitive;
  }

  int threads_;
  std::optional<cpu::KernelThreads> kernel_threads_;
  std::map<std::variant<MatmulShape, ConvolutionShape>, std::unique_ptr<cpu::Primitive>> primitives_;
};

}  // namespace

std::unique_ptr<Device> open_cpu(int threads) { return std::make_unique<CpuDevice>(threads); }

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

}  // namespace spillway

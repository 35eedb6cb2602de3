#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/device/sweep.h"

namespace spillway {

class Gpu;

/// How the row-major floats of one operand of a product are stored.
struct MatmulOperand {
  int64_t stride = 0;        ///< From one stored row to the next.
  int64_t batch_stride = 0;  ///< From one matrix of a batch to the next.
  bool transposed = false;   ///< It is stored the other way round.

  MatmulOperand transpose() const { return {stride, batch_stride, !transposed}; }
  auto operator<=>(const MatmulOperand&) const = default;
};

/// C(m, n) = A(m, k) B(k, n), or that added to C, for each of `batch` triples. C is never transposed.
struct MatmulShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatmulOperand a;
  MatmulOperand b;
  MatmulOperand c;
  bool accumulate = false;
  int64_t batch = 1;

  double operations() const { return 2.0 * static_cast<double>(batch * m * n * k); }
  auto operator<=>(const MatmulShape&) const = default;
};

enum class ConvolutionPass : uint8_t {
  forward,          ///< From inputs and filters.
  input_gradient,   ///< From the outputs' gradient and filters.
  weight_gradient,  ///< From inputs and the outputs' gradient.
};

/// Images have a row for each pixel and a column for each channel. Filters are stored as PyTorch's are.
struct ConvolutionShape {
  ConvolutionPass pass = ConvolutionPass::forward;
  int64_t samples = 0;
  Sweep sweep;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t groups = 1;
  bool accumulate = false;

  double operations() const {
    const int64_t weights = sweep.taps() * in_channels / groups * out_channels;
    return 2.0 * static_cast<double>(samples * sweep.output_pixels() * weights);
  }
  auto operator<=>(const ConvolutionShape&) const = default;
};

/// Where kernels run. Policy lives above it, in the planner.
class Device {
 public:
  virtual ~Device() = default;

  /// "cpu" or "cuda:0".
  virtual std::string id() const = 0;

  /// Null for the CPU, which computes in host memory and has finished a kernel when the launch returns.
  virtual Gpu* gpu() { return nullptr; }

  /// These bracket every series of launches, on the launching thread. They leave the caller's state as it was.
  virtual void begin_compute() = 0;
  virtual void end_compute() noexcept {}

  /// Bytes of the device's memory that `matmul` needs for this shape.
  virtual size_t matmul_workspace(const MatmulShape& shape) = 0;
  virtual void matmul(const MatmulShape& shape, const float* a, const float* b, float* c, void* workspace) = 0;

  virtual size_t convolution_workspace(const ConvolutionShape& shape) = 0;
  /// `a` and `b` are what the pass names, in that order.
  virtual void convolve(const ConvolutionShape& shape, const float* a, const float* b, float* c, void* workspace) = 0;
};

class ComputeScope {
 public:
  explicit ComputeScope(Device& device) : device_(device) { device_.begin_compute(); }
  ComputeScope(const ComputeScope&) = delete;
  ComputeScope& operator=(const ComputeScope&) = delete;
  ~ComputeScope() { device_.end_compute(); }

 private:
  Device& device_;
};

}  // namespace spillway

#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/device/sweep.h"

namespace spillway::device {

class Gpu;

/// What the factors of a product are rounded to. Operands, sums and results are always floats.
enum class Precision : uint8_t { f32, tf32, bf16 };

/// How the row-major floats of one operand of a product are stored.
struct MatmulOperand {
  int64_t stride = 0;        ///< From one stored row to the next.
  int64_t batch_stride = 0;  ///< From one matrix of a batch to the next.
  bool transposed = false;   ///< It is stored the other way round.

  /// From its first float to its last, for `batch` matrices that are used as `rows` by `columns`.
  int64_t span(int64_t batch, int64_t rows, int64_t columns) const {
    return (batch - 1) * batch_stride + ((transposed ? columns : rows) - 1) * stride + (transposed ? rows : columns);
  }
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
  Precision precision = Precision::f32;
  bool b_is_bf16 = false;  ///< B has two bytes a number already. Only for bf16, on a device that accelerates it.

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
  Precision precision = Precision::f32;

  bool is_depthwise() const { return groups > 1 && groups == in_channels && groups == out_channels; }
  int64_t input_rows() const { return samples * sweep.input_pixels(); }
  int64_t output_rows() const { return samples * sweep.output_pixels(); }
  int64_t weights() const { return sweep.taps() * in_channels / groups * out_channels; }
  double operations() const { return 2.0 * static_cast<double>(output_rows() * weights()); }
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

  /// Whether it has instructions for such factors. Without them tf32 is f32, and bf16 is rounded but no faster.
  virtual bool accelerates(Precision precision) const = 0;

  /// What its libraries take from the host's heap for the shapes named so far, beyond the program's own allowance.
  virtual size_t heap_bytes() const { return 0; }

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

}  // namespace spillway::device

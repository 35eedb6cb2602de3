#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/device/ports.h"
#include "engine/device/sweep.h"

namespace spillway::device {

class Gpu;

/// What the factors of a product are rounded to. Sums are floats. In bf16, both factors are stored so.
enum class Precision : uint8_t { f32, tf32, bf16 };

/// How one row-major operand of a product is stored.
struct MatmulOperand {
  int64_t stride = 0;                   ///< From one stored row to the next.
  int64_t batch_stride = 0;             ///< From one matrix of a batch to the next.
  bool transposed = false;              ///< It is stored the other way round.
  ElementType type = ElementType::f32;  ///< Or bf16, or for all three f64.

  bool is_narrow() const { return type == ElementType::bf16; }
  MatmulOperand transpose() const { return {stride, batch_stride, !transposed, type}; }
  auto operator<=>(const MatmulOperand&) const = default;
};

/// What is done to a product's result before it is stored. Each but the first begins by adding a bias to every row.
enum class Epilogue : uint8_t { none, bias, relu, gelu_tanh };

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
  Epilogue epilogue = Epilogue::none;  ///< Not for a batch.

  double operations() const { return 2.0 * static_cast<double>(batch * m * n * k); }
  auto operator<=>(const MatmulShape&) const = default;
};

/// The arrays of a product, or of a convolution's pass in the order that it names them.
struct Arrays {
  const void* a;
  const void* b;
  void* c;
  void* workspace;
  const void* bias = nullptr;  ///< In the type of C.
  void* before = nullptr;      ///< Stored as C is. It gets what goes into GELU.
};

enum class ConvolutionPass : uint8_t {
  forward,          ///< From inputs and filters.
  input_gradient,   ///< From the outputs' gradient and filters.
  weight_gradient,  ///< From inputs and the outputs' gradient.
};

/// Images have a row for each pixel and a column for each channel. Filters are stored as PyTorch's are.
/// Rows in bf16 are padded, and rows of floats are not.
struct ConvolutionShape {
  ConvolutionPass pass = ConvolutionPass::forward;
  int64_t samples = 0;
  Sweep sweep;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t groups = 1;
  bool accumulate = false;
  Precision precision = Precision::f32;
  ElementType input_type = ElementType::f32;  ///< Or that of their gradient, as for the next two.
  ElementType output_type = ElementType::f32;
  ElementType filter_type = ElementType::f32;

  static MatmulOperand rows_of(int64_t columns, ElementType type) {
    return {type == ElementType::bf16 ? padded_stride(columns, type) : columns, 0, false, type};
  }
  MatmulOperand inputs() const { return rows_of(in_channels, input_type); }
  MatmulOperand outputs() const { return rows_of(out_channels, output_type); }
  MatmulOperand filters() const { return rows_of(filter_length(), filter_type); }

  bool is_depthwise() const { return groups > 1 && groups == in_channels && groups == out_channels; }
  int64_t input_rows() const { return samples * sweep.input_pixels(); }
  int64_t output_rows() const { return samples * sweep.output_pixels(); }
  int64_t filter_length() const { return sweep.taps() * in_channels / groups; }
  int64_t weights() const { return filter_length() * out_channels; }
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

  /// Whether it has instructions for such factors. Without them tf32 is f32, and bf16 is widened for each product.
  virtual bool accelerates(Precision precision) const = 0;

  /// What its libraries take from the host's heap for the shapes named so far, beyond the program's own allowance.
  virtual size_t heap_bytes() const { return 0; }

  /// Bytes of the device's memory that `matmul` needs for this shape.
  virtual size_t matmul_workspace(const MatmulShape& shape) = 0;
  virtual void matmul(const MatmulShape& shape, const Arrays& arrays) = 0;

  virtual size_t convolution_workspace(const ConvolutionShape& shape) = 0;
  virtual void convolve(const ConvolutionShape& shape, const Arrays& arrays) = 0;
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

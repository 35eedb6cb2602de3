#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>

namespace spillway {

class Gpu;

/// C(m, n) = A(m, k) B(k, n), or that added to C. All are row-major floats; a transposed operand is stored the
/// other way round. A stride is the distance between stored rows.
struct MatmulShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
  int64_t c_stride = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  bool accumulate = false;

  auto operator<=>(const MatmulShape&) const = default;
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

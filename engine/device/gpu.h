#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/error.h"
#include "engine/core/units.h"
#include "engine/device/device.h"
#include "engine/memory/host.h"
#include "engine/memory/host_buffer.h"

namespace spillway {

/// No GPU can do this job. The message gives the cause and the fix; `--device auto` takes the CPU instead.
class GpuUnusable : public Error {
 public:
  using Error::Error;
};

/// The driver moves managed memory in blocks of this size.
inline constexpr size_t kManagedBlockBytes = 2 * kMiB;

/// How a block of managed memory moves onto or off the card.
enum class PageMove : uint8_t {
  in_fresh,       ///< It holds nothing yet, so nothing crosses the link.
  in_to_read,     ///< The host keeps a duplicate.
  in_to_write,    ///< The card gets the only copy.
  claim,          ///< It is on the card and about to be written: the host's duplicate goes.
  out_duplicate,  ///< The host has it already.
  out_changed,    ///< It is copied back.
  out_dead,       ///< Nobody will read it again.
};

struct GpuMemoryRequest {
  bool managed = false;
  size_t bytes = 0;
  size_t ring_bytes = 0;  ///< Pinned staging buffers, for both directions together.
  Bytes pin;              ///< Host memory that is worth pinning where it is.
};

/// The pool of memory that kernels address. Calls return when the move is complete. Each direction has its own
/// stream and is driven by one thread, so that both overlap with each other and with kernels.
class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  virtual std::byte* base() const = 0;
  virtual void upload(ConstBytes from, size_t offset) = 0;
  virtual void download(size_t offset, Bytes to) = 0;
  virtual void move_block(size_t block, PageMove move) = 0;
};

struct GpuInfo {
  int index = 0;
  std::string name;
  int capability = 0;  ///< 86 for compute capability 8.6.
  size_t total_memory = 0;
  size_t free_memory = 0;
  bool can_oversubscribe = false;  ///< Managed memory may exceed the card, and can be prefetched.
  bool integrated = false;         ///< Its memory is the host's.
  std::array<char, 16> uuid{};
};

class Gpu : public Device {
 public:
  Gpu* gpu() final { return this; }

  virtual const GpuInfo& info() const = 0;

  bool accelerates(Precision precision) const final {
    constexpr int kAmpere = 80;
    return precision == Precision::f32 || info().capability >= kAmpere;
  }

  /// The `cudaStream_t` that kernels are launched on.
  virtual void* stream() const = 0;

  /// Card memory that libraries hold for as long as the GPU is open.
  virtual size_t library_bytes() const = 0;

  /// Returns a function that blocks until everything launched so far has run, and throws if any of it failed.
  virtual std::function<void()> signal() = 0;

  /// Null if there is not that much memory to be had.
  virtual std::unique_ptr<GpuMemory> allocate(const GpuMemoryRequest& request, Traffic& traffic) = 0;
};

struct CudaVersions {
  int runtime = 0;  ///< 13000 for CUDA 13.0; 0 in a build without CUDA.
  int driver = 0;   ///< The newest runtime that the driver supports; 0 without a driver.
};

// CMake links either the CUDA implementation of these or the one in no_cuda.cpp.

/// "CUDA 13.0 for sm_75 sm_80", or "no CUDA".
std::string describe_cuda_build();

CudaVersions cuda_versions();

/// At least one, or throws `GpuUnusable`.
int count_gpus();

/// Proves that the GPU can run this build's kernels and cuBLAS, or throws `GpuUnusable`.
std::unique_ptr<Gpu> open_gpu(int index);

/// "13.0"
inline std::string format_cuda_version(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace spillway

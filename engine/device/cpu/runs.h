// How the CPU's loops reach a kernel's ports: a run of one row at a time, as plain floats. A run in bf16 goes through a
// buffer that stays in the first-level cache, so one vector loop serves every mixture of types.
#pragma once

#include <array>

#include "engine/device/ports.h"

// One portable binary holds a copy of each loop for every vector width, and the loader picks one.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SPILLWAY_VECTOR_CLONES __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SPILLWAY_VECTOR_CLONES __attribute__((flatten))
#endif

namespace spillway::device::cpu {

inline constexpr int64_t kLongestRun = 512;
using RunBuffer = std::array<float, kLongestRun>;
alignas(64) inline constexpr RunBuffer kZeroRun{};

void widen_run(const std::byte* from, float* to, int64_t count);
void narrow_run(const float* from, std::byte* to, int64_t count);

template <class Kernel>
struct alignas(64) RunBuffers : std::array<RunBuffer, PortsOf<Kernel>::kCount> {};

template <class Kernel, class Which = AllPorts<Kernel>>
class Run;

/// At most `kLongest` columns of some of the ports. What is written reaches its operand when the run ends.
template <class Kernel, int... kPort>
class Run<Kernel, std::integer_sequence<int, kPort...>> {
 public:
  static constexpr int64_t kLongest = sizeof...(kPort) > 0 ? kLongestRun : INT64_MAX / 2;

  Run([[maybe_unused]] const Kernel& kernel, [[maybe_unused]] RunBuffers<Kernel>& buffers, [[maybe_unused]] int64_t row,
      [[maybe_unused]] int64_t column, int64_t count)
      : count_(count) {
    (open<kPort>(kernel.ports.operands[kPort], buffers[kPort].data(), offset_of_row<kPort>(kernel, row), column), ...);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { (close<kPort>(), ...); }

  /// Calls `body(values...)`.
  template <class Body>
  void visit([[maybe_unused]] int64_t lane, const Body& body) const {
    [&](auto... values) {
      body(values...);
      (put<kPort>(lane, values), ...);
    }(get<kPort>(lane)...);
  }

 private:
  template <int kIndex>
  static constexpr Port kKind = PortsOf<Kernel>::template kKind<kIndex>;

  template <int kIndex>
  void open(const Floats& operand, float* buffer, int64_t offset, int64_t column) {
    const bool reads = kKind<kIndex> == Port::sum ? operand.adds : kKind<kIndex> != Port::out && offset >= 0;
    std::byte* const stored = operand.address((offset >= 0 ? offset : 0) + column);
    if (operand.narrow && reads) widen_run(stored, buffer, count_);
    to_[kIndex] = operand.narrow ? buffer : reinterpret_cast<float*>(stored);
    from_[kIndex] = reads ? to_[kIndex] : kZeroRun.data();
    narrow_[kIndex] = operand.narrow ? stored : nullptr;
  }

  template <int kIndex>
  void close() const {
    if (kKind<kIndex> != Port::in && narrow_[kIndex]) narrow_run(to_[kIndex], narrow_[kIndex], count_);
  }

  template <int kIndex>
  float get(int64_t lane) const {
    return kKind<kIndex> == Port::out ? 0 : from_[kIndex][lane];
  }

  template <int kIndex>
  void put(int64_t lane, float value) const {
    if constexpr (kKind<kIndex> != Port::in) to_[kIndex][lane] = value;
  }

  int64_t count_;
  std::array<const float*, PortsOf<Kernel>::kCount> from_{};
  std::array<float*, PortsOf<Kernel>::kCount> to_{};
  std::array<std::byte*, PortsOf<Kernel>::kCount> narrow_{};
};

}  // namespace spillway::device::cpu

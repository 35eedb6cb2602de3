// A kernel with ports is handed numbers and not addresses. Its loop does the loading and storing, so it can move whole
// vectors, and any operand may be kept in bf16.
#pragma once

#include <cstddef>
#include <utility>

#include "engine/core/element_type.h"
#include "engine/device/values.h"

namespace spillway::device {

/// Rows that begin at a multiple of this many bytes suit tensor cores, and a GPU's widest accesses.
inline constexpr int64_t kVectorBytes = 16;

/// The least stride of such rows.
constexpr int64_t padded_stride(int64_t columns, ElementType type) {
  const int64_t in_vector = kVectorBytes / (type == ElementType::bf16 ? 2 : 4);
  return (columns + in_vector - 1) / in_vector * in_vector;
}

/// A rectangle of floats, or of their bf16 halves.
struct Floats {
  Floats() = default;
  SPILLWAY_HD Floats(const void* first, int64_t row_stride, bool is_narrow = false, bool is_added_to = false)
      : data(static_cast<std::byte*>(const_cast<void*>(first))),
        stride(row_stride),
        narrow(is_narrow),
        adds(is_added_to) {}

  SPILLWAY_HD std::byte* address(int64_t offset) const { return data + offset * (narrow ? 2 : 4); }
  /// The rectangle that begins further in.
  SPILLWAY_HD Floats from(int64_t row, int64_t column = 0) const {
    return {address(row * stride + column), stride, narrow, adds};
  }

  /// One number at a time, for kernels whose points do not lie along rows.
  SPILLWAY_HD float operator()(int64_t row, int64_t column) const {
    const int64_t offset = row * stride + column;
    return narrow ? static_cast<float>(reinterpret_cast<const BrainFloat*>(data)[offset])
                  : reinterpret_cast<const float*>(data)[offset];
  }
  /// Adds to the old value if it `adds`.
  SPILLWAY_HD void put(int64_t row, int64_t column, float value) const {
    if (adds) value += (*this)(row, column);
    if (narrow) {
      reinterpret_cast<BrainFloat*>(data)[row * stride + column] = BrainFloat::nearest(value);
    } else {
      reinterpret_cast<float*>(data)[row * stride + column] = value;
    }
  }

  std::byte* data = nullptr;
  int64_t stride = 0;  ///< Numbers from one row to the next. Zero repeats one row.
  bool narrow = false;
  bool adds = false;  ///< For a `sum`: it has a value already.
};

/// A kernel gets a `float` for each port that is `in`, and a `float&` for each of the others.
enum class Port : uint8_t {
  in,
  out,
  update,
  sum,  ///< It begins at zero unless its operand `adds`.
};

/// A kernel's first member, under the name `ports`. Those that are `in` come first.
template <Port... kPorts>
struct Ports {
  static constexpr int kCount = sizeof...(kPorts);
  static constexpr int kInputs = (int{kPorts == Port::in} + ...);
  template <int kIndex>
  static constexpr Port kKind = Values<Port, kCount>{{kPorts...}}.items[kIndex];
  template <Port kLast>
  using And = Ports<kPorts..., kLast>;

  Floats operands[kCount];  // NOLINT(modernize-avoid-c-arrays)
};

struct NoPorts {
  static constexpr int kCount = 0;
  static constexpr int kInputs = 0;
};

template <class Kernel, class = void>
struct PortsOfKernel {
  using Type = NoPorts;
};
template <class Kernel>
struct PortsOfKernel<Kernel, std::void_t<decltype(Kernel::ports)>> {
  using Type = decltype(Kernel::ports);
};
template <class Kernel>
using PortsOf = typename PortsOfKernel<Kernel>::Type;

template <class Kernel>
inline constexpr bool kHasPorts = PortsOf<Kernel>::kCount > 0;

template <int kFirst, int... kIndex>
std::integer_sequence<int, kFirst + kIndex...> counted_from(std::integer_sequence<int, kIndex...>);

/// The numbers of a kernel's ports.
template <class Kernel>
using AllPorts = std::make_integer_sequence<int, PortsOf<Kernel>::kCount>;
template <class Kernel>
using InputPorts = std::make_integer_sequence<int, PortsOf<Kernel>::kInputs>;
template <class Kernel>
using OutputPorts = decltype(counted_from<PortsOf<Kernel>::kInputs>(
    std::make_integer_sequence<int, PortsOf<Kernel>::kCount - PortsOf<Kernel>::kInputs>()));

/// What an optional `route(row)` gives, for a kernel that takes rows from one place to another: how many numbers into
/// their operands the row begins.
struct Route {
  static constexpr int64_t kNowhere = -1;

  int64_t from;  ///< For the ports that are `in`. From nowhere come zeros.
  int64_t to;
};

/// Where a row of one port begins, or `Route::kNowhere`.
template <int kPort, class Kernel, class Index>
SPILLWAY_HD int64_t offset_of_row(const Kernel& kernel, Index row) {
  if constexpr (requires { kernel.route(row); }) {
    return kPort < PortsOf<Kernel>::kInputs ? kernel.route(row).from : kernel.route(row).to;
  } else {
    return int64_t{row} * static_cast<Index>(kernel.ports.operands[kPort].stride);
  }
}

}  // namespace spillway::device

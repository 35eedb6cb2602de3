// How a GPU's loops reach a kernel's ports: a thread takes eight columns, which it moves in accesses of 16 bytes.
#pragma once

#include <cuda_bf16.h>

#include "engine/device/ports.h"

namespace spillway::device::cuda {

inline constexpr int kPackColumns = 8;
using Pack = Values<float, kPackColumns>;

/// How many columns a thread takes.
template <class Kernel>
inline constexpr int kWidth = kHasPorts<Kernel> ? kPackColumns : 1;

/// A tile of floats has fewer than 2^31 rows, and as few columns.
template <class Kernel>
using Index = std::conditional_t<kHasPorts<Kernel>, int32_t, int64_t>;

__device__ inline bool is_whole_pack(const std::byte* address, int count) {
  return count == kPackColumns && reinterpret_cast<uintptr_t>(address) % kVectorBytes == 0;
}

/// Only the first `count` columns exist.
__device__ inline void load_pack(const Floats& operand, int64_t offset, int count, Pack& pack) {
  const std::byte* const address = operand.address(offset);
  if (!is_whole_pack(address, count)) {
    unrolled<kPackColumns>([&](int lane) {
      if (lane < count) pack[lane] = operand(0, offset + lane);
    });
  } else if (operand.narrow) {
    const auto pairs = reinterpret_bits<Values<uint32_t, 4>>(uint4(*reinterpret_cast<const uint4*>(address)));
    unrolled<4>([&](int pair) {
      pack[2 * pair] = __uint_as_float(pairs[pair] << 16);
      pack[2 * pair + 1] = __uint_as_float(pairs[pair] & 0xffff0000U);
    });
  } else {
    const float4 low = reinterpret_cast<const float4*>(address)[0];
    const float4 high = reinterpret_cast<const float4*>(address)[1];
    pack = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  }
}

__device__ inline void store_pack(const Floats& operand, int64_t offset, int count, const Pack& pack) {
  std::byte* const address = operand.address(offset);
  if (!is_whole_pack(address, count)) {
    const Floats plain(address, 0, operand.narrow);
    unrolled<kPackColumns>([&](int lane) {
      if (lane < count) plain.put(0, lane, pack[lane]);
    });
  } else if (operand.narrow) {
    const auto pair = [&](int lane) {
      return reinterpret_bits<uint32_t>(__nv_bfloat162_raw(__floats2bfloat162_rn(pack[lane], pack[lane + 1])));
    };
    *reinterpret_cast<uint4*>(address) = {pair(0), pair(2), pair(4), pair(6)};
  } else {
    reinterpret_cast<float4*>(address)[0] = {pack[0], pack[1], pack[2], pack[3]};
    reinterpret_cast<float4*>(address)[1] = {pack[4], pack[5], pack[6], pack[7]};
  }
}

template <int kPort, class Kernel>
__device__ Pack load_port(const Kernel& kernel, int32_t row, int32_t column, int count) {
  constexpr Port kKind = PortsOf<Kernel>::template kKind<kPort>;
  const Floats& operand = kernel.ports.operands[kPort];
  const int64_t offset = offset_of_row<kPort>(kernel, row);
  constexpr bool kIsRouted = requires { kernel.route(row); };
  Pack pack{};
  if (kKind == Port::sum ? operand.adds : kKind != Port::out && (!kIsRouted || offset >= 0))
    load_pack(operand, offset + column, count, pack);
  return pack;
}

template <int kPort, class Kernel>
__device__ void store_port(const Kernel& kernel, int32_t row, int32_t column, int count, const Pack& pack) {
  if constexpr (kPort >= PortsOf<Kernel>::kInputs)
    store_pack(kernel.ports.operands[kPort], offset_of_row<kPort>(kernel, row) + column, count, pack);
}

/// The conditions are nested, so that what a lane works out for its row serves the later ones too.
template <int kLane, int kLanes, class Body>
__device__ void for_lanes(int count, const Body& body) {
  body(kLane);
  if constexpr (kLane + 1 < kLanes) {
    if (kLane + 1 < count) for_lanes<kLane + 1, kLanes>(count, body);
  }
}

/// Calls `body(lane, values...)` for a thread's columns of some ports. All loads come first, and all stores last.
template <class Kernel, int... kPort, class Body>
__device__ void visit_pack(const Kernel& kernel, std::integer_sequence<int, kPort...> /*ports*/, Index<Kernel> row,
                           Index<Kernel> column, Index<Kernel> columns, const Body& body) {
  const int count = columns - column < kWidth<Kernel> ? static_cast<int>(columns - column) : kWidth<Kernel>;
  [&](auto... packs) {
    for_lanes<0, kWidth<Kernel>>(count, [&](int lane) { body(lane, packs[lane]...); });
    (store_port<kPort>(kernel, row, column, count, packs), ...);
  }(load_port<kPort>(kernel, row, column, count)...);
}

}  // namespace spillway::device::cuda

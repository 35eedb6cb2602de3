#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/core/portable.h"

namespace spillway {

/// How the numbers of an array are stored. Booleans count as `u8`.
enum class ElementType : uint8_t { u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 };

/// IEEE binary16, for reading only.
struct Half {
  uint16_t bits;

  SPILLWAY_HD explicit operator float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U);
    // Scaling the integer keeps subnormal halves right where float denormals are flushed.
    const float subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
    const uint32_t unsigned_bits = magnitude < 0x400U ? reinterpret_bits<uint32_t>(subnormal) : normal;
    return reinterpret_bits<float>(unsigned_bits | (bits & 0x8000U) << 16);
  }
  SPILLWAY_HD explicit operator double() const { return static_cast<float>(*this); }
};

/// The upper half of a float.
struct BrainFloat {
  /// Ties go to the even one.
  SPILLWAY_HD static BrainFloat nearest(float value) {
    const auto all = reinterpret_bits<uint32_t>(value);
    const bool is_nan = (all & 0x7fffffffU) > 0x7f800000U;  // Its carry could make a zero or an infinity.
    return {static_cast<uint16_t>((is_nan ? 0x7fc00000U : all + 0x7fffU + (all >> 16 & 1)) >> 16)};
  }

  uint16_t bits;

  SPILLWAY_HD explicit operator float() const { return reinterpret_bits<float>(uint32_t{bits} << 16); }
  SPILLWAY_HD explicit operator double() const { return static_cast<float>(*this); }
};

/// Calls `visitor` with a value of the C++ type that `type` names.
template <class Visitor>
auto visit_type(ElementType type, Visitor&& visitor) {
  // clang-format off
  switch (type) {
    case ElementType::u8: return visitor(uint8_t{});
    case ElementType::i8: return visitor(int8_t{});
    case ElementType::u16: return visitor(uint16_t{});
    case ElementType::i16: return visitor(int16_t{});
    case ElementType::u32: return visitor(uint32_t{});
    case ElementType::i32: return visitor(int32_t{});
    case ElementType::u64: return visitor(uint64_t{});
    case ElementType::i64: return visitor(int64_t{});
    case ElementType::f16: return visitor(Half{});
    case ElementType::bf16: return visitor(BrainFloat{});
    case ElementType::f32: return visitor(float{});
    case ElementType::f64: break;
  }
  // clang-format on
  return visitor(double{});
}

inline size_t size_of(ElementType type) {
  return visit_type(type, [](auto value) { return sizeof value; });
}

constexpr bool is_floating(ElementType type) { return type >= ElementType::f16; }

/// NumPy's name for the type.
std::string_view name_of(ElementType type);

/// Widens `count` stored numbers, which need not be aligned.
void to_doubles(ElementType type, const std::byte* stored, size_t count, double* out);

/// The index of the first number that is NaN, infinite or too large for a float; `count` if there is none.
size_t first_non_finite(ElementType type, const std::byte* stored, size_t count);

}  // namespace spillway

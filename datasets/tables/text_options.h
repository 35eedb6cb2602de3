#pragma once

#include <cstdint>
#include <optional>

namespace spillway {

enum class DecimalMark : uint8_t { point, comma };
enum class DateOrder : uint8_t { day_first, month_first };

/// Settles what a table's own cells leave open.
struct TextOptions {
  std::optional<DecimalMark> decimal;
  std::optional<DateOrder> dates;
};

}  // namespace spillway

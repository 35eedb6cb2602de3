#include "engine/core/units.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "engine/core/error.h"

namespace spillway {

Size parse_size(std::string_view text) {
  const auto refusal = [&] {
    return InputError(fmt::format("'{}' is not a size; write it like 512M, 1.5GiB or 50%", text));
  };
  std::string compact;
  for (const unsigned char letter : text) {
    if (!std::isspace(letter)) compact += static_cast<char>(std::tolower(letter));
  }
  double number = 0;
  const auto [end, status] = std::from_chars(compact.data(), compact.data() + compact.size(), number);
  if (status != std::errc() || !(number > 0)) throw refusal();

  const std::string_view unit(end);
  if (unit == "%") {
    if (number > 100) throw refusal();
    return {.share = number / 100};
  }
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmgtp").find(unit[0]);
    const std::string_view suffix = unit.substr(1);
    const bool known_suffix = suffix.empty() || suffix == "b" || suffix == "i" || suffix == "ib";
    if (power == std::string_view::npos || !known_suffix) throw refusal();
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
  }
  if (number < 1 || number >= 0x1p62) throw refusal();
  return {.bytes = static_cast<size_t>(number)};
}

std::string format_size(size_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB"};
  double number = static_cast<double>(bytes) / kKiB;
  size_t unit = 0;
  for (; number >= 1024 && unit + 1 < kUnits.size(); ++unit) number /= 1024;
  const int decimals = number < 10 ? 2 : static_cast<int>(number < 100);
  return fmt::format("{:.{}f} {}", number, decimals, kUnits[unit]);
}

std::string format_size_option(size_t bytes) {
  return bytes < 8 * kMiB && bytes % kMiB != 0 ? fmt::format("{}KiB", ceil_div(bytes, kKiB))
                                               : fmt::format("{}MiB", ceil_div(bytes, kMiB));
}

std::string format_duration(double seconds) {
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  const long whole = std::lround(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace spillway

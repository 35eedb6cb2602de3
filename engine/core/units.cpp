#include "engine/core/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway {

namespace {

std::string lower_without_spaces(std::string_view text) { return lower_case(text, " \t\r\n"); }

/// What a number counts, given the text that follows it; 0 if that makes no sense.
double seconds_per(std::string_view unit) {
  if (unit == "-") return 86400;
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  if (unit.empty() || unit == "s" || unit == "sec" || unit == "second") return 1;
  if (unit == "m" || unit == "min" || unit == "minute") return 60;
  if (unit == "h" || unit == "hr" || unit == "hour") return 3600;
  return unit == "d" || unit == "day" ? 86400 : 0;
}

}  // namespace

double parse_duration(std::string_view text) {
  const std::string compact = lower_without_spaces(text);
  auto colons = std::count(compact.begin(), compact.end(), ':');
  bool understood = !compact.empty() && (colons == 2 || (colons == 0 && !compact.ends_with('-')));
  double seconds = 0;
  for (std::string_view rest = compact; understood && !rest.empty();) {
    double number = -1;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr - rest.data());
    const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789."));
    rest.remove_prefix(unit.size());
    const double scale = unit == ":" ? std::pow(60, colons--) : seconds_per(unit);
    understood = number >= 0 && scale > 0 && (unit != "-" || colons == 2);
    seconds += number * scale;
  }
  if (understood && seconds < 1e15) return seconds;
  refuse("'{}' is not a duration; write it like 90s, 15min, 6h, 5d or 01:30:00", text);
}

Size parse_size(std::string_view text) {
  const auto refusal = [&] {
    return InputError(fmt::format("'{}' is not a size; write it like 512M, 1.5GiB or 50%", text));
  };
  const std::string compact = lower_without_spaces(text);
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

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace spillway

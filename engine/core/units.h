#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/core/portable.h"

namespace spillway {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;

template <class T>
SPILLWAY_HD constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
SPILLWAY_HD constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// `from - amount`, or zero if that would be negative.
constexpr size_t left_over(size_t from, size_t amount) { return from > amount ? from - amount : 0; }

/// A size as a user typed it: a number of bytes, or a share of a whole that is known only later.
struct Size {
  size_t bytes = 0;
  double share = 0;

  size_t of(size_t whole) const { return share > 0 ? static_cast<size_t>(share * static_cast<double>(whole)) : bytes; }
};

/// Reads "512M", "1.5GiB", "2 GB", "8g", "50%" or a number of bytes. All units are binary.
Size parse_size(std::string_view text);

/// "1.50 GiB"
std::string format_size(size_t bytes);

/// A spelling that `parse_size` reads as at least `bytes`, for advice such as "use `ram` 13MiB".
std::string format_size_option(size_t bytes);

/// Reads "90s", "15min", "6h", "5d", "HH:MM:SS", "D-HH:MM:SS" or a number of seconds.
double parse_duration(std::string_view text);

/// "0.42 s", "3:07" or "2:15:00"
std::string format_duration(double seconds);

/// As in "1 step" and "3 steps".
std::string counted(int64_t count, std::string_view noun);

using Clock = std::chrono::steady_clock;

inline double seconds_between(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

inline Clock::time_point seconds_after(Clock::time_point start, double seconds) {
  constexpr double kLongest = 1e9;  // The clock can count that far.
  return start + std::chrono::duration_cast<Clock::duration>(
                     std::chrono::duration<double>(seconds < kLongest ? seconds : kLongest));
}

inline double seconds_since(Clock::time_point start) { return seconds_between(start, Clock::now()); }

}  // namespace spillway

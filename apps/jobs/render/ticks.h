// The marks along an axis, and how numbers, angles and units are written.
#pragma once

#include "apps/jobs/render/section.h"

namespace spillway::jobs {

struct Tick {
  double value;
  std::string label;
};

/// The ticks of an axis, and the title that goes with their labels.
struct AxisTicks {
  std::vector<Tick> ticks;
  std::string title;
};

/// For a colour bar or the values of a line: no more than `most` round numbers, and the units with any power of ten.
AxisTicks value_ticks(double low, double high, int most, const std::string& units);
/// For an axis of the array, between two of its places. Dates follow its calendar.
AxisTicks direction_ticks(const Direction& direction, double low, double high, int most);

/// The least of the usual steps between parallels or meridians that is at least this many degrees.
double angle_step(double least);
/// "30°W"
std::string longitude_label(double degrees);
std::string latitude_label(double degrees);
/// "January" for 1. Empty for a number that is no month.
std::string month_name(double month);

/// "m s⁻¹" for "m s-1" or "m s**-1".
std::string typeset_units(std::string units);

}  // namespace spillway::jobs

#include "apps/jobs/assimilate/grid_line.h"

#include <algorithm>
#include <cmath>

#include "engine/core/refusal.h"

namespace spillway::jobs {

GridLine::GridLine(const std::string& label, std::optional<size_t> along, std::vector<double> places, double rounding)
    : axis(along), values(std::move(places)) {
  const double direction = values.back() - values.front();
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i]) || (i > 0 && !((values[i] - values[i - 1]) * direction > 0)))
      refuse("{} is missing, repeated or out of order at its place {}; sort the field along it", label, i);
  }
  margin_below = margin_above = rounding * std::max(-least(), greatest());
}

GridLine GridLine::of_longitudes(const std::string& label, std::optional<size_t> axis, std::vector<double> degrees,
                                 double rounding) {
  double widest = 0;
  for (size_t i = 1; i < degrees.size(); ++i) {
    const double step = degrees[i] - degrees[i - 1];
    if (std::abs(step) > 180) degrees[i] -= 360 * std::round(step / 360);
    widest = std::max(widest, std::abs(degrees[i] - degrees[i - 1]));
  }
  GridLine line(label, axis, std::move(degrees), rounding);
  line.is_longitude = true;
  line.is_ring = 360 - (line.greatest() - line.least()) < 1.5 * widest;
  return line;
}

std::optional<double> GridLine::locate(double value) const {
  if (is_longitude) value -= 360 * std::floor((value - least() + margin_below) / 360);
  const bool rises = values.back() >= values.front();
  const auto last = static_cast<double>(values.size() - 1);
  if (is_ring && value > greatest()) {
    const double share = (value - greatest()) / (least() + 360 - greatest());
    return std::min(last + (rises ? share : 1 - share), std::nextafter(last + 1, 0));
  }
  if (!(value >= least() - margin_below && value <= greatest() + margin_above)) return std::nullopt;
  value = std::clamp(value, least(), greatest());
  const auto after =
      rises ? std::ranges::upper_bound(values, value) : std::ranges::upper_bound(values, value, std::greater<>());
  if (after == values.end()) return last;
  return static_cast<double>(after - values.begin() - 1) + (value - after[-1]) / (after[0] - after[-1]);
}

}  // namespace spillway::jobs

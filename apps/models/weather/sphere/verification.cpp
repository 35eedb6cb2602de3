#include "apps/models/weather/sphere/verification.h"

#include <algorithm>
#include <cmath>

#include "datasets/labels/calendar.h"
#include "engine/core/refusal.h"

namespace spillway::models {
namespace {

using sphere::kDegree;

double mean_square_error(const sphere::GlobalField& truth, size_t circle, const std::vector<double>& heights) {
  double sum = 0;
  for (int64_t i = 0; i < truth.longitudes(); ++i) sum += std::pow(heights[i] - truth(circle, i), 2);
  return sum / static_cast<double>(truth.longitudes());
}

}  // namespace

Verification::Verification(sphere::GlobalField truth, const sphere::GlobalField& start, double lead_seconds)
    : truth_(std::move(truth)),
      lead_seconds_(lead_seconds),
      first_circle_(std::ranges::find_if(truth_.latitudes(), covers) - truth_.latitudes().begin()),
      squares_(truth_.latitudes().size()),
      persistence_squares_(squares_.size()) {
  std::vector<double> heights(truth_.longitudes());
  for (size_t circle = first_circle_; circle < squares_.size(); ++circle) {
    start.interpolate(truth_.latitudes()[circle], truth_.longitude(0), heights);
    persistence_squares_[circle] = mean_square_error(truth_, circle, heights);
  }
}

void Verification::compare(const Model& model, const grid::Window& state) {
  const int64_t latitudes = state.grid.planes.cells;
  std::vector<double> line(state.grid.columns.cells);
  for (size_t circle = first_circle_; circle < squares_.size(); ++circle) {
    // Linear between the model's circles, and level beyond the last.
    const double place = (truth_.latitudes()[circle] / (180 * kDegree) + 0.5) * static_cast<double>(latitudes) - 0.5;
    const int64_t below = std::min(static_cast<int64_t>(place), latitudes - 1);
    if (below < state.planes.first || below >= state.planes.end()) continue;
    std::vector<double> heights(truth_.longitudes());
    for (const int64_t plane : {below, below + 1}) {
      model.sample(0, state, std::min(plane, latitudes - 1), 0, line);
      const double weight = 1 - std::abs(place - static_cast<double>(plane));
      for (int64_t i = 0; i < truth_.longitudes(); ++i) {
        heights[i] += weight * sphere::interpolate_round(
                                   line, truth_.longitude(i) / (360 * kDegree) * static_cast<double>(line.size()));
      }
    }
    squares_[circle] = mean_square_error(truth_, circle, heights);
  }
}

double Verification::root_mean(const std::vector<double>& squares) const {
  double sum = 0;
  double weights = 0;
  for (size_t circle = first_circle_; circle < squares.size(); ++circle) {
    sum += std::cos(truth_.latitudes()[circle]) * squares[circle];
    weights += std::cos(truth_.latitudes()[circle]);
  }
  return std::sqrt(sum / weights);
}

ForecastScore Verification::score() const {
  return {lead_seconds_, root_mean(squares_), root_mean(persistence_squares_)};
}

std::vector<Verification> plan_verification(const sphere::Analysis& later, const sphere::ForecastStart& start,
                                            double until) {
  const sphere::Snapshot& first = start.snapshot;
  if (!first.date) refuse("``verify`` needs dates, and ``init`` has none; give its time axis CF units");
  std::vector<Verification> planned;
  double first_lead = 0;
  for (const sphere::Snapshot& snapshot : later.snapshots(sphere::Element::height)) {
    if (!snapshot.date) continue;
    sphere::require_same_calendar(first, snapshot);
    const double lead = std::round(*snapshot.date - *first.date);
    if (!planned.empty() && lead == planned.back().lead_seconds()) continue;
    if (first_lead <= 0) first_lead = lead;
    if (lead > 0 && lead <= until) planned.emplace_back(later.read(snapshot), *start.height, lead);
  }
  if (!planned.empty()) return planned;
  if (first_lead <= 0) {
    refuse("``verify`` has no analysis dated after the start, {}; name a file that has one", first.when());
  }
  refuse("the run ends after {}, and the first analysis of ``verify`` is at {}; raise ``until`` or ``steps``",
         labels::describe_elapsed(until), labels::describe_elapsed(first_lead));
}

}  // namespace spillway::models

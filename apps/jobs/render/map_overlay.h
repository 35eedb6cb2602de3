#pragma once

#include "apps/jobs/render/figure.h"
#include "apps/jobs/render/projection.h"

namespace spillway::jobs {

/// Draws what every frame of a map shares: its outline, its parallels and meridians with their labels, and the coasts.
void draw_map_overlay(Canvas& canvas, const Figure& figure, const Projection& projection, bool has_coastlines);

/// The disc of a polar view is smaller than its plot, to leave room for labels. This is its share of the width.
inline constexpr double kDiscShare = 0.89;

/// From a spot of the plot to one of the projection.
inline Spot in_projection(const Projection& projection, Spot spot) {
  return projection.is_round() ? Spot{0.5 + (spot.x - 0.5) / kDiscShare, 0.5 + (spot.y - 0.5) / kDiscShare} : spot;
}

}  // namespace spillway::jobs

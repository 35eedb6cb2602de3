#pragma once

#include "apps/jobs/common/job.h"
#include "apps/jobs/render/palette.h"
#include "apps/jobs/render/projection.h"

namespace spillway::jobs {

struct RenderOptions {
  JobOptions job;
  std::string field;
  Subset::Request subset;
  MapView view = MapView::flat;
  std::optional<double> central_longitude;
  std::optional<bool> coastlines;
  std::string title;
  std::optional<std::pair<double, double>> range;
  ColourMap colour_map = ColourMap::automatic;
  int64_t width = 960;
  std::optional<double> frames_per_second;

  void declare(OptionTable& table);
};

struct RenderResult {
  JobSummary job;
  int64_t frames = 0;
  int width = 0;
  int height = 0;
  double least = 0;  ///< Of what is drawn, after averaging, as is the next.
  double greatest = 0;
  std::string colour_map;  ///< Empty for a line.
  std::string kind;        ///< "map", "section" or "line".
  std::string title;
  std::string time;  ///< The caption of the last frame.
};

RenderResult render(const RenderOptions& options, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs

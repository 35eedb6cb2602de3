#pragma once

#include "apps/jobs/render/section.h"
#include "engine/memory/progress_meter.h"

namespace spillway::jobs {

/// Means over rectangles of cells; NaN where all are missing.
struct Raster {
  /// Bilinear, and beside a missing value the nearest. With `wraps`, the last column is next to the first.
  double at(Spot spot, bool wraps) const;

  int64_t width = 0;
  int64_t height = 0;
  std::vector<double> values;  ///< The top row first.
};

/// What a line does within one column of pixels. Drawing this gives the same picture as drawing every point.
struct LineColumn {
  struct Sample {
    double share;  ///< Of the plot's width.
    double value;  ///< NaN if it is missing.
  };

  bool is_empty() const { return first.share > last.share; }

  Sample first{INFINITY, NAN};
  Sample last{-INFINITY, NAN};
  double least = NAN;
  double greatest = NAN;
};

/// Reads the frames of a section in pieces, within the budget, and keeps no more of them than a picture can show.
class SectionReader {
 public:
  SectionReader(const Section& section, memory::Host& host) : section_(section), host_(host) {}

  size_t least_bytes() const;

  Raster read_field(int64_t frame, int64_t most_width, int64_t most_height, memory::ProgressMeter& meter) const;
  /// `share_of` says where the point with this number among the picks lies in the plot.
  std::vector<LineColumn> read_line(int64_t frame, int64_t width, const std::function<double(int64_t)>& share_of,
                                    memory::ProgressMeter& meter) const;

 private:
  using PieceVisitor = std::function<void(const Box&, std::span<const double>)>;
  void read_box(const Box& box, memory::ProgressMeter& meter, const PieceVisitor& visitor) const;

  const Section& section_;
  memory::Host& host_;
};

}  // namespace spillway::jobs

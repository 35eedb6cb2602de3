#pragma once

#include "apps/jobs/render/figure.h"
#include "apps/jobs/render/projection.h"
#include "apps/jobs/render/section_reader.h"

namespace spillway::jobs {

/// One way of drawing the frames of a section. It holds one frame at a time.
class Plot {
 public:
  explicit Plot(const Figure& figure) : figure_(figure) {}
  virtual ~Plot() = default;

  const Figure& figure() const { return figure_; }

  /// Returns the least and the greatest value that would be drawn, which are NaN if all are missing.
  virtual std::pair<double, double> read(const SectionReader& reader, int64_t frame, memory::ProgressMeter& meter) = 0;
  /// The scale that shows these values.
  virtual ColourScale scale_for(double least, double greatest, ColourMap map) const = 0;
  /// Draws the frame that was read last, and lets go of it.
  virtual Canvas draw(const ColourScale& scale, const Captions& captions) = 0;

 private:
  Figure figure_;
};

/// A map, or without a projection a plain picture of two axes.
std::unique_ptr<Plot> make_field_plot(const Section& section, int width, std::unique_ptr<Projection> projection,
                                      bool has_coastlines);
/// The values along one axis. The ends of the scale are those of the vertical axis.
std::unique_ptr<Plot> make_line_plot(const Section& section, int width);

}  // namespace spillway::jobs

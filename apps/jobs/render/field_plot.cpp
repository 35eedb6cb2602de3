#include <utility>

#include "apps/jobs/render/map_overlay.h"
#include "apps/jobs/render/plot.h"

namespace spillway::jobs {
namespace {

/// A section is to scale where its axes have the same units, but a very flat one is stretched in height.
double shape_of_section(const Section& section) {
  const auto extent = [](const Direction& direction) { return std::abs(direction.marks.back() - direction.marks[0]); };
  const Direction& across = section.across();
  const Direction& down = section.down();
  const bool has_time = section.subset().is_like_time(across.axis) || section.subset().is_like_time(down.axis);
  const double true_shape = extent(down) / extent(across);
  return across.places.units() == down.places.units() && !has_time && true_shape > 0 ? std::clamp(true_shape, 0.22, 1.0)
                                                                                     : 0.5;
}

AxisTicks ticks_along(const Section& section, const Figure& figure, Figure::Side side) {
  const Direction& direction = side == Figure::Side::left ? section.down() : section.across();
  const auto [low, high] = std::minmax(direction.marks.front(), direction.marks.back());
  return direction_ticks(direction, low, high, figure.most_ticks(side));
}

/// The labels at the left depend on the plot's height, and the margin on the labels, so it is laid out twice.
Figure figure_for_section(const Section& section, int width) {
  const double shape = shape_of_section(section);
  return {width, shape, true, ticks_along(section, Figure(width, shape, true), Figure::Side::left)};
}

class FieldPlot final : public Plot {
 public:
  FieldPlot(const Section& section, int width, std::unique_ptr<Projection> projection, bool has_coastlines)
      : Plot(projection ? Figure(width, std::clamp(projection->shape(), 0.05, 5.0), true)
                        : figure_for_section(section, width)),
        section_(section),
        projection_(std::move(projection)),
        has_coastlines_(has_coastlines) {}

  std::pair<double, double> read(const SectionReader& reader, int64_t frame, memory::ProgressMeter& meter) override {
    // The rim of a polar view is longer than the plot is wide, and its meridians are half as long.
    const int stretch = projection_ && projection_->is_round() && projection_->grid().wraps() ? 2 : 1;
    raster_ = {};
    raster_ = reader.read_field(frame, figure().plot().width * stretch, figure().plot().height / stretch, meter);
    std::pair<double, double> range(NAN, NAN);
    for (const double value : raster_.values) range = {std::fmin(range.first, value), std::fmax(range.second, value)};
    return range;
  }

  ColourScale scale_for(double least, double greatest, ColourMap map) const override {
    return ColourScale::covering(least, greatest, map);
  }

  Canvas draw(const ColourScale& scale, const Captions& captions) override {
    if (!background_) background_ = draw_background();
    Canvas canvas = *background_;
    paint(canvas, std::exchange(raster_, {}), scale);
    figure().draw_colour_bar(canvas, scale, captions.units);
    figure().write_captions(canvas, captions);
    return canvas;
  }

 private:
  Canvas draw_background() const {
    Canvas canvas(figure().width(), figure().height());
    if (projection_) {
      draw_map_overlay(canvas, figure(), *projection_, has_coastlines_);
      return canvas;
    }
    figure().draw_frame(canvas);
    for (const Figure::Side side : {Figure::Side::bottom, Figure::Side::left}) {
      const Direction& direction = side == Figure::Side::left ? section_.down() : section_.across();
      figure().draw_axis(canvas, side, ticks_along(section_, figure(), side),
                         [&](double value) { return direction.share_of(value); });
    }
    return canvas;
  }

  Spot in_grid(Spot spot) const {
    if (!projection_) return spot;
    spot = in_projection(*projection_, spot);
    return projection_->is_round() && std::hypot(spot.x - 0.5, spot.y - 0.5) > 0.5 ? Spot()
                                                                                   : projection_->in_grid(spot);
  }

  void paint(Canvas& canvas, const Raster& raster, const ColourScale& scale) const {
    const Rectangle& plot = figure().plot();
    const bool wraps = projection_ && projection_->grid().wraps();
    for (int row = 0; row < plot.height; ++row) {
      for (int column = 0; column < plot.width; ++column) {
        if (const Spot spot = in_grid(figure().spot_of(column, row)); spot.is_inside())
          canvas.set(plot.left + column, plot.top + row, scale.shade(raster.at(spot, wraps)));
      }
    }
  }

  const Section& section_;
  std::unique_ptr<Projection> projection_;
  bool has_coastlines_;
  std::optional<Canvas> background_;
  Raster raster_;
};

}  // namespace

std::unique_ptr<Plot> make_field_plot(const Section& section, int width, std::unique_ptr<Projection> projection,
                                      bool has_coastlines) {
  return std::make_unique<FieldPlot>(section, width, std::move(projection), has_coastlines);
}

}  // namespace spillway::jobs

#include <utility>

#include "apps/jobs/render/plot.h"

namespace spillway::jobs {
namespace {

class LinePlot final : public Plot {
 public:
  LinePlot(const Section& section, int width) : Plot(Figure(width, 0.45, false)), across_(section.across()) {
    // A long axis has marks for only some of its points.
    const auto centres = std::span(across_.marks).subspan(1, across_.marks.size() - 2);
    low_ = std::min({std::ranges::min(centres), place_of(0), place_of(across_.cells() - 1)});
    high_ = std::max({std::ranges::max(centres), place_of(0), place_of(across_.cells() - 1)});
    const double margin = high_ > low_ ? (high_ - low_) / 50 : 1;
    low_ -= margin;
    high_ += margin;
  }

  std::pair<double, double> read(const SectionReader& reader, int64_t frame, memory::ProgressMeter& meter) override {
    line_ = reader.read_line(
        frame, figure().plot().width, [this](int64_t pick) { return share_of(place_of(pick)); }, meter);
    std::pair<double, double> range(NAN, NAN);
    for (const LineColumn& column : line_)
      range = {std::fmin(range.first, column.least), std::fmax(range.second, column.greatest)};
    return range;
  }

  ColourScale scale_for(double least, double greatest, ColourMap /*map*/) const override {
    const ColourScale tight = ColourScale::covering(least, greatest, ColourMap::sequential);
    const double margin = (tight.high - tight.low) / 20;
    return {tight.low - margin, tight.high + margin, tight.map};
  }

  Canvas draw(const ColourScale& scale, const Captions& captions) override {
    Canvas canvas(figure().width(), figure().height());
    canvas.pen = {0x21, 0x66, 0xac};
    const auto depth_of = [&](double value) { return (scale.high - value) / (scale.high - scale.low); };
    figure().draw_frame(canvas);
    const Rectangle& plot = figure().plot();
    const AxisTicks values =
        value_ticks(scale.low, scale.high, figure().most_ticks(Figure::Side::left), captions.units);
    for (const Tick& tick : values.ticks) {
      const auto row = static_cast<int>(std::lround(depth_of(tick.value) * (plot.height + 1))) - 1;
      if (row >= 0 && row < plot.height)
        canvas.fill({plot.left, plot.top + row, plot.width, 1}, tick.value == 0 ? kMissing : kFaintLine);
    }
    figure().draw_axis(canvas, Figure::Side::left, values, depth_of);
    figure().draw_axis(canvas, Figure::Side::bottom,
                       direction_ticks(across_, low_, high_, figure().most_ticks(Figure::Side::bottom)),
                       [this](double place) { return share_of(place); });
    draw_line(canvas, depth_of);
    figure().write_captions(canvas, captions);
    return canvas;
  }

 private:
  /// Longitudes are counted on across the file's seam, as the marks are.
  double place_of(int64_t pick) const {
    const auto place = static_cast<double>(across_.places.values[across_.picks[pick]]);
    if (!is_circle_) return place;
    const double share = (static_cast<double>(pick) + 0.5) / static_cast<double>(across_.cells());
    return place - 360 * std::round((place - across_.value_at(across_.reversed ? 1 - share : share)) / 360);
  }
  double share_of(double place) const { return (place - low_) / (high_ - low_); }

  /// Missing values break the line. A few points get a dot each.
  void draw_line(Canvas& canvas, const std::function<double(double)>& depth_of) const {
    const Rectangle& plot = figure().plot();
    const double thickness = std::max(1.2, figure().em() / (across_.cells() > plot.width ? 12.0 : 7.0));
    const bool has_dots = across_.cells() * figure().em() < plot.width;
    const auto join = [&](LineColumn::Sample from, LineColumn::Sample to, double width) {
      if (std::isnan(from.value) || std::isnan(to.value)) return;
      const auto pixel = [&](LineColumn::Sample sample) {
        return figure().pixel_of({sample.share, std::clamp(depth_of(sample.value), -1e6, 1e6)});
      };
      canvas.stroke(pixel(from), pixel(to), width, plot);
    };
    LineColumn::Sample last{0, NAN};
    for (const LineColumn& column : line_) {
      if (column.is_empty()) continue;
      const double middle = (column.first.share + column.last.share) / 2;
      join(std::exchange(last, column.last), column.first, thickness);
      join({middle, column.least}, {middle, column.greatest}, has_dots ? 3 * thickness : thickness);
    }
  }

  const Direction& across_;
  bool is_circle_ = across_.places.role() == labels::Role::longitude && !across_.places.units().ends_with('m');
  double low_ = 0;
  double high_ = 0;
  std::vector<LineColumn> line_;
};

}  // namespace

std::unique_ptr<Plot> make_line_plot(const Section& section, int width) {
  return std::make_unique<LinePlot>(section, width);
}

}  // namespace spillway::jobs

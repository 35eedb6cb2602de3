#pragma once

#include "apps/jobs/render/canvas.h"
#include "apps/jobs/render/captions.h"
#include "apps/jobs/render/ticks.h"

namespace spillway::jobs {

/// The layout of a picture, and what surrounds its plot: captions above, axes, and a colour bar at the right.
class Figure {
 public:
  enum class Side : uint8_t { bottom, left };

  /// `shape` is the plot's height over its width. A plot that would be taller than wide is made narrower instead.
  /// The left margin has room for a short number, or else for the labels of `left_axis`.
  Figure(int width, double shape, bool has_colour_bar, const AxisTicks& left_axis = {});

  int width() const { return width_; }
  int height() const { return height_; }
  const Rectangle& plot() const { return plot_; }
  /// The size of the type, of which all margins are multiples.
  int em() const { return em_; }
  Pixel pixel_of(Spot spot) const { return {plot_.left + spot.x * plot_.width, plot_.top + spot.y * plot_.height}; }
  /// The centre of a pixel of the plot, counted from its corner.
  Spot spot_of(int column, int row) const { return {(column + 0.5) / plot_.width, (row + 0.5) / plot_.height}; }
  /// How many labels have room along a side.
  int most_ticks(Side side) const {
    return side == Side::left ? plot_.height * 2 / (5 * em_) : plot_.width / (6 * em_);
  }

  void draw_frame(Canvas& canvas) const;
  /// `share_of` says how far along the side a tick's value lies.
  void draw_axis(Canvas& canvas, Side side, const AxisTicks& axis, const std::function<double(double)>& share_of) const;
  void draw_colour_bar(Canvas& canvas, const ColourScale& scale, const std::string& units) const;
  void write_captions(Canvas& canvas, const Captions& captions) const;
  void write_credit(Canvas& canvas, const std::string& credit) const;

 private:
  int em_;
  int width_;
  int height_ = 0;
  Rectangle plot_;
  Rectangle room_;  // That a plot may take.
};

}  // namespace spillway::jobs

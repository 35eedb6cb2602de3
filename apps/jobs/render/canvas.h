#pragma once

#include <algorithm>

#include "apps/jobs/render/font.h"
#include "apps/jobs/render/palette.h"

namespace spillway::jobs {

struct Rectangle {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  int right() const { return left + width; }
  int bottom() const { return top + height; }
};

/// A point of a canvas. The centre of the first pixel is at (0.5, 0.5).
struct Pixel {
  double x;
  double y;
};

/// Pixels that index a `Palette`, under a sheet on which a pen draws smooth lines. What falls outside is cut off.
class Canvas {
 public:
  Canvas(int width, int height)
      : width_(width),
        height_(height),
        pixels_(static_cast<size_t>(width) * height, kPaper),
        coverage_(pixels_.size()) {}

  int width() const { return width_; }
  int height() const { return height_; }
  std::vector<Colour> colours(const Palette& palette) const;
  /// For a format that has only the palette. The pen's lines become grey, and its faint ones vanish over colours.
  std::vector<uint8_t> indices(const Palette& palette) const;

  void set(int x, int y, uint8_t colour) {
    if (x >= 0 && x < width_ && y >= 0 && y < height_) pixels_[static_cast<size_t>(y) * width_ + x] = colour;
  }

  void fill(Rectangle box, uint8_t colour) {
    for (int y = box.top; y < box.bottom(); ++y) {
      for (int x = box.left; x < box.right(); ++x) set(x, y, colour);
    }
  }

  /// Puts the point `along` the text (0 its start, 1 its end) and halfway up it at (x, y). Upright text reads upwards.
  void write(const Lettering& text, int x, int y, double along, bool upright = false) {
    const auto shift = static_cast<int>(along * text.width);
    for (int row = 0; row < text.height; ++row) {
      for (int column = 0; column < text.width; ++column) {
        const auto grey = static_cast<uint8_t>((text.coverage[row * text.width + column] * kInk + 127) / 255);
        const int across = row - text.height / 2;
        if (grey != kPaper) set(x + (upright ? across : column - shift), y + (upright ? shift - column : across), grey);
      }
    }
  }

  /// Lets the pen cover at least this share of a pixel.
  void cover(int x, int y, double share);
  void uncover(int x, int y);
  /// A line with round ends.
  void stroke(Pixel from, Pixel to, double thickness, Rectangle within);
  /// Writes with the pen, centred on (x, y), so that the text shows over whatever is painted there.
  void inscribe(const Lettering& text, int x, int y);

  Colour pen{20, 20, 20};

 private:
  double halo_at(size_t pixel, Colour colour) const;
  Colour colour_at(size_t pixel, const Palette& palette) const;

  int width_;
  int height_;
  std::vector<uint8_t> pixels_;
  std::vector<uint8_t> coverage_;
};

}  // namespace spillway::jobs

#include "apps/jobs/render/canvas.h"

#include <cmath>

namespace spillway::jobs {
namespace {

constexpr int kFaintCover = 100;  // Of 255. Parallels and meridians have less.

}  // namespace

void Canvas::cover(int x, int y, double share) {
  if (x < 0 || x >= width_ || y < 0 || y >= height_ || !(share > 0)) return;
  uint8_t& covered = coverage_[static_cast<size_t>(y) * width_ + x];
  covered = std::max(covered, static_cast<uint8_t>(std::lround(255 * std::min(share, 1.0))));
}

void Canvas::stroke(Pixel from, Pixel to, double thickness, Rectangle within) {
  const double reach = thickness / 2 + 0.5;
  const double dx = to.x - from.x;
  const double dy = to.y - from.y;
  if (!std::isfinite(dx + dy)) return;
  const double length_squared = std::max(dx * dx + dy * dy, 1e-12);
  const auto span = [&](double a, double b, int first, int end) {
    return std::pair(static_cast<int>(std::clamp<double>(std::min(a, b) - reach, first, end)),
                     static_cast<int>(std::clamp<double>(std::max(a, b) + reach + 1, first, end)));
  };
  const auto [left, right] = span(from.x, to.x, within.left, within.right());
  const auto [top, bottom] = span(from.y, to.y, within.top, within.bottom());
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const double across = x + 0.5 - from.x;
      const double down = y + 0.5 - from.y;
      const double along = std::clamp((across * dx + down * dy) / length_squared, 0.0, 1.0);
      cover(x, y, reach - std::hypot(across - along * dx, down - along * dy));
    }
  }
}

void Canvas::inscribe(const Lettering& text, int x, int y) {
  for (int row = 0; row < text.height; ++row) {
    for (int column = 0; column < text.width; ++column)
      cover(x + column - text.width / 2, y + row - text.height / 2, text.coverage[row * text.width + column] / 255.0);
  }
}

void Canvas::uncover(int x, int y) { coverage_[static_cast<size_t>(y) * width_ + x] = 0; }

/// A dark line would not show on a dark shade, so that is lightened beside it, and the more the darker it is.
double Canvas::halo_at(size_t pixel, Colour colour) const {
  constexpr double kLightEnough = 150;
  const auto row = static_cast<size_t>(width_);
  if (pixels_[pixel] < kFirstShade || pixel < row || pixel + row >= pixels_.size()) return 0;
  const int beside =
      std::max({coverage_[pixel - 1], coverage_[pixel + 1], coverage_[pixel - row], coverage_[pixel + row]});
  return beside < kFaintCover ? 0 : 0.6 * beside / 255 * std::max(0.0, 1 - brightness_of(colour) / kLightEnough);
}

Colour Canvas::colour_at(size_t pixel, const Palette& palette) const {
  Colour colour = palette[pixels_[pixel]];
  const double halo = halo_at(pixel, colour);
  if (halo == 0 && coverage_[pixel] == 0) return colour;
  for (size_t channel = 0; channel < colour.size(); ++channel) {
    const double under = std::lerp(colour[channel], 255, halo);
    colour[channel] = static_cast<uint8_t>(std::lround(std::lerp(under, pen[channel], coverage_[pixel] / 255.0)));
  }
  return colour;
}

std::vector<Colour> Canvas::colours(const Palette& palette) const {
  std::vector<Colour> all(pixels_.size());
  for (size_t pixel = 0; pixel < all.size(); ++pixel) all[pixel] = colour_at(pixel, palette);
  return all;
}

std::vector<uint8_t> Canvas::indices(const Palette& palette) const {
  std::vector<uint8_t> all = pixels_;
  for (size_t pixel = 0; pixel < all.size(); ++pixel) {
    if (coverage_[pixel] == 0 || (coverage_[pixel] < kFaintCover && all[pixel] > kInk)) continue;
    all[pixel] = static_cast<uint8_t>(std::min<int>(kInk, (255 - brightness_of(colour_at(pixel, palette)) + 8) / 16));
  }
  return all;
}

}  // namespace spillway::jobs

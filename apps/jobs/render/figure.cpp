#include "apps/jobs/render/figure.h"

#include <cmath>

namespace spillway::jobs {
namespace {

Rectangle outline(Rectangle box) { return {box.left - 1, box.top - 1, box.width + 2, box.height + 2}; }

/// In smaller type if it would be wider than `room`.
Lettering letter_within(const std::string& text, int pixels, int room) {
  Lettering line = letter(text, pixels);
  for (const int least = pixels * 2 / 3; line.width > room && pixels > least;) line = letter(text, --pixels);
  return line;
}

}  // namespace

Figure::Figure(int width, double shape, bool has_colour_bar, const AxisTicks& left_axis)
    : em_(std::max(10, width / 60)), width_(width + width % 2) {
  int left = (has_colour_bar ? 5 : 7) * em_;
  for (const Tick& tick : left_axis.ticks) {
    const int needed = letter(tick.label, em_).width + (left_axis.title.empty() ? 1 : 2) * em_;
    left = std::max(left, std::min(needed, width_ / 3));
  }
  const int room = width_ - left - (has_colour_bar ? 8 : 3) * em_;
  const int height = std::max(1, static_cast<int>(room * std::min(shape, 1.0)));
  const int plot_width = std::max(1, static_cast<int>(room / std::max(shape, 1.0)));
  room_ = {left, 7 * em_ / 2, room, std::max(height, 8 * em_)};
  plot_ = {left + (room - plot_width) / 2, room_.top + (room_.height - height) / 2, plot_width, height};
  height_ = (room_.bottom() + 4 * em_) / 2 * 2;  // Video codecs need even sizes.
}

void Figure::draw_frame(Canvas& canvas) const {
  canvas.fill(outline(plot_), kInk);
  canvas.fill(plot_, kPaper);
}

void Figure::draw_axis(Canvas& canvas, Side side, const AxisTicks& axis,
                       const std::function<double(double)>& share_of) const {
  const int length = side == Side::left ? plot_.height : plot_.width;
  const int mark = em_ / 3;
  int widest = 0;
  for (const Tick& tick : axis.ticks) {
    const double share = share_of(tick.value);
    if (!(std::abs(share - 0.5) < 0.501)) continue;  // A coordinate may stand still, or turn back.
    const auto offset = static_cast<int>(std::lround(share * (length + 1))) - 1;
    const Lettering label = letter(tick.label, em_);
    widest = std::max(widest, label.width);
    if (side == Side::left) {
      canvas.fill({plot_.left - 1 - mark, plot_.top + offset, mark, 1}, kInk);
      canvas.write(label, plot_.left - 2 * mark, plot_.top + offset, 1);
    } else {
      canvas.fill({plot_.left + offset, plot_.bottom() + 1, 1, mark}, kInk);
      canvas.write(label, plot_.left + offset, plot_.bottom() + em_ + 2, 0.5);
    }
  }
  const Lettering title = letter(axis.title, em_);
  side == Side::left
      ? canvas.write(title, std::max(em_ * 3 / 4, plot_.left - widest - 2 * em_), plot_.top + length / 2, 0.5, true)
      : canvas.write(title, plot_.left + length / 2, plot_.bottom() + 11 * em_ / 4, 0.5);
}

void Figure::draw_colour_bar(Canvas& canvas, const ColourScale& scale, const std::string& units) const {
  const int height = std::min(room_.height, 28 * em_);
  const Rectangle bar{plot_.right() + em_, room_.top + (room_.height - height) / 2, em_, height};
  canvas.fill(outline(bar), kInk);
  for (int row = 0; row < bar.height; ++row) {
    canvas.fill({bar.left, bar.top + row, bar.width, 1},
                scale.shade(std::lerp(scale.high, scale.low, (row + 0.5) / bar.height)));
  }
  const AxisTicks axis = value_ticks(scale.low, scale.high, std::min(10, bar.height / (2 * em_)), units);
  const int mark = em_ / 3;
  int widest = 0;
  for (const Tick& tick : axis.ticks) {
    const int y = bar.top + static_cast<int>(
                                std::lround((scale.high - tick.value) / (scale.high - scale.low) * (bar.height - 1)));
    const Lettering label = letter(tick.label, em_);
    widest = std::max(widest, label.width);
    canvas.fill({bar.right() + 1, y, mark, 1}, kInk);
    canvas.write(label, bar.right() + 2 * mark, y, 0);
  }
  canvas.write(letter(axis.title, em_), std::min(width_ - em_, bar.right() + widest + 2 * em_),
               bar.top + bar.height / 2, 0.5, true);
}

void Figure::write_captions(Canvas& canvas, const Captions& captions) const {
  const Lettering time = letter(captions.time, em_);
  const Lettering title = letter(captions.title, em_ * 5 / 4);
  const int needed = title.width + 2 * em_ + time.width;
  const Rectangle& line = needed <= plot_.width ? plot_ : room_;
  if (needed <= line.width) {
    canvas.write(title, line.left, 2 * em_, 0);
    canvas.write(time, line.right(), 2 * em_ + em_ / 12, 1);
    return;
  }
  // A title that does not fit beside the time goes above it.
  const Lettering fitted = letter_within(captions.title, em_ * 5 / 4, width_ - em_);
  const int left = std::clamp(width_ - em_ / 2 - fitted.width, em_ / 2, room_.left);
  canvas.write(fitted, left, captions.time.empty() ? 2 * em_ : em_, 0);
  canvas.write(time, left, 5 * em_ / 2, 0);
}

void Figure::write_credit(Canvas& canvas, const std::string& credit) const {
  canvas.write(letter(credit, std::max(8, em_ * 2 / 3)), width_ - em_, height_ - em_, 1);
}

}  // namespace spillway::jobs

#include "apps/jobs/assimilate/score_plot.h"

#include "apps/jobs/render/encoders.h"
#include "apps/jobs/render/figure.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

constexpr std::array<Colour, 3> kCurveColours{{{0x21, 0x66, 0xac}, {0xd9, 0x5f, 0x02}, {0x1b, 0x9e, 0x77}}};

/// So that a long run shows its course and not its noise, each point is the mean of a few cycles.
std::vector<Spot> spots_of(const std::vector<double>& values, int64_t most) {
  const tiles::Tiling runs{std::ssize(values), ceil_div(std::ssize(values), most)};
  std::vector<Spot> spots;
  for (int64_t run = 0; run < runs.count(); ++run) {
    const auto first = values.begin() + runs[run].first;
    const auto count = static_cast<double>(runs[run].count);
    spots.push_back(
        {static_cast<double>(runs[run].first) + (count + 1) / 2, std::reduce(first, first + runs[run].count) / count});
  }
  return spots;
}

/// The pen has one colour, so the lines are made of the palette's pixels.
void draw_stroke(Canvas& canvas, Pixel from, Pixel to, uint8_t colour) {
  const auto steps = static_cast<int>(std::hypot(to.x - from.x, to.y - from.y)) + 1;
  for (int step = 0; step <= steps; ++step) {
    const double share = static_cast<double>(step) / steps;
    canvas.fill({static_cast<int>(std::lerp(from.x, to.x, share)) - 1,
                 static_cast<int>(std::lerp(from.y, to.y, share)) - 1, 2, 2},
                colour);
  }
}

}  // namespace

ScorePlot::ScorePlot(Job& job, const std::string& path, const std::vector<std::string>& inputs) {
  if (path.empty() || !job.leads()) return;
  if (path == job.options().trace) refuse("``plot`` and ``trace`` name the same file; give each its own");
  job.require_free(path, inputs);
  sys::require_writable(path);
  if (job.options().is_dry()) return;
  lock_ = sys::OutputLock::take(path);
  output_.emplace(job.place_to_write(path), job.host().traffic);
}

void ScorePlot::draw(const std::string& title, const std::string& units, const std::vector<Curve>& curves) {
  constexpr int kWidth = 900;
  constexpr int64_t kMostPoints = 200;
  if (!output_) return;
  const Figure figure(kWidth, 0.45, false);
  const auto lines = collect(curves, [](const Curve& curve) { return spots_of(curve.values, kMostPoints); });
  double top = 1e-30;
  for (const std::vector<Spot>& line : lines) {
    for (const Spot spot : line) top = std::isfinite(spot.y) ? std::max(top, 1.15 * spot.y) : top;
  }
  const auto cycles = static_cast<double>(curves[0].values.size());
  const auto across = [&](double cycle) { return cycle / cycles; };
  const auto down = [&](double value) { return 1 - value / top; };
  Canvas canvas(figure.width(), figure.height());
  figure.draw_frame(canvas);
  figure.draw_axis(canvas, Figure::Side::left, value_ticks(0, top, figure.most_ticks(Figure::Side::left), units), down);
  figure.draw_axis(
      canvas, Figure::Side::bottom,
      value_ticks(0, cycles, static_cast<int>(std::min<double>(cycles + 1, figure.most_ticks(Figure::Side::bottom))),
                  "cycle"),
      across);
  figure.write_captions(canvas, {title, "", units});
  Palette palette = ColourScale::covering(0, 1, ColourMap::sequential).palette();
  int left = figure.plot().left + figure.em();
  for (size_t number = 0; number < lines.size(); ++number) {
    const auto colour = static_cast<uint8_t>(kFirstShade + number);
    palette[colour] = kCurveColours.at(number);
    Spot last = lines[number][0];
    for (const Spot spot : lines[number]) {
      if (std::isfinite(last.y + spot.y))
        draw_stroke(canvas, figure.pixel_of({across(last.x), down(last.y)}),
                    figure.pixel_of({across(spot.x), down(spot.y)}), colour);
      last = spot;
    }
    const Lettering name = letter(curves[number].name, figure.em());
    canvas.fill({left, figure.plot().top + figure.em() - 1, figure.em(), 3}, colour);
    canvas.write(name, left + 3 * figure.em() / 2, figure.plot().top + figure.em(), 0);
    left += name.width + 3 * figure.em();
  }
  const std::unique_ptr<Encoder> encoder = open_png(*output_, {figure.width(), figure.height(), palette, 1});
  encoder->add(canvas);
  encoder->finish();
  output_->commit();
}

}  // namespace spillway::jobs

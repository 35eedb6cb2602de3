#include "apps/jobs/train/curves.h"

#include <fmt/format.h>

#include <algorithm>

namespace spillway::jobs {
namespace {

constexpr int kPanelWidth = 440;
constexpr int kPanelHeight = 300;
constexpr double kLeft = 70;
constexpr double kRight = kPanelWidth - 20;
constexpr double kTop = 40;
constexpr double kBottom = kPanelHeight - 45;
constexpr size_t kMostPoints = 1000;

struct Series {
  const char* name;
  const char* colour;
  std::vector<double> values{};
};

std::string label(double x, double y, const char* anchor, const std::string& text, const char* colour = "#333") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                     "\n",
                     x, y, anchor, colour, text);
}

std::string draw_panel(const std::string& title, const std::vector<Series>& all) {
  const size_t count = all[0].values.size();
  double low = all[0].values[0];
  double high = low;
  for (const Series& series : all) {
    low = std::min(low, *std::ranges::min_element(series.values));
    high = std::max(high, *std::ranges::max_element(series.values));
  }
  const double margin = high > low ? (high - low) / 20 : 0.5;
  low -= margin;
  high += margin;
  const auto x_of = [&](size_t index) {
    return kLeft + (kRight - kLeft) * (count > 1 ? static_cast<double>(index) / static_cast<double>(count - 1) : 0.5);
  };
  const auto y_of = [&](double value) { return kBottom - (kBottom - kTop) * (value - low) / (high - low); };

  std::string svg =
      label(kLeft, kTop - 15, "start", title) + label((kLeft + kRight) / 2, kBottom + 36, "middle", "epoch");
  for (int line = 0; line <= 4; ++line) {
    const double value = low + (high - low) * line / 4;
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)"
                       "\n",
                       kLeft, y_of(value), kRight);
    svg += label(kLeft - 6, y_of(value) + 4, "end", fmt::format("{:.3g}", value));
  }
  for (size_t index = 0; index < count; index += ceil_div<size_t>(count, 8)) {
    svg += label(x_of(index), kBottom + 18, "middle", std::to_string(index + 1));
  }
  double legend_x = kRight;
  for (const Series& series : all) {
    std::string points = count > 1 ? "" : fmt::format("{:.1f},{:.1f} ", x_of(0) - 4, y_of(series.values[0]));
    for (size_t index = 0; index < count; index += ceil_div(count, kMostPoints)) {
      points += fmt::format("{:.1f},{:.1f} ", x_of(index), y_of(series.values[index]));
    }
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)"
                       "\n",
                       points, series.colour);
    svg += label(legend_x, kTop - 15, "end", series.name, series.colour);
    legend_x -= 70;
  }
  return svg;
}

template <class Pick>
std::vector<Series> series_of(const std::vector<EpochResult>& epochs, Pick pick) {
  std::vector<Series> all{{"training", "#1f6fb4"}};
  if (epochs[0].validation) all.push_back({"validation", "#d95f02"});
  for (const EpochResult& epoch : epochs) {
    all[0].values.push_back(pick(epoch.training));
    if (epoch.validation) all[1].values.push_back(pick(*epoch.validation));
  }
  return all;
}

}  // namespace

std::string draw_curves_svg(const std::vector<EpochResult>& epochs) {
  const bool has_accuracy = epochs[0].training.accuracy.has_value();
  std::string panels = draw_panel("Loss", series_of(epochs, [](const Metrics& metrics) { return metrics.loss; }));
  if (has_accuracy) {
    const auto percent = [](const Metrics& metrics) { return 100 * metrics.accuracy.value_or(0); };
    panels += fmt::format("<g transform=\"translate({})\">\n{}</g>\n", kPanelWidth,
                          draw_panel("Accuracy, %", series_of(epochs, percent)));
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="12">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="white"/>)"
      "\n{}</svg>\n",
      kPanelWidth * (has_accuracy ? 2 : 1), kPanelHeight, panels);
}

}  // namespace spillway::jobs

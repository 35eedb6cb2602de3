#include "apps/jobs/train/curves.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace spillway::jobs {
namespace {

constexpr int kPanelWidth = 440;
constexpr int kPanelHeight = 300;
constexpr double kLeft = 70;
constexpr double kRight = kPanelWidth - 20;
constexpr double kTop = 40;
constexpr double kBottom = kPanelHeight - 45;
constexpr size_t kMostPoints = 1000;

struct Curve {
  const char* name;
  const char* colour;
  std::map<int64_t, double> values{};  ///< By step.
};

std::string label(double x, double y, const char* anchor, const std::string& text, const char* colour = "#333") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                     "\n",
                     x, y, anchor, colour, text);
}

/// 1, 2 or 5 times a power of ten.
int64_t steps_between_labels(int64_t steps) {
  for (int64_t power = 1;; power *= 10) {
    for (const int64_t factor : {1, 2, 5}) {
      if (steps <= 6 * factor * power) return factor * power;
    }
  }
}

std::string draw_panel(const std::string& title, const std::vector<Curve>& all, int64_t steps) {
  double low = INFINITY;
  double high = -INFINITY;
  for (const Curve& series : all) {
    for (const auto& [step, value] : series.values) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  if (low > high) low = high = 0;
  const double margin = high > low ? (high - low) / 20 : 0.5;
  low -= margin;
  high += margin;
  const auto x_of = [&](int64_t step) {
    return kLeft + (kRight - kLeft) * static_cast<double>(step) / static_cast<double>(steps);
  };
  const auto y_of = [&](double value) { return kBottom - (kBottom - kTop) * (value - low) / (high - low); };

  std::string svg =
      label(kLeft, kTop - 15, "start", title) + label((kLeft + kRight) / 2, kBottom + 36, "middle", "step");
  for (int line = 0; line <= 4; ++line) {
    const double value = low + (high - low) * line / 4;
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)"
                       "\n",
                       kLeft, y_of(value), kRight);
    svg += label(kLeft - 6, y_of(value) + 4, "end", fmt::format("{:.3g}", value));
  }
  for (int64_t step = 0; step <= steps; step += steps_between_labels(steps))
    svg += label(x_of(step), kBottom + 18, "middle", std::to_string(step));
  double legend_x = kRight;
  for (const Curve& series : all) {
    std::string points;
    size_t left = series.values.size();
    for (const auto& [step, value] : series.values) {
      if (series.values.size() == 1) points = fmt::format("{:.1f},{:.1f} ", x_of(step) - 4, y_of(value));
      if (--left % ceil_div(series.values.size(), kMostPoints) == 0)
        points += fmt::format("{:.1f},{:.1f} ", x_of(step), y_of(value));
    }
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)"
                       "\n",
                       points, series.colour);
    svg += label(legend_x, kTop - 15, "end", series.name, series.colour);
    legend_x -= 70;
  }
  return svg;
}

}  // namespace

std::string draw_curves_svg(const std::vector<EpochResult>& epochs, const std::vector<Evaluation>& evaluations,
                            const StepCurve& curve) {
  const bool has_accuracy = epochs[0].training.accuracy.has_value();
  const auto panel = [&](const char* title, auto pick) {
    std::vector<Curve> all{{"training", "#1f6fb4"}};
    for (const StepCurve::Point& point : curve.points())
      all[0].values[point.step] = pick(Metrics::of(point.score, has_accuracy));
    Curve validation{"validation", "#d95f02"};
    for (const Evaluation& evaluation : evaluations)
      validation.values[evaluation.step] = pick(evaluation.metrics.value());
    for (const EpochResult& epoch : epochs) {
      if (epoch.validation) validation.values[epoch.steps] = pick(*epoch.validation);
    }
    if (!validation.values.empty()) all.push_back(std::move(validation));
    return draw_panel(title, all, epochs.back().steps);
  };
  std::string panels = panel("Loss", [](const Metrics& metrics) { return metrics.loss; });
  if (has_accuracy) {
    const auto percent = [](const Metrics& metrics) { return 100 * metrics.accuracy.value_or(0); };
    panels += fmt::format("<g transform=\"translate({})\">\n{}</g>\n", kPanelWidth, panel("Accuracy, %", percent));
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="12">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="white"/>)"
      "\n{}</svg>\n",
      kPanelWidth * (has_accuracy ? 2 : 1), kPanelHeight, panels);
}

}  // namespace spillway::jobs

#include "apps/jobs/render/map_overlay.h"

#include "apps/jobs/render/coastline.h"

namespace spillway::jobs {
namespace {

class MapOverlay {
 public:
  MapOverlay(Canvas& canvas, const Figure& figure, const Projection& projection)
      : canvas_(canvas),
        figure_(figure),
        projection_(projection),
        plot_(figure.plot()),
        thickness_(std::max(1.0, figure.em() / 15.0)) {}

  void draw_coastlines() {
    for_each_coastline([this](const std::vector<LonLat>& line) { draw_shore(line); });
    figure_.write_credit(canvas_, kCoastlineCredit);
  }

  void draw_flat_frame() {
    figure_.draw_frame(canvas_);
    const double meridians = label_side(Figure::Side::bottom);
    draw_graticule(meridians, label_side(Figure::Side::left));
  }

  void draw_round_frame() {
    constexpr int kMeridianStep = 30;
    const double pole = projection_.place_at({0.5, 0.5}).lat;
    const double rim = projection_.place_at({0.5, 1}).lat;
    const double parallel_step = angle_step(std::abs(pole - rim) / 4);
    draw_graticule(kMeridianStep, parallel_step);
    const Pixel centre = pixel_of({0.5, 0.5});
    const double radius = kDiscShare * plot_.width / 2;
    for (int y = plot_.top; y < plot_.bottom(); ++y) {
      for (int x = plot_.left; x < plot_.right(); ++x) {
        const double beyond = std::hypot(x + 0.5 - centre.x, y + 0.5 - centre.y) - radius;
        if (beyond > 0) canvas_.uncover(x, y);
        canvas_.cover(x, y, 0.75 * thickness_ + 0.5 - std::abs(beyond));
      }
    }
    const int type = figure_.em() * 7 / 8;
    for (int lon = 0; lon < 360; lon += kMeridianStep) {
      const Pixel at = pixel_of(projection_.spot_of({static_cast<double>(lon), rim}));
      const Lettering label = letter(longitude_label(lon), type);
      const double across = (at.x - centre.x) / radius;
      const double down = (at.y - centre.y) / radius;
      canvas_.write(label, static_cast<int>(at.x + across * (label.width + type) / 2),
                    static_cast<int>(at.y + down * type), 0.5);
    }
    const double between_meridians =
        std::round(projection_.place_at({0.8, 0.9}).lon / kMeridianStep + 0.5) * kMeridianStep - kMeridianStep / 2.0;
    for (int count = 1; count * parallel_step < 90; ++count) {
      const double lat = std::copysign(count * parallel_step, pole);
      const Pixel at = pixel_of(projection_.spot_of({between_meridians, lat}));
      if (std::hypot(at.x - centre.x, at.y - centre.y) < radius - 2 * type)
        canvas_.inscribe(letter(latitude_label(lat), type), static_cast<int>(at.x), static_cast<int>(at.y));
    }
  }

 private:
  Pixel pixel_of(Spot spot) const {
    const double share = projection_.is_round() ? kDiscShare : 1;
    return figure_.pixel_of({0.5 + (spot.x - 0.5) * share, 0.5 + (spot.y - 0.5) * share});
  }
  LonLat place_of(int column, int row) const {
    return projection_.place_at(in_projection(projection_, figure_.spot_of(column, row)));
  }

  /// Long edges are cut up, so that they bend with the projection. Islands that would be specks are left out.
  void draw_shore(const std::vector<LonLat>& line) {
    constexpr double kLongestDegrees = 0.1;
    std::vector<Pixel> pixels{pixel_of(projection_.spot_of(line[0]))};
    for (size_t point = 1; point < line.size(); ++point) {
      const LonLat from = line[point - 1];
      const LonLat to = line[point];
      const int parts = 1 + static_cast<int>(std::hypot(to.lon - from.lon, to.lat - from.lat) / kLongestDegrees);
      for (int part = 1; part <= parts; ++part) {
        const double share = static_cast<double>(part) / parts;
        pixels.push_back(
            pixel_of(projection_.spot_of({std::lerp(from.lon, to.lon, share), std::lerp(from.lat, to.lat, share)})));
      }
    }
    const auto distance = [](Pixel a, Pixel b) { return std::hypot(a.x - b.x, a.y - b.y); };
    if (std::ranges::all_of(pixels, [&](Pixel pixel) { return distance(pixel, pixels[0]) < 2.5 * thickness_; })) return;
    Pixel pen = pixels[0];
    for (size_t point = 1; point < pixels.size(); ++point) {
      const double step = distance(pen, pixels[point]);
      if (step < 1.5 * thickness_ && point + 1 < pixels.size()) continue;
      // A longer step leaves the map at one side and comes back at the other.
      if (step < plot_.width / 2.0) canvas_.stroke(pen, pixels[point], thickness_, plot_);
      pen = pixels[point];
    }
  }

  /// Marks where meridians cross the bottom, or parallels the left side. Returns the degrees between them.
  double label_side(Figure::Side side) {
    const bool is_left = side == Figure::Side::left;
    const int length = is_left ? plot_.height : plot_.width;
    // From a little before the corner to a little after the next, for a line that ends just there.
    const auto share_at = [&](int pixel) { return (pixel - 0.25) / (length - 0.5); };
    std::vector<double> angles;
    double travelled = 0;
    for (int pixel = 0; pixel <= length; ++pixel) {
      double angle =
          is_left ? projection_.place_at({0, share_at(pixel)}).lat : projection_.place_at({share_at(pixel), 1}).lon;
      if (pixel > 0) {
        angle = angles.back() + std::remainder(angle - angles.back(), 360);
        travelled += std::abs(angle - angles.back());
      }
      angles.push_back(angle);
    }
    const double step = angle_step(0.99 * travelled / std::clamp(figure_.most_ticks(side), 2, 7));
    AxisTicks axis;
    double last = -INFINITY;
    for (int pixel = 0; pixel < length; ++pixel) {
      const auto [low, high] = std::minmax(angles[pixel], angles[pixel + 1]);
      const double crossed = step * std::floor(high / step);
      if (crossed <= low || pixel - last < (is_left ? 1.2 : 3.5) * figure_.em()) continue;
      last = pixel;
      axis.ticks.push_back({(pixel + 0.5) / length, is_left ? latitude_label(crossed) : longitude_label(crossed)});
    }
    figure_.draw_axis(canvas_, side, axis, std::identity());
    return step;
  }

  /// Each pixel works out how far it is from a line, which serves for any projection.
  void draw_graticule(double meridian_step, double parallel_step) {
    constexpr double kStrength = 0.2;
    const auto cover_of = [&](double here, double right, double below, double step) {
      const double per_pixel = std::hypot(std::remainder(right - here, 360), std::remainder(below - here, 360));
      const bool is_crowded = step < per_pixel * figure_.em();  // As meridians are near a pole.
      return is_crowded ? 0 : std::min(1.0, thickness_ / 2 + 0.5 - std::abs(std::remainder(here, step)) / per_pixel);
    };
    std::vector<LonLat> row(plot_.width + 1);
    std::vector<LonLat> next(plot_.width + 1);
    for (int y = 0; y <= plot_.height; ++y) {
      std::swap(row, next);
      for (int x = 0; x <= plot_.width; ++x) next[x] = place_of(x, y);
      for (int x = 0; x < plot_.width && y > 0; ++x) {
        const double meridian = cover_of(row[x].lon, row[x + 1].lon, next[x].lon, meridian_step);
        const double parallel = cover_of(row[x].lat, row[x + 1].lat, next[x].lat, parallel_step);
        canvas_.cover(plot_.left + x, plot_.top + y - 1, kStrength * std::max(meridian, parallel));
      }
    }
  }

  Canvas& canvas_;
  const Figure& figure_;
  const Projection& projection_;
  Rectangle plot_;
  double thickness_;
};

}  // namespace

void draw_map_overlay(Canvas& canvas, const Figure& figure, const Projection& projection, bool has_coastlines) {
  MapOverlay overlay(canvas, figure, projection);
  if (has_coastlines) overlay.draw_coastlines();
  projection.is_round() ? overlay.draw_round_frame() : overlay.draw_flat_frame();
}

}  // namespace spillway::jobs

#pragma once

#include "apps/jobs/train/metrics.h"

namespace spillway::jobs {

/// The training scores of a run by step. As the run grows, each point becomes the sum of more steps.
class StepCurve {
 public:
  struct Point {
    int64_t step;  ///< Its last, counted from 1.
    nn::Score score;
  };

  const std::vector<Point>& points() const { return points_; }

  void add(int64_t step, const nn::Score& score) {
    const auto shares_point = [&] {
      return !points_.empty() && (points_.back().step - 1) / width_ == (step - 1) / width_;
    };
    if (shares_point()) {
      points_.back() = {step, points_.back().score + score};
      return;
    }
    points_.push_back({step, score});
    if (points_.size() <= kMostPoints) return;
    width_ *= 2;
    for (const Point& point : std::exchange(points_, {})) add(point.step, point.score);
  }

  io::Json record() const {
    io::Json json{{"width", width_}, {"points", io::Json::array()}};
    for (const Point& point : points_) json["points"].push_back({point.step, score_json(point.score)});
    return json;
  }

  void restore(const io::Json& json) {
    width_ = std::clamp<int64_t>(json.at("width"), 1, int64_t{1} << 40);
    for (const io::Json& point : json.at("points")) points_.push_back({point.at(0), score_from(point.at(1))});
  }

 private:
  static constexpr size_t kMostPoints = 512;

  std::vector<Point> points_;
  int64_t width_ = 1;
};

}  // namespace spillway::jobs

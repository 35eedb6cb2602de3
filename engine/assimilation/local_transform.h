// The mathematics of the local ensemble transform Kalman filter (Hunt, Kostelich and Szunyogh, 2007) at one point.
//
// Let S hold the members' anomalies at the observations and d the departures, both over sd * sqrt(members - 1), and let
// G hold the weights of the localization. With A = I + S' G S, anomalies x at the point move its mean by x' A^-1 S' G
// d, and become A^-1/2 x. A point has only a few such x, so A's eigenvectors would be far more than is needed.
// Householder's reflections make A tridiagonal, and its inverse root is then a short sum of tridiagonal solutions.
#pragma once

#include "engine/assimilation/inverse_root.h"
#include "engine/assimilation/network.h"

namespace spillway::assimilation {

/// An observation as the kernels find it.
struct LocalObservation {
  Place place;
  double row;  ///< In its block.
};

/// Some grid points, each with a few values of every member, and the observations that may reach them.
struct TransformWork {
  const Place* points;
  const TreeNode* tree;
  const LocalObservation* observations;
  const double* scaled;  ///< For each observation, its row of S and then d.
  const InverseRootRule* rules;
  const void* background;
  void* analysis;

  struct Settings {
    Localization localization;
    double inflation;
    bool is_double;  ///< The members are floats otherwise.
    int32_t members;
    int64_t nodes;
    int64_t points;
    int64_t values;        ///< At each point.
    int64_t value_stride;  ///< Points follow each other.
    int64_t member_stride;
  } settings;
};

/// `Real` is a double, or a vector of doubles whose lanes each take a point. No lane affects a bit of another.
template <class Real>
class LocalTransform {
 public:
  static constexpr int kLanes = sizeof(Real) / sizeof(double);

  /// How many `Real`s it works in.
  SPILLWAY_HD static constexpr int64_t room_for(int32_t members) {
    return triangle(members + 1) + int64_t{kVectors} * members + 2 * InverseRootRule::kMostTerms;
  }

  /// Those are `stride` apart from `room` on.
  SPILLWAY_HD LocalTransform(const TransformWork& work, Real* room, int64_t stride)
      : work_(work), size_(work.settings.members), room_{room, stride} {}

  SPILLWAY_HD void run(int64_t first_point) {
    for (int lane = 0; lane < kLanes; ++lane) {
      points_[lane] = first_point + lane < work_.settings.points ? first_point + lane : first_point;
      is_observed_[lane] = false;
    }
    sum_observations();
    if (has_observations_) {
      choose_rules();
      make_tridiagonal();
      solve_for_mean();
    }
    for (int64_t value = 0; value < work_.settings.values; ++value) transform(value * work_.settings.value_stride);
  }

 private:
  static constexpr int kAtOnce = 4;  // Observations.
  /// A GPU hides latency with its other threads, and has no registers to spare.
  static constexpr int kTerms = kLanes > 1 ? InverseRootRule::kTermsAtOnce : 1;
  enum Name : uint8_t {
    kOff,
    kScale,
    kShift,
    kAnomalies,
    kTurned,
    kResult,
    kRatios,
    kSteps = kRatios + InverseRootRule::kTermsAtOnce
  };
  static constexpr int kVectors = kSteps + InverseRootRule::kTermsAtOnce;

  struct Vector {
    SPILLWAY_HD Real& operator[](int64_t index) const { return first[index * stride]; }
    SPILLWAY_HD Vector from(int64_t index) const { return {first + index * stride, stride}; }

    Real* first;
    int64_t stride;
  };

  SPILLWAY_HD static constexpr int64_t triangle(int32_t rows) { return int64_t{rows} * (rows + 1) / 2; }
  /// Of the lower half of S' G S. One more row holds S' G d.
  SPILLWAY_HD Vector row(int32_t number) const { return room_.from(triangle(number)); }
  SPILLWAY_HD Vector vector(int name) const { return row(size_ + 1).from(int64_t{name} * size_); }
  SPILLWAY_HD Vector shifts() const { return vector(kVectors); }
  SPILLWAY_HD Vector weights() const { return shifts().from(InverseRootRule::kMostTerms); }

  SPILLWAY_HD static double get(const Real& real, [[maybe_unused]] int lane) {
    if constexpr (kLanes == 1) {
      return real;
    } else {
      return real[lane];
    }
  }
  template <class Function>
  SPILLWAY_HD static void set(Real& real, const Function& of_lane) {
    if constexpr (kLanes == 1) {
      real = of_lane(0);
    } else {
      for (int lane = 0; lane < kLanes; ++lane) real[lane] = of_lane(lane);
    }
  }
  SPILLWAY_HD static void add_product(Real& sum, Vector one, Vector other, int32_t length) {
    Real odd{};  // Two sums hide the latency of an addition.
    for (int32_t i = 1; i < length; i += 2) {
      sum += one[i - 1] * other[i - 1];
      odd += one[i] * other[i];
    }
    if (length % 2 == 1) sum += one[length - 1] * other[length - 1];
    sum += odd;
  }

  /// Observations are added a few at a time. One without a weight adds exactly nothing.
  struct Batch {
    device::Values<Real, kAtOnce> weights;
    device::Values<const double*, kAtOnce> rows;
    int count = 0;
  };

  SPILLWAY_HD void add(Batch& batch) {
    for (int64_t i = 0; !has_observations_ && i < triangle(size_ + 1); ++i) room_[i] = Real{};
    has_observations_ = true;
    for (; batch.count < kAtOnce; ++batch.count) {
      batch.weights[batch.count] = Real{};
      batch.rows[batch.count] = batch.rows[0];
    }
    const auto rows = batch.rows;
    for (int32_t i = 0; i <= size_; ++i) {
      device::Values<Real, kAtOnce> factors;
      device::unrolled<kAtOnce>([&](int one) { factors[one] = batch.weights[one] * rows[one][i]; });
      const Vector sums = row(i);
      for (int32_t j = 0; j <= i; ++j) {
        Real sum = sums[j];
        device::unrolled<kAtOnce>([&](int one) { sum += factors[one] * rows[one][j]; });
        sums[j] = sum;
      }
    }
    batch.count = 0;
  }

  SPILLWAY_HD void consider(int64_t observation, Batch& batch) {
    const double* const scaled = work_.scaled + observation * (size_ + 1);
    bool has_weight = false;
    set(batch.weights[batch.count], [&](int lane) {
      const double weight =
          work_.settings.localization.weight(work_.points[points_[lane]], work_.observations[observation].place);
      has_weight = has_weight || weight > 0;
      return weight;
    });
    batch.rows[batch.count] = scaled;
    if (has_weight && ++batch.count == kAtOnce) add(batch);
  }

  SPILLWAY_HD void sum_observations() {
    has_observations_ = false;
    Batch batch{};
    for (int64_t number = 0; number < work_.settings.nodes; ++number) {
      const TreeNode& node = work_.tree[number];
      bool reaches = false;
      for (int lane = 0; lane < kLanes && !reaches; ++lane) {
        const Place& point = work_.points[points_[lane]];
        reaches = work_.settings.localization.may_reach(node.region, {point, point});
      }
      if (!reaches) number += static_cast<int64_t>(node.descendants);
      for (int64_t i = 0; reaches && i < static_cast<int64_t>(node.count); ++i)
        consider(static_cast<int64_t>(node.first) + i, batch);
    }
    if (batch.count > 0) add(batch);
  }

  /// The trace bounds A's eigenvalues. It is zero where no observation counts.
  SPILLWAY_HD void choose_rules() {
    Real trace{};
    for (int32_t i = 0; i < size_; ++i) trace += row(i)[i];
    device::Values<int, kLanes> chosen{};
    terms_ = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      is_observed_[lane] = get(trace, lane) > 0;
      int& rule = chosen[lane];
      while (rule + 1 < InverseRootRule::kCount && work_.rules[rule].limit < 1 + get(trace, lane)) ++rule;
      if (InverseRootRule::terms_of(rule) > terms_) terms_ = InverseRootRule::terms_of(rule);
    }
    for (int term = 0; term < terms_; ++term) {
      set(shifts()[term], [&](int lane) { return work_.rules[chosen[lane]].shifts[term]; });
      set(weights()[term], [&](int lane) { return work_.rules[chosen[lane]].weights[term]; });
    }
  }

  /// From the last row up. Each row is left holding its reflection u, and `kScale` holds 2 / u'u.
  SPILLWAY_HD void make_tridiagonal() {
    constexpr double kNegligible = 1e-200;  // Beside the 1 on A's diagonal.
    const Vector product = vector(kResult);
    for (int32_t k = size_ - 1; k > 0; --k) {
      const Vector u = row(k);
      Real squares{};
      add_product(squares, u, u, k);
      Real& off = vector(kOff)[k];
      set(off, [&](int lane) { return -std::copysign(std::sqrt(get(squares, lane)), get(u[k - 1], lane)); });
      const Real half_norm = squares - u[k - 1] * off;
      u[k - 1] -= off;
      Real scale;
      set(scale, [&](int lane) { return get(half_norm, lane) > kNegligible ? 1 / get(half_norm, lane) : 0; });
      vector(kScale)[k] = scale;

      for (int32_t i = 0; i < k; ++i) {
        const Vector own = row(i);
        const Real ui = u[i];
        Real sum = own[i] * ui;
        for (int32_t j = 0; j < i; ++j) {
          const Real entry = own[j];
          sum += entry * u[j];
          product[j] += entry * ui;
        }
        product[i] = sum;
      }
      Real along{};
      add_product(along, u, product, k);
      along *= scale * 0.5;
      for (int32_t i = 0; i < k; ++i) {
        const Vector own = row(i);
        const Real ui = u[i];
        const Real pi = product[i] = (product[i] - along * ui) * scale;
        for (int32_t j = 0; j <= i; ++j) own[j] -= ui * product[j] + pi * u[j];
      }
    }
    vector(kOff)[0] = Real{};
  }

  SPILLWAY_HD void reflect(Vector x, int32_t k) const {
    const Vector u = row(k);
    Real along{};
    add_product(along, u, x, k);
    along *= vector(kScale)[k];
    for (int32_t i = 0; i < k; ++i) x[i] -= along * u[i];
  }

  /// Adds `weight[i] (T + shift[i])^-1 x` to `sum` for a few i, where T is the tridiagonal form of A. Their chains of
  /// divisions run side by side.
  template <int kCount>
  SPILLWAY_HD void add_solutions(Vector sum, Vector x, Vector shift, Vector weight) const {
    const Vector off = vector(kOff);
    device::Values<Real, kCount> ratio{};
    device::Values<Real, kCount> step{};
    for (int32_t i = 0; i < size_; ++i) {
      const Real diagonal = row(i)[i] + 1.0;
      const Real next = i + 1 < size_ ? off[i + 1] : Real{};
      device::unrolled<kCount>([&](int one) {
        const Real per_pivot = 1.0 / (diagonal + shift[one] - off[i] * ratio[one]);
        vector(kRatios + one)[i] = ratio[one] = next * per_pivot;
        vector(kSteps + one)[i] = step[one] = (x[i] - off[i] * step[one]) * per_pivot;
      });
    }
    for (int32_t i = size_; i-- > 0;) {
      Real total = sum[i];
      device::unrolled<kCount>([&](int one) {
        step[one] = vector(kSteps + one)[i] - vector(kRatios + one)[i] * step[one];
        total += weight[one] * step[one];
      });
      sum[i] = total;
    }
  }

  /// Leaves A^-1 S' G d in `kShift`, turned as the reflections turn everything.
  SPILLWAY_HD void solve_for_mean() {
    for (int32_t k = size_ - 1; k > 0; --k) reflect(row(size_), k);
    for (int32_t i = 0; i < size_; ++i) vector(kShift)[i] = Real{};
    Real zero{};
    Real one = zero + 1.0;
    add_solutions<1>(vector(kShift), row(size_), {&zero, 0}, {&one, 0});
  }

  SPILLWAY_HD double background(int64_t index) const {
    return work_.settings.is_double ? static_cast<const double*>(work_.background)[index]
                                    : static_cast<const float*>(work_.background)[index];
  }
  SPILLWAY_HD void store(int64_t index, double value) const {
    if (work_.settings.is_double) {
      static_cast<double*>(work_.analysis)[index] = value;
    } else {
      static_cast<float*>(work_.analysis)[index] = static_cast<float>(value);
    }
  }

  /// Leaves A^-1/2 x in `kResult`, and adds to `rise` what the mean moves by.
  SPILLWAY_HD void shrink(Vector x, Real& rise) const {
    const Vector turned = vector(kTurned);
    const Vector result = vector(kResult);
    for (int32_t i = 0; i < size_; ++i) {
      turned[i] = x[i];
      result[i] = Real{};
    }
    for (int32_t k = size_ - 1; k > 0; --k) reflect(turned, k);
    add_product(rise, turned, vector(kShift), size_);
    for (int term = 0; term < terms_; term += kTerms)
      add_solutions<kTerms>(result, turned, shifts().from(term), weights().from(term));
    for (int32_t k = 1; k < size_; ++k) reflect(result, k);
  }

  /// A value that any member lacks stays as it is in all.
  SPILLWAY_HD void transform(int64_t offset) const {
    const auto index = [&](int32_t member, int lane) {
      return offset + member * work_.settings.member_stride + points_[lane];
    };
    const Vector x = vector(kAnomalies);
    Real mean{};
    for (int32_t i = 0; i < size_; ++i) {
      set(x[i], [&](int lane) { return background(index(i, lane)); });
      mean += x[i];
    }
    mean /= static_cast<double>(size_);
    for (int32_t i = 0; i < size_; ++i) x[i] -= mean;
    Real rise{};
    if (has_observations_) shrink(x, rise);
    for (int lane = 0; lane < kLanes && (lane == 0 || points_[lane] > points_[0]); ++lane) {
      const Vector shrunk = is_observed_[lane] ? vector(kResult) : x;
      const bool is_whole = std::isfinite(get(mean, lane));
      for (int32_t i = 0; i < size_; ++i) {
        const double change = get(rise, lane) + (work_.settings.inflation * get(shrunk[i], lane) - get(x[i], lane));
        const double before = background(index(i, lane));
        store(index(i, lane), is_whole && change != 0 ? before + change : before);
      }
    }
  }

  const TransformWork& work_;
  int32_t size_;
  Vector room_;
  device::Values<int64_t, kLanes> points_{};
  device::Values<bool, kLanes> is_observed_{};
  bool has_observations_ = false;  // In any lane.
  int terms_ = 0;
};

}  // namespace spillway::assimilation

// The mathematics of the local ensemble transform Kalman filter (Hunt, Kostelich and Szunyogh, 2007) at one point.
//
// Let S hold the members' anomalies at the observations and d the departures, both over sd * sqrt(members - 1), and
// times the root of each observation's weight at the point. With A = I + S'S, anomalies x there move its mean by x'
// A^-1 S'd, and become A^-1/2 x. Where the observations are few, the same follows from the smaller B = I + SS'. The
// mean then moves by (Sx)' B^-1 d, and x loses S' ((I - B^-1/2) / SS') Sx.
#pragma once

#include "engine/assimilation/network.h"
#include "engine/assimilation/root_solver.h"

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

template <class Real>
class LocalTransform {
 public:
  /// How many `Real`s it works in.
  SPILLWAY_HD static constexpr int32_t room_for(int32_t members) {
    return RootSolver<Real>::room_for(members) + 2 * members + few_for(members) * (members + 1);
  }

  SPILLWAY_HD LocalTransform(const TransformWork& work, Series<Real> room)
      : work_(work),
        members_(work.settings.members),
        solver_(room, members_),
        anomalies_(room.from(RootSolver<Real>::room_for(members_))) {}

  /// Takes as many points as it has lanes. Which way each goes depends on that point alone.
  SPILLWAY_HD void run(int64_t first_point) {
    for (int lane = 0; lane < kLanes; ++lane)
      points_[lane] = first_point + lane < work_.settings.points ? first_point + lane : first_point;
    list_observations();
    for (int way = 0; way < 2; ++way) {
      are_few_ = way == 0;
      size_ = -1;
      for (int lane = 0; lane < kLanes; ++lane) {
        const int32_t own = are_few_ ? counts_[lane] : members_;
        if (takes(lane) && own > size_) size_ = own;
      }
      if (size_ < 0) continue;
      solver_.clear(size_);
      are_few_ ? multiply_listed() : sum_all();
      if (size_ > 0) solver_.prepare(work_.rules, are_few_);
      for (int64_t value = 0; value < work_.settings.values; ++value) transform(value * work_.settings.value_stride);
    }
  }

 private:
  using Vector = Series<Real>;
  static constexpr int kLanes = kLanesOf<Real>;
  static constexpr int kAtOnce = kLanes > 1 ? 4 : 2;  // Observations in a pass over A.

  SPILLWAY_HD static constexpr int32_t few_for(int32_t members) { return members * 3 / 4; }
  SPILLWAY_HD bool takes(int lane) const { return (counts_[lane] <= few_for(members_)) == are_few_; }
  SPILLWAY_HD Vector shrunk() const { return anomalies_.from(members_); }
  /// First an observation's number and weight, and later its row of S and d.
  SPILLWAY_HD Vector listed(int32_t number) const { return anomalies_.from(2 * members_ + number * (members_ + 1)); }
  SPILLWAY_HD const double* scaled(int64_t observation) const { return work_.scaled + observation * (members_ + 1); }

  /// Calls `visitor(number, weights)` in order for the observations that may count in any lane, while it returns true.
  template <class Visitor>
  SPILLWAY_HD void for_each_near(const Visitor& visitor) const {
    const Localization& localization = work_.settings.localization;
    for (int64_t number = 0; number < work_.settings.nodes; ++number) {
      const TreeNode& node = work_.tree[number];
      bool reaches = false;
      for (int lane = 0; lane < kLanes && !reaches; ++lane)
        reaches = localization.may_reach(node.region, {work_.points[points_[lane]], work_.points[points_[lane]]});
      if (!reaches) number += static_cast<int64_t>(node.descendants);
      const auto end = static_cast<int64_t>(reaches ? node.first + node.count : 0);
      for (auto one = static_cast<int64_t>(node.first); one < end; ++one) {
        Real weights;
        set_lanes(weights, [&](int lane) {
          return localization.weight(work_.points[points_[lane]], work_.observations[one].place);
        });
        if (!visitor(one, weights)) return;
      }
    }
  }

  /// A lane stops counting once it has more than a few.
  SPILLWAY_HD void list_observations() {
    counts_ = {};
    for_each_near([&](int64_t observation, const Real& weights) {
      bool has_room = false;
      for (int lane = 0; lane < kLanes; ++lane) {
        int32_t& count = counts_[lane];
        if (in_lane(weights, lane) > 0 && count < few_for(members_)) {
          set_lane(listed(count)[0], lane, static_cast<double>(observation));
          set_lane(listed(count)[1], lane, in_lane(weights, lane));
        }
        if (in_lane(weights, lane) > 0 && count <= few_for(members_)) ++count;
        has_room = has_room || count <= few_for(members_);
      }
      return has_room;
    });
  }

  /// Gives the solver SS' and d. A lane with fewer observations than another gets rows of zeros.
  SPILLWAY_HD void multiply_listed() const {
    for (int32_t i = 0; i < size_; ++i) {
      const Vector own = listed(i);
      device::Values<const double*, kLanes> rows;
      Real root;
      set_lanes(root, [&](int lane) {
        const bool has_one = takes(lane) && i < counts_[lane];
        rows[lane] = scaled(has_one ? static_cast<int64_t>(in_lane(own[0], lane)) : 0);
        return has_one ? std::sqrt(in_lane(own[1], lane)) : 0;
      });
      for (int32_t j = 0; j <= members_; ++j) {
        set_lanes(own[j], [&](int lane) { return rows[lane][j]; });
        own[j] *= root;
      }
      for (int32_t j = 0; j <= i; ++j) {
        Real sum{};
        own.add_product(listed(j), members_, sum);
        solver_.row(i)[j] = sum;
      }
      solver_.row(size_)[i] = own[members_];
    }
  }

  /// Gives the solver S'S and S'd, a few observations at a time. One without a weight adds exactly nothing.
  SPILLWAY_HD void sum_all() const {
    device::Values<Real, kAtOnce> weights{};
    device::Values<const double*, kAtOnce> rows{};
    int count = 0;
    for_each_near([&](int64_t observation, const Real& own) {
      bool counts = false;
      for (int lane = 0; lane < kLanes; ++lane) counts = counts || in_lane(own, lane) > 0;
      weights[count] = own;
      rows[count] = scaled(observation);
      if (counts && ++count == kAtOnce) {
        add(weights, rows);
        count = 0;
      }
      return true;
    });
    for (int spare = count; spare < kAtOnce; ++spare) {
      weights[spare] = Real{};
      rows[spare] = rows[0];
    }
    if (count > 0) add(weights, rows);
  }

  SPILLWAY_HD void add(const device::Values<Real, kAtOnce>& weights,
                       device::Values<const double*, kAtOnce> rows) const {
    for (int32_t i = 0; i <= members_; ++i) {
      device::Values<Real, kAtOnce> factors;
      device::unrolled<kAtOnce>([&](int one) { factors[one] = weights[one] * rows[one][i]; });
      const Vector sums = solver_.row(i);
      for (int32_t j = 0; j <= i; ++j) {
        Real sum = sums[j];
        device::unrolled<kAtOnce>([&](int one) { sum += factors[one] * rows[one][j]; });
        sums[j] = sum;
      }
    }
  }

  /// Takes `shrunk` from the anomalies to what they become, and adds to `rise` what the mean moves by.
  SPILLWAY_HD void shrink(Real& rise) const {
    for (int32_t i = 0; i < size_; ++i) {
      Real argument = are_few_ ? Real{} : anomalies_[i];
      if (are_few_) listed(i).add_product(anomalies_, members_, argument);
      solver_.argument()[i] = argument;
    }
    const Vector result = solver_.apply(rise);
    for (int32_t i = 0; i < size_; ++i) {
      const Real own = result[i];
      if (!are_few_) shrunk()[i] = own;
      for (int32_t j = 0; are_few_ && j < members_; ++j) shrunk()[j] -= own * listed(i)[j];
    }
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

  /// A value that any member lacks stays as it is in all.
  SPILLWAY_HD void transform(int64_t offset) const {
    const auto index = [&](int32_t member, int lane) {
      return offset + member * work_.settings.member_stride + points_[lane];
    };
    Real mean{};
    for (int32_t i = 0; i < members_; ++i) {
      set_lanes(anomalies_[i], [&](int lane) { return background(index(i, lane)); });
      mean += anomalies_[i];
    }
    mean /= static_cast<double>(members_);
    for (int32_t i = 0; i < members_; ++i) shrunk()[i] = anomalies_[i] -= mean;
    Real rise{};
    if (size_ > 0) shrink(rise);
    for (int32_t i = 0; i < members_; ++i) {
      const Real change = rise + (work_.settings.inflation * shrunk()[i] - anomalies_[i]);
      for (int lane = 0; lane < kLanes; ++lane) {
        const double before = background(index(i, lane));
        const bool changes = std::isfinite(in_lane(mean, lane)) && in_lane(change, lane) != 0;
        if (takes(lane)) store(index(i, lane), changes ? before + in_lane(change, lane) : before);
      }
    }
  }

  const TransformWork& work_;
  int32_t members_;
  RootSolver<Real> solver_;
  Vector anomalies_;
  device::Values<int64_t, kLanes> points_{};
  device::Values<int32_t, kLanes> counts_{};  // Of their observations.
  bool are_few_ = true;
  int32_t size_ = 0;  // Of the solver's problem.
};

}  // namespace spillway::assimilation

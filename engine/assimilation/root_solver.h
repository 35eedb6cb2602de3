#pragma once

#include <cmath>

#include "engine/assimilation/inverse_root.h"
#include "engine/assimilation/lanes.h"

namespace spillway::assimilation {

/// Applies the inverse of A = I + M, and its square root, to a few vectors. M is small, symmetric and has no negative
/// eigenvalue. Eigenvectors would be far more than that needs: Householder's reflections make M tridiagonal, and the
/// root is then a short sum of tridiagonal solutions. Rows and columns of zeros at the end of M change no bit of the
/// rest.
template <class Real>
class RootSolver {
 public:
  using Vector = Series<Real>;

  /// How many `Real`s it works in.
  SPILLWAY_HD static constexpr int32_t room_for(int32_t most) {
    return triangle(most + 1) + kVectors * most + 2 * InverseRootRule::kMostTerms;
  }
  SPILLWAY_HD RootSolver(Vector room, int32_t most) : room_(room), most_(most) {}

  /// Begins a problem whose M and b are zero.
  SPILLWAY_HD void clear(int32_t size) {
    size_ = size;
    for (int32_t i = 0; i < triangle(size + 1); ++i) room_[i] = Real{};
  }
  /// Of the lower half of M. The row after its last is a vector b.
  SPILLWAY_HD Vector row(int32_t number) const { return room_.from(triangle(number)); }

  /// With `of_complement`, the function that `apply` gives is (I - A^-1/2) / M in place of A^-1/2.
  SPILLWAY_HD void prepare(const InverseRootRule* rules, bool of_complement) {
    choose_rules(rules, of_complement);
    for (int32_t k = size_ - 1; k > 0; --k) eliminate(k);
    vector(kOff)[0] = Real{};
    for (int32_t k = size_ - 1; k > 0; --k) reflect(row(size_), k);
    for (int32_t i = 0; i < size_; ++i) vector(kSolution)[i] = Real{};
    add_solutions<1>(vector(kSolution), row(size_), {}, {Real{} + 1.0});
  }

  SPILLWAY_HD Vector argument() const { return vector(kArgument); }
  /// Gives the function times the x in `argument`, which is used up. It adds x' A^-1 b to `product`.
  SPILLWAY_HD Vector apply(Real& product) const {
    const Vector result = vector(kResult);
    for (int32_t i = 0; i < size_; ++i) result[i] = Real{};
    for (int32_t k = size_ - 1; k > 0; --k) reflect(argument(), k);
    argument().add_product(vector(kSolution), size_, product);
    for (int term = 0; term < terms_; term += kTerms) {
      device::Values<Real, kTerms> shift;
      device::Values<Real, kTerms> weight;
      device::unrolled<kTerms>([&](int one) {
        shift[one] = shifts()[term + one];
        weight[one] = weights()[term + one];
      });
      add_solutions<kTerms>(result, argument(), shift, weight);
    }
    for (int32_t k = 1; k < size_; ++k) reflect(result, k);
    return result;
  }

 private:
  static constexpr int kLanes = kLanesOf<Real>;
  /// Chains of divisions that run side by side. A GPU hides latency with its other threads, and has no registers to
  /// spare.
  static constexpr int kTerms = kLanes > 1 ? InverseRootRule::kTermsAtOnce : 1;
  enum Name : uint8_t {
    kOff,       // The tridiagonal form's entries beside its diagonal.
    kScale,     // 2 / u'u of each reflection u, which is kept in the row that it has cleared.
    kSolution,  // A^-1 b, reflected.
    kArgument,
    kResult,
    kRatios
  };
  static constexpr int kSteps = kRatios + InverseRootRule::kTermsAtOnce;
  static constexpr int kVectors = kSteps + InverseRootRule::kTermsAtOnce;

  SPILLWAY_HD static constexpr int32_t triangle(int32_t rows) { return rows * (rows + 1) / 2; }
  SPILLWAY_HD Vector vector(int name) const { return row(most_ + 1).from(name * most_); }
  SPILLWAY_HD Vector shifts() const { return vector(kVectors); }
  SPILLWAY_HD Vector weights() const { return shifts().from(InverseRootRule::kMostTerms); }

  /// The trace bounds the eigenvalues.
  SPILLWAY_HD void choose_rules(const InverseRootRule* rules, bool of_complement) {
    Real trace{};
    for (int32_t i = 0; i < size_; ++i) trace += row(i)[i];
    device::Values<int, kLanes> chosen{};
    terms_ = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      int& rule = chosen[lane];
      while (rule + 1 < InverseRootRule::kCount && rules[rule].limit < 1 + in_lane(trace, lane)) ++rule;
      terms_ = InverseRootRule::terms_of(rule) > terms_ ? InverseRootRule::terms_of(rule) : terms_;
    }
    for (int term = 0; term < terms_; ++term) {
      set_lanes(shifts()[term], [&](int lane) { return rules[chosen[lane]].shifts[term]; });
      set_lanes(weights()[term], [&](int lane) { return rules[chosen[lane]].weights[term]; });
      if (of_complement) weights()[term] /= shifts()[term] + 1.0;
    }
  }

  /// Clears row `k` but for its last two entries, by a reflection of all before it.
  SPILLWAY_HD void eliminate(int32_t k) const {
    constexpr double kNegligible = 1e-200;  // Beside the 1 on A's diagonal.
    const Vector u = row(k);
    Real squares{};
    u.add_product(u, k, squares);
    Real off;
    set_lanes(off,
              [&](int lane) { return -std::copysign(std::sqrt(in_lane(squares, lane)), in_lane(u[k - 1], lane)); });
    const Real half_norm = squares - u[k - 1] * off;
    Real scale;
    set_lanes(scale,
              [&](int lane) { return in_lane(half_norm, lane) > kNegligible ? 1 / in_lane(half_norm, lane) : 0; });
    u[k - 1] -= off;
    vector(kOff)[k] = off;
    vector(kScale)[k] = scale;

    const Vector product = vector(kResult);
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
    u.add_product(product, k, along);
    along *= scale * 0.5;
    for (int32_t i = 0; i < k; ++i) {
      const Vector own = row(i);
      const Real ui = u[i];
      const Real pi = product[i] = (product[i] - along * ui) * scale;
      for (int32_t j = 0; j <= i; ++j) own[j] -= ui * product[j] + pi * u[j];
    }
  }

  SPILLWAY_HD void reflect(Vector x, int32_t k) const {
    const Vector u = row(k);
    Real along{};
    u.add_product(x, k, along);
    along *= vector(kScale)[k];
    for (int32_t i = 0; i < k; ++i) x[i] -= along * u[i];
  }

  /// Adds `weight[i] (T + shift[i])^-1 x` to `sum` for each i, where T is the tridiagonal form of A.
  template <int kCount>
  SPILLWAY_HD void add_solutions(Vector sum, Vector x, const device::Values<Real, kCount>& shift,
                                 const device::Values<Real, kCount>& weight) const {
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

  Vector room_;
  int32_t most_;
  int32_t size_ = 0;
  int terms_ = 0;
};

}  // namespace spillway::assimilation

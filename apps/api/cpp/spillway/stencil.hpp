#pragma once

#include "engine/grid/cuda_views.h"
#include "engine/grid/stencil_loops.cuh"
#include "spillway/kernels.hpp"

namespace spillway {

using grid::Boundary;
using grid::fused;

namespace detail {

/// What all cells of one step share.
struct Moment {
  int64_t step;
  double time;
  bool has_rows;
};

}  // namespace detail

/// The fields round one cell, as they stood before the step. Fixed fields are numbered after the others. A shift that
/// is longer than `kReach`, or a field that there is not, fails the job.
template <class Real, int kReach = 1>
class Neighbours {
 public:
  /// `has_strayed` is set by such a mistake.
  template <class Cell>
  SPILLWAY_HD Neighbours(const Cell& cell, int fields, const detail::Moment& moment, bool& has_strayed)
      : fields_(fields), moment_(moment), has_strayed_(has_strayed) {
    if constexpr (std::is_same_v<Cell, grid::CellView<Real, kReach>>) {
      on_cpu_ = &cell;
    } else {
      on_gpu_ = &cell;
    }
  }

  SPILLWAY_HD Real operator()(int field) const { return at(field, 0, 0, 0); }
  /// Shifted along each of the two or three axes of the fields.
  SPILLWAY_HD Real operator()(int field, int i, int j) const { return at(field, j, 0, i); }
  SPILLWAY_HD Real operator()(int field, int i, int j, int k) const { return at(field, k, j, i); }

  /// Of the cell, along an axis of the fields.
  SPILLWAY_HD int64_t index(int axis) const {
    if (axis == 0) return cell().plane();
    return axis == 1 && moment_.has_rows ? cell().row() : cell().column();
  }
  /// How many came before this one.
  SPILLWAY_HD int64_t step() const { return moment_.step; }
  /// At the start of the step.
  SPILLWAY_HD double time() const { return moment_.time; }

 private:
  SPILLWAY_HD const auto& cell() const {
#ifdef __CUDA_ARCH__
    return *on_gpu_;
#else
    return *on_cpu_;
#endif
  }

  SPILLWAY_HD static bool is_near(int shift) { return shift >= -kReach && shift <= kReach; }

  /// For constant shifts, the compiler leaves nothing of the check.
  SPILLWAY_HD Real at(int field, int column_shift, int row_shift, int plane_shift) const {
    if (field >= 0 && field < fields_ && is_near(column_shift) && is_near(row_shift) && is_near(plane_shift))
      return cell()(field, column_shift, row_shift, plane_shift);
    has_strayed_ = true;
    return 0;
  }

  const grid::CellView<Real, kReach>* on_cpu_ = nullptr;
  const grid::cuda::Cell<Real, kReach>* on_gpu_ = nullptr;
  int fields_;
  const detail::Moment& moment_;
  bool& has_strayed_;
};

struct Steps {
  int64_t count = 1;
  /// `Boundary::periodic`, or `Boundary::wall`, beyond which cells mirror those within.
  Boundary boundary = Boundary::periodic;
  /// For each axis, in place of `boundary`.
  std::array<std::optional<Boundary>, 3> boundaries{};
  /// With this, each result has a new first axis of frames: the first state, one after every so many steps, and the
  /// last.
  int64_t every = 0;
  /// These two give the times of steps and frames.
  double dt = 1;
  double start = 0;
};

/// A field that a rule reads and does not change.
struct Fixed {
  explicit Fixed(Array values) : array(std::move(values)) {}

  Array array;
};

namespace detail {

struct ForeignStencil {
  std::function<void(device::Device&, const grid::SlabUpdate&, int64_t step)> advance;
  bool has_gpu_code;
  ElementType type;
  int reach;
  size_t results;
  std::optional<RuleIdentity> identity;
};

/// The fields that are not fixed, after the steps.
std::vector<Array> evolve_fields(const ForeignStencil& stencil, const Steps& steps, const std::vector<Array>& fields);

inline Array array_of(const Array& field) { return field; }
inline Array array_of(const Fixed& field) { return field.array; }

template <class... Fields>
inline constexpr int kChanging = (0 + ... + int{!std::is_same_v<Fields, Fixed>});

template <class... Fields>
constexpr bool are_fixed_last() {
  int place = 0;
  return (true && ... && (std::is_same_v<Fields, Fixed> == (place++ >= kChanging<Fields...>)));
}

SPILLWAY_COMPILER_NAMESPACE {
  template <class Real, int kResults, int kFields, int kReach, class Rule>
  struct RuleStencil : grid::Stencil<Real, kFields, kReach> {
    static constexpr bool kWatched = false;  // A user's NaN may well mean a missing value.

    Rule rule;
    Moment moment;
    grid::Alarm alarm;
    int64_t rows;
    int64_t columns;

    template <class Cell>
    SPILLWAY_HD Values<Real, kFields> operator()(const Cell& cell) const {
      bool has_strayed = false;
      const Values<Real, kResults> results = rule(Neighbours<Real, kReach>(cell, kFields, moment, has_strayed));
      if (has_strayed) alarm.raise(((cell.plane() * rows + cell.row()) * columns + cell.column()) * kFields);
      Values<Real, kFields> state;
      device::unrolled<kResults>([&](int field) { state[field] = results[field]; });
      device::unrolled<kFields - kResults>([&](int fixed) { state[kResults + fixed] = cell(kResults + fixed); });
      return state;
    }
  };
}

}  // namespace detail

SPILLWAY_COMPILER_NAMESPACE {
  /// The fields after some steps of a stencil. They have one shape, of two or three axes, and any that are `Fixed` come
  /// last. `rule` takes a `Neighbours<Real, kReach>`, and returns the cell's new `Values<Real, N>`, one for each field
  /// that is not fixed.
  template <class Real, int kReach = 1, class Rule, class... Fields>
  std::array<Array, detail::kChanging<Fields...>> evolve(Rule rule, Steps steps, const Fields&... fields) {
    constexpr int kResults = detail::kChanging<Fields...>;
    static_assert(kReach >= 1 && kReach <= grid::kMostHalo, "a stencil reaches 1 to 4 cells");
    static_assert(kResults > 0, "a stencil needs a field");
    static_assert(detail::are_fixed_last<Fields...>(), "fixed fields come after the others");
    const std::vector<Array> all{detail::array_of(fields)...};
    const auto advance = [rule, steps, has_rows = all[0].shape().size() == 3](
                             device::Device& device, const grid::SlabUpdate& update, int64_t step) {
      const detail::Moment moment{step, steps.start + static_cast<double>(step) * steps.dt, has_rows};
      const grid::Grid& grid = update.previous.grid;
      const detail::RuleStencil<Real, kResults, sizeof...(Fields), kReach, Rule> stencil{
          {}, rule, moment, update.alarm, grid.rows.cells, grid.columns.cells};
      grid::apply_stencil(device, update, update.previous.planes, stencil);
    };
    const std::vector<Array> results = detail::evolve_fields(
        {advance, SPILLWAY_HAS_GPU_CODE, detail::real_type<Real>(), kReach, kResults, detail::identity_of(rule)}, steps,
        all);
    return [&]<size_t... kField>(std::index_sequence<kField...>) { return std::array{results[kField]...}; }
    (std::make_index_sequence<kResults>());
  }
}

}  // namespace spillway

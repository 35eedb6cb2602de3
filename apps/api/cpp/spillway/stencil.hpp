#pragma once

#include "engine/grid/cuda_views.h"
#include "engine/grid/stencil_loops.cuh"
#include "spillway/kernels.hpp"

namespace spillway {

using grid::Boundary;
using grid::fused;

/// The fields round one cell, as they stood before the step. No shift may be longer than `kReach`.
template <class Real, int kReach = 1>
class Neighbours {
 public:
  SPILLWAY_HD explicit Neighbours(const grid::CellView<Real, kReach>& cell) : on_cpu_(&cell) {}
  SPILLWAY_HD explicit Neighbours(const grid::cuda::Cell<Real, kReach>& cell) : on_gpu_(&cell) {}

  SPILLWAY_HD Real operator()(int field) const { return at(field, 0, 0, 0); }
  /// Shifted along each of the two or three axes of the fields.
  SPILLWAY_HD Real operator()(int field, int i, int j) const { return at(field, j, 0, i); }
  SPILLWAY_HD Real operator()(int field, int i, int j, int k) const { return at(field, k, j, i); }

 private:
  SPILLWAY_HD Real at(int field, int column_shift, int row_shift, int plane_shift) const {
#ifdef __CUDA_ARCH__
    return (*on_gpu_)(field, column_shift, row_shift, plane_shift);
#else
    return (*on_cpu_)(field, column_shift, row_shift, plane_shift);
#endif
  }

  const grid::CellView<Real, kReach>* on_cpu_ = nullptr;
  const grid::cuda::Cell<Real, kReach>* on_gpu_ = nullptr;
};

struct Steps {
  int64_t count = 1;
  /// `Boundary::periodic`, or `Boundary::wall`, beyond which cells mirror those within.
  Boundary boundary = Boundary::periodic;
};

namespace detail {

struct ForeignStencil {
  std::function<void(device::Device&, const grid::SlabUpdate&)> advance;
  bool has_gpu_code;
  ElementType type;
  int reach;
};

/// The fields after the steps, along a new first axis.
Array evolve_fields(ForeignStencil stencil, Steps steps, const std::vector<Array>& fields);

SPILLWAY_COMPILER_NAMESPACE {
  template <class Real, int kFields, int kReach, class Rule>
  struct RuleStencil : grid::Stencil<Real, kFields, kReach> {
    static constexpr bool kWatched = false;  // A user's NaN may well mean a missing value.

    Rule rule;

    template <class Cell>
    SPILLWAY_HD Values<Real, kFields> operator()(const Cell& cell) const {
      return rule(Neighbours<Real, kReach>(cell));
    }
  };
}

}  // namespace detail

SPILLWAY_COMPILER_NAMESPACE {
  /// The fields after some steps of a stencil. They have one shape, of two or three axes. `rule` takes a
  /// `Neighbours<Real, kReach>`, and returns the cell's new `Values<Real, N>`, one for each field.
  template <class Real, int kReach = 1, class Rule, class... Fields>
  std::array<Array, sizeof...(Fields)> evolve(Rule rule, Steps steps, const Fields&... fields) {
    static_assert(kReach >= 1 && kReach <= grid::kMostHalo, "a stencil reaches 1 to 4 cells");
    static_assert(sizeof...(Fields) > 0, "a stencil needs a field");
    const detail::RuleStencil<Real, sizeof...(Fields), kReach, Rule> stencil{{}, rule};
    const auto advance = [stencil](device::Device& device, const grid::SlabUpdate& update) {
      grid::apply_stencil(device, update, update.previous.planes, stencil);
    };
    const Array all =
        detail::evolve_fields({advance, SPILLWAY_HAS_GPU_CODE, detail::real_type<Real>(), kReach}, steps, {fields...});
    int next = 0;
    const auto take = [&](const Array&) { return Array::compute("a[" + std::to_string(next++) + "]", {{"a", all}}); };
    return {take(fields)...};
  }
}

}  // namespace spillway

// Functors and lambdas as kernels. They are marked SPILLWAY_HD, are copied by value, and must not throw.
#pragma once

#if defined(__CUDACC__) && defined(SPILLWAY_WITHOUT_CUDA)
#error "this Spillway was built without CUDA; compile with the C++ compiler, or install a build that has it"
#endif

#include <optional>
#include <typeinfo>

#include "engine/core/inline_math.h"
#include "engine/device/foreign_kernel.h"
#include "engine/device/kernels/loops.cuh"
#include "engine/grid/grid.h"
#include "spillway/array.hpp"

// What nvcc makes of a template differs from what the C++ compiler does, and a program may hold both.
#ifdef __CUDACC__
#define SPILLWAY_COMPILER_NAMESPACE inline namespace with_gpu_code
#define SPILLWAY_HAS_GPU_CODE true
#else
#define SPILLWAY_COMPILER_NAMESPACE inline namespace without_gpu_code
#define SPILLWAY_HAS_GPU_CODE false
#endif

namespace spillway {

using device::Values;

namespace detail {

/// What tells a rule from another, for a checkpoint.
struct RuleIdentity {
  std::string text;
  const void* code = nullptr;  ///< Any address in the file that holds its code, unless `text` is its own key.
};

template <class Rule>
std::optional<RuleIdentity> identity_of(Rule rule) {
  if constexpr (requires { std::string(rule.key()); }) {
    return RuleIdentity{std::string(rule.key())};
  } else if constexpr (std::is_trivially_copyable_v<Rule>) {
#if !defined(__CUDACC__) && __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&rule);
#endif
    const std::string members(reinterpret_cast<const char*>(&rule), std::is_empty_v<Rule> ? 0 : sizeof rule);
    return RuleIdentity{typeid(Rule).name() + members, typeid(Rule).name()};
  } else {
    return std::nullopt;
  }
}

Array map_arrays(device::ForeignKernel kernel, const std::optional<RuleIdentity>& rule,
                 const std::vector<Array>& inputs, ElementType type);
Array fold_array(device::ForeignKernel kernel, const std::optional<RuleIdentity>& rule, double identity,
                 const Array& input, ElementType type);

template <class Real>
constexpr ElementType real_type() {
  static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>, "kernels work in float or double");
  return std::is_same_v<Real, float> ? ElementType::f32 : ElementType::f64;
}

SPILLWAY_COMPILER_NAMESPACE {
  template <class Body, class... T>
  struct PointKernel {
    Body body;
    Values<void*, sizeof...(T)> tiles;

    SPILLWAY_HD void operator()(int64_t /*row*/, int64_t index) const { call(index, std::index_sequence_for<T...>{}); }

    template <size_t... kTile>
    SPILLWAY_HD void call(int64_t index, std::index_sequence<kTile...> /*tiles*/) const {
      body(index, static_cast<T*>(tiles[kTile])...);
    }
  };

  /// Calls `body(index, T*...)` for each column of the extent.
  template <class... T, class Body>
  device::ForeignKernel point_kernel(Body body) {
    const auto run = [body](device::Device& device, device::Extent extent, void* const* tiles) {
      PointKernel<Body, T...> kernel{body, {}};
      std::copy_n(tiles, sizeof...(T), kernel.tiles.items);
      device::launch(device, extent, kernel);
    };
    return {run, SPILLWAY_HAS_GPU_CODE};
  }

  template <class Real, class Operation>
  struct FoldKernel {
    static constexpr device::Loop kLoop = device::Loop::columns;
    using State = Real;

    Operation operation;
    Real neutral;
    Real* totals;
    device::View<const Real> in;

    SPILLWAY_HD Real identity() const { return neutral; }
    SPILLWAY_HD Real combine(Real a, Real b) const { return operation(a, b); }
    SPILLWAY_HD Real load(int64_t row, int64_t column) const { return in(row, column); }
    SPILLWAY_HD void store(int64_t column, Real total) const { totals[column] = operation(totals[column], total); }
  };
}

template <class Function>
struct Mapped {
  Function function;

  template <class Real, class... In>
  SPILLWAY_HD void operator()(int64_t index, Real* out, const In*... in) const {
    out[index] = static_cast<Real>(function(in[index]...));
  }
};

template <class T, class>
using OneFor = T;

}  // namespace detail

SPILLWAY_COMPILER_NAMESPACE {
  /// `function` of the elements of arrays that have one shape. It takes and returns `Real`, which is float or double.
  template <class Real = double, class Function, class... Arrays>
  Array map(Function function, const Array& first, const Arrays&... others) {
    return detail::map_arrays(detail::point_kernel<Real, const Real, detail::OneFor<const Real, Arrays>...>(
                                  detail::Mapped<Function>{function}),
                              detail::identity_of(function), {first, others...}, detail::real_type<Real>());
  }

  /// Folds all elements into one, in the type of `identity`. The order is fixed but not that of the elements, so
  /// `operation` must be associative and commutative.
  template <class Real, class Operation>
  Array reduce(const Array& array, Real identity, Operation operation) {
    const auto run = [=](device::Device& device, device::Extent extent, void* const* tiles) {
      device::launch(
          device, extent,
          detail::FoldKernel<Real, Operation>{
              operation, identity, static_cast<Real*>(tiles[0]), {static_cast<const Real*>(tiles[1]), extent.columns}});
    };
    return detail::fold_array({run, SPILLWAY_HAS_GPU_CODE}, detail::identity_of(operation), identity, array,
                              detail::real_type<Real>());
  }
}

}  // namespace spillway

#include "engine/device/kernels/loops.cuh"
#include "engine/expression/ranking_kernels.h"

namespace spillway::expression {
namespace {

/// `Team` is whatever works on one span: a vector loop, or a warp. The bisection ends early where its pivot falls
/// between the value with the rank and the next one.
template <class Team, class Real>
SPILLWAY_HD double quantile_of(const Real* values, int32_t size, const Statistic& wanted) {
  const auto count_up_to = [=](Real pivot) {
    return Team::count(values, size, [=](Real value) { return value <= pivot; });
  };
  const auto least_above = [=](Real pivot) {
    return Team::least(values, size, [=](Real value) { return value > pivot ? value : Real(INFINITY); });
  };
  const auto greatest_up_to = [=](Real pivot) {
    return -Team::least(values, size, [=](Real value) { return value <= pivot ? -value : Real(INFINITY); });
  };
  const int32_t count = count_up_to(INFINITY);
  if (count == 0 || !wanted.has_enough(count, size)) return NAN;
  const Rank rank(wanted.share, count);
  const auto needed = static_cast<int32_t>(rank.lower) + 1;
  KeyOf<Real> low =
      key_of(Team::least(values, size, [](Real value) { return std::isnan(value) ? Real(INFINITY) : value; }));
  KeyOf<Real> high = key_of(greatest_up_to(INFINITY));
  int32_t up_to_high = count;
  while (low < high && up_to_high > needed) {
    const KeyOf<Real> middle = low + (high - low) / 2;
    const int32_t found = count_up_to(value_of<Real>(middle));
    if (found < needed) {
      low = middle + 1;
    } else {
      high = middle;
      up_to_high = found;
    }
  }
  const auto plain = [](Real value) { return value_of<Real>(key_of(value)); };
  const Real lower = plain(greatest_up_to(value_of<Real>(high)));
  return rank.between(lower, up_to_high > needed || rank.beyond == 0 ? lower : plain(least_above(lower)));
}

template <class Team, class Real>
SPILLWAY_HD void select_one(const SelectQuantiles<Real>& work, int64_t item, int64_t spans) {
  const device::Span span = work.spans[item % spans];
  const double found = quantile_of<Team>(&work.series(item / spans, span.begin), span.count(), work.statistic);
  if (Team::leads()) work.out(item / spans, item % spans) = found;
}

struct VectorLoop {
  /// So many chains of operations hide each other's latency.
  static constexpr int32_t kLanes = 32;

  template <class Real, class Result, class Term, class Combine>
  SPILLWAY_HD static Result fold(const Real* values, int32_t size, Result result, Term term, Combine combine) {
    int32_t done = 0;
    if (size >= 2 * kLanes) {
      device::Values<Result, kLanes> lanes;
      for (Result& lane : lanes.items) lane = result;
      for (; done + kLanes <= size; done += kLanes) {
#ifndef __CUDA_ARCH__
#pragma omp simd
#endif
        for (int32_t lane = 0; lane < kLanes; ++lane) lanes[lane] = combine(lanes[lane], term(values[done + lane]));
      }
      for (const Result lane : lanes.items) result = combine(result, lane);
    }
    for (; done < size; ++done) result = combine(result, term(values[done]));
    return result;
  }
  SPILLWAY_HD static bool leads() { return true; }
};

#ifdef __CUDACC__
struct Warp {
  template <class Real, class Result, class Term, class Combine>
  __device__ static Result fold(const Real* values, int32_t size, Result result, Term term, Combine combine) {
    for (int32_t place = threadIdx.x; place < size; place += device::cuda::kWarp)
      result = combine(result, term(values[place]));
    for (int distance = device::cuda::kWarp / 2; distance > 0; distance /= 2)
      result = combine(result, __shfl_xor_sync(0xffffffffU, result, distance));
    return result;
  }
  __device__ static bool leads() { return threadIdx.x == 0; }
};
#endif

template <class Loop>
struct TeamOf : Loop {
  template <class Real, class Test>
  SPILLWAY_HD static int32_t count(const Real* values, int32_t size, Test test) {
    using Count = std::make_signed_t<KeyOf<Real>>;  // As wide as the values, so that vectors need no packing.
    return static_cast<int32_t>(Loop::fold(
        values, size, Count{0}, [=](Real value) -> Count { return test(value) ? 1 : 0; },
        [](Count a, Count b) { return a + b; }));
  }
  template <class Real, class Term>
  SPILLWAY_HD static Real least(const Real* values, int32_t size, Term term) {
    return Loop::fold(values, size, Real(INFINITY), term, [](Real a, Real b) { return b < a ? b : a; });
  }
};

template <class Real>
SPILLWAY_VECTOR_CLONES void select_on_cpu(const SelectQuantiles<Real>& work, int64_t spans, int64_t begin,
                                          int64_t end) {
  for (int64_t item = begin; item < end; ++item) select_one<TeamOf<VectorLoop>>(work, item, spans);
}

#ifdef __CUDACC__
template <class Real>
__global__ void select_on_gpu(const __grid_constant__ SelectQuantiles<Real> work, const device::Extent extent) {
  const int64_t item = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (item < extent.rows * extent.columns) select_one<TeamOf<Warp>>(work, item, extent.columns);
}
#endif

}  // namespace

template <class Real>
void select_quantiles(device::Device& device, device::Extent extent, const SelectQuantiles<Real>& work) {
  device::Gpu* const gpu = device.gpu();
  if (gpu && !gpu->admits_launch()) return;
  const int64_t items = extent.rows * extent.columns;
#ifdef __CUDACC__
  if (gpu) {
    const dim3 block(device::cuda::kWarp, device::cuda::kBlockThreads / device::cuda::kWarp);
    select_on_gpu<<<ceil_div<int64_t>(items, block.y), block, 0, static_cast<cudaStream_t>(gpu->stream())>>>(work,
                                                                                                             extent);
    return device::cuda::check(cudaGetLastError(), "launching a kernel");
  }
#endif
  constexpr int64_t kPasses = 20;
  device::cpu::share_out(items, items * work.spans[0].count() * kPasses,
                         [&](int64_t begin, int64_t end) { select_on_cpu(work, extent.columns, begin, end); });
}

template void select_quantiles(device::Device&, device::Extent, const SelectQuantiles<float>&);
template void select_quantiles(device::Device&, device::Extent, const SelectQuantiles<double>&);

}  // namespace spillway::expression

namespace spillway {

SPILLWAY_KERNEL(expression::MoveRuns<float>);
SPILLWAY_KERNEL(expression::MoveRuns<double>);
SPILLWAY_KERNEL(expression::CountDigits<float>);
SPILLWAY_KERNEL(expression::CountDigits<double>);
SPILLWAY_KERNEL(expression::ChooseDigit);
SPILLWAY_KERNEL(expression::FinishSearches<float>);
SPILLWAY_KERNEL(expression::FinishSearches<double>);

}  // namespace spillway

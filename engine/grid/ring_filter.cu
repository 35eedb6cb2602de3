// The filter is a cyclic tridiagonal solve, done by cyclic reduction: the inverse is a product of three-point means
// whose distance doubles as their weight is squared. Every sweep is parallel, and all weights are positive, so floats
// are accurate enough.
#include "engine/device/kernels/loops.cuh"
#include "engine/grid/ring_filter.h"
#include "engine/grid/stencil.h"

namespace spillway::grid {
namespace {

/// Later sweeps would change the response by less than half a percent.
constexpr double kNegligibleDecay = 1e-3;

/// Calls `store(i, mean)` round the ring, perhaps twice for some cells.
template <class Team, class Real, class Store>
SPILLWAY_HD void sweep(const Real* from, int64_t length, int64_t distance, Real decay, const Store& store) {
  const Real weight = decay / ((1 + decay) * (1 + decay));
  const auto part = [&](int64_t begin, int64_t end, int64_t left, int64_t right) {
    Team::cover(begin, end, [=](int64_t i) {
      store(i, fused(weight, fused(-2, from[i], from[i + left] + from[i + right]), from[i]));
    });
  };
  const int64_t reach = 2 * distance <= length ? distance : length - distance;
  part(0, reach, length - reach, reach);
  part(reach, length - reach, -reach, reach);
  part(length - reach, length, -reach, reach - length);
  Team::meet();
}

/// From the start of the slab.
SPILLWAY_HD int64_t ring_offset(const SlabUpdate& update, const RingFilter& filter, int64_t ring) {
  return update.offset_of(filter.planes.first + ring / filter.variables, 0) +
         ring % filter.variables * update.previous.grid.line_stride;
}

/// `Team` is whatever works on one ring: a vector loop, or a block of GPU threads. It has the spare line of
/// `spare_ring` to itself.
template <class Real, class Team>
SPILLWAY_HD void filter_ring(const SlabUpdate& update, const RingFilter& filter, int64_t ring, int64_t spare_ring) {
  const int64_t length = update.previous.grid.columns.cells;
  const int64_t offset = ring_offset(update, filter, ring);
  const Real* const start = reinterpret_cast<const Real*>(update.start) + offset;
  Real* const out = reinterpret_cast<Real*>(update.out) + offset;
  Real* const spare = reinterpret_cast<Real*>(filter.spare) + ring_offset(update, filter, spare_ring);
  const auto matters = [](Real decay) { return decay > static_cast<Real>(kNegligibleDecay); };
  const auto add_start = [=](int64_t i, Real increment) { out[i] = start[i] + increment; };

  const Real* from = out;
  Real decay = reinterpret_cast<const Real*>(filter.decays)[filter.planes.first * filter.variables + ring];
  int64_t distance = length > 1 ? 1 : 0;
  // A last sweep that ends in `out` adds the start on its way.
  while (matters(decay) && (from == out || matters(decay * decay))) {
    Real* const to = from == out ? spare : out;
    sweep<Team>(from, length, distance, decay, [=](int64_t i, Real mean) { to[i] = mean; });
    from = to;
    decay *= decay;
    distance = 2 * distance < length ? 2 * distance : 2 * distance - length;
  }
  if (matters(decay)) {
    sweep<Team>(from, length, distance, decay, add_start);
  } else {
    Team::for_each(0, length, [=](int64_t i) { add_start(i, from[i]); });
    Team::meet();
  }
  Team::for_each(0, 1, [&](int64_t) { update.previous.grid.fill_ghosts(out, 0, length); });
}

struct VectorLoop {
  template <class Body>
  SPILLWAY_HD static void for_each(int64_t begin, int64_t end, const Body& body) {
#ifndef __CUDA_ARCH__
#pragma omp simd
#endif
    for (int64_t i = begin; i < end; ++i) body(i);
  }

  /// In whole runs, which start at cache lines but for the first and the last. Those two overlap their neighbours.
  template <class Body>
  SPILLWAY_HD static void cover(int64_t begin, int64_t end, const Body& body) {
    constexpr int64_t kRun = 32;
    if (end - begin < kRun) return for_each(begin, end, body);
    const auto run = [&](int64_t first) { for_each(0, kRun, [&](int64_t i) { body(first + i); }); };
    run(begin);
    for (int64_t first = (begin + kRun) & -kRun; first < end - kRun; first += kRun) run(first);
    run(end - kRun);
  }

  SPILLWAY_HD static void meet() {}
};

template <class Real>
SPILLWAY_VECTOR_CLONES void filter_rings_on_cpu(const SlabUpdate& update, const RingFilter& filter, int64_t begin,
                                                int64_t end) {
  for (int64_t ring = begin; ring < end; ++ring) filter_ring<Real, VectorLoop>(update, filter, ring, begin);
}

#ifdef __CUDACC__
struct ThreadBlock {
  template <class Body>
  __device__ static void for_each(int64_t begin, int64_t end, const Body& body) {
    for (int64_t i = begin + threadIdx.x; i < end; i += blockDim.x) body(i);
  }
  template <class Body>
  __device__ static void cover(int64_t begin, int64_t end, const Body& body) {
    for_each(begin, end, body);
  }
  __device__ static void meet() { __syncthreads(); }
};

template <class Real>
__global__ void filter_rings_on_gpu(const SlabUpdate update, const RingFilter filter) {
  filter_ring<Real, ThreadBlock>(update, filter, blockIdx.x, blockIdx.x);
}
#endif

template <class Real>
void filter_rings(device::Device& device, const SlabUpdate& update, const RingFilter& filter) {
  device::Gpu* const gpu = device.gpu();
  if (gpu && !gpu->admits_launch()) return;
  const int64_t rings = filter.planes.count * filter.variables;
#ifdef __CUDACC__
  if (gpu) {
    filter_rings_on_gpu<Real>
        <<<rings, device::cuda::kBlockThreads, 0, static_cast<cudaStream_t>(gpu->stream())>>>(update, filter);
    return device::cuda::check(cudaGetLastError(), "launching a filter");
  }
#endif
  device::cpu::share_out(rings, 4 * rings * update.previous.grid.columns.cells,
                         [&](int64_t begin, int64_t end) { filter_rings_on_cpu<Real>(update, filter, begin, end); });
}

}  // namespace

void add_filtered(device::Device& device, const SlabUpdate& update, const RingFilter& filter) {
  if (filter.planes.count <= 0) return;
  (update.previous.grid.type == ElementType::f64 ? filter_rings<double> : filter_rings<float>)(device, update, filter);
}

}  // namespace spillway::grid

#include "engine/device/cuda/managed_hints.h"

#include "engine/memory/machine.h"

namespace spillway::cuda {
namespace {

constexpr int kHost = cudaCpuDeviceId;

#if CUDART_VERSION >= 13000
cudaMemLocation location_of(int place) {
  return place == kHost ? cudaMemLocation{cudaMemLocationTypeHost, 0}
                        : cudaMemLocation{cudaMemLocationTypeDevice, place};
}
cudaError_t prefetch_call(void* block, int place, cudaStream_t stream) {
  return cudaMemPrefetchAsync(block, kManagedBlockBytes, location_of(place), 0, stream);
}
cudaError_t discard_call(void* block, cudaStream_t stream) {
  size_t bytes = kManagedBlockBytes;
  return cudaMemDiscardBatchAsync(&block, &bytes, 1, 0, stream);
}
#else
int location_of(int place) { return place; }
cudaError_t prefetch_call(void* block, int place, cudaStream_t stream) {
  return cudaMemPrefetchAsync(block, kManagedBlockBytes, place, stream);
}
cudaError_t discard_call(void*, cudaStream_t) { return cudaErrorNotSupported; }
#endif

void prefetch(void* block, int place, cudaStream_t stream) {
  check(prefetch_call(block, place, stream), "prefetching managed memory");
}

void advise(void* block, cudaMemoryAdvise advice, int place) {
  check(cudaMemAdvise(block, kManagedBlockBytes, advice, location_of(place)), "advising on managed memory");
}

/// Ending ReadMostly keeps the copy at the preferred location; without one, the survivor is arbitrary.
void keep_only_copy_at(void* block, int place) {
  advise(block, cudaMemAdviseSetPreferredLocation, place);
  advise(block, cudaMemAdviseUnsetReadMostly, place);
  advise(block, cudaMemAdviseUnsetPreferredLocation, place);
}

}  // namespace

ManagedHints::ManagedHints(int device)
    : device_(device),
      enabled_(environment_variable("SPILLWAY_GPU_HINTS") != "off"),
      may_discard_(environment_variable("SPILLWAY_GPU_DISCARD") != "off") {}

bool ManagedHints::try_discard(std::byte* block, cudaStream_t stream) const {
  return may_discard_ && succeeded(discard_call(block, stream));
}

bool ManagedHints::start(std::byte* block, PageMove move, cudaStream_t stream) const {
  if (!enabled_) return false;
  switch (move) {
    case PageMove::in_fresh: {
      const bool discarded = try_discard(block, stream);
      prefetch(block, device_, stream);
      return !discarded;
    }
    case PageMove::in_to_read:
      advise(block, cudaMemAdviseSetReadMostly, device_);
      [[fallthrough]];
    case PageMove::in_to_write:
      prefetch(block, device_, stream);
      return true;
    case PageMove::claim:
      keep_only_copy_at(block, device_);
      prefetch(block, device_, stream);  // Maps it for writing, which the kernel would otherwise fault for.
      return false;
    case PageMove::out_duplicate:
      keep_only_copy_at(block, kHost);
      return false;
    case PageMove::out_dead:
      if (try_discard(block, stream)) return false;
      break;
    case PageMove::out_changed:
      break;
  }
  prefetch(block, kHost, stream);
  return true;
}

}  // namespace spillway::cuda

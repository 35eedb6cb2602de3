#include "engine/device/cuda/cuda_memory.h"

#include <functional>

#include "engine/device/cuda/copier.h"
#include "engine/device/cuda/managed_hints.h"

namespace spillway::cuda {
namespace {

class CudaMemory final : public GpuMemory {
 public:
  CudaMemory(int device, DeviceBuffer pool, const GpuMemoryRequest& request, Traffic& traffic)
      : device_(device),
        pool_(std::move(pool)),
        inbound_(request.ring_bytes / 2),
        outbound_(request.ring_bytes / 2),
        hints_(device),
        traffic_(traffic) {
    for (size_t pages = request.pin.size() / kPageBytes; pages > 0 && !registration_; pages /= 2) {
      if (!succeeded(cudaHostRegister(request.pin.data(), pages * kPageBytes, cudaHostRegisterDefault))) continue;
      registration_.reset(request.pin.data());
      pinned_ = request.pin.first(pages * kPageBytes);
    }
  }

  std::byte* base() const override { return pool_.get(); }

  void upload(ConstBytes from, size_t offset) override {
    select_device();
    inbound_.upload(from, base() + offset, is_pinned(from));
    traffic_.to_device += from.size();
  }

  void download(size_t offset, Bytes to) override {
    select_device();
    outbound_.download(base() + offset, to, is_pinned(to));
    traffic_.from_device += to.size();
  }

  void move_block(size_t block, PageMove move) override {
    select_device();
    const bool inwards = move <= PageMove::claim;
    const Copier& copier = inwards ? inbound_ : outbound_;
    if (hints_.start(base() + block * kManagedBlockBytes, move, copier.stream())) {
      (inwards ? traffic_.to_device : traffic_.from_device) += kManagedBlockBytes;
    }
    copier.wait();
  }

 private:
  void select_device() const { check(cudaSetDevice(device_), "selecting the GPU"); }

  bool is_pinned(ConstBytes range) const {
    const std::less_equal<> not_after;
    return not_after(pinned_.data(), range.data()) &&
           not_after(range.data() + range.size(), pinned_.data() + pinned_.size());
  }

  int device_;
  DeviceBuffer pool_;
  Registration registration_;
  Bytes pinned_;
  Copier inbound_;
  Copier outbound_;
  ManagedHints hints_;
  Traffic& traffic_;
};

}  // namespace

std::unique_ptr<GpuMemory> allocate_memory(int device, const GpuMemoryRequest& request, Traffic& traffic) {
  check(cudaSetDevice(device), "selecting the GPU");
  DeviceBuffer pool = try_allocate(request.bytes, request.managed);
  return pool ? std::make_unique<CudaMemory>(device, std::move(pool), request, traffic) : nullptr;
}

}  // namespace spillway::cuda

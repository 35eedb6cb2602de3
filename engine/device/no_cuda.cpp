// Takes the place of cuda/ in a build without nvcc.

#include "engine/device/gpu.h"
#include "engine/system/file.h"

namespace spillway::device {
namespace {

[[noreturn]] void fail_without_cuda() {
  for (const char* sign : {"/proc/driver/nvidia", "/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"}) {
    if (sys::is_there(sign)) {
      throw GpuUnusable(
          "this machine has an NVIDIA GPU, but Spillway was built without CUDA; run scripts/setup.sh ``cuda=12``");
    }
  }
  throw GpuUnusable("this build has no CUDA; for an NVIDIA GPU, run scripts/setup.sh ``cuda=12``");
}

}  // namespace

std::string describe_cuda_build() { return "no CUDA"; }

CudaVersions cuda_versions() { return {}; }

int count_gpus() { fail_without_cuda(); }

std::unique_ptr<Gpu> open_gpu(int /*index*/) { fail_without_cuda(); }

}  // namespace spillway::device

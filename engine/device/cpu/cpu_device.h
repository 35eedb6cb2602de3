#pragma once

#include <memory>

#include "engine/device/device.h"

namespace spillway::device {

/// OpenMP loops and oneDNN's products and convolutions on `threads` threads.
std::unique_ptr<Device> open_cpu(int threads, bool flushes_subnormals = true);

/// The widest vector instructions that kernels use on this processor, such as "AVX-512".
const char* cpu_vector_name();

}  // namespace spillway::device

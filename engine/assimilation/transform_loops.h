// Each device's loop over the points of a `TransformWork`.
#pragma once

#include "engine/assimilation/local_transform.h"
#include "engine/device/device.h"

namespace spillway::assimilation {

/// So many points are transformed side by side on the CPU, by each of its threads.
inline constexpr int kCpuLanes = 4;

/// `room` has what `LocalTransform` needs for `at_once` points.
void transform_points(device::Device& device, const TransformWork& work, double* room, int64_t at_once);
void transform_on_cpu(const TransformWork& work, double* room, int64_t at_once);

}  // namespace spillway::assimilation

// What the dry run charges an assumed card beside its rates. scripts/gpu_check/report.py writes this file.
#pragma once

namespace spillway::estimate {

/// The card that these were measured on. Empty means that they are estimates.
inline constexpr const char* kGpuCostsSource = "NVIDIA H200";

inline constexpr double kGpuLaunchesPerSecond = 245000;
inline constexpr double kGpuWaitsPerSecond = 41700;
inline constexpr double kGpuCopiesPerSecond = 336000;
inline constexpr double kPinningBytesPerSecond = 30900000000;

}  // namespace spillway::estimate

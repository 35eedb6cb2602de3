#include "engine/device/kernels/loops.cuh"
#include "engine/expression/fold_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(expression::AddRuns<expression::Sums, float>);
SPILLWAY_KERNEL(expression::AddRuns<expression::Sums, double>);
SPILLWAY_KERNEL(expression::AddRuns<expression::Moments, float>);
SPILLWAY_KERNEL(expression::AddRuns<expression::Moments, double>);
SPILLWAY_KERNEL(expression::AddRuns<expression::Extremes, float>);
SPILLWAY_KERNEL(expression::AddRuns<expression::Extremes, double>);
SPILLWAY_KERNEL(expression::AddRuns<expression::Places, float>);
SPILLWAY_KERNEL(expression::AddRuns<expression::Places, double>);
SPILLWAY_KERNEL(expression::FinishGroups<expression::Sums>);
SPILLWAY_KERNEL(expression::FinishGroups<expression::Moments>);
SPILLWAY_KERNEL(expression::FinishGroups<expression::Extremes>);
SPILLWAY_KERNEL(expression::FinishGroups<expression::Places>);

SPILLWAY_KERNEL(expression::AddUp<float, double>);
SPILLWAY_KERNEL(expression::AddUp<double, double>);
SPILLWAY_KERNEL(expression::AddUp<uint64_t, uint64_t>);

}  // namespace spillway

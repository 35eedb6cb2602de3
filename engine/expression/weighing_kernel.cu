#include "engine/device/kernels/loops.cuh"
#include "engine/expression/weighing_kernel.h"

namespace spillway {

SPILLWAY_KERNEL(expression::WeighPlaces<float, false>);
SPILLWAY_KERNEL(expression::WeighPlaces<float, true>);
SPILLWAY_KERNEL(expression::WeighPlaces<double, false>);
SPILLWAY_KERNEL(expression::WeighPlaces<double, true>);

}  // namespace spillway

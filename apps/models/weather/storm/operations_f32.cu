#include "apps/models/weather/storm/operations.cuh"

namespace spillway::models::storm {

template void perform<float>(device::Device&, const grid::SlabUpdate&, const Operation&, const Coefficients&);

}  // namespace spillway::models::storm

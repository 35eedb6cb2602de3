#include "engine/device/kernels/loops.cuh"
#include "engine/tiles/matrix_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(tiles::Fill);
SPILLWAY_KERNEL(tiles::FillUniform);
SPILLWAY_KERNEL(tiles::RescaleColumns);
SPILLWAY_KERNEL(tiles::Copy);
SPILLWAY_KERNEL(tiles::AddTo);
SPILLWAY_KERNEL(tiles::Scale);
SPILLWAY_KERNEL(tiles::UnpackHalves);
SPILLWAY_KERNEL(tiles::SumColumns<float>);
SPILLWAY_KERNEL(tiles::SumColumns<double>);
SPILLWAY_KERNEL(tiles::FillNormal);
SPILLWAY_KERNEL(tiles::Convert<uint8_t>);
SPILLWAY_KERNEL(tiles::Convert<int8_t>);
SPILLWAY_KERNEL(tiles::Convert<uint16_t>);
SPILLWAY_KERNEL(tiles::Convert<int16_t>);
SPILLWAY_KERNEL(tiles::Convert<uint32_t>);
SPILLWAY_KERNEL(tiles::Convert<int32_t>);
SPILLWAY_KERNEL(tiles::Convert<uint64_t>);
SPILLWAY_KERNEL(tiles::Convert<int64_t>);
SPILLWAY_KERNEL(tiles::Convert<Half>);
SPILLWAY_KERNEL(tiles::Convert<BrainFloat>);
SPILLWAY_KERNEL(tiles::Convert<float>);
SPILLWAY_KERNEL(tiles::Convert<double>);

}  // namespace spillway

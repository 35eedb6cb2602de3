#include "engine/device/kernels/loops.cuh"
#include "engine/expression/piece_kernels.h"
#include "engine/expression/reduction_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(CopyStrided<uint8_t, uint8_t>);
SPILLWAY_KERNEL(CopyStrided<uint16_t, uint16_t>);
SPILLWAY_KERNEL(CopyStrided<uint32_t, uint32_t>);
SPILLWAY_KERNEL(CopyStrided<uint64_t, uint64_t>);
SPILLWAY_KERNEL(CopyStrided<uint8_t, double>);
SPILLWAY_KERNEL(CopyStrided<int8_t, double>);
SPILLWAY_KERNEL(CopyStrided<uint16_t, double>);
SPILLWAY_KERNEL(CopyStrided<int16_t, double>);
SPILLWAY_KERNEL(CopyStrided<uint32_t, double>);
SPILLWAY_KERNEL(CopyStrided<int32_t, double>);
SPILLWAY_KERNEL(CopyStrided<uint64_t, double>);
SPILLWAY_KERNEL(CopyStrided<int64_t, double>);
SPILLWAY_KERNEL(CopyStrided<Half, double>);
SPILLWAY_KERNEL(CopyStrided<BrainFloat, double>);
SPILLWAY_KERNEL(CopyStrided<float, double>);
SPILLWAY_KERNEL(CopyStrided<double, double>);
SPILLWAY_KERNEL(CopyStrided<double, float>);
SPILLWAY_KERNEL(CopyStrided<double, uint8_t>);

SPILLWAY_KERNEL(FillDouble);
SPILLWAY_KERNEL(CountUp);
SPILLWAY_KERNEL(MapPoints<Operator::add>);
SPILLWAY_KERNEL(MapPoints<Operator::subtract>);
SPILLWAY_KERNEL(MapPoints<Operator::multiply>);
SPILLWAY_KERNEL(MapPoints<Operator::divide>);
SPILLWAY_KERNEL(MapPoints<Operator::constant>);
SPILLWAY_KERNEL(MultiplyDoubles);

SPILLWAY_KERNEL(ClearTotals);
SPILLWAY_KERNEL(ChooseOrigins<float>);
SPILLWAY_KERNEL(ChooseOrigins<double>);
SPILLWAY_KERNEL(AddToTotals<float>);
SPILLWAY_KERNEL(AddToTotals<double>);
SPILLWAY_KERNEL(FinishStatistic);

}  // namespace spillway

#include "engine/device/kernels/loops.cuh"
#include "engine/expression/piece_kernels.h"
#include "engine/expression/reduction_kernels.h"
#include "engine/expression/transposing_kernel.h"

namespace spillway {

SPILLWAY_KERNEL(expression::CopyStrided<uint8_t, uint8_t>);
SPILLWAY_KERNEL(expression::CopyStrided<uint16_t, uint16_t>);
SPILLWAY_KERNEL(expression::CopyStrided<uint32_t, uint32_t>);
SPILLWAY_KERNEL(expression::CopyStrided<uint64_t, uint64_t>);
SPILLWAY_KERNEL(expression::CopyStrided<uint8_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<int8_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<uint16_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<int16_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<uint32_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<int32_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<uint64_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<int64_t, double>);
SPILLWAY_KERNEL(expression::CopyStrided<Half, double>);
SPILLWAY_KERNEL(expression::CopyStrided<BrainFloat, double>);
SPILLWAY_KERNEL(expression::CopyStrided<float, double>);
SPILLWAY_KERNEL(expression::CopyStrided<double, double>);
SPILLWAY_KERNEL(expression::CopyStrided<double, float>);
SPILLWAY_KERNEL(expression::CopyStrided<double, uint8_t>);
SPILLWAY_KERNEL(expression::CopyStrided<double, uint16_t>);
SPILLWAY_KERNEL(expression::CopyStrided<double, uint32_t>);
SPILLWAY_KERNEL(expression::CopyStrided<double, uint64_t>);
SPILLWAY_KERNEL(expression::CopyStrided<double, int64_t>);
SPILLWAY_KERNEL(expression::CopyTransposed<uint8_t>);
SPILLWAY_KERNEL(expression::CopyTransposed<uint16_t>);
SPILLWAY_KERNEL(expression::CopyTransposed<uint32_t>);
SPILLWAY_KERNEL(expression::CopyTransposed<uint64_t>);

SPILLWAY_KERNEL(expression::Fill<double>);
SPILLWAY_KERNEL(expression::CountUp);
SPILLWAY_KERNEL(expression::Fill<uint64_t>);
SPILLWAY_KERNEL(expression::MapWholes<int64_t>);
SPILLWAY_KERNEL(expression::MapWholes<uint64_t>);

SPILLWAY_KERNEL(expression::ClearTotals);
SPILLWAY_KERNEL(expression::ChooseOrigins<float>);
SPILLWAY_KERNEL(expression::ChooseOrigins<double>);
SPILLWAY_KERNEL(expression::AddToTotals<float>);
SPILLWAY_KERNEL(expression::AddToTotals<double>);
SPILLWAY_KERNEL(expression::FinishStatistic);
SPILLWAY_KERNEL(expression::FoldWholes<int64_t>);
SPILLWAY_KERNEL(expression::FoldWholes<uint64_t>);

}  // namespace spillway

#include "engine/device/kernels/loops.cuh"
#include "engine/nn/norm/batch_norm_kernels.h"
#include "engine/nn/norm/layer_norm_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(nn::SumStrips<nn::PlainTerms>);
SPILLWAY_KERNEL(nn::SumStrips<nn::PairTerms>);
SPILLWAY_KERNEL(nn::AddSums);

SPILLWAY_KERNEL(nn::SumStrips<nn::MomentTerms>);
SPILLWAY_KERNEL(nn::MoveOriginToZero);
SPILLWAY_KERNEL(nn::FinishMoments);
SPILLWAY_KERNEL(nn::CountBatch);
SPILLWAY_KERNEL(nn::GatherCoefficients);
SPILLWAY_KERNEL(nn::NormalizeColumns);
SPILLWAY_KERNEL(nn::SumStrips<nn::BatchNormTerms>);
SPILLWAY_KERNEL(nn::AddBatchNormGradient);

SPILLWAY_KERNEL(nn::MeasureRows<false>);
SPILLWAY_KERNEL(nn::MeasureRows<true>);
SPILLWAY_KERNEL(nn::NormalizeRows);
SPILLWAY_KERNEL(nn::SumStrips<nn::LayerNormTerms>);
SPILLWAY_KERNEL(nn::MeasureRowGradients);
SPILLWAY_KERNEL(nn::AddLayerNormGradient);
SPILLWAY_KERNEL(device::Then<nn::MeasureRows<true>, nn::NormalizeRows>);
SPILLWAY_KERNEL(device::Then<nn::MeasureRows<false>, device::Then<nn::MeasureRows<true>, nn::NormalizeRows>>);
SPILLWAY_KERNEL(device::Then<nn::MeasureRowGradients, nn::AddLayerNormGradient>);

}  // namespace spillway

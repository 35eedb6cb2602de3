#include "engine/device/kernels/loops.cuh"
#include "engine/nn/loss/loss_kernels.h"
#include "engine/nn/loss/readout_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(device::Then<nn::FindTop, nn::SumSoftmax<false>>);
SPILLWAY_KERNEL(device::Then<nn::FindTop, nn::SumSoftmax<true>>);
SPILLWAY_KERNEL(nn::AddSoftmaxGradient<false>);
SPILLWAY_KERNEL(nn::AddSoftmaxGradient<true>);
SPILLWAY_KERNEL(nn::WeighOtherClasses);
SPILLWAY_KERNEL(nn::DecayRows);
SPILLWAY_KERNEL(nn::AddReadoutGradient);
SPILLWAY_KERNEL(nn::WeighRows);
SPILLWAY_KERNEL(nn::ShareOutRows);
SPILLWAY_KERNEL(nn::CountClasses);
SPILLWAY_KERNEL(nn::NameTopClass);
SPILLWAY_KERNEL(nn::NameProbabilities);
SPILLWAY_KERNEL(nn::SumTerms<nn::SquaredError>);
SPILLWAY_KERNEL(nn::SumTerms<nn::BinaryCrossEntropy>);
SPILLWAY_KERNEL(nn::AddTermGradient<nn::SquaredError>);
SPILLWAY_KERNEL(nn::AddTermGradient<nn::BinaryCrossEntropy>);
SPILLWAY_KERNEL(nn::SumScores);

}  // namespace spillway

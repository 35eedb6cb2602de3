#include "engine/device/kernels/loops.cuh"
#include "engine/nn/optim/optimizer_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(nn::SumSquares);
SPILLWAY_KERNEL(nn::FindClipFactor);
SPILLWAY_KERNEL(nn::ScaleGradient);
SPILLWAY_KERNEL(nn::Update<nn::Sgd>);
SPILLWAY_KERNEL(nn::Update<nn::WithRoundedCopy<nn::Sgd>>);
SPILLWAY_KERNEL(nn::Update<nn::SgdWithMomentum>);
SPILLWAY_KERNEL(nn::Update<nn::WithRoundedCopy<nn::SgdWithMomentum>>);
SPILLWAY_KERNEL(nn::Update<nn::Adam>);
SPILLWAY_KERNEL(nn::Update<nn::WithRoundedCopy<nn::Adam>>);
SPILLWAY_KERNEL(nn::Update<nn::Rmsprop>);
SPILLWAY_KERNEL(nn::Update<nn::WithRoundedCopy<nn::Rmsprop>>);
SPILLWAY_KERNEL(nn::Update<nn::RmspropWithMomentum>);
SPILLWAY_KERNEL(nn::Update<nn::WithRoundedCopy<nn::RmspropWithMomentum>>);

}  // namespace spillway

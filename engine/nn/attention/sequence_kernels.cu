#include "engine/device/kernels/loops.cuh"
#include "engine/nn/attention/head_kernels.h"
#include "engine/nn/dense/embedding_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(nn::NumberPositions);
SPILLWAY_KERNEL(nn::LookUp<float>);
SPILLWAY_KERNEL(nn::LookUp<Half>);
SPILLWAY_KERNEL(nn::LookUp<BrainFloat>);
SPILLWAY_KERNEL(nn::ChainRepeats);
SPILLWAY_KERNEL(nn::AddEmbeddingGradient);

SPILLWAY_KERNEL(nn::SplitHeads);
SPILLWAY_KERNEL(nn::JoinHeads);
SPILLWAY_KERNEL(nn::JoinOutputs);
SPILLWAY_KERNEL(nn::CentreKeys);
SPILLWAY_KERNEL(nn::Rotate);
SPILLWAY_KERNEL(device::Then<nn::FindTopScore, nn::WeighScores<false>>);
SPILLWAY_KERNEL(device::Then<nn::FindTopScore, nn::WeighScores<true>>);
SPILLWAY_KERNEL(nn::DecayOutputs);
SPILLWAY_KERNEL(nn::SplitGradient);
SPILLWAY_KERNEL(nn::ScoreGradients<false>);
SPILLWAY_KERNEL(nn::ScoreGradients<true>);

}  // namespace spillway

#include "engine/device/kernels/loops.cuh"
#include "engine/nn/attention/attention_kernels.h"
#include "engine/nn/dense/embedding_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(nn::NumberPositions);
SPILLWAY_KERNEL(nn::LookUp<float>);
SPILLWAY_KERNEL(nn::LookUp<Half>);
SPILLWAY_KERNEL(nn::LookUp<BrainFloat>);
SPILLWAY_KERNEL(nn::ChainRepeats);
SPILLWAY_KERNEL(nn::AddEmbeddingGradient);

SPILLWAY_KERNEL(nn::MoveHeads<false>);
SPILLWAY_KERNEL(nn::MoveHeads<true>);
SPILLWAY_KERNEL(nn::Rotate);
SPILLWAY_KERNEL(nn::FindTopScore);
SPILLWAY_KERNEL(nn::WeighScores<false>);
SPILLWAY_KERNEL(nn::WeighScores<true>);
SPILLWAY_KERNEL(nn::RescaleOutputs);
SPILLWAY_KERNEL(nn::MeasureDrift);
SPILLWAY_KERNEL(nn::ScoreGradients<false>);
SPILLWAY_KERNEL(nn::ScoreGradients<true>);

}  // namespace spillway

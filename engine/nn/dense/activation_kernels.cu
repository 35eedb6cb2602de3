#include "engine/device/kernels/loops.cuh"
#include "engine/nn/dense/activation_kernels.h"

namespace spillway {

SPILLWAY_KERNEL(nn::Activate<nn::Relu>);
SPILLWAY_KERNEL(nn::Activate<nn::Gelu>);
SPILLWAY_KERNEL(nn::Activate<nn::GeluTanh>);
SPILLWAY_KERNEL(nn::Activate<nn::Silu>);
SPILLWAY_KERNEL(nn::Activate<nn::Tanh>);
SPILLWAY_KERNEL(nn::Activate<nn::Sigmoid>);
SPILLWAY_KERNEL(nn::AddActivationGradient<nn::Relu>);
SPILLWAY_KERNEL(nn::AddActivationGradient<nn::Gelu>);
SPILLWAY_KERNEL(nn::AddActivationGradient<nn::GeluTanh>);
SPILLWAY_KERNEL(nn::AddActivationGradient<nn::Silu>);
SPILLWAY_KERNEL(nn::AddActivationGradient<nn::Tanh>);
SPILLWAY_KERNEL(nn::AddActivationGradient<nn::Sigmoid>);
SPILLWAY_KERNEL(nn::Swiglu);
SPILLWAY_KERNEL(nn::AddSwigluGradients);
SPILLWAY_KERNEL(nn::AddPair);
SPILLWAY_KERNEL(nn::Dropout);

}  // namespace spillway

// Convolution as products of unfolded patches, and as direct kernels where it is depthwise.
#pragma once

#include "engine/device/device.h"

namespace spillway::device {

size_t unfolding_workspace(Device& device, const ConvolutionShape& shape);
void convolve_unfolded(Device& device, const ConvolutionShape& shape, const Arrays& arrays);

}  // namespace spillway::device

// Weights go between safetensors and the engine tile by tile, so a model need not fit in memory.
#pragma once

#include "apps/train/network.h"
#include "datasets/formats/safetensors.h"

namespace spillway {

/// Makes the file the source of every tile. Throws `InputError` unless it holds exactly the network's tensors.
void load_weights(Network& network, SafetensorsFile& file);

/// Submits the host tasks that write the weights, and releases those. Without a `file` the tasks only check. They
/// call `on_non_finite`, which is to throw, if a weight is NaN or infinite.
void save_weights(Network& network, File* file, const std::function<void()>& on_non_finite);

}  // namespace spillway

// Weights go between safetensors and the engine tile by tile, so a model need not fit in memory.

#pragma once

#include "apps/jobs/train/initial_weights.h"
#include "apps/jobs/train/network.h"
#include "engine/system/file.h"

namespace spillway::jobs {

/// Makes the file the source of a tensor's tiles. A frozen matrix keeps its stored type, too.
void load_tensor(const catalog::StoredTensor& tensor, nn::Parameter& parameter);

/// Loads the tensors that have a source, and draws the others from `random`.
void start_weights(Network& network, const WeightSources& sources, RandomStream random);

struct Saving {
  sys::File* file = nullptr;            ///< Without one, the tasks only check.
  std::function<void()> on_non_finite;  ///< It is to throw.
  ElementType type = ElementType::f32;  ///< Or bf16.
  bool merges = false;                  ///< Otherwise an adapter is saved without its base.
};

/// Submits the tasks that write the weights, and releases those.
void save_weights(Network& network, const Saving& saving, const memory::Host& host);

}  // namespace spillway::jobs

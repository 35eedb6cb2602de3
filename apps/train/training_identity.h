#pragma once

#include "apps/job/checkpoint/run_identity.h"
#include "apps/train/initial_weights.h"
#include "apps/train/train_options.h"

namespace spillway {

/// Adds the settings that decide how training goes. How long it is, and what it is tested on, may change.
void identify_training(RunIdentity& identity, const TrainOptions& options, const ModelCard& card,
                       const WeightSources& sources);

void identify_data(RunIdentity& identity, const DataName& name, const ImageFolder* images);

}  // namespace spillway

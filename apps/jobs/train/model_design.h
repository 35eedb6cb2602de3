// What is settled about a model before it is trained: by the user, by the weights that it starts from, and by the data.
#pragma once

#include "apps/jobs/train/initial_weights.h"
#include "apps/jobs/train/origin.h"
#include "apps/jobs/train/train_options.h"
#include "datasets/loader/row_split.h"

namespace spillway::jobs {

struct Design {
  ModelCard card;
  Samples samples{};
  std::optional<loader::RowSplit> split{};  ///< With `val-split`.
  WeightSources sources{};
  std::vector<float> class_weights{};
};

/// As much of the card as reading the data needs. Throws `InputError`, as does `design_model`.
ModelCard outline_model(const TrainOptions& options, const Origin& origin);

/// Nothing is learnt from rows that are held out.
Design design_model(ModelCard outline, const TrainOptions& options, const Origin& origin, const Dataset& data,
                    Job& job);

}  // namespace spillway::jobs

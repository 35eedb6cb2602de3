#pragma once

#include "apps/jobs/train/card/model_card.h"

namespace spillway::jobs {

/// The option `class-weights`.
struct ClassWeights {
  /// "balanced", a number for each class, or NAME=NUMBER for those that do not weigh 1. Throws `InputError`.
  static ClassWeights parse(const std::string& text);

  std::vector<double> weights;     ///< Empty for balanced ones.
  std::vector<std::string> names;  ///< Empty if the weights are in the order of the classes.
};

/// One for each class. Balanced ones are as scikit-learn's, from the `fitted` rows. Throws `InputError`.
std::vector<float> weigh_classes(const ClassWeights& asked, const ModelCard& card, io::ArrayReader& targets,
                                 const std::vector<Range>& fitted, memory::Host& host);

}  // namespace spillway::jobs

// What `tokens` and `labels` name, as samples for a language model. Every failure is an `InputError`.

#pragma once

#include "apps/jobs/train/dataset.h"

namespace spillway::jobs {

/// The ids, and then their labels if there are any. A file of rows may hold both, under transformers' names.
Samples open_tokens(const DataName& name, Job& job);

Samples token_samples(const Samples& stored, const ModelCard& card, memory::Host& host, Reporter& reporter);

}  // namespace spillway::jobs

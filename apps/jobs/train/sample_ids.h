#pragma once

#include "apps/jobs/train/dataset.h"

namespace spillway::jobs {

/// Has `key` name each of so many samples, in order, by what the option `id` names: a column of the inputs' table, as
/// it is written there, or an array. Throws `InputError`.
void name_samples(AnswerKey& key, const catalog::ArraySource& source, const DataName& data, const ModelCard& card,
                  int64_t samples, Job& job);

}  // namespace spillway::jobs

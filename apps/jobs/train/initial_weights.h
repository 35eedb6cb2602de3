// Where each tensor of a model starts from, and which of them stay fixed.

#pragma once

#include "apps/jobs/common/progress.h"
#include "apps/jobs/train/card/model_card.h"
#include "datasets/catalog/weight_files.h"

namespace spillway::jobs {

/// One for each tensor, or none at all. A tensor without a source is drawn.
using WeightSources = std::vector<std::optional<catalog::StoredTensor>>;

/// Throws `InputError` unless the files hold exactly the model's tensors. Given `notes`, a last layer with
/// another number of outputs is left to be drawn, and the user is told. So is one that has an `other_purpose`, such as
/// "is for quantities".
WeightSources match_weights(const ModelCard& card, const catalog::WeightFiles& weight_files, Reporter* notes = nullptr,
                            const std::string& other_purpose = "");

/// Adds the sources of an adapter's factors.
void match_adapter(const ModelCard& card, const catalog::WeightFiles& adapter, WeightSources& sources);

/// Such a tensor is read from there whenever it is needed, and is in no checkpoint.
inline bool stays_in_its_file(const models::TensorSpec& tensor, const std::optional<catalog::StoredTensor>& source) {
  return tensor.frozen && tensor.role == models::TensorSpec::Role::weight && source && source->file;
}

/// Whether the stored version of the model's last layer has its width.
bool keeps_last_layer(const ModelCard& card, const catalog::WeightFiles& weight_files);

/// How many outputs the stored version of the model's last layer has; 1 if it has none.
int64_t stored_outputs(const ModelCard& card, const catalog::WeightFiles& weight_files);

/// A pattern is a tensor's name, or a part of it up to a dot, and may have wildcards. One that begins with '!'
/// takes tensors out again. Throws `InputError` for one that matches nothing.
void freeze(const std::vector<std::string>& patterns, std::vector<models::TensorSpec>& tensors);

}  // namespace spillway::jobs

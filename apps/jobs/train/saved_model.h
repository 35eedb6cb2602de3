#pragma once

#include "apps/jobs/common/checkpoint/checkpoint_file.h"
#include "apps/jobs/train/card/card_file.h"
#include "apps/jobs/train/initial_weights.h"

namespace spillway::jobs {

inline constexpr const char* kMetricsFile = "metrics.csv";

/// Lies in a folder of results from when a run starts until it ends, if the folder has the weights of an earlier one.
inline constexpr const char* kUnfinishedFile = "unfinished.spillway";

/// What that file says. A run that does not go on from the folder's checkpoint `supersedes` it.
std::string describe_unfinished_run(const std::filesystem::path& folder, bool supersedes, sys::Traffic& traffic);

/// The file of weights or of an adapter that a run has left in a folder. Empty if none has ended there.
std::filesystem::path finished_weights(const std::filesystem::path& folder);

/// What a run calls the file of the weights that it has trained.
const char* weights_file_of(const models::Architecture& architecture);

/// What a checkpoint needs beside its state to be used as a model.
io::Json describe_for_checkpoint(const ModelCard& card, const WeightSources& sources);

/// The version of the card that a checkpoint's run has.
int card_version_of(const io::Json& state);

/// The newest weights at a path, and what is known about them. The path is a file of weights, a Hugging Face folder,
/// an adapter's, or the folder of a run, which may be stopped or running. Every failure is an `InputError`.
class SavedModel {
 public:
  SavedModel(const std::filesystem::path& path, memory::Host& host);

  /// Nothing for weights that Spillway did not save.
  const std::optional<StoredCard>& card() const { return card_; }
  bool has_weights() const { return checkpoint_ || catalog::WeightFiles::is_in(folder_); }
  /// Whether its weights are not those of a run that may go on.
  bool is_settled() const { return !checkpoint_; }
  bool is_adapter() const;
  /// Those of an adapter are its factors alone.
  catalog::WeightFiles weights() const;
  models::AdapterConfig adapter() const;
  /// Those that describe it.
  std::vector<std::string> companion_paths() const;

  /// The architecture that its card or its config.json describes.
  std::shared_ptr<const models::Architecture> architecture() const;
  /// How timm prepares images for these weights, if a config.json beside them says.
  std::optional<models::ImagePreset> preset() const;

 private:
  void open_checkpoint(const std::filesystem::path& path);
  /// The config that its checkpoint holds.
  models::HubConfig config_in_checkpoint(const char* file) const;
  void add_frozen_tensors(catalog::WeightFiles::Tensors& tensors) const;

  std::filesystem::path path_;
  std::filesystem::path folder_;  // Empty for a file whose neighbours need not belong to it.
  memory::Host& host_;
  std::shared_ptr<const CheckpointReader> checkpoint_;
  std::optional<StoredCard> card_;
};

}  // namespace spillway::jobs

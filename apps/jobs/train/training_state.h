#pragma once

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "apps/jobs/train/best_weights.h"
#include "apps/jobs/train/initial_weights.h"

namespace spillway::jobs {

/// What a training run has on its queue between two steps, and how that goes to and from a checkpoint.
class TrainingState {
 public:
  TrainingState(schedule::TaskQueue& queue, const ModelCard& card, nn::TileRule rule, const WeightSources& sources,
                const std::vector<float>& weights_of_classes);

  /// Hands each matrix to the leader's sink, tile by tile. The callbacks may throw, to keep a ruined state from being
  /// saved.
  void submit_numbers(schedule::Turnstile& order, const Snapshot::Sink& sink,
                      const std::function<void(const nn::Score&)>& check_score,
                      const std::function<void()>& on_non_finite);
  /// Once those tasks have run.
  io::Json describe();

  static nn::TileRule rule_of(const CheckpointReader& file, const io::Json& description) {
    return {file.whole(description.at("tile_edge"), 1, 1 << 14)};
  }
  /// The weights that are in a checkpoint that describes its model, which lies at `path`.
  static catalog::WeightFiles::Tensors weights_in(const std::shared_ptr<const CheckpointReader>& file,
                                                  const std::string& path);
  /// Tiles are read from `file` as they are needed.
  void restore(const CheckpointReader& file, const io::Json& description);

  Network network;
  nn::Tally tally;
  nn::Tally scores;  ///< Of validation and the test.
  schedule::Tile class_weights;
  BestWeights best;

 private:
  struct Saved {
    tiles::Matrix* matrix;
    bool is_weights;
    const nn::Parameter* kept_with = nullptr;  ///< Null if every rank has all of it.
  };

  bool is_left_out(size_t index) const {
    return !sources_.empty() && stays_in_its_file(network.tensors()[index], sources_[index]);
  }
  /// Each tensor that is not `left_out` and its optimizer's state, then the best weights.
  std::vector<Saved> matrices(const std::function<bool(size_t)>& left_out);
  io::Json describe_cut(size_t index, bool left_out);

  const WeightSources& sources_;

  std::shared_ptr<nn::Score> unreported_ = std::make_shared<nn::Score>();
};

}  // namespace spillway::jobs

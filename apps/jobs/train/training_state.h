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

  /// Hands each matrix to the leader's sink, tile by tile. `on_non_finite` may throw, to keep a ruined state from being
  /// saved. Up to `room_for_copies` bytes are written from copies, so that the next step need not wait for the disk.
  void submit_numbers(schedule::Turnstile& order, const Snapshot::Sink& sink, size_t room_for_copies,
                      const std::function<void()>& on_non_finite);
  /// `check_score` may throw likewise. The description runs between the reports of both tallies.
  Snapshot::Description describe(const std::function<void(const nn::Score&)>& check_score);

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
  CheckpointOrder checkpoint_order;

 private:
  struct Saved {
    tiles::Matrix* matrix;
    bool is_weights;
    const nn::Parameter* kept_with = nullptr;  ///< Null if every rank has all of it.
    bool is_trained = true;

    int holder(tiles::TileIndex at) const { return kept_with ? kept_with->keeper(at) : Rank::kLeader; }
  };

  bool is_left_out(size_t index) const {
    return !sources_.empty() && stays_in_its_file(network.tensors()[index], sources_[index]);
  }
  /// Each tensor that is not `left_out` and its optimizer's state, then the best weights.
  std::vector<Saved> matrices(const std::function<bool(size_t)>& left_out);
  /// A matrix for each of `all`, which has the tiles that were copied.
  std::vector<tiles::Matrix> copy_last_tiles(const std::vector<Saved>& all, size_t room) const;
  io::Json describe_cut(size_t index, bool left_out);

  const WeightSources& sources_;
};

}  // namespace spillway::jobs

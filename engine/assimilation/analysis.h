#pragma once

#include <span>

#include "engine/assimilation/interpolator.h"
#include "engine/assimilation/observation_kernels.h"
#include "engine/core/random.h"

namespace spillway::assimilation {

inline constexpr int64_t kMostMembers = 1024;

struct AnalysisSettings {
  double inflation = 1;           ///< It multiplies the anomalies after the analysis.
  double gross_error = INFINITY;  ///< See `Finding::verdict`.
};

/// How the work is cut. Only the tile can change a bit of the result.
struct AnalysisRoom {
  int64_t tile_elements;
  size_t kernel_bytes;
  int threads;
};

/// The tasks of one LETKF. It goes through the members twice: once where they are observed, and once to transform them.
/// Its calls come in the order in which they stand here.
class Analysis {
 public:
  /// Is handed the `Finding`s of each block of observations, as rows of doubles. Its box counts in the network.
  using FindingTaker = std::function<void(const expression::Piece&)>;

  /// `network` and `fields` outlive the queue's tasks. `units` has one for each field, or none.
  Analysis(schedule::TaskQueue& queue, const Network& network, std::span<const Field> fields,
           const AnalysisSettings& settings, const AnalysisRoom& room, std::vector<Shape> units = {});

  /// For a twin experiment: replaces the observations' values by their errors, drawn from `noise`.
  void draw_errors(RandomStream noise);
  /// Adds to those a field of the truth, which is an ensemble of one member.
  void observe_truth(size_t field, const FieldReader& read);

  void observe(size_t field, const FieldReader& read);
  /// Once all fields are observed.
  void compare_background(const FindingTaker& take);

  /// Hands each box of the analysis to `take`, in C order.
  void transform(size_t field, const FieldReader& read, const std::function<void(const expression::Piece&)>& take);
  /// Once all fields are transformed.
  void compare_analysis(const FindingTaker& take);

 private:
  void clear_blocks();
  void add_to_blocks(size_t field, const expression::Piece& piece);
  expression::Piece compare(int64_t block);
  void transform_part(const Field& field, const Box& part, const expression::Piece& background,
                      expression::Piece& analysis);
  schedule::Tile gather(const std::vector<int64_t>& numbers, const schedule::Tile& observations);
  int64_t points_at_once(int64_t points) const;

  schedule::TaskQueue& queue_;
  const Network& network_;
  std::span<const Field> fields_;
  AnalysisSettings settings_;
  AnalysisRoom room_;
  int32_t members_;
  tiles::Tiling cut_;
  std::vector<Interpolator> interpolators_;
  schedule::Tile rules_;
  // Each has a tile for each block of observations.
  std::vector<schedule::Tile> measurements_;
  std::vector<schedule::Tile> blocks_;  // The members at them.
  std::vector<schedule::Tile> scaled_;
};

}  // namespace spillway::assimilation

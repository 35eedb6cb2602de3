#pragma once

#include "apps/jobs/compute/array_job.h"
#include "engine/assimilation/ensemble_kernels.h"

namespace spillway::jobs {

/// Of one field at one time, over a region. The spread is the root of the mean variance.
struct EnsembleScore {
  std::string variable;
  double lead_seconds;
  bool has_truth;   ///< Otherwise it has only a spread.
  double rmse = 0;  ///< Of the mean.
  double spread = 0;
  double crps = 0;
};

/// The scores of a job. Their sums reach the leader as one of its results, so a job that resumes finds them again.
class EnsembleScores final : public formats::ArrayWriter {
 public:
  /// What a line counts for, by its place along a field's first axis.
  using Weight = std::function<double(int64_t)>;
  /// Gives a box of one member.
  using Truth = std::function<expression::Piece(const Box&)>;

  explicit EnsembleScores(ArrayJob& work) : result_(work.announce({0}, ElementType::f64, *this)) {}

  /// Returns its number. Without `weight`, all lines count alike.
  size_t plan(EnsembleScore score, Weight weight);
  /// `members` are as `Ensemble::advance` gives them.
  void submit(expression::Evaluation& evaluation, const ArrayJob::Sender& send, size_t number,
              expression::PieceGrid& members, const Truth& truth) const;
  /// Once the job has run.
  EnsembleScore operator[](size_t number) const;
  size_t size() const { return sums_.size(); }

  void write(const Box& box, ConstBytes values) override;
  void commit() override {}

 private:
  struct Sum {
    EnsembleScore score;
    Weight weight;
    assimilation::Skill skill{};
    double weights = 0;
  };

  size_t result_;
  std::vector<Sum> sums_;
};

}  // namespace spillway::jobs

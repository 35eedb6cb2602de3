#pragma once

#include "apps/jobs/compute/array_job.h"
#include "apps/jobs/simulate/field_sampler.h"

namespace spillway::jobs {

/// The file of an ensemble's frames. For each field it has the members, which come first, their mean and their spread.
class EnsembleFrames {
 public:
  /// `times` are those of the frames. Without `out`, nothing is written.
  EnsembleFrames(Job& job, ArrayJob& work, const SimulateOptions& options, const models::Model& model,
                 const Series& series, std::vector<double> times);

  formats::ArrayWriter& writer() { return *writer_; }

  /// `fields` are those of the series, as `Ensemble::advance` gives them.
  void submit(expression::Evaluation& evaluation, const ArrayJob::Sender& send, int64_t frame,
              std::vector<expression::PieceGrid> fields) const;

 private:
  struct Results {
    std::optional<size_t> members;
    size_t mean;
    size_t spread;
  };

  std::unique_ptr<formats::FileWriter> writer_;
  std::vector<Results> results_;  // For each field.
};

}  // namespace spillway::jobs

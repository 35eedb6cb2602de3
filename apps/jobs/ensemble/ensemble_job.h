#pragma once

#include "apps/jobs/ensemble/ensemble.h"
#include "apps/jobs/ensemble/ensemble_frames.h"
#include "apps/jobs/ensemble/scores.h"

namespace spillway::jobs {

/// What is reported of any job that steps an ensemble.
struct EnsembleFacts {
  int64_t members;
  int64_t cells;
  int64_t steps;
  double dt;
  int64_t frames;
  size_t state_bytes;  ///< Of all members.
};

/// The parts that a forecast and a cycled analysis share. Its tasks are those of an array job, which keeps its
/// checkpoints and divides it among the ranks. Throws `InputError`.
class EnsembleJob {
 public:
  /// `count` may be more than the members that are written. `inputs` are all the files that the job reads.
  EnsembleJob(Job& job, const SimulateOptions& options, int64_t count, const std::vector<std::string>& inputs);

  const Members& members() const { return members_; }
  /// Sets the timeline, so that these times fall on steps too. Call it once, before any of what follows.
  void plan(const std::vector<double>& marks);

  const Timeline& timeline() const { return timeline_.value(); }
  /// The steps after which frames are written, from 0 on.
  const std::vector<int64_t>& frame_steps() const { return frame_steps_; }
  /// One for each of the model's outputs.
  const FieldSampler& sampler(size_t output) const { return samplers_[output]; }
  const std::vector<size_t>& outputs() const { return series_.outputs; }
  /// Those that a frame needs, or none if no frames are written.
  std::vector<const FieldSampler*> frame_fields() const;
  ArrayJob& work() { return work_; }
  EnsembleScores& scores() { return scores_; }
  /// By the areas of the cells, where those differ.
  EnsembleScores::Weight area_weight() const;

  // These are for the program.
  Ensemble begin(expression::Evaluation& evaluation, Range which);
  /// For `Ensemble::advance`, in a job that steps so many members in all.
  std::function<void(int64_t)> progress(schedule::TaskQueue& queue, int64_t stepped) const;
  const EnsembleFrames& frames() const { return frames_.value(); }
  /// Calls `body` with each number below `count`. A dry run may leave some out, but its rehearsal does not.
  static void repeat(schedule::TaskQueue& queue, int64_t count, const std::function<void(int64_t)>& body);

  /// `describe` adds to what decides the answer.
  std::optional<Estimate> run(std::function<void(expression::Evaluation&, const ArrayJob::Sender&)> program,
                              std::function<void(RunIdentity&)> describe = {});
  EnsembleFacts facts() const;

 private:
  void identify(RunIdentity& identity) const;

  Job& job_;
  const SimulateOptions& options_;
  Members members_;
  Series series_;
  std::vector<FieldSampler> samplers_;
  ArrayJob work_;
  EnsembleScores scores_;
  std::optional<Timeline> timeline_;
  std::vector<int64_t> frame_steps_;
  std::optional<EnsembleFrames> frames_;
  std::deque<grid::Slabs> cuts_;  // Tasks refer to them after their evaluation has gone.
  std::function<void(RunIdentity&)> describe_;
};

}  // namespace spillway::jobs

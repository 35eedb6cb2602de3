#include "apps/jobs/ensemble/ensemble_job.h"

#include "apps/jobs/simulate/storm_options.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// So that a result which is in the way is refused before the members are read.
Job& with_claims(Job& job, const std::vector<std::string>& inputs) {
  const JobOptions& options = job.options();
  job.keep_checkpoints(Checkpoints::are_kept(options));
  if (!options.out.empty()) job.claim_output(options.out);
  for (const std::string& path : {options.out, options.trace}) {
    if (!path.empty()) job.require_free(path, inputs);
  }
  job.require_same_inputs(inputs);
  return job;
}

}  // namespace

EnsembleJob::EnsembleJob(Job& job, const SimulateOptions& options, int64_t count,
                         const std::vector<std::string>& inputs)
    : job_(with_claims(job, inputs)),
      options_(options),
      members_(job, options, count),
      series_(plan_series(options, members_.facts()).front()),
      work_(job, {}, members_.staged_bytes()),
      scores_(work_) {
  if (!members_.experiment().origin.empty()) job.reporter().note("start: " + members_.experiment().origin);
  job.reporter().note(members_.describe());
  for (size_t output = 0; output < members_.facts().outputs.size(); ++output)
    samplers_.emplace_back(members_.model(), series_, output);
  if (options.job.out.empty()) return;
  catalog::ArrayTarget target("frames.nc");
  target.path = options.job.out;
  work_.allow_checkpoints(target, std::bind_front(&EnsembleJob::identify, this));
}

void EnsembleJob::identify(RunIdentity& identity) const {
  identity.add("the case", options_.name);
  identity.add("``resolution``", options_.resolution);
  identity.add("``until``", options_.until);
  identity.add("``steps``", options_.steps);
  identity.add("``steps-per-pass``", options_.steps_per_pass);
  identify_storm(identity, options_);
  identity.add_files("``init``", options_.init);
  identity.add_files("``verify``", options_.verify);
  if (describe_) describe_(identity);
}

void EnsembleJob::plan(const std::vector<double>& marks) {
  constexpr int64_t kMostFrames = 100'000;
  const Timeline& timeline = timeline_.emplace(options_, members_.facts(), marks);
  members_.fit_step(timeline.dt());
  if (const int64_t frames = timeline.frames_after(0, options_.every); frames > kMostFrames)
    refuse("that is {} frames, and an ensemble has at most {}; lengthen ``every``", frames, kMostFrames);
  frame_steps_ = {0};
  while (frame_steps_.back() < timeline.steps())
    frame_steps_.push_back(timeline.next_frame_after(frame_steps_.back(), options_.every));
  frames_.emplace(job_, work_, options_, members_.model(), series_,
                  collect(frame_steps_, [&](int64_t step) { return timeline.time_after(step); }));
}

std::vector<const FieldSampler*> EnsembleJob::frame_fields() const {
  if (options_.job.out.empty()) return {};
  return collect(outputs(), [this](size_t output) { return &samplers_[output]; });
}

EnsembleScores::Weight EnsembleJob::area_weight() const {
  if (!members_.facts().mean_level) return {};
  return std::bind_front(&models::Model::cell_weight, &members_.model());
}

Ensemble EnsembleJob::begin(expression::Evaluation& evaluation, Range which) {
  grid::SkewRoom room = work_.grid_room();
  room.ranks = 1;
  const grid::Skew skew = grid::choose_skew(members_.model(), room, {options_.job.tile, options_.steps_per_pass});
  return {evaluation.queue(), members_, which, cuts_.emplace_back(skew.cut(members_.model())), skew};
}

std::function<void(int64_t)> EnsembleJob::progress(schedule::TaskQueue& queue, int64_t stepped) const {
  return [&queue, &job = job_, all = stepped * timeline().steps(), done = std::make_shared<int64_t>()](int64_t steps) {
    // Only tasks that run heed a stop by themselves, and a long run takes a while even to count.
    const auto* const replay = dynamic_cast<schedule::ReplayQueue*>(&queue);
    if (replay && !replay->has_resumed()) job.host().stop.throw_if_requested();
    queue.when_done([&job, all, so_far = *done += steps] {
      job.reporter().show_progress(so_far, all, "member-steps", [&] { return job.describe_memory(); });
    });
  };
}

void EnsembleJob::repeat(schedule::TaskQueue& queue, int64_t count, const std::function<void(int64_t)>& body) {
  dynamic_cast<schedule::Rehearsal*>(&queue) ? queue.TaskQueue::repeat(count, body) : queue.repeat(count, body);
}

std::optional<Estimate> EnsembleJob::run(std::function<void(expression::Evaluation&, const ArrayJob::Sender&)> program,
                                         std::function<void(RunIdentity&)> describe) {
  describe_ = std::move(describe);
  work_.add_program({.submit = std::move(program),
                     .shows_progress = true,
                     .is_long = true,
                     .task_bulk = grid::task_bulk_of(members_.model()) + 1,
                     .prepare = [this] { members_.stage(); },
                     .ram_to_prepare = members_.ram_to_stage(),
                     .staged_bytes = members_.staged_bytes()});
  return work_.run(frames_.value().writer());
}

EnsembleFacts EnsembleJob::facts() const {
  const grid::Grid& grid = members_.model().grid();
  return {options_.members.value(),
          grid.cells(),
          timeline().steps(),
          timeline().dt(),
          options_.job.out.empty() ? 0 : std::ssize(frame_steps_),
          options_.members.value() * grid.bytes()};
}

}  // namespace spillway::jobs

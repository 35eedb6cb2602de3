#include "apps/jobs/simulate/simulation_run.h"

#include <numeric>

#include "apps/jobs/common/skew_room.h"
#include "apps/jobs/simulate/findings.h"
#include "engine/core/refusal.h"
#include "engine/memory/progress_meter.h"

namespace spillway::jobs {

struct SimulationRun::Submission {
  Submission(schedule::TaskQueue& task_queue, const SimulationRun& run)
      : queue(task_queue),
        stepper(queue, run.model_, run.slabs_.value(), run.skew_),
        order(queue),
        checkpoint_order(queue),
        recording(run.recorder_, queue, run.slabs_.value(), order) {
    const CheckpointReader* const file = run.checkpoints_.earlier();
    if (!file) return;
    stepper.restore(run.checkpoints_.first_step(),
                    [file, bytes = run.model_.grid().packed_plane_bytes()](Range planes, Bytes out) {
                      file->read(planes.first * bytes, out);
                    });
  }

  schedule::TaskQueue& queue;
  grid::Stepper stepper;
  // Frames, sums, scores and checks take turns, so a check or a checkpoint knows that those before it are whole.
  schedule::Turnstile order;
  CheckpointOrder checkpoint_order;
  Recorder::Recording recording;
  int64_t unchecked_steps = 0;
  bool has_sent_masses = false;
  bool is_rehearsal = false;
};

SimulationRun::SimulationRun(Job& job, const SimulateOptions& options, models::Experiment& experiment,
                             const Timeline& timeline, Recorder& recorder, Checkpoints& checkpoints)
    : job_(job),
      options_(options),
      model_(*experiment.model),
      unused_variables_(experiment.unused_variables),
      verifications_(experiment.verifications),
      timeline_(timeline),
      recorder_(recorder),
      checkpoints_(checkpoints) {
  const grid::Grid& grid = model_.grid();
  if (const int ranks = job.team().rank().count; grid.planes.cells < ranks) {
    refuse("this grid has {} to divide among {} ranks; use at most {}, or a finer ``grid``",
           counted(grid.planes.cells, "plane"), ranks, counted(grid.planes.cells, "rank"));
  }
  for (std::vector<double>& masses : totals_) masses.resize(grid.planes.cells * model_.total_count());
  checkpoints.plan(timeline.steps(), grid.planes.cells * grid.packed_plane_bytes());
  if (checkpoints.earlier()) resume(*checkpoints.earlier(), checkpoints.earlier_state());
}

std::optional<Pace> SimulationRun::earlier_pace(const Checkpoints& checkpoints) {
  if (!checkpoints.earlier()) return std::nullopt;
  const Pace pace{checkpoints.earlier_state().at("dt"), checkpoints.earlier_state().at("lag")};
  if (pace.dt <= 0 || std::abs(pace.lag) > pace.dt * static_cast<double>(checkpoints.first_step()))
    checkpoints.earlier()->refuse_damaged("its time step is impossible");
  return pace;
}

void SimulationRun::resume(const CheckpointReader& file, const io::Json& saved) {
  const grid::Grid& grid = model_.grid();
  if (timeline_.pace_after(checkpoints_.first_step()).lag != saved.at("lag"))
    refuse(
        "the checkpoint is already past ``until``; ask for a later time, or start again with ``force=true`` in place "
        "of "
        "``resume=true``");
  file.read(grid.planes.cells * grid.packed_plane_bytes(), std::as_writable_bytes(std::span(totals_[0])));
  recorder_.restore(file, saved, checkpoints_.first_step());
  const io::Json& findings = saved.at("verification");
  for (size_t i = 0; i < std::min(findings.size(), verifications_.size()); ++i) {
    if (findings[i].size() != verifications_[i].findings().size())
      file.refuse_damaged("its scores are of other analyses");
    findings[i].get_to(verifications_[i].findings());
  }
}

void SimulationRun::merge_findings() {
  // Each rank receives what all have, so a long axis goes in pieces.
  const tiles::Tiling pieces{std::ssize(totals_[0]), ceil_div<int64_t>(65536, job_.team().rank().count)};
  for (std::vector<double>& masses : totals_) {
    for (int64_t piece = 0; piece < pieces.count(); ++piece) {
      const auto first = masses.begin() + pieces[piece].first;
      std::vector<double> some(first, first + pieces[piece].count);
      job_.team().merge(some);
      std::ranges::copy(some, first);
    }
  }
  for (models::Verification& verification : verifications_) job_.team().merge(verification.findings());
}

void SimulationRun::send_findings(Submission& submission) {
  const int ranks = submission.queue.rank().count;
  const int count = model_.total_count();
  const bool sends_masses = !std::exchange(submission.has_sent_masses, true);
  for (int rank = Rank::kLeader + 1; rank < ranks; ++rank) {
    const auto send =
        std::bind_front(send_findings_to_leader, std::ref(submission.queue), std::ref(submission.order), rank);
    const Range planes = grid::Territory(slabs_.value(), {rank, ranks}).own_planes();
    if (sends_masses) send(std::span(totals_[0]).subspan(planes.first * count, planes.count * count));
    for (models::Verification& verification : verifications_) send(verification.findings());
  }
}

Snapshot::Description SimulationRun::describe_state(Submission& submission) {
  send_findings(submission);
  submit_check(submission);  // A state that has blown up is not saved.
  const auto give = [this, pace = timeline_.pace_after(submission.stepper.steps_done()),
                     seal = submission.recording.sealer()] {
    io::Json findings = io::Json::array();
    for (models::Verification& verification : verifications_) findings.push_back(verification.findings());
    io::Json state = seal();
    state.update({{"dt", pace.dt}, {"lag", pace.lag}, {"verification", findings}});
    return state;
  };
  return {
      .turns = {submission.order.turn().access()}, .give = give, .last_numbers = std::as_bytes(std::span(totals_[0]))};
}

Snapshot SimulationRun::snapshot(Submission& submission) {
  const auto submit_numbers = [&submission](schedule::Turnstile& order, const Snapshot::Sink& sink) {
    submission.stepper.pack_lines("checkpoint", order, sink);
  };
  return {submission.stepper.steps_done(), submission.checkpoint_order,
          [this, &submission] { return describe_state(submission); }, submit_numbers};
}

size_t SimulationRun::output_bytes() const {
  if (recorder_.is_empty()) return 0;
  return checkpoints_.bytes_needed() + recorder_.bytes_after(checkpoints_.first_step()) + bytes_copied_at_end(0);
}

double SimulationRun::bytes_written(size_t spilled) const {
  return static_cast<double>(spilled) *
             static_cast<double>(ceil_div(timeline_.steps() - checkpoints_.first_step(), skew_.steps_per_pass)) +
         checkpoints_.bytes_on_the_way();
}

size_t SimulationRun::bytes_copied_at_end(double seconds) const {
  const int64_t first = checkpoints_.first_step();
  const bool has_parts = first < timeline_.steps() && (first > 0 || checkpoints_.count_on_the_way(seconds) > 0);
  return has_parts ? recorder_.sealed_bytes() + recorder_.bytes_after(first) : 0;
}

/// Each further file also takes some of the memory that tasks would.
size_t SimulationRun::task_bulk() const { return grid::task_bulk_of(model_) + (recorder_.size() > 1 ? 1 : 0); }

size_t SimulationRun::ram_of_libraries() const {
  constexpr size_t kUncharged = 2 * kMiB;  // It fits in the program's own allowance.
  const grid::Grid& grid = model_.grid();
  const int64_t coordinates = recorder_.size() * (grid.columns.cells + grid.rows.cells + grid.planes.cells);
  // The first state is made a line of each variable at a time. That and each host task have two more to work in.
  // The leader's frames and scores take turns, whereas the other ranks' frames may fill all eight threads.
  const int64_t host_tasks = job_.leads() ? 1 : 8;
  const int64_t lines = grid.variables + 2 + 2 * host_tasks;
  const int64_t numbers = coordinates + 2 * std::ssize(totals_[0]) + lines * grid.columns.cells;
  constexpr size_t kBytesToRecordSlab = 256;
  const size_t records = grid.planes.cells / grid::least_slab_planes(grid) * kBytesToRecordSlab;
  return left_over(model_.host_bytes() + numbers * sizeof(double) + records, kUncharged);
}

size_t SimulationRun::adapt(device::Device& device, schedule::Allowance allowance) {
  const size_t constants = model_.constant_count() * size_of(model_.grid().type);
  allowance.ram = left_over(allowance.ram, ram_of_libraries() + constants);
  const grid::SkewRoom room = skew_room(job_, device, allowance);
  skew_ = grid::choose_skew(model_, room, {options_.job.tile, options_.steps_per_pass});
  slabs_.emplace(skew_.cut(model_));
  // With room for a second state, steps need not wait while a frame or a checkpoint is written.
  const bool writes_on_the_way = checkpoints_.are_frequent() || recorder_.writes_on_the_way();
  const size_t state_bytes = model_.grid().bytes() / room.ranks;
  return writes_on_the_way && 3 * state_bytes < allowance.ram && !room.on_gpu ? state_bytes
                                                                              : skew_.run_slabs * slabs_->bytes(0);
}

void SimulationRun::rehearse(schedule::TaskQueue& queue) {
  Submission submission(queue, *this);
  submission.is_rehearsal = true;
  survey(submission, totals_[0], Recorder::Occasion::rehearsal);
  submit_pass(submission, std::min(skew_.steps_per_pass, timeline_.steps() - checkpoints_.first_step()));
  survey(submission, totals_[1], Recorder::Occasion::rehearsal);
  checkpoints_.rehearse(queue, snapshot(submission));
}

void SimulationRun::submit(schedule::TaskQueue& queue) {
  const grid::Grid& grid = model_.grid();
  job_.reporter().note(fmt::format("model: {}; {} cells ({}) in {}, {} of {:.4g} s", model_.facts().title, grid.cells(),
                                   format_size(grid.bytes()), counted(slabs_->count(), "slab"),
                                   counted(timeline_.steps(), "step"), timeline_.dt()));
  const auto disk_bytes = [&traffic = job_.host().traffic] { return traffic.disk_read + traffic.disk_written; };
  Submission submission(queue, *this);
  const int64_t first = checkpoints_.first_step();
  if (first == 0) survey(submission, totals_[0], Recorder::Occasion::start);
  if (skew_.fits_near) submission.stepper.place_on_device();
  queue.compute(
      "end of set-up", [](device::Device&, device::View<std::byte>) {}, submission.order.turn());
  queue.when_done([=, this] {
    began_ = Clock::now();
    disk_bytes_before_ = disk_bytes();
    job_.reporter().begin_progress(first);
  });

  // Passes end where checkpoints are due.
  const tiles::Tiling spans{timeline_.steps(),
                            checkpoints_.steps_between() > 0 ? checkpoints_.steps_between() : timeline_.steps()};
  const int64_t first_span = first / spans.edge;
  queue.repeat(spans.count() - first_span, [&](int64_t span) {
    submit_passes(submission, spans[first_span + span].overlap({first, timeline_.steps() - first}).count);
  });

  queue.when_done([=, this] {
    stepping_seconds_ = seconds_since(began_);
    stepping_disk_bytes_ = disk_bytes() - disk_bytes_before_;
  });
  // The first slabs would otherwise be written while the last are timed.
  queue.compute(
      "end of steps", [](device::Device&, device::View<std::byte>) {}, submission.order.turn());
  survey(submission, totals_[1], Recorder::Occasion::end);
  if (submission.recording.has_new_frames()) checkpoints_.save_last(queue, snapshot(submission));
}

/// In passes of even length.
void SimulationRun::submit_passes(Submission& submission, int64_t steps) {
  const int64_t passes = ceil_div(steps, skew_.steps_per_pass);
  if (passes > 0) longest_pass_ = std::max(longest_pass_, ceil_div(steps, passes));
  submission.queue.repeat(passes, [&](int64_t pass) {
    submit_pass(submission, steps / passes + (pass < steps % passes ? 1 : 0));
    if (submission.stepper.steps_done() < timeline_.steps())
      checkpoints_.pass_boundary(submission.queue, snapshot(submission));
  });
}

/// Sums the mass of the present state, and writes it as a frame.
void SimulationRun::survey(Submission& submission, std::vector<double>& totals, Recorder::Occasion occasion) {
  const int64_t step = submission.stepper.steps_done();
  const auto meter = std::make_shared<memory::ProgressMeter>(
      job_.host(), step == 0 ? "making the first state" : "going through the last state",
      model_.grid().cells() / submission.queue.rank().count, "cells");
  const auto weigh = [&model = model_, &totals, meter](const grid::Window& state, Bytes /*workspace*/) {
    std::vector<double> line(state.grid.columns.cells);
    for (int64_t plane = state.planes.first; plane < state.planes.end(); ++plane) {
      for (int64_t row = 0; row < state.grid.rows.cells; ++row)
        model.weigh(state, plane, row, line, std::span(totals).subspan(plane * model.total_count()));
    }
    meter->advance(state.planes.count * state.grid.rows.cells * state.grid.columns.cells);
  };
  std::vector<grid::Observer> observers{
      {step, [&](const grid::SlabLook& slab) { slab.on_host("sum mass", weigh, &submission.order); }}};
  submission.recording.observe_state(step, occasion, observers);
  submission.stepper.submit_pass({}, observers);
  submission.recording.finish_frames();
  submit_check(submission);
}

void SimulationRun::submit_pass(Submission& submission, int64_t steps) {
  const int64_t first = submission.stepper.steps_done();
  const int64_t last = first + steps;
  std::vector<double> lengths;
  for (int64_t step = first + 1; step <= last; ++step) lengths.push_back(timeline_.length_of(step));

  std::vector<grid::Observer> observers;
  submission.recording.observe_steps(first, last, observers);
  for (models::Verification& verification : verifications_) {
    const int64_t step = std::max<int64_t>(1, timeline_.step_nearest(verification.lead_seconds()));
    if (step <= first || step > last) continue;
    const auto compare = [this, &verification](const grid::Window& state, Bytes /*workspace*/) {
      verification.compare(model_, state);
    };
    observers.push_back({step, [compare, &submission](const grid::SlabLook& slab) {
                           slab.on_host("verify", compare, &submission.order);
                         }});
  }
  // A look at the end of a pass deepens the halos of a rank.
  if (submission.is_rehearsal) observers.push_back({last, [](const grid::SlabLook&) {}});
  submission.stepper.submit_pass(lengths, observers);
  submission.recording.finish_frames();
  submission.queue.when_done([this, last] {
    job_.reporter().show_progress(last, timeline_.steps(), "steps", [&] { return job_.describe_memory(); });
  });

  // Often enough to stop within a moment, but seldom enough that waking a thread does not show.
  constexpr int64_t kCellStepsBetweenChecks = 5'000'000;
  constexpr int64_t kMostUncheckedSteps = grid::Stepper::kMostWatchedLevels / 64;
  submission.unchecked_steps += steps;
  if (submission.unchecked_steps >= std::min(kMostUncheckedSteps, kCellStepsBetweenChecks / model_.grid().cells()))
    submit_check(submission);
}

void SimulationRun::submit_check(Submission& submission) {
  submission.unchecked_steps = 0;
  submission.stepper.report_blow_up(
      submission.order, [this, approve = submission.recording.approver()](const std::optional<grid::BlowUp>& blow_up) {
        approve(blow_up ? blow_up->step : INT64_MAX);
        if (blow_up) throw BlewUp(describe_blow_up(*blow_up, model_.facts(), timeline_));
      });
}

SimulateResult SimulationRun::result() {
  merge_findings();
  const grid::Grid& grid = model_.grid();
  const int64_t own_planes = grid::Territory(slabs_.value(), job_.team().rank()).own_planes().count;
  const std::vector<uint64_t> disk_bytes = job_.team().gather(stepping_disk_bytes_);
  const double seconds = job_.team().greatest(stepping_seconds_);
  const auto drift = [&](int total, double first) {
    double gain = 0;
    for (int64_t plane = 0; plane < grid.planes.cells; ++plane) {
      const int64_t place = plane * model_.total_count() + total;
      first += model_.cell_weight(plane) * totals_[0][place];
      gain += model_.cell_weight(plane) * (totals_[1][place] - totals_[0][place]);
    }
    return gain == 0 ? 0 : std::abs(gain / first);
  };
  const int64_t steps = timeline_.steps() - checkpoints_.first_step();
  SimulateResult result{.job = job_.summary_of_ranks("cells", own_planes * grid.rows.cells * grid.columns.cells),
                        .cells = model_.grid().cells(),
                        .steps = timeline_.steps(),
                        .resumed_from_step = checkpoints_.first_step(),
                        .dt = timeline_.dt(),
                        .step_seconds = steps > 0 ? seconds / static_cast<double>(steps) : 0,
                        .mass_drift = drift(0, model_.facts().resting_mass),
                        .water_drift = model_.total_count() > 1 ? std::optional(drift(1, 0)) : std::nullopt,
                        .frames = recorder_.sound_frames(),
                        .other_files = recorder_.other_files(),
                        .state_bytes = model_.grid().bytes(),
                        .steps_per_pass = longest_pass_,
                        .stepping_disk_bytes = std::reduce(disk_bytes.begin(), disk_bytes.end()),
                        .unused_variables = unused_variables_};
  for (const models::Verification& verification : verifications_) result.verification.push_back(verification.score());
  return result;
}

}  // namespace spillway::jobs

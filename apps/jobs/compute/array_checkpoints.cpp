#include "apps/jobs/compute/array_checkpoints.h"

#include "datasets/labels/decoding.h"
#include "engine/core/version.h"

namespace spillway::jobs {
namespace {

constexpr int64_t kTasksInStep = 64;

bool reads_floats(const Job& job) { return job.options().text.wholes == io::Wholes::as_floats; }

/// A state is of use only to the very tasks that left it.
std::string mark_of(const schedule::ReplayQueue& replay) {
  return fmt::format("{} {:016x}", release_number(), replay.digest());
}

}  // namespace

ArrayCheckpoints::ArrayCheckpoints(Job& job, const std::filesystem::path& result)
    : job_(job),
      folder_(Checkpoints::folder_beside(result)),
      checkpoints_(job, "compute", folder_, kArrayCheckpointFile),
      journal_(folder_ / "results.spillway", job.host()) {
  if (RunIdentity* const identity = checkpoints_.identity()) identity->know_large_inputs_by_time();
  if (!checkpoints_.earlier()) return;
  const io::Json& state = checkpoints_.earlier_state();
  if (state.at("floats") == true && !reads_floats(job)) throw labels::MissingWhole("an integer is missing");
  if (job.leads() && !job.options().is_dry()) journal_.restore(*checkpoints_.earlier(), state.at("results"));
}

ArrayCheckpoints::~ArrayCheckpoints() {
  if (!job_.options().is_dry() && !sys::is_there(folder_ / kArrayCheckpointFile)) remove();
}

void ArrayCheckpoints::remove() {
  if (job_.leads()) journal_.remove();
  checkpoints_.remove();
}

std::optional<ArrayCut> ArrayCheckpoints::earlier_cut() const {
  const CheckpointReader* const earlier = checkpoints_.earlier();
  if (!earlier) return std::nullopt;
  const io::Json& state = checkpoints_.earlier_state();
  const auto bytes = [&](const io::Json& number) { return static_cast<size_t>(earlier->whole(number, 0, INT64_MAX)); };
  ArrayCut cut{earlier->whole(state.at("tile_elements"), 1, INT32_MAX), bytes(state.at("room_bytes")),
               earlier->whole(state.at("shares"), 1, INT32_MAX)};
  if (!state.contains("grid")) return cut;
  const io::Json& room = state.at("grid");
  cut.grid_room = {.near = bytes(room.at("near")),
                   .host = bytes(room.at("host")),
                   .threads = static_cast<int>(earlier->whole(room.at("threads"), 1, INT16_MAX)),
                   .core_cache = bytes(room.at("core_cache"))};
  return cut;
}

void ArrayCheckpoints::plan(schedule::TaskQueue& queue, const std::function<void(schedule::ReplayQueue&)>& program) {
  if (RunIdentity* const identity = checkpoints_.identity())
    identity->add(mention("device"), queue.device().gpu() ? "cuda" : "cpu");
  checkpoints_.require_same_run();
  int64_t steps = 0;
  size_t bytes = 0;
  bool is_own = false;
  schedule::ReplayQueue walk(queue, [&](int64_t tasks) {
    steps = tasks / kTasksInStep + 1;
    bytes = std::max(bytes, walk.state_bytes());
    if (checkpoints_.earlier() && tasks == checkpoints_.first_step() * kTasksInStep)
      is_own = checkpoints_.earlier_state().at("tasks") == mark_of(walk);
  });
  is_counting_ = true;
  program(walk);
  is_counting_ = false;
  if (job_.team().least<int>(is_own) == 0) {
    if (checkpoints_.earlier())
      job_.reporter().note("starting again, since the checkpoint is of a version that went another way about this job");
    checkpoints_.forget_earlier();
    remove();
  }
  checkpoints_.plan(steps, bytes);
}

Snapshot ArrayCheckpoints::snapshot(const Run& run, const ArrayCut& cut, schedule::ReplayQueue& replay,
                                    CheckpointOrder& order, int64_t step) {
  const auto describe = [&] {
    run.check();
    const grid::SkewRoom& room = cut.grid_room;
    const io::Json for_grids{
        {"near", room.near}, {"host", room.host}, {"threads", room.threads}, {"core_cache", room.core_cache}};
    const io::Json state{{"tasks", mark_of(replay)},
                         {"tile_elements", cut.tile_elements},
                         {"room_bytes", cut.room_bytes},
                         {"shares", cut.shares},
                         {"grid", for_grids},
                         {"floats", reads_floats(job_)}};
    return Snapshot::Description{{run.writes.turn().access()}, [this, state] {
                                   io::Json whole = state;
                                   whole["results"] = journal_.seal();
                                   return whole;
                                 }};
  };
  const auto submit_numbers = [&](schedule::Turnstile& in_order, const Snapshot::Sink& sink) {
    for (const auto& [own, bytes] : replay.state()) {
      const schedule::TileId tile = replay.inner_tile(own);
      run.bring(tile);
      if (!job_.leads()) continue;
      const auto save = [sink, count = bytes](device::View<const std::byte> values, device::View<std::byte> /*turn*/) {
        sink({values.data, count});
      };
      run.engine.on_host("save tile", save, schedule::Operand<const std::byte>{tile, schedule::Mode::read},
                         in_order.turn());
    }
  };
  return {step, order, describe, submit_numbers};
}

void ArrayCheckpoints::submit(const Run& run, const ArrayCut& cut,
                              const std::function<void(schedule::ReplayQueue&)>& program) {
  plan(run.tasks, program);
  CheckpointOrder order(run.engine);
  schedule::ReplayQueue replay(run.tasks, [&](int64_t tasks) {
    const int64_t step = tasks / kTasksInStep;
    if (tasks % kTasksInStep != 0 || step < checkpoints_.first_step()) return;
    if (step > checkpoints_.first_step())
      return checkpoints_.pass_boundary(run.engine, snapshot(run, cut, replay, order, step));
    replay.resume([earlier = checkpoints_.earlier()](uint64_t offset, Bytes out) { earlier->read(offset, out); });
  });
  if (!checkpoints_.earlier()) replay.resume({});
  program(replay);
}

}  // namespace spillway::jobs

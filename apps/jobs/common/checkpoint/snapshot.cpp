#include "apps/jobs/common/checkpoint/snapshot.h"

#include "apps/jobs/common/checkpoint/checkpoint_file.h"

namespace spillway::jobs {
namespace {

/// What the tasks of one checkpoint share. Their turns keep them from using any part of it at the same time.
class CheckpointUnderWay {
 public:
  CheckpointUnderWay(SnapshotTarget target, Snapshot::Description description)
      : target_(std::move(target)), description_(std::move(description)) {}

  void begin() {
    began_ = Clock::now();
    description_.note();
  }

  void describe() {
    if (target_.heading) (*target_.heading)["state"] = description_.give();
  }

  /// The file is made only now, since making it removes any other unfinished file for the same path.
  void append(ConstBytes numbers) {
    if (!writer_) writer_.emplace(target_.path, target_.traffic);
    writer_->append(numbers);
    if (target_.meter) target_.meter->advance(std::ssize(numbers));
  }

  void commit() {
    append(description_.last_numbers);
    if (!target_.heading) return;
    writer_->commit(*target_.heading);
    writer_.reset();
    target_.on_commit(seconds_since(began_));
  }

 private:
  SnapshotTarget target_;
  Snapshot::Description description_;
  Clock::time_point began_;
  std::optional<CheckpointWriter> writer_;
};

}  // namespace

void submit_snapshot(schedule::TaskQueue& queue, const Snapshot& snapshot, SnapshotTarget target) {
  using schedule::TaskKind;
  Snapshot::Description description = snapshot.describe();
  std::vector<schedule::Access> turns = description.turns;
  if (!queue.rank().leads()) {
    queue.submit({"pass checkpoint", TaskKind::host, turns, [](const auto&) {}});  // No turn may be left untaken.
    return snapshot.submit_numbers(snapshot.order.numbers, {});
  }

  const auto shared = std::make_shared<CheckpointUnderWay>(std::move(target), std::move(description));
  CheckpointOrder& order = snapshot.order;
  const auto both_turns = [&] { return std::vector{order.numbers.turn().access(), order.description.turn().access()}; };
  queue.submit({"begin checkpoint", TaskKind::notice, both_turns(), [shared](const auto&) { shared->begin(); }});
  turns.push_back(order.description.turn().access());
  queue.submit({"describe checkpoint", TaskKind::host, turns, [shared](const auto&) { shared->describe(); }});
  snapshot.submit_numbers(order.numbers, [shared](ConstBytes numbers) { shared->append(numbers); });
  queue.submit({"commit checkpoint", TaskKind::host, both_turns(), [shared](const auto&) { shared->commit(); }});
}

}  // namespace spillway::jobs

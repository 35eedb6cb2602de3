#include "engine/schedule/disk_lane.h"

#include <utility>

#include "engine/schedule/arena.h"

namespace spillway::schedule {
namespace {

size_t begin_in_file(const Step& step) { return step.action == Action::load ? step.from : step.to; }
size_t end_in_file(const Step& step) { return begin_in_file(step) + slot_bytes(step.bytes, Grain::pages); }

}  // namespace

bool DiskLane::add(Step step, TileSource source) {
  const std::lock_guard lock(mutex_);
  waiting_.emplace_back(std::move(step), std::move(source));
  return std::exchange(is_idle_, false);
}

std::optional<Waits> DiskLane::next() {
  const std::lock_guard lock(mutex_);
  is_idle_ = waiting_.empty();
  return is_idle_ ? std::nullopt : std::optional(waiting_.front().first.waits);
}

DiskLane::Batch DiskLane::take(const Scoreboard& board) {
  // The first step of a batch ends only with the last.
  constexpr size_t kMostBytes = 8 * kMiB;
  constexpr size_t kMostSteps = 64;
  const std::lock_guard lock(mutex_);
  Batch batch;
  batch.source = std::move(waiting_.front().second);
  size_t begin = begin_in_file(waiting_.front().first);
  size_t end = begin;
  const Action action = waiting_.front().first.action;
  const auto joins = [&](const Step& step) {
    return action != Action::fill && step.action == action && batch.steps.size() < kMostSteps &&
           end - begin + step.bytes <= kMostBytes && (begin_in_file(step) == end || end_in_file(step) == begin) &&
           board.surely_done(step.waits);
  };
  do {
    Step& step = waiting_.front().first;
    begin = std::min(begin, begin_in_file(step));
    end = std::max(end, end_in_file(step));
    batch.last = step.ticket;
    batch.steps.push_back(std::move(step));
    waiting_.pop_front();
  } while (!waiting_.empty() && joins(waiting_.front().first));
  std::ranges::sort(batch.steps, {}, begin_in_file);
  return batch;
}

}  // namespace spillway::schedule

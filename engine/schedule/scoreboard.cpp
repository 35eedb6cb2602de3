#include "engine/schedule/scoreboard.h"

namespace spillway::schedule {
namespace {

constexpr uint64_t kNobodyWaits = std::numeric_limits<uint64_t>::max();
constexpr size_t kHostLane = index_of(Lane::host);

/// A stop is requested from a signal handler, which cannot wake anyone.
constexpr std::chrono::milliseconds kStopPollInterval{50};

}  // namespace

Scoreboard::Scoreboard() {
  for (auto& first : first_awaited_) first = kNobodyWaits;
}

bool Scoreboard::surely_done(const Waits& waits) const {
  for (size_t lane = 0; lane < kLaneCount; ++lane) {
    if (waits.through[lane] > finished_through_[lane]) return false;
  }
  return *std::ranges::max_element(waits.host_tasks) <= finished_through_[kHostLane];
}

std::optional<Ticket> Scoreboard::first_unfinished(const Waits& waits) const {
  for (size_t lane = 0; lane < kLaneCount; ++lane) {
    if (waits.through[lane] > finished_through_[lane]) return Ticket{static_cast<Lane>(lane), waits.through[lane]};
  }
  for (const uint64_t number : waits.host_tasks) {
    if (number > finished_through_[kHostLane] && !early_host_tasks_.contains(number)) return Ticket{Lane::host, number};
  }
  return std::nullopt;
}

void Scoreboard::file(Waiter waiter) {
  while (const std::optional<Ticket> ticket = first_unfinished(waiter.waits)) {
    const size_t lane = index_of(ticket->lane);
    first_awaited_[lane] = std::min(first_awaited_[lane].load(), ticket->number);
    // `finish` stores and then loads in the opposite order, so one of the two sees the other.
    if (ticket->number <= finished_through_[lane]) continue;
    waiters_[lane].emplace(ticket->number, std::move(waiter));
    return;
  }
  waiter.callback();
}

void Scoreboard::when_done(const Waits& waits, std::function<void()> callback) {
  const std::lock_guard lock(mutex_);
  if (!failure_) file({waits, std::move(callback)});
}

void Scoreboard::wait(const Waits& waits, const StopFlag& stop) {
  std::unique_lock lock(mutex_);
  file({waits, [this] { changed_.notify_all(); }});
  while (!failure_ && first_unfinished(waits)) {
    stop.throw_if_requested();
    changed_.wait_for(lock, kStopPollInterval);
  }
  if (failure_) std::rethrow_exception(failure_);
}

void Scoreboard::finish(Ticket ticket) {
  std::atomic<uint64_t>& through = finished_through_[index_of(ticket.lane)];
  if (ticket.lane != Lane::host) {
    through = ticket.number;
    if (ticket.number < first_awaited_[index_of(ticket.lane)]) return;
  }
  const std::lock_guard lock(mutex_);
  if (ticket.lane == Lane::host) {
    early_host_tasks_.insert(ticket.number);
    while (early_host_tasks_.erase(through + 1) > 0) ++through;
  }
  if (!failure_) wake(ticket.lane, ticket.number);
}

void Scoreboard::wake(Lane lane, uint64_t also) {
  Waiters& waiters = waiters_[index_of(lane)];
  std::vector<Waiter> woken;
  const auto take = [&](Waiters::iterator first, Waiters::iterator last) {
    for (auto at = first; at != last; ++at) woken.push_back(std::move(at->second));
    waiters.erase(first, last);
  };
  take(waiters.begin(), waiters.upper_bound(finished_through_[index_of(lane)]));
  take(waiters.lower_bound(also), waiters.upper_bound(also));
  first_awaited_[index_of(lane)] = waiters.empty() ? kNobodyWaits : waiters.begin()->first;
  for (Waiter& waiter : woken) file(std::move(waiter));
}

void Scoreboard::fail(const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = failure;
  cancelled_.request();
  changed_.notify_all();
}

void Scoreboard::throw_if_failed() {
  if (!cancelled_.requested()) return;
  const std::lock_guard lock(mutex_);
  std::rethrow_exception(failure_);
}

}  // namespace spillway::schedule

#include "engine/schedule/executor.h"

#include "engine/team/messenger.h"

namespace spillway {
namespace {

constexpr size_t kHostTaskThreads = 8;

const char* name_of(const Step& step) {
  constexpr std::array kActions{"", "read file", "read spill", "write spill", "upload", "download"};
  constexpr std::array kMoves{"map block",  "prefetch to read", "prefetch to write", "claim block",
                              "drop block", "write block back", "discard block"};
  if (step.action == Action::run) return step.task->label.name;
  return step.action == Action::page ? kMoves[static_cast<size_t>(step.page_move)]
                                     : kActions[static_cast<size_t>(step.action)];
}

Waits only(Ticket ticket) {
  Waits waits;
  waits.add(ticket);
  return waits;
}

}  // namespace

Executor::Executor(Device& device, Stores& stores, const StopFlag& stop, Trace* trace, Post post)
    : device_(device),
      gpu_(device.gpu()),
      stores_(stores),
      stop_(stop),
      trace_(trace),
      post_(post),
      workers_{Workers(), Workers(), Workers(), Workers(), Workers(), Workers(kHostTaskThreads)} {}

Executor::~Executor() { cancel(std::make_exception_ptr(Stopped())); }

template <class Work>
void Executor::guarded(Work work) noexcept {
  try {
    if (!board_.cancelled().requested()) work();
  } catch (...) {
    board_.fail(std::current_exception());
  }
}

void Executor::add(Step step, TileSource source) {
  if (step.ticket.lane != Lane::compute) return add_background(std::move(step), std::move(source));
  step.waits.through[index_of(Lane::compute)] = 0;  // Launch order sees to that.
  kernels_.push_back({step.waits, std::move(step.task)});
}

void Executor::add_background(Step step, TileSource source) {
  const Ticket ticket = step.ticket;
  if (const uint64_t kernel = step.waits.through[index_of(Lane::compute)]; kernel > launched_) {
    kernels_[kernel - launched_ - 1].awaited = true;
  }
  if (ticket.lane != Lane::host) step.waits.add({ticket.lane, ticket.number - 1});
  background_.push_back(ticket);

  const auto shared = std::make_shared<std::pair<Step, TileSource>>(std::move(step), std::move(source));
  if (const Task* task = shared->first.task.get(); task && task->is_message()) {
    const Envelope envelope = post_.messenger->address(Channel::tiles, task->parcel.peer, task->is_outgoing());
    return board_.when_done(shared->first.waits, [this, envelope, shared] { post_message(envelope, shared->first); });
  }
  board_.when_done(shared->first.waits, [this, shared] {
    workers_[index_of(shared->first.ticket.lane)].add(
        [this, shared] { guarded([&] { run_background(shared->first, shared->second); }); });
  });
}

void Executor::run_background(const Step& step, const TileSource& source) {
  const Clock::time_point start = Clock::now();
  step.action == Action::run ? run_body(*step.task, stores_.host_base()) : stores_.transfer(step, source);
  if (trace_) trace_->record(step.ticket.lane, name_of(step), start, step.bytes);
  board_.finish(step.ticket);
}

/// A message takes no thread while it waits for its peer, so any number of them can be under way.
void Executor::post_message(const Envelope& envelope, const Step& step) {
  const Task& task = *step.task;
  const Bytes bytes{stores_.host_base() + task.accesses[0].offset + task.parcel.offset, task.parcel.bytes};
  (envelope.is_outgoing ? post_.traffic->to_ranks : post_.traffic->from_ranks) += bytes.size();
  ++messages_under_way_;
  const auto end = [this, bytes, name = task.label.name, ticket = step.ticket, start = Clock::now()](bool delivered) {
    const std::lock_guard lock(calling_back_);
    guarded([&] {
      if (!delivered) throw OtherRankFailed();
      if (trace_) trace_->record(Lane::host, name, start, bytes.size());
      board_.finish(ticket);
    });
    --messages_under_way_;
  };
  post_.messenger->post(envelope, bytes, end);
}

void Executor::run_body(const Task& task, std::byte* pool) {
  task.body({device_, pool, task.accesses, board_.cancelled()});
}

void Executor::work_down_to(size_t steps) {
  const ComputeScope scope(device_);
  const Clock::time_point start = Clock::now();
  while (backlog() > steps) {
    throw_if_failed();
    if (!background_.empty() && board_.surely_done(only(background_.front()))) {
      background_.pop_front();
    } else if (!kernels_.empty()) {
      launch_next();
    } else {
      wait_for(only(background_.front()));
      background_.pop_front();
    }
  }
  signal_gpu();
  working_seconds_ += seconds_since(start);
}

void Executor::launch_down_to(size_t kernels) {
  if (kernels_.size() <= kernels) return;
  while (!background_.empty() && board_.surely_done(only(background_.front()))) background_.pop_front();
  const ComputeScope scope(device_);
  const Clock::time_point start = Clock::now();
  while (kernels_.size() > kernels) {
    throw_if_failed();
    launch_next();
  }
  signal_gpu();
  working_seconds_ += seconds_since(start);
}

void Executor::launch_next() {
  Kernel kernel = std::move(kernels_.front());
  kernels_.pop_front();
  if (!board_.surely_done(kernel.waits)) stall_for(kernel.waits);
  if (gpu_ && kernel.task->kind == TaskKind::notice) {
    ++launched_;
    return signal_gpu(std::move(kernel.task));
  }
  const Clock::time_point start = trace_ ? Clock::now() : Clock::time_point();
  run_body(*kernel.task, stores_.compute_base());
  if (trace_ && kernel.task->kind == TaskKind::compute) trace_->record(Lane::compute, kernel.task->label.name, start);
  ++launched_;
  if (!gpu_) return board_.finish({Lane::compute, launched_});
  if (kernel.awaited) signal_gpu();
}

void Executor::stall_for(const Waits& waits) {
  const Clock::time_point start = Clock::now();
  wait_for(waits);
  if (board_.surely_done(only({Lane::compute, launched_}))) {
    stall_seconds_ += seconds_since(std::max(start, gpu_finished_at_.load()));
  }
}

void Executor::wait_for(const Waits& waits) {
  signal_gpu();
  const Messenger::Urgency urgency(messages_under_way_ > 0 ? post_.messenger : nullptr);
  board_.wait(waits, stop_);
}

void Executor::signal_gpu(std::shared_ptr<Task> notice) {
  if (!gpu_ || signalled_ == launched_) return;
  signalled_ = launched_;
  workers_[index_of(Lane::compute)].add([this, wait = gpu_->signal(), number = launched_, notice = std::move(notice)] {
    guarded([&] {
      wait();
      if (notice) run_body(*notice, nullptr);
      gpu_finished_at_ = Clock::now();
      board_.finish({Lane::compute, number});
    });
  });
}

void Executor::throw_if_failed() {
  board_.throw_if_failed();
  stop_.throw_if_requested();
}

void Executor::cancel(const std::exception_ptr& reason) noexcept {
  board_.fail(reason);
  std::unique_lock lock(calling_back_);
  const bool lends_memory = messages_under_way_ > 0;
  lock.unlock();
  if (lends_memory) post_.messenger->give_up();
  for (Workers& workers : workers_) workers.stop();
  try {
    if (gpu_) gpu_->signal()();
  } catch (...) {
    board_.fail(std::current_exception());  // A GPU that has failed runs nothing any more.
  }
}

}  // namespace spillway

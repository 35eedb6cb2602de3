#include "engine/schedule/executor.h"

#include "engine/ranks/messenger.h"

namespace spillway::schedule {
namespace {

constexpr size_t kHostTaskThreads = 8;

const char* name_of(const Step& step) {
  constexpr std::array kActions{"", "read file", "read spill", "write spill", "upload", "download"};
  constexpr std::array kMoves{"map blocks",       "prefetch",        "prefetch a duplicate", "claim blocks",
                              "duplicate blocks", "drop duplicates", "write blocks back",    "discard blocks"};
  if (step.action == Action::run) return step.task->label.name;
  return step.action == Action::page ? kMoves[static_cast<size_t>(step.page_move)]
                                     : kActions[static_cast<size_t>(step.action)];
}

}  // namespace

Executor::Executor(device::Device& device, Stores& stores, const StopFlag& stop, Trace* trace, Post post)
    : device_(device), stores_(stores), stop_(stop), trace_(trace), post_(post), host_task_workers_(kHostTaskThreads) {
  if (device::Gpu* gpu = device.gpu()) gpu_.emplace(*gpu, board_, trace);
}

Executor::~Executor() { cancel(std::make_exception_ptr(Stopped())); }

template <class Work>
void Executor::guarded(Work work) noexcept {
  try {
    if (!board_.cancelled().requested()) work();
  } catch (...) {
    fail(std::current_exception());
  }
}

void Executor::fail(const std::exception_ptr& reason) noexcept { gpu_ ? gpu_->fail(reason) : board_.fail(reason); }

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
  background_.push_back(ticket);
  if (is_stream(ticket.lane)) {
    const auto transfer = std::make_shared<Step>(std::move(step));
    return workers_of(ticket.lane).add([this, transfer] { guarded([&] { queue_transfer(*transfer); }); });
  }
  if (gpu_) gpu_->watch(step.waits);
  if (ticket.lane != Lane::host) {
    if (disk_lane(ticket.lane).add(std::move(step), std::move(source))) serve_disk(ticket.lane);
    return;
  }

  const auto shared = std::make_shared<Step>(std::move(step));
  if (const Task& task = *shared->task; task.is_message()) {
    const ranks::Envelope envelope =
        post_.messenger->address(ranks::Channel::tiles, task.parcel.peer, task.is_outgoing());
    return board_.when_done(shared->waits, [this, envelope, shared] { post_message(envelope, *shared); });
  }
  board_.when_done(shared->waits, [this, shared] {
    host_task_workers_.add([this, shared] { guarded([&] { run_host_task(*shared); }); });
  });
}

/// Only a lane's first step is on the scoreboard, since thousands may wait behind it, outside the budget.
void Executor::serve_disk(Lane lane) {
  const std::optional<Waits> waits = disk_lane(lane).next();
  if (!waits) return;
  const auto serve = [this, lane] {
    run_on_disk(disk_lane(lane).take(board_));
    serve_disk(lane);
  };
  board_.when_done(*waits, [this, lane, serve] { workers_of(lane).add([this, serve] { guarded(serve); }); });
}

void Executor::run_on_disk(const DiskLane::Batch& batch) {
  const Clock::time_point start = Clock::now();
  stores_.transfer_on_disk(batch.steps, batch.source);
  size_t bytes = 0;
  for (const Step& step : batch.steps) bytes += step.bytes;
  if (trace_) trace_->record(batch.last.lane, name_of(batch.steps[0]), start, Clock::now(), bytes);
  board_.finish(batch.last);
}

void Executor::run_host_task(const Step& step) {
  const Clock::time_point start = Clock::now();
  run_body(*step.task, stores_.host_base());
  if (trace_) trace_->record(Lane::host, name_of(step), start, Clock::now(), step.bytes);
  board_.finish(step.ticket);
}

void Executor::queue_transfer(const Step& step) {
  GpuLanes& gpu = gpu_.value();
  if (step.action == Action::page && device::takes_advice(step.page_move)) gpu.await(step.waits);
  gpu.follow(step.ticket.lane, step.waits, board_.cancelled());
  gpu.queue(step.ticket.lane, name_of(step), step.bytes, [&] { stores_.transfer_on_link(step); });
  gpu.mark(step.ticket);
}

/// A message takes no thread while it waits for its peer, so any number of them can be under way.
void Executor::post_message(const ranks::Envelope& envelope, const Step& step) {
  const Task& task = *step.task;
  const Bytes bytes{stores_.host_base() + task.accesses[0].offset + task.parcel.offset, task.parcel.bytes};
  (envelope.is_outgoing ? post_.traffic->to_ranks : post_.traffic->from_ranks) += bytes.size();
  ++messages_under_way_;
  const auto end = [this, bytes, name = task.label.name, ticket = step.ticket, start = Clock::now()](bool delivered) {
    const std::lock_guard lock(calling_back_);
    guarded([&] {
      if (!delivered) throw ranks::OtherRankFailed();
      if (trace_) trace_->record(Lane::host, name, start, Clock::now(), bytes.size());
      board_.finish(ticket);
    });
    --messages_under_way_;
  };
  post_.messenger->post(envelope, bytes, end);
}

void Executor::run_body(const Task& task, std::byte* pool) {
  task.body({device_, pool, task.accesses, board_.cancelled()});
}

/// A transfer that the card has been given needs nothing more from the host.
Scoreboard& Executor::board_that_retires(Ticket ticket) {
  return gpu_ && is_stream(ticket.lane) ? gpu_->queued() : board_;
}

void Executor::retire_background() {
  while (!background_.empty() && board_that_retires(background_.front()).surely_done(only(background_.front())))
    background_.pop_front();
}

void Executor::work_down_to(size_t steps) {
  std::optional<device::ComputeScope> scope;
  if (gpu_ || !kernels_.empty()) scope.emplace(device_);
  const Clock::time_point start = Clock::now();
  for (retire_background(); backlog() > steps; retire_background()) {
    throw_if_failed();
    if (!kernels_.empty()) {
      launch_next();
    } else {
      wait_on(board_that_retires(background_.front()), only(background_.front()));
      background_.pop_front();
    }
  }
  mark_kernels();
  working_seconds_ += seconds_since(start);
}

void Executor::launch_down_to(size_t kernels) {
  if (kernels_.size() <= kernels) return;
  retire_background();
  const device::ComputeScope scope(device_);
  const Clock::time_point start = Clock::now();
  while (kernels_.size() > kernels) {
    throw_if_failed();
    launch_next();
  }
  mark_kernels();
  if (kernels_under_way() > kernels) wait_for(only({Lane::compute, launched_ - kernels}));
  working_seconds_ += seconds_since(start);
}

double Executor::kernels_per_second() const {
  return working_seconds_ > 0 ? static_cast<double>(kernels_finished()) / working_seconds_ : 0;
}

void Executor::launch_next() {
  Kernel kernel = std::move(kernels_.front());
  kernels_.pop_front();
  if (gpu_) return launch_on_gpu(kernel);
  if (!board_.surely_done(kernel.waits)) {
    const Clock::time_point start = Clock::now();
    wait_for(kernel.waits);
    stall_seconds_ += seconds_since(start);
  }
  const Clock::time_point start = trace_ ? Clock::now() : Clock::time_point();
  run_body(*kernel.task, stores_.compute_base());
  if (trace_ && kernel.task->kind == TaskKind::compute)
    trace_->record(Lane::compute, kernel.task->label.name, start, Clock::now());
  board_.finish({Lane::compute, ++launched_});
}

void Executor::launch_on_gpu(Kernel& kernel) {
  // A step that is planned after its kernel was launched waits for the next mark, which must not be far off.
  constexpr uint64_t kMostUnmarked = 64;
  GpuLanes& gpu = gpu_.value();
  {
    const ranks::Messenger::Urgency urgency(
        messages_under_way_ > 0 && !board_.surely_done(kernel.waits) ? post_.messenger : nullptr);
    gpu.follow(Lane::compute, kernel.waits, stop_);
  }
  if (kernel.task->kind == TaskKind::notice) {
    marked_ = ++launched_;
    return gpu.mark({Lane::compute, launched_},
                    [this, task = std::shared_ptr<Task>(std::move(kernel.task))] { run_body(*task, nullptr); });
  }
  gpu.queue(Lane::compute, kernel.task->label.name, 0, [&] { run_body(*kernel.task, stores_.compute_base()); });
  ++launched_;
  if (kernel.awaited || launched_ - marked_ >= kMostUnmarked) mark_kernels();
}

void Executor::mark_kernels() {
  if (gpu_ && marked_ < launched_) gpu_->mark({Lane::compute, marked_ = launched_});
}

void Executor::wait_for(const Waits& waits) {
  if (gpu_) gpu_->watch(waits);
  wait_on(board_, waits);
}

void Executor::wait_on(Scoreboard& board, const Waits& waits) {
  mark_kernels();
  const ranks::Messenger::Urgency urgency(messages_under_way_ > 0 ? post_.messenger : nullptr);
  board.wait(waits, stop_);
}

void Executor::throw_if_failed() {
  board_.throw_if_failed();
  stop_.throw_if_requested();
}

void Executor::cancel(const std::exception_ptr& reason) noexcept {
  fail(reason);
  std::unique_lock lock(calling_back_);
  const bool lends_memory = messages_under_way_ > 0;
  lock.unlock();
  if (lends_memory) post_.messenger->give_up();
  for (Workers& workers : lane_workers_) workers.stop();
  host_task_workers_.stop();
  try {
    if (gpu_) gpu_->drain();
  } catch (...) {
    fail(std::current_exception());  // A GPU that has failed runs nothing any more.
  }
}

}  // namespace spillway::schedule

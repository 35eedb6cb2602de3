#include "engine/offload/pool.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>

namespace spillway::offload {
namespace {

/// So much of a workspace fits in the program's own allowance.
constexpr size_t kFreeWorkspace = 16 * kMiB;

/// The bytes that the operands cover, each counted once.
size_t covered_bytes(std::vector<ConstBytes> ranges) {
  std::ranges::sort(ranges, {}, &ConstBytes::data);
  size_t bytes = 0;
  const std::byte* reached = nullptr;
  for (const ConstBytes range : ranges) {
    const std::byte* const end = std::max(reached, range.data() + range.size());
    bytes += end - std::max(reached, range.data());
    reached = end;
  }
  return bytes;
}

}  // namespace

void Pool::open(const PoolOptions& options) {
  const Lock lock(mutex_);
  spill_ = std::make_shared<SpillFile>(options.scratch, traffic_);
  if (!options.trace.empty()) trace_.emplace(options.trace, uncounted_);
  heap_.emplace(options.ram, policy_.held() + lent_);
  heap_->set_lent(lent_);
  options_ = options;
  std::erase_if(spills_, [](const auto& spill) { return spill.expired(); });
  spills_.push_back(spill_);
  mover_.direct_to(spill_, &*heap_, trace_ ? &*trace_ : nullptr);
  // Each piece that has moved is a mapping, and a process has only some 65,000 of those.
  storages_.set_piece_bytes(std::bit_floor(std::clamp(options.ram / 64, kHugePageBytes, 64 * kMiB)));
  summary_ = {};
  traffic_.disk_read = traffic_.disk_written = 0;
  audited_overhead_ = 0;
  least_cached_ = heap_->cached_bytes();
  is_watching_ = true;
  watcher_.emplace([this] { watch(); });
}

void Pool::close() {
  stop_watching();
  Lock lock(mutex_);
  mover_.halt_all(lock);
  mover_.take_failure();  // Whatever failed to move is still whole.
  storages_.for_each_piece([&](const Storage&, PieceId id) {
    if (Piece& piece = mover_.piece(id); piece.copy != piece.origin) piece.copy.reset();
  });
  storages_.collect_abandoned();
  files_.give_up_leases();
  if (spill_) summary_.scratch_peak = spill_->peak();
  spill_.reset();
  mover_.direct_to(nullptr, nullptr, nullptr);
  heap_.reset();
  const std::shared_ptr<void> at_end(nullptr, [this](void*) { trace_.reset(); });
  if (trace_) trace_->commit();
}

size_t Pool::begin(const Operation& operation, std::span<const Operand> operands) {
  Lock lock(mutex_);
  if (!heap_) return 0;
  std::vector<const Storage*> named;
  std::vector<ConstBytes> ranges;
  const uint64_t alone = chained(reinterpret_cast<uintptr_t>(operation.name), 0);
  uint64_t signature = alone;
  for (const Operand& operand : operands) {
    Storage& storage = storages_.find(lock, operand.owner, false);
    storage.is_parameter = storage.is_parameter || operand.has(Operand::parameter);
    storage.is_exposed = storage.is_exposed || operand.has(Operand::exposed);
    if (storage.is_parameter) signature = chained(signature, storage.number);
    if (!storage.pieces.empty()) ranges.emplace_back(operand.first, operand.bytes);
    named.push_back(&storage);
  }
  const size_t covered = covered_bytes(std::move(ranges));
  const size_t need = covered + operation.made + left_over(operation.workspace, kFreeWorkspace);
  const size_t budget = left_over(options_.ram, lent_);
  if (need > budget) return need;

  policy_.begin(signature, signature != alone, operation.made);
  written_.clear();
  // Whole pieces come first, so that they never give way to those at the ends of a slice.
  for (const size_t room : {size_t{0}, budget}) {
    for (size_t index = 0; index < operands.size(); ++index) note_uses(operands[index], *named[index], room);
  }
  unmeasured_ += covered + operation.made;
  run_moves(lock, operation.made, operation.workspace, budget / 4);
  for (const PieceId id : written_) mover_.piece(id).copy.reset();
  if (heap_) heap_->expect(operation.made, policy_.bytes(Place::away) > options_.ram / 4);
  running_ = operation.name;
  if (trace_) started_ = Clock::now();
  return need;
}

void Pool::note_uses(const Operand& operand, const Storage& storage, size_t room) {
  const auto end_of = [&](PieceId id) { return std::to_address(mover_.piece(id).pages.end()); };
  const std::byte* const end = operand.first + operand.bytes;
  for (auto at = std::ranges::upper_bound(storage.pieces, operand.first, {}, end_of); at != storage.pieces.end();
       ++at) {
    const ConstBytes pages = mover_.piece(*at).pages;
    if (pages.data() >= end) break;
    const size_t shared = std::min<const std::byte*>(end, end_of(*at)) - std::max(operand.first, pages.data());
    if ((shared == pages.size()) != (room == 0)) continue;
    const bool is_worth_it = shared >= pages.size() / 16 || policy_.place(*at) == Place::resident;
    if (!is_worth_it) continue;
    const bool is_needed = room == 0 || policy_.needed() + pages.size() <= room;
    if (is_needed && policy_.place(*at) == Place::leaving) mover_.cancel(*at);
    policy_.use(*at, operand.number, is_needed);
    if (is_needed && operand.has(Operand::written)) written_.push_back(*at);
  }
}

void Pool::end(std::span<const Operand> results) {
  Lock lock(mutex_);
  if (!heap_) return;
  const char* const name = std::exchange(running_, nullptr);
  if (name && trace_) trace_->record(schedule::Lane::compute, name, started_, Clock::now());
  policy_.end();
  for (const Operand& result : results) {
    Storage& storage = storages_.find(lock, result.owner, result.has(Operand::blank));
    storage.is_parameter = storage.is_parameter || result.has(Operand::parameter);
    if (result.has(Operand::unused) || result.has(Operand::blank)) continue;
    for (const PieceId id : storage.pieces) policy_.use(id, result.number, false);
  }
  if (results.empty() || results[0].has(Operand::unused)) unmeasured_ += kMiB;
  try {
    run_moves(lock, 0, 0, 0);
  } catch (const Error&) {
    if (!name) throw;
    mover_.note_failure(std::current_exception());  // This operation has had its effect, so the next one fails.
  }
}

void Pool::run_moves(Lock& lock, size_t made, size_t workspace, size_t window) {
  constexpr int64_t kGrowthToAudit = 8 * kMiB;
  const bool measures = unmeasured_ >= kMiB;
  if (measures) unmeasured_ = 0;
  std::optional<Clock::time_point> stalled;
  while (heap_) {
    if (const std::exception_ptr failure = mover_.take_failure()) {
      mover_.halt_all(lock);
      mover_.take_failure();  // The others had the same cause.
      policy_.end();
      std::rethrow_exception(failure);
    }
    const size_t limit = heap_->limit(workspace);
    const std::vector<Move> moves = policy_.plan(limit, window);
    for (const Move move : moves) mover_.start(move);
    if (measures || !moves.empty())
      heap_->make_room(mover_.present(), policy_.held() - mover_.present(), made + workspace);
    audited_overhead_ = std::min(audited_overhead_, heap_->overhead());
    if (heap_->overhead() > audited_overhead_ + kGrowthToAudit) {
      audit(true);
      heap_->make_room(mover_.present());
      audited_overhead_ = heap_->overhead();
    }
    if (policy_.is_ready(heap_->limit(workspace)) && !mover_.moves_exposed()) break;
    if (mover_.is_idle()) continue;
    stalled = stalled.value_or(Clock::now());
    mover_.wait(lock);
  }
  summary_.ram_peak = std::max(summary_.ram_peak, policy_.committed() + lent_);
  summary_.live_peak = std::max(summary_.live_peak, policy_.live() + made);
  if (!stalled) return;
  summary_.stall_seconds += seconds_since(*stalled);
  if (trace_) trace_->record(schedule::Lane::compute, "waiting", *stalled, Clock::now());
}

void Pool::lend(size_t bytes) {
  Lock lock(mutex_);
  if (heap_ && bytes > lent_) {
    unmeasured_ += kMiB;
    heap_->set_promised(bytes - lent_);
    const std::shared_ptr<void> at_end(nullptr, [this](void*) { heap_ ? heap_->set_promised(0) : void(); });
    run_moves(lock, 0, 0, 0);
  }
  lent_ = bytes;
  if (heap_) heap_->set_lent(bytes);
  summary_.ram_peak = std::max(summary_.ram_peak, policy_.committed() + lent_);
}

size_t Pool::lost_bytes() {
  const Lock lock(mutex_);
  return heap_ ? heap_->lost_bytes() : 0;
}

void Pool::record(schedule::Lane lane, const char* name, Clock::time_point start, Clock::time_point end, size_t bytes) {
  const Lock lock(mutex_);
  if (trace_) trace_->record(lane, name, start, end, bytes);
}

void Pool::halt(Owner owner) {
  Lock lock(mutex_);
  if (const Storage* const storage = storages_.known(owner)) mover_.halt(lock, storage->pieces);
}

void Pool::release(Owner owner) {
  Lock lock(mutex_);
  storages_.release(lock, owner);
}

void Pool::before_fork() {
  Lock lock(mutex_);
  mover_.halt_all(lock);
  // Without a pipe the child is taken to live for ever.
  std::array<int, 2> ends{-1, -1};
  [[maybe_unused]] const int status = pipe2(ends.data(), O_CLOEXEC);
  for (const std::weak_ptr<SpillFile>& known : spills_) {
    if (const std::shared_ptr<SpillFile> spill = known.lock())
      spill->share_with_child(fcntl(ends[0], F_DUPFD_CLOEXEC, 0));
  }
  ::close(ends[0]);
  child_pipe_ = ends[1];
  lock.release();
}

void Pool::after_fork() {
  ::close(child_pipe_);
  mutex_.unlock();
}

PoolSummary Pool::summary() {
  const Lock lock(mutex_);
  PoolSummary now = summary_;
  if (spill_) now.scratch_peak = spill_->peak();
  now.disk_read = traffic_.disk_read;
  now.disk_written = traffic_.disk_written;
  return now;
}

}  // namespace spillway::offload

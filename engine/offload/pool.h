#pragma once

#include "engine/offload/heap.h"
#include "engine/offload/operation.h"
#include "engine/offload/storages.h"

namespace spillway::offload {

struct PoolOptions {
  size_t ram = 0;
  std::filesystem::path scratch;
  std::filesystem::path trace{};
};

struct PoolSummary {
  size_t ram_peak = 0;
  size_t live_peak = 0;
  size_t scratch_peak = 0;
  uint64_t disk_read = 0;
  uint64_t disk_written = 0;
  double stall_seconds = 0;
};

/// Keeps another program's tensors within a budget, while that program's own kernels compute. It is told of each
/// operation, and of each storage that dies. One thread at a time runs operations, and any may call the rest.
///
/// Moves begin only within `begin` and `end`. What it does decides speed and memory alone: the tensors are right
/// whether it hears of a use or not. It must outlive them, but can be closed and opened again.
class Pool {
 public:
  explicit Pool(StorageLayout layout) : mover_(mutex_, policy_, layout), storages_(mover_, files_, layout) {}
  ~Pool() { stop_watching(); }

  /// These throw `Error`. Tensors that are away when it closes stay mapped, and their file goes with the last of them.
  void open(const PoolOptions& options);
  void close();

  /// Fetches the operands and makes room for the results. Returns the budget that the operation needs, and does
  /// nothing if that is more than there is. Throws `Error`, once, if a move has failed.
  size_t begin(const Operation& operation, std::span<const Operand> operands);
  /// Takes on the results. It may also be called by itself.
  void end(std::span<const Operand> results);

  /// Brings a storage to rest until the next operation, so that anything may be done with its memory.
  void halt(Owner owner);
  /// Must be called before its memory is freed.
  void release(Owner owner);

  /// Sets how much of the budget is pinned for a card, and evicts tensors to make room for that. Throws `Error`.
  void lend(size_t bytes);
  /// As `Heap::lost_bytes`.
  size_t lost_bytes();
  /// Adds a step to the trace, if there is one.
  void record(schedule::Lane lane, const char* name, Clock::time_point start, Clock::time_point end, size_t bytes);

  /// The parent calls both. The child must never use the pool.
  void before_fork();
  void after_fork();

  PoolSummary summary();
  StorageLayout layout() const { return storages_.layout(); }

 private:
  /// A piece that it only partly covers is fetched if that is worth it, and the operation stays within `room`.
  void note_uses(const Operand& operand, const Storage& storage, size_t room);
  void run_moves(Lock& lock, size_t made, size_t workspace, size_t window);
  /// Finds what has been read or written in pieces that are away.
  void audit(bool exposed_too);
  void watch();
  void drop_cached_pages();
  void rescue_threatened(Lock& lock);
  void stop_watching();

  std::mutex mutex_;
  sys::Traffic traffic_;
  sys::Traffic uncounted_;
  Policy policy_;
  MappedFiles files_{traffic_};
  PoolOptions options_;
  std::optional<schedule::Trace> trace_;
  std::shared_ptr<SpillFile> spill_;
  std::vector<std::weak_ptr<SpillFile>> spills_;  // With those of earlier openings.
  Mover mover_;
  Storages storages_;
  std::optional<Heap> heap_;  // While it is open.
  PoolSummary summary_;
  size_t lent_ = 0;

  const char* running_ = nullptr;
  Clock::time_point started_;
  std::vector<PieceId> written_;
  size_t unmeasured_ = 0;
  int64_t audited_overhead_ = 0;
  int64_t least_cached_ = 0;
  int child_pipe_ = -1;

  bool is_watching_ = false;
  std::condition_variable closing_;
  std::optional<sys::Thread> watcher_;
};

}  // namespace spillway::offload

#pragma once

#include "engine/offload/card/card_room.h"
#include "engine/offload/card/host_copies.h"

namespace spillway::offload {

/// A storage of the card that an operation names. The flags are those of `Operand`.
struct CardOperand {
  bool has(Operand::Flag flag) const { return (flags & flag) != 0; }

  uint64_t storage;  ///< A number that the front end never gives to another.
  uint64_t bytes;
  uint64_t flags;
  uint64_t number;  ///< Its place among the operation's tensors.
};

struct CardOptions {
  size_t vram = 0;
  size_t page_bytes = 0;  ///< By which the card's allocator grows.
  size_t ram = 0;
  std::filesystem::path scratch;
};

struct CardSummary {
  size_t vram_budget = 0;
  size_t vram_peak = 0;
  size_t vram_least = 0;
  const char* largest_operation = "";
  size_t live_peak = 0;
  size_t pinned_peak = 0;
  size_t scratch_peak = 0;
  uint64_t disk_read = 0;
  uint64_t disk_written = 0;
};

/// Keeps another program's tensors on a card within a budget. It calls nothing of CUDA's: it gives orders, which the
/// front end carries out with the program's own allocator and streams.
///
/// It plans in the order of the kernels' stream and not in real time, since the launching thread runs far ahead of the
/// card. To the policy a move therefore ends at once, and events see that the card agrees. One thread at a time runs
/// operations, and any may call `release` and `summary`.
class CardPool {
 public:
  /// `host` lends the pinned memory out of its budget. Throws `Error`, as does `reopen`.
  CardPool(Pool& host, const CardOptions& options);
  ~CardPool() { host_.lend(0); }  // NOLINT(bugprone-exception-escape): only lending more moves tensors, and can fail.

  /// Goes on under other budgets, with a new summary.
  void reopen(const CardOptions& options);

  /// Starts to prepare an operation, and gives up any other.
  void begin(const Operation& operation, std::span<const CardOperand> operands);
  /// Starts to unpin memory instead, so that an operation on the CPU can have so many bytes of the budget.
  void begin_to_leave(size_t ram);
  /// The next orders, which stay valid until the next call. There are none once all is prepared. Throws `Error`, once,
  /// if the disk has failed.
  std::span<const Order> advance(const CardReport& report);
  /// Takes on the results. It may also be called by itself.
  void end(std::span<const CardOperand> results);

  /// A storage has died. The front end keeps one alive as long as a copy may use its memory.
  void release(uint64_t storage);

  CardSummary summary();

 private:
  CardStorage& find(const CardOperand& operand);
  void forget(CardStorage& storage);
  bool prepare();
  /// Whether the operation is within the budget. It has given orders if not.
  bool fits();
  void refuse(size_t budget);
  void follow_policy();
  bool save_next(Time after);
  void free(CardStorage& storage);
  /// Frees evicted storages until so many more bytes fit. What `is_urgent` may make the kernels wait.
  bool clear(size_t bytes, bool is_urgent);
  bool admit(size_t bytes, bool is_urgent);
  bool bring(CardStorage& storage, bool is_urgent);
  void read_ahead();
  void hand_to_kernel();

  Pool& host_;
  std::mutex mutex_;
  Orders orders_;
  Policy policy_;
  std::optional<CardRoom> room_;
  std::unordered_map<uint64_t, CardStorage> storages_;
  std::vector<CardStorage*> of_piece_;
  size_t taken_ = 0;  // By the storages that are allocated.
  CardSummary summary_;

  // An evicted storage is first unsaved. It drains once its downloads are ordered, and keeps its memory until that is
  // wanted, so that the kernels seldom have to wait for them.
  std::deque<CardStorage*> unsaved_;
  std::deque<CardStorage*> draining_;
  std::deque<CardStorage*> arriving_;

  enum class Stage : uint8_t { ready, preparing, leaving };
  Stage stage_ = Stage::ready;
  bool is_paused_ = false;
  bool is_sized_ = false;
  const char* name_ = "";
  std::vector<CardOperand> operands_;
  size_t made_ = 0;      // With the workspace.
  size_t own_need_ = 0;  // Without the storages that are only held.

  HostCopies copies_;  // Its threads end before all else.
};

}  // namespace spillway::offload

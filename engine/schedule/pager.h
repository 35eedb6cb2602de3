#pragma once

#include <deque>
#include <span>

#include "engine/schedule/lookahead.h"
#include "engine/schedule/tier.h"

namespace spillway {

/// Plans which blocks of a managed pool are on the card, so that no kernel faults and the driver never has to
/// pick a victim.
class Pager {
 public:
  struct Use {
    const Slot* slot;
    bool writes;
  };

  Pager(TierSize card, const Arena& pool, const Lookahead& lookahead, Plan& plan);

  /// Adds `step` to the plan, after the moves that put the slots which it uses on the card.
  Ticket add_step(Lane lane, Step step, std::span<const Use> uses);

  /// Notes that the slot's tile was used or is going, after which its blocks may rank differently.
  void reconsider(const Slot& slot);

  size_t peak_bytes() const { return peak_on_card_ * kManagedBlockBytes; }

 private:
  struct Block {
    bool on_card = false;
    bool duplicated = false;  // The host has the same contents.
    uint64_t needed_by = 0;   // Counts calls of add_step, as does the next.
    uint64_t written_by = 0;
    Ticket last_move{};
    Waits users{};
  };

  template <class Visitor>
  static void visit_blocks(std::span<const Use> uses, Visitor visitor);

  TaskNumber rank(size_t index) const;
  bool has_contents(size_t index) const;
  void bring_in(size_t index);
  bool evict_one();
  void move(Lane lane, size_t index, PageMove page_move, Ticket after = {});

  const Arena& pool_;
  const Lookahead& lookahead_;
  Plan& plan_;
  size_t frames_;
  size_t spare_frames_;
  std::vector<Block> blocks_;
  EvictionOrder order_;
  std::deque<Ticket> free_frames_;  // For each, the move that frees it; oldest first.
  size_t peak_on_card_ = 0;
  uint64_t step_count_ = 0;
};

}  // namespace spillway

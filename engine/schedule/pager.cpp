#include "engine/schedule/pager.h"

#include <stdexcept>
#include <utility>

namespace spillway {

Pager::Pager(TierSize card, const Arena& pool, const Lookahead& lookahead, Plan& plan)
    : pool_(pool),
      lookahead_(lookahead),
      plan_(plan),
      frames_(card.capacity / kManagedBlockBytes),
      spare_frames_(card.headroom / kManagedBlockBytes),
      blocks_(pool.capacity() / kManagedBlockBytes),
      order_([this](size_t index) { return rank(index); }),
      free_frames_(frames_) {}

template <class Visitor>
void Pager::visit_blocks(std::span<const Use> uses, Visitor visitor) {
  for (const Use& use : uses) {
    const size_t end = ceil_div(use.slot->end(), kManagedBlockBytes);
    for (size_t index = use.slot->offset / kManagedBlockBytes; index < end; ++index) visitor(index, use.writes);
  }
}

Ticket Pager::add_step(Lane lane, Step step, std::span<const Use> uses) {
  ++step_count_;
  visit_blocks(uses, [&](size_t index, bool writes) {
    blocks_[index].needed_by = step_count_;
    if (writes) blocks_[index].written_by = step_count_;
  });
  visit_blocks(uses, [&](size_t index, bool writes) {
    Block& block = blocks_[index];
    if (!block.on_card) bring_in(index);
    if (writes && block.duplicated) move(Lane::upload, index, PageMove::claim);
    step.waits.add(block.last_move);
  });
  const Ticket ticket = plan_.add(lane, std::move(step));
  visit_blocks(uses, [&](size_t index, bool /*writes*/) {
    blocks_[index].users.add(ticket);
    order_.touch(index);
  });
  return ticket;
}

void Pager::reconsider(const Slot& slot) {
  const Use use{&slot, false};
  visit_blocks({&use, 1}, [&](size_t index, bool /*writes*/) {
    if (blocks_[index].on_card) order_.touch(index);
  });
}

TaskNumber Pager::rank(size_t index) const {
  if (blocks_[index].needed_by == step_count_) return kPinned;
  TaskNumber soonest = kExpendable;
  pool_.visit_live(index * kManagedBlockBytes, kManagedBlockBytes,
                   [&](const Slot& slot) { soonest = std::min(soonest, lookahead_.next_use(slot.tile)); });
  return soonest;
}

bool Pager::has_contents(size_t index) const {
  bool written = false;
  pool_.visit_live(index * kManagedBlockBytes, kManagedBlockBytes,
                   [&](const Slot& slot) { written = written || slot.writer; });
  return written;
}

void Pager::bring_in(size_t index) {
  while (free_frames_.size() <= spare_frames_ && evict_one()) {
  }
  if (free_frames_.empty()) throw std::logic_error("a task touches more managed blocks than the card may hold");
  const PageMove with_contents =
      blocks_[index].written_by == step_count_ ? PageMove::in_to_write : PageMove::in_to_read;
  move(Lane::upload, index, has_contents(index) ? with_contents : PageMove::in_fresh, free_frames_.front());
  free_frames_.pop_front();
  peak_on_card_ = std::max(peak_on_card_, frames_ - free_frames_.size());
}

bool Pager::evict_one() {
  std::optional<size_t> victim;
  order_.offer_victims([&](size_t index) { return (victim = index).has_value(); });
  if (!victim) return false;
  const PageMove only_copy = has_contents(*victim) ? PageMove::out_changed : PageMove::out_dead;
  move(Lane::download, *victim, blocks_[*victim].duplicated ? PageMove::out_duplicate : only_copy);
  order_.remove(*victim);
  free_frames_.push_back(blocks_[*victim].last_move);
  return true;
}

void Pager::move(Lane lane, size_t index, PageMove page_move, Ticket after) {
  Block& block = blocks_[index];
  Step step{.action = Action::page, .page_move = page_move, .from = index, .bytes = kManagedBlockBytes};
  step.waits = std::exchange(block.users, {});
  step.waits.add(block.last_move);
  step.waits.add(after);
  block.last_move = plan_.add(lane, std::move(step));
  block.on_card = lane == Lane::upload;
  block.duplicated = page_move == PageMove::in_to_read;
}

}  // namespace spillway

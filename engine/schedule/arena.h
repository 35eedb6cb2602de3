#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "engine/schedule/step.h"

namespace spillway::schedule {

/// How slots are cut.
enum class Grain : uint8_t {
  pages,   ///< Whole pages, for direct I/O.
  blocks,  ///< Aligned powers of two, or whole managed blocks, so that a tile touches as few blocks as it can.
};

size_t slot_bytes(size_t tile_bytes, Grain grain);

/// Which of the ranges that fit a slot takes.
enum class Site : uint8_t {
  best_fit,
  warm,  ///< One that only kernels used just now, if there is one: a kernel need not wait for it, and finds it cached.
  lowest,
  highest,
  longest_idle,  ///< So that a transfer into it can start early.
};

/// A range of an arena, and the steps that use it.
struct Slot {
  enum class State : uint8_t {
    live,
    cooling,  ///< Freed lately, so whoever takes it would wait for its last users.
    gap,
  };

  size_t offset = 0;
  size_t bytes = 0;
  State state = State::gap;
  bool is_draining = false;  ///< It waits for a download, which may be far behind the kernels, and so cools longer.
  TileId tile{};
  Ticket writer{};  ///< None while the slot holds nothing yet.
  Waits users{};    ///< The writer and its readers; before the first write, earlier users of these bytes.
  uint64_t offered_in = 0;

  size_t end() const { return offset + bytes; }

  void add_needs(bool writes, Waits& waits) const { writes ? waits.add(users) : waits.add(writer); }

  void record_use(bool writes, Ticket ticket) {
    if (writes) {
      writer = ticket;
      users = {};
    }
    users.add(ticket);
  }
};

/// Hands out ranges of one pool or file; it touches no memory. Freed slots cool before they are used again,
/// which is what lets a transfer start well before the task that needs it.
class Arena {
 public:
  Arena(size_t capacity, size_t cooling_bytes, Grain grain);

  size_t capacity() const { return capacity_; }
  size_t live_bytes() const { return live_bytes_; }
  size_t high_water() const { return high_water_; }
  size_t largest_gap() const { return gaps_.empty() ? 0 : gaps_.rbegin()->first; }
  size_t second_largest_gap() const { return gaps_.size() < 2 ? 0 : std::next(gaps_.rbegin())->first; }
  Grain grain() const { return grain_; }

  /// Null if no gap is large enough.
  Slot* try_take(TileId tile, size_t bytes, Site site = Site::best_fit);

  /// Takes a range that holds nothing live.
  Slot* take_at(TileId tile, size_t offset, size_t bytes);

  void free(Slot* slot);
  void finish_cooling();

  /// Calls `visitor` for each live slot that overlaps the range.
  template <class Visitor>
  void visit_live(size_t offset, size_t bytes, Visitor visitor) const {
    for (auto at = std::prev(slots_.upper_bound(offset)); at != slots_.end() && at->first < offset + bytes; ++at) {
      if (at->second.state == Slot::State::live) visitor(at->second);
    }
  }

  /// Looks for a range that could be cleared, among gaps, cooling slots, and live slots offered cheapest first.
  class Search {
   public:
    Search(Arena& arena, size_t bytes);

    void offer(Slot& slot);
    std::optional<size_t> found() const { return found_; }

   private:
    Arena& arena_;
    size_t bytes_;
    std::optional<size_t> found_;
  };

 private:
  using Slots = std::map<size_t, Slot>;

  size_t align(size_t offset, size_t bytes) const;
  std::optional<size_t> find_gap(size_t bytes, Site site) const;
  std::optional<size_t> longest_idle_range(size_t bytes);
  /// Offers the slot to the present search. Returns where `bytes` fit in it and its neighbours that were offered
  /// before.
  std::optional<size_t> join_offered(Slot& slot, size_t bytes, bool with_gaps);
  Slot* occupy(Slot& slot, TileId tile);
  Slots::iterator split(Slots::iterator gap, size_t offset);
  void turn_into_gap(std::vector<Slot*>::iterator cooling);

  size_t capacity_;
  size_t most_cooling_bytes_;
  Grain grain_;
  Slots slots_;                               // They cover the arena, and no two gaps are neighbours.
  std::set<std::pair<size_t, size_t>> gaps_;  // Size and offset.
  std::vector<Slot*> cooling_;                // Oldest first.
  size_t cooling_bytes_ = 0;                  // Without those that are draining.
  size_t draining_bytes_ = 0;
  size_t live_bytes_ = 0;
  size_t high_water_ = 0;
  uint64_t searches_ = 0;
};

}  // namespace spillway::schedule

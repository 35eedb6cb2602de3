#pragma once

#include <compare>
#include <functional>
#include <set>
#include <vector>

#include "engine/schedule/task.h"

namespace spillway::schedule {

/// The rank of what the present task needs, and of what costs nothing to lose.
inline constexpr TaskNumber kPinned = 0;
inline constexpr TaskNumber kExpendable = std::numeric_limits<TaskNumber>::max();

/// Ranks items by their next use, farthest first. Among equals the one touched last goes first, which is right
/// for a scan that is longer than the lookahead. Sorting is put off until a victim is needed.
class EvictionOrder {
 public:
  /// `rank` may fall at any time, but may rise only if `touch` is called.
  explicit EvictionOrder(std::function<TaskNumber(size_t)> rank) : rank_(std::move(rank)) {}

  /// Adds the item, or notes that it was used.
  void touch(size_t item);
  void remove(size_t item);

  /// Offers the items that are not pinned, best victim first, until `accept` returns true.
  void offer_victims(const std::function<bool(size_t)>& accept);

 private:
  struct Entry {
    TaskNumber rank;
    uint64_t touched;
    size_t item;

    auto operator<=>(const Entry&) const = default;
  };
  using Sorted = std::set<Entry, std::greater<>>;

  struct Item {
    uint64_t touched = 0;  // Zero while absent.
    bool is_sorted = false;
    bool is_waiting = false;
    Sorted::iterator position{};
  };

  void unsort(Item& item);

  std::function<TaskNumber(size_t)> rank_;
  std::vector<Item> items_;
  std::vector<size_t> waiting_;
  Sorted sorted_;
  uint64_t touches_ = 0;
};

}  // namespace spillway::schedule

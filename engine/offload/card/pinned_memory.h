#pragma once

#include "engine/memory/host_buffer.h"
#include "engine/offload/card/orders.h"
#include "engine/schedule/arena.h"

namespace spillway::offload {

/// Host memory that the card can copy to and from by itself. It is pinned one slab at a time as it is needed, since
/// pinning is slow and what is pinned is lost to everything else.
class PinnedMemory {
 public:
  /// Whole pages of one slab. The slot knows the copies that use them.
  struct Extent {
    size_t slab;
    schedule::Slot* slot;
    Bytes pages;
  };

  PinnedMemory(size_t slab_bytes, Orders& orders) : slab_bytes_(slab_bytes), orders_(orders) {}

  size_t slab_bytes() const { return slab_bytes_; }
  size_t slabs() const { return slabs_.size(); }
  size_t bytes() const { return slabs() * slab_bytes_; }
  size_t free_bytes() const { return bytes() - taken_; }

  bool is_last_slab_empty() const { return slabs_.back().arena->live_bytes() == 0; }

  /// Throws `Error`.
  void add_slab();
  /// Nothing in it may be taken.
  void remove_last_slab();
  /// Gives the system back the slabs that were removed, once the orders to unpin them have been carried out.
  void unmap_removed() { removed_.clear(); }

  /// In as few extents as the gaps allow, so that free memory is never too scattered to use. So much must be free.
  std::vector<Extent> take(size_t bytes);
  void give_back(std::vector<Extent>& extents);

 private:
  struct Slab {
    std::unique_ptr<memory::Mapping> mapping;
    std::unique_ptr<schedule::Arena> arena;
  };

  void order(Order::Kind kind, const Slab& slab);

  size_t slab_bytes_;
  Orders& orders_;
  std::vector<Slab> slabs_;
  std::vector<Slab> removed_;
  size_t taken_ = 0;
};

}  // namespace spillway::offload

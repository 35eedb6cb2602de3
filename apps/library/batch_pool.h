#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "engine/core/units.h"

namespace spillway {

/// Memory for batches that a host program holds for as long as it likes. What it gives back is used again, which
/// spares the page faults of fresh memory.
class BatchPool : public std::enable_shared_from_this<BatchPool> {
 public:
  /// JAX takes an array without a copy only if it is aligned like this.
  static constexpr size_t kAlignment = 64;

  /// It keeps no spare buffer while more than `capacity` exist.
  BatchPool(size_t bytes_each, size_t capacity) : bytes_each_(bytes_each), capacity_(capacity) {
    spare_.reserve(capacity);
  }

  std::shared_ptr<std::byte> take() {
    Owned buffer;
    {
      const std::lock_guard lock(mutex_);
      if (spare_.empty()) {
        buffer.reset(static_cast<std::byte*>(operator new(bytes_each_, std::align_val_t(kAlignment))));
        ++existing_;
      } else {
        buffer = std::move(spare_.back());
        spare_.pop_back();
      }
    }
    return {buffer.release(), [pool = weak_from_this()](std::byte* memory) {
              Owned returned(memory);
              if (const std::shared_ptr<BatchPool> alive = pool.lock()) alive->give_back(std::move(returned));
            }};
  }

 private:
  struct Free {
    void operator()(std::byte* memory) const { operator delete(memory, std::align_val_t(kAlignment)); }
  };
  using Owned = std::unique_ptr<std::byte, Free>;

  void give_back(Owned buffer) {
    const std::lock_guard lock(mutex_);
    if (existing_ > capacity_) {
      --existing_;
    } else {
      spare_.push_back(std::move(buffer));
    }
  }

  size_t bytes_each_;
  size_t capacity_;
  std::mutex mutex_;
  size_t existing_ = 0;
  std::vector<Owned> spare_;
};

}  // namespace spillway

#pragma once

#include "datasets/formats/placement.h"

namespace spillway::formats {

/// Cuts boxes into whole chunks. Those to be compressed are collected until each of a job's threads has some, and are
/// then compressed side by side. All the variables of a file share one.
class ChunkCompressor {
 public:
  using Store = std::function<void(const Box& place, ConstBytes stored)>;

  ChunkCompressor(const std::vector<PlacedVariable>& variables, const memory::Host& host);

  /// What it takes from its first chunk on, which the caller charges to the budget.
  size_t workspace_bytes() const;

  /// False, without taking any of it, unless the box is made of whole chunks. `store` must live until `flush`.
  bool take(const PlacedVariable& variable, const Box& box, ConstBytes values, const Store& store);
  void flush();

 private:
  struct Waiting {
    const PlacedVariable* variable;
    Box place;
    const Store* store;
  };

  Bytes slot(size_t index) const;

  size_t chunk_bytes_ = 0;    // Of the largest.
  size_t library_bytes_ = 0;  // For each lane.
  size_t lanes_ = 0;          // None unless something is compressed.
  size_t slots_ = 1;
  // A spare chunk for each lane, and a slot for each chunk that waits.
  std::unique_ptr<std::byte[]> memory_;  // NOLINT(modernize-avoid-c-arrays)
  std::vector<Waiting> waiting_;
};

}  // namespace spillway::formats

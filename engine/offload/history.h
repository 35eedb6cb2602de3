#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>

namespace spillway::offload {

/// Counts operations from 1, so that 0 means none.
using Time = uint64_t;

/// Predicts a program's operations from those that it has run. A cursor follows the past while the signatures agree,
/// and otherwise jumps to the last time that the present one was seen. No marker for a step is needed.
class History {
 public:
  /// An operand of an operation.
  struct Use {
    Time time = 0;
    size_t operand = 0;
  };

  /// `signature` stands for the operator and the parameters that it names, without shapes. `live` is the size of all
  /// tensors before it, and `made` what it adds while it runs.
  void begin(uint64_t signature, bool names_parameters, size_t live, size_t made);

  /// Notes that data which was `last` used is now this operand, and predicts its next use.
  std::optional<Time> use(size_t operand, Use& last);

  /// By how much the live bytes will have grown, since this operation began, during the one that is so far ahead.
  std::optional<int64_t> growth(Time ahead) const;

  Time now() const { return first_ + past_.size() - 1; }

 private:
  static constexpr size_t kOperands = 8;  // Any further ones share the last place.
  static constexpr size_t kMostKept = 1 << 16;

  struct Entry {
    uint64_t signature;
    uint64_t context;
    int64_t live;
    int64_t made;
    std::array<uint32_t, kOperands> gaps{};  // To each operand's next use, once that has come.
  };

  bool holds(Time time) const { return time >= first_ && time <= now(); }

  std::deque<Entry> past_;
  Time first_ = 1;
  Time cursor_ = 0;  // The counterpart of the present operation.
  uint64_t context_ = 0;
  std::unordered_map<uint64_t, Time> last_in_context_;
};

/// A hash of two numbers, in order.
constexpr uint64_t chained(uint64_t first, uint64_t second) {
  const uint64_t mixed = (first ^ (first >> 31)) * 0x9e3779b97f4a7c15 + second;
  return (mixed ^ (mixed >> 29)) * 0xbf58476d1ce4e5b9;
}

}  // namespace spillway::offload

#include "engine/offload/card/card_room.h"

#include <utility>

namespace spillway::offload {
namespace {

constexpr size_t kMostUnmeasuredOperations = 16;
constexpr size_t kOperationsToRecover = 2048;
/// One allocation may begin a page at either end, and small tensors come unannounced.
constexpr size_t kPagesOfRounding = 3;
/// The operands of an operation lie scattered over pages.
constexpr size_t kPagesOfFragments = 10;

}  // namespace

CardRoom::CardRoom(Orders& orders, size_t vram, size_t page_bytes)
    : orders_(orders), vram_(vram), page_bytes_(page_bytes), headroom_(vram / 8) {}

void CardRoom::take(const CardReport& report, size_t taken) {
  if (!orders_.pending().empty() || !std::exchange(is_measuring_, false)) return;
  overhead_ = left_over(report.allocated, taken);
  reserved_ = report.reserved;
  reserved_peak_ = std::max(reserved_peak_, reserved_);
  unmeasured_operations_ = 0;
  is_measured_ = has_figures_ = true;
}

void CardRoom::begin_operation() {
  is_measured_ = is_trimmed_ = false;
  ++unmeasured_operations_;
  headroom_ -= (headroom_ - vram_ / 8) / kOperationsToRecover;
}

bool CardRoom::measure() {
  if (!is_measured_ && !std::exchange(is_measuring_, true)) orders_.add({.kind = Order::measure});
  return is_measured_;
}

bool CardRoom::is_stale() const { return !has_figures_ || unmeasured_operations_ > kMostUnmeasuredOperations; }

size_t CardRoom::limit() const { return left_over(vram_, overhead_ + headroom_ + kPagesOfRounding * page_bytes_); }

size_t CardRoom::budget_for(size_t bytes) const { return bytes + overhead_ + kPagesOfFragments * page_bytes_; }

size_t CardRoom::excess_of(size_t bytes) const {
  return left_over(reserved_ + bytes + kPagesOfRounding * page_bytes_, vram_);
}

bool CardRoom::admits(size_t bytes) {
  if (is_measuring_) return false;
  if (excess_of(bytes) == 0) return true;
  if (!measure() || std::exchange(is_trimmed_, true)) return false;
  orders_.add({.kind = Order::trim});
  // That makes the card wait, so it should not be needed again soon.
  headroom_ += left_over(vram_ / 2, headroom_) / 8;
  is_measured_ = false;
  return measure();
}

void CardRoom::note_allocation(size_t bytes) {
  reserved_ += bytes + page_bytes_;
  is_measured_ = false;
}

void CardRoom::squeeze(size_t taken, size_t bytes) {
  const size_t wanted = left_over(taken + bytes, excess_of(bytes) + page_bytes_);
  headroom_ += left_over(limit(), wanted);
  is_measured_ = false;
  measure();
}

}  // namespace spillway::offload

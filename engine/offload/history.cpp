#include "engine/offload/history.h"

#include <algorithm>
#include <utility>

namespace spillway::offload {

void History::begin(uint64_t signature, bool names_parameters, size_t live, size_t made) {
  if (past_.size() == kMostKept) {
    const auto seen = last_in_context_.find(past_.front().context);
    if (seen != last_in_context_.end() && seen->second == first_) last_in_context_.erase(seen);
    past_.pop_front();
    ++first_;
  }
  // An operation without parameters is known by those that lead to it from the last one that had some.
  context_ = chained(names_parameters ? 0 : context_, signature);
  const Time seen = std::exchange(last_in_context_[context_], now() + 1);
  const bool agrees = cursor_ > 0 && holds(cursor_ + 1) && past_[cursor_ + 1 - first_].signature == signature;
  cursor_ = agrees ? cursor_ + 1 : seen;
  past_.push_back({signature, context_, static_cast<int64_t>(live), static_cast<int64_t>(made)});
}

std::optional<Time> History::use(size_t operand, Use& last) {
  operand = std::min(operand, kOperands - 1);
  if (holds(last.time) && last.time < now()) {
    uint32_t& gap = past_[last.time - first_].gaps[last.operand];
    if (gap == 0) gap = static_cast<uint32_t>(now() - last.time);
  }
  last = {now(), operand};
  const uint32_t gap = holds(cursor_) ? past_[cursor_ - first_].gaps[operand] : 0;
  return gap > 0 ? std::optional(now() + gap) : std::nullopt;
}

std::optional<int64_t> History::growth(Time ahead) const {
  if (!holds(cursor_) || !holds(cursor_ + ahead)) return std::nullopt;
  const Entry& then = past_[cursor_ + ahead - first_];
  return then.live + then.made - past_[cursor_ - first_].live;
}

}  // namespace spillway::offload

#include "engine/offload/policy.h"

#include "engine/core/units.h"

namespace spillway::offload {
namespace {

constexpr Time kHorizon = 128;
/// Shapes that change make a step a little longer or shorter, so a prediction holds for a while after its time.
constexpr Time kGrace = 16;

std::optional<PieceId> best_victim(schedule::EvictionOrder& order) {
  std::optional<PieceId> found;
  order.offer_victims([&](size_t piece) { return found.emplace(piece), true; });
  return found;
}

}  // namespace

Policy::Policy()
    : by_next_use_([this](size_t id) { return pieces_[id].next.value_or(0); }),
      by_age_([this](size_t id) { return schedule::kUnknownUse - pieces_[id].last.time; }) {}

PieceId Policy::add(size_t bytes, bool is_resident) {
  if (unused_.empty()) {
    unused_.push_back(pieces_.size());
    pieces_.emplace_back();
  }
  const PieceId id = unused_.back();
  unused_.pop_back();
  pieces_[id] = {bytes, Place::away, {history_.now()}};
  bytes_[static_cast<size_t>(Place::away)] += bytes;
  settle(id, is_resident);
  return id;
}

void Policy::remove(PieceId piece) {
  move_to(piece, Place::away);
  foresee(piece, std::nullopt);
  if (pieces_[piece].is_pinned) {
    std::erase(pinned_, piece);
    pinned_bytes_ -= pieces_[piece].bytes;
  }
  bytes_[static_cast<size_t>(Place::away)] -= pieces_[piece].bytes;
  unused_.push_back(piece);
}

void Policy::unrank(PieceId id) {
  if (std::exchange(pieces_[id].is_ranked, false)) (pieces_[id].next ? by_next_use_ : by_age_).remove(id);
}

void Policy::rank(PieceId id) {
  Piece& piece = pieces_[id];
  piece.is_ranked = piece.place == Place::resident && !piece.is_pinned;
  if (piece.is_ranked) (piece.next ? by_next_use_ : by_age_).touch(id);
}

void Policy::move_to(PieceId id, Place place) {
  Piece& piece = pieces_[id];
  unrank(id);
  bytes_[static_cast<size_t>(std::exchange(piece.place, place))] -= piece.bytes;
  bytes_[static_cast<size_t>(place)] += piece.bytes;
  piece.is_early = piece.is_early && place != Place::away;
  rank(id);
}

void Policy::foresee(PieceId id, std::optional<Time> next) {
  Piece& piece = pieces_[id];
  unrank(id);
  if (piece.next) due_.erase({*piece.next, id});
  if (next) due_.emplace(*next, id);
  piece.next = next;
  piece.is_early = false;
  rank(id);
}

void Policy::begin(uint64_t signature, bool names_parameters, size_t made) {
  end();
  history_.begin(signature, names_parameters, live(), made);
  made_ = made;
  while (!due_.empty() && due_.begin()->first + kGrace < history_.now()) foresee(due_.begin()->second, std::nullopt);
}

void Policy::pin(PieceId piece) {
  if (std::exchange(pieces_[piece].is_pinned, true)) return;
  unrank(piece);
  pinned_.push_back(piece);
  pinned_bytes_ += pieces_[piece].bytes;
}

void Policy::use(PieceId piece, size_t operand, bool is_needed) {
  if (is_needed) pin(piece);
  foresee(piece, history_.use(operand, pieces_[piece].last));
}

void Policy::end() {
  for (const PieceId id : pinned_) {
    pieces_[id].is_pinned = false;
    rank(id);
  }
  pinned_.clear();
  pinned_bytes_ = made_ = 0;
}

void Policy::settle(PieceId piece, bool is_resident) { move_to(piece, is_resident ? Place::resident : Place::away); }

bool Policy::is_ready(size_t limit) const {
  return committed() <= std::max(limit, needed()) &&
         std::ranges::all_of(pinned_, [&](PieceId id) { return place(id) == Place::resident; });
}

/// Without a prediction, what has lain long will lie longer.
Time Policy::expected_use(PieceId id) const {
  return pieces_[id].next.value_or(history_.now() + 1 + 4 * (history_.now() - pieces_[id].last.time));
}

bool Policy::clear(size_t limit, size_t wanted, Time after, std::vector<Move>& moves) {
  while (held() - bytes(Place::leaving) + wanted > limit) {
    std::optional<PieceId> victim = best_victim(by_next_use_);
    const std::optional<PieceId> oldest = best_victim(by_age_);
    if (!victim || (oldest && expected_use(*oldest) > expected_use(*victim))) victim = oldest;
    if (!victim || expected_use(*victim) <= after) return false;
    move_to(*victim, Place::leaving);
    moves.push_back({*victim, false});
  }
  return true;
}

void Policy::fetch(PieceId id, std::vector<Move>& moves) {
  move_to(id, Place::arriving);
  moves.push_back({id, true});
}

std::vector<Move> Policy::plan(size_t limit, size_t window) {
  limit = std::max(limit, needed());
  std::vector<Move> moves;
  size_t missing = 0;
  for (const PieceId id : pinned_)
    missing += place(id) == Place::away || place(id) == Place::leaving ? pieces_[id].bytes : 0;
  clear(limit, missing + made_, 0, moves);
  // The results are made only after all evictions have ended, so the fetches may borrow their room until then.
  for (const PieceId id : pinned_) {
    if (place(id) != Place::away || held() + pieces_[id].bytes > limit) continue;
    fetch(id, moves);
    missing -= pieces_[id].bytes;
  }
  if (missing == 0 && window > 0 && live() + made_ + window > limit) plan_ahead(limit, window, moves);
  return moves;
}

/// Walks through the coming operations, and starts now the moves that they would have to wait for.
void Policy::plan_ahead(size_t limit, size_t window, std::vector<Move>& moves) {
  size_t rise = made_;  // The most that results will have added so far.
  size_t early = 0;
  size_t wanted = 0;  // By fetches that must wait for evictions.
  auto due = due_.begin();
  for (Time ahead = 0; ahead < kHorizon && early + wanted + rise < made_ + window; ++ahead) {
    // Where nothing is known, as in the first step, the program is taken to go on making results.
    const int64_t growth = history_.growth(ahead).value_or(static_cast<int64_t>(made_ + window / 2));
    rise = std::clamp<size_t>(std::max<int64_t>(growth, 0), rise, made_ + window);
    const Time time = history_.now() + ahead;
    for (; due != due_.end() && due->first <= time; ++due) {
      Piece& piece = pieces_[due->second];
      early += piece.is_early ? piece.bytes : 0;
      if (piece.place != Place::away) continue;
      if (early + wanted > 0 && early + wanted + piece.bytes > window) return;
      wanted += piece.bytes;
      if (!clear(limit, wanted + rise, time + ahead, moves)) return;
      if (wanted > piece.bytes || held() + wanted + rise > limit) continue;
      fetch(due->second, moves);
      piece.is_early = true;
      early += std::exchange(wanted, 0);
    }
    if (!clear(limit, wanted + rise, time + ahead, moves)) return;
  }
}

}  // namespace spillway::offload

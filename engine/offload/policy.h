#pragma once

#include <algorithm>
#include <set>
#include <utility>

#include "engine/offload/history.h"
#include "engine/schedule/eviction_order.h"

namespace spillway::offload {

/// A piece is a run of a tensor's storage, and the unit that moves.
using PieceId = size_t;

enum class Place : uint8_t { resident, leaving, away, arriving };

struct Move {
  PieceId piece;
  bool fetches;  ///< Otherwise it evicts.
};

/// Decides which pieces one tier holds, for a program whose operations come one at a time. It is the planner's sibling:
/// it touches no memory, and evicts what is needed last. But it knows the future only as `History` predicts it, so a
/// wrong guess must cost nothing but time.
class Policy {
 public:
  Policy();
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;

  PieceId add(size_t bytes, bool is_resident);
  /// It must not be on the move.
  void remove(PieceId piece);

  /// Starts an operation that will take `made` more bytes. The arguments are those of `History::begin`.
  void begin(uint64_t signature, bool names_parameters, size_t made);
  /// Notes an operand or a result. One that `is_needed` is fetched, and stays until `end`.
  void use(PieceId piece, size_t operand, bool is_needed);
  /// The same for a piece that stays only because somebody has its address.
  void pin(PieceId piece);
  void end();

  /// The moves that can start now. Up to `window` bytes are moved ahead of their need. `limit` gives way only where
  /// the present operation alone exceeds it.
  std::vector<Move> plan(size_t limit, size_t window);
  /// Says where a piece is, once a move has ended or failed, or it has come in by itself.
  void settle(PieceId piece, bool is_resident);
  /// Whether the operation has its pieces and its room.
  bool is_ready(size_t limit) const;

  Time now() const { return history_.now(); }
  Time expected_use(PieceId id) const;
  /// Every piece that has a prediction, in order.
  const std::set<std::pair<Time, PieceId>>& due() const { return due_; }
  bool is_pinned(PieceId piece) const { return pieces_[piece].is_pinned; }
  Place place(PieceId piece) const { return pieces_[piece].place; }
  size_t bytes(Place place) const { return bytes_[static_cast<size_t>(place)]; }
  size_t live() const { return held() + bytes(Place::away); }
  size_t held() const { return bytes(Place::resident) + bytes(Place::leaving) + bytes(Place::arriving); }
  /// What the present operation takes.
  size_t needed() const { return pinned_bytes_ + made_; }
  /// What is held once the operation has made its results.
  size_t committed() const { return held() + made_; }

 private:
  struct Piece {
    size_t bytes = 0;
    Place place = Place::away;
    History::Use last{};
    std::optional<Time> next{};
    bool is_pinned = false;
    bool is_early = false;  // It was fetched ahead of a use that has not come yet.
    bool is_ranked = false;
  };

  void move_to(PieceId id, Place place);
  void foresee(PieceId id, std::optional<Time> next);
  void rank(PieceId id);
  void unrank(PieceId id);
  /// Evicts pieces whose next use is after `after`, until `wanted` more bytes will fit.
  bool clear(size_t limit, size_t wanted, Time after, std::vector<Move>& moves);
  void fetch(PieceId id, std::vector<Move>& moves);
  void plan_ahead(size_t limit, size_t window, std::vector<Move>& moves);

  History history_;
  std::vector<Piece> pieces_;
  std::vector<PieceId> unused_;
  std::array<size_t, 4> bytes_{};
  std::vector<PieceId> pinned_;
  size_t pinned_bytes_ = 0;
  size_t made_ = 0;
  std::set<std::pair<Time, PieceId>> due_;
  // Of the resident pieces that are not pinned, those with a prediction and those without.
  schedule::EvictionOrder by_next_use_;
  schedule::EvictionOrder by_age_;
};

}  // namespace spillway::offload

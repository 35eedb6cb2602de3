#pragma once

#include <deque>

#include "apps/jobs/ensemble/members.h"
#include "apps/jobs/simulate/field_sampler.h"
#include "apps/jobs/simulate/timeline.h"
#include "engine/expression/strided_copies.h"
#include "engine/grid/stepper.h"
#include "engine/schedule/solo_queue.h"

namespace spillway::jobs {

/// The states of some members on one queue. One member takes all the steps up to the next stop before another begins,
/// so that each visits memory once between two stops. Ranks divide the members.
class Ensemble {
 public:
  /// `slabs` outlive the queue's tasks.
  Ensemble(schedule::TaskQueue& queue, const Members& members, Range which, const grid::Slabs& slabs,
           const grid::Skew& skew);

  int64_t size() const { return which_.count; }

  /// Takes the steps after `steps.first`, and returns those fields of the state that they end in. Each has the axes of
  /// its file after one for the members. `on_pass` is told how many steps a member has just taken.
  std::vector<expression::PieceGrid> advance(const Timeline& timeline, Range steps,
                                             const std::vector<const FieldSampler*>& fields,
                                             const std::function<void(int64_t)>& on_pass = {});

  /// A variable of states whose planes have one row, along the members, the planes and the columns.
  expression::Piece read(int variable, const Box& box);
  void write(int variable, const expression::Piece& piece);

 private:
  using Look = std::function<void(const grid::SlabLook&)>;

  void take_steps(int64_t member, const Timeline& timeline, Range steps, const Look& at_end,
                  const std::function<void(int64_t)>& on_pass);
  void check(int64_t member, const Timeline& timeline);
  /// Calls `visitor` with each slab that has a part of a piece, and with the copy of that part into it.
  void for_each_part(int variable, const expression::Piece& piece,
                     const std::function<void(schedule::Tile&, const expression::StridedCopy&)>& visitor);

  schedule::TaskQueue& queue_;
  schedule::SoloQueue solo_;
  const Members& members_;
  Range which_;
  const grid::Slabs& slabs_;
  int64_t steps_per_pass_;
  std::deque<grid::Stepper> steppers_;
};

}  // namespace spillway::jobs

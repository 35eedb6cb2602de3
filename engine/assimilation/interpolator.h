#pragma once

#include <memory>

#include "engine/assimilation/field.h"
#include "engine/assimilation/network.h"
#include "engine/tiles/tiling.h"

namespace spillway::assimilation {

/// The observation operator for one field: it interpolates linearly along each axis, a box at a time.
class Interpolator {
 public:
  /// Where the values at a block of observations are summed.
  using Sums = std::function<schedule::Operand<double>(int64_t block)>;

  /// `number` is the field's among those of the network. `blocks` cuts the network.
  Interpolator(const Network& network, tiles::Tiling blocks, const Field& field, size_t number, Shape cell);

  const Shape& cell() const { return cell_; }
  /// Calls `body` for each box that an observation lies in or beside, on one of the ranks.
  void for_each_observed_box(schedule::TaskQueue& queue, const std::function<void(const Box&)>& body) const;
  /// `piece` is one of the boxes, with any number of members.
  void add(const expression::Piece& piece, const Sums& sums) const;

 private:
  struct Contact {
    int64_t box;
    int64_t observation;

    auto operator<=>(const Contact&) const = default;
  };

  int64_t number_of(const Shape& index) const;

  const Network& network_;
  tiles::Tiling blocks_;
  const Field& field_;
  Shape cell_;
  Box cells_;
  std::shared_ptr<std::vector<Contact>> contacts_;  // In order. Tiles that are still to be filled share them.
};

}  // namespace spillway::assimilation

#pragma once

#include "apps/jobs/compute/read_survey.h"
#include "datasets/io/byte_source.h"

namespace spillway::jobs {

/// What will be read of an array, decoded into scratch. It is copied in slabs that suit the array's file, and each
/// slab is stored in pieces that suit the later reads, so that both passes move long runs.
class StagedCopy {
 public:
  /// Plans a copy that takes `room` while it is made, or the least that will do.
  StagedCopy(labels::StoredArray& array, const ReadSurvey& survey, size_t room);

  size_t ram_bytes() const { return ram_for(slab_); }
  size_t scratch_bytes() const { return static_cast<size_t>(survey_.elements_touched()) * element_bytes_; }
  /// Of making it and of all reads from it.
  double price() const;

  void make(memory::Host& host);
  /// The survey covers `box`. Several threads may read at once.
  void read(const Box& box, Bytes out, Bytes workspace) const;

 private:
  size_t bytes_of(const Shape& slab) const;
  size_t ram_for(const Shape& slab) const;
  int64_t piece_elements() const;
  std::optional<size_t> axis_to_grow() const;
  /// Of a slab in the file. Those that are not touched stay holes.
  uint64_t offset_of(const Box& slab) const;
  /// Calls `visitor(piece, offset)` for each piece of `slab` that `part` of it reaches into, in order.
  void for_each_piece(const Box& slab, const Box& part, const std::function<void(const Box&, size_t)>& visitor) const;

  labels::StoredArray& array_;
  const ReadSurvey& survey_;
  size_t element_bytes_;
  Shape slab_;
  Shape piece_;  // The main read, or several if that is small. Their grid begins at its corner.
  std::unique_ptr<io::ByteSource> copy_;
};

}  // namespace spillway::jobs

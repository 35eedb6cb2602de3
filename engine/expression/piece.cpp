#include "engine/expression/piece.h"

#include "engine/core/box_copy.h"
#include "engine/expression/strided_copies.h"
#include "engine/expression/transposing_kernel.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {
namespace {

device::Extent extent_of(const Walk& walk) {
  return {int64_t{walk.slowest.length} * walk.slow.length * walk.fast.length, walk.fastest.length};
}

/// If `walk` transposes, this makes the source's unbroken axis its `fast` one, and copies the whole groups along that.
/// It returns how far along that axis it has come.
template <class Word>
uint32_t submit_groups(Walk& walk, const Piece& from, int64_t from_first, Piece& to, int64_t to_first) {
  constexpr uint32_t kGroup = CopyTransposed<Word>::kGroup;
  const auto has_groups = [](const WalkAxis& axis) { return axis.from_step == 1 && axis.length >= kGroup; };
  if (walk.fastest.to_step != 1 || std::abs(walk.fastest.from_step) <= 1) return 0;
  if (has_groups(walk.slowest)) std::swap(walk.slowest, walk.slow);
  if (has_groups(walk.slow)) std::swap(walk.slow, walk.fast);
  if (!has_groups(walk.fast)) return 0;
  Walk groups = walk;
  groups.fast.length /= kGroup;
  tiles::submit_kernel<CopyTransposed<Word>>(to.queue(), extent_of(groups), groups,
                                             from.read<Word>().from(0, from_first), to.write<Word>().from(0, to_first));
  return groups.fast.length * kGroup;
}

/// The kernels take four axes, and any others make tasks.
template <class From, class To>
void submit_copy(std::span<const WalkAxis> axes, const Piece& from, int64_t from_first, Piece& to, int64_t to_first) {
  if (axes.size() > 4) {
    for (int64_t i = 0; i < axes[0].length; ++i)
      submit_copy<From, To>(axes.subspan(1), from, from_first + i * axes[0].from_step, to,
                            to_first + i * axes[0].to_step);
    return;
  }
  Walk walk{axes[0], axes[1], axes[2], axes[3]};
  if constexpr (std::is_same_v<From, To>) {
    using Word = std::conditional_t<std::is_integral_v<To>, To, uint64_t>;
    const uint32_t done = submit_groups<Word>(walk, from, from_first, to, to_first);
    walk.fast.length -= done;
    if (walk.fast.length == 0) return;
    from_first += done * walk.fast.from_step;
    to_first += done * walk.fast.to_step;
  }
  // A row has a price of its own, which a few elements do not repay.
  constexpr uint32_t kShortestRow = 8;
  if (walk.fastest.length < std::min(kShortestRow, walk.fast.length)) std::swap(walk.fast, walk.fastest);
  tiles::submit_kernel<CopyStrided<From, To>>(to.queue(), extent_of(walk), walk, from.read<From>().from(0, from_first),
                                              to.write<To>().from(0, to_first));
}

auto copier_for(ElementType from, ElementType to) {
  if (to == ElementType::f64) return visit_type(from, []<class From>(From) { return &submit_copy<From, double>; });
  if (to == ElementType::f32 && from != to) return &submit_copy<double, float>;
  if (to == ElementType::i64 && from != to) return &submit_copy<double, int64_t>;
  const std::array narrowing{&submit_copy<double, uint8_t>, &submit_copy<double, uint16_t>,
                             &submit_copy<double, uint32_t>, &submit_copy<double, uint64_t>};
  if (from != to) return narrowing[std::countr_zero(size_of(to))];
  const std::array by_size{&submit_copy<uint8_t, uint8_t>, &submit_copy<uint16_t, uint16_t>,
                           &submit_copy<uint32_t, uint32_t>, &submit_copy<uint64_t, uint64_t>};
  return by_size[std::countr_zero(size_of(to))];
}

}  // namespace

Piece::Piece(schedule::TaskQueue& queue, Box box, ElementType type)
    : queue_(&queue),
      box_(std::move(box)),
      type_(type),
      state_(std::make_shared<State>(State{schedule::Tile(queue, elements() * size_of(type))})) {}

Piece::Piece(schedule::TaskQueue& queue, Box box, ElementType type, size_t lead)
    : queue_(&queue),
      box_(std::move(box)),
      type_(type),
      state_(std::make_shared<State>(State{schedule::Tile(queue, padded_bytes(elements() * size_of(type))), lead})) {}

Piece::Piece(schedule::TaskQueue& queue, Box box, ElementType type, schedule::Tile written)
    : queue_(&queue),
      box_(std::move(box)),
      type_(type),
      state_(std::make_shared<State>(State{.tile = std::move(written), .written = true})) {}

Placing Piece::placing(const Box& part) const {
  Placing result{0, strides_of(shape_of(box_))};
  for (size_t axis = 0; axis < part.size(); ++axis)
    result.first += (part[axis].first - box_[axis].first) * result.steps[axis];
  return result;
}

void Piece::copy(const Box& part, const Piece& from, const Placing& source) {
  const Placing target = placing(part);
  copier_for(from.type_, type_)(StridedCopy{shape_of(part), source, target}.simplest_walk(), from, source.first, *this,
                                target.first);
}

void Piece::copy_overlap(const Piece& from, Copier copier) {
  const Box shared = overlap_of(box_, from.box_);
  if (copier == Copier::kernel || queue_->device().gpu()) return copy(shared, from, from.placing(shared));
  const auto run = [from_box = from.box_, to_box = box_, bytes = size_of(type_)](device::View<const std::byte> in,
                                                                                 device::View<std::byte> out) {
    spillway::copy_overlap(in.data, from_box, out.data, to_box, bytes);
  };
  queue_->on_host({"copy on host", {.points = volume_of(shared)}}, run, from.read<std::byte>(), write<std::byte>());
}

Piece Piece::as(ElementType type) const {
  if (type == type_) return *this;
  Piece converted(*queue_, box_, type);
  converted.copy_overlap(type == ElementType::f64 ? *this : as(ElementType::f64));
  return converted;
}

Piece Piece::without_lead() const {
  if (state_->lead == 0) return *this;
  Piece moved(*queue_, box_, type_);
  moved.copy_overlap(*this);
  return moved;
}

void repeat_for_cells(schedule::TaskQueue& queue, const Box& box, const Shape& cell,
                      const std::function<void(const Box&)>& body) {
  if (volume_of(box) <= 0) return;
  const Box cells = cells_under(box, cell);
  queue.repeat(volume_of(cells), [&](int64_t number) { body(overlap_of(box, cell_number(cells, cell, number))); });
}

int64_t diagonal_of(const Box& box, const Shape& cell) {
  int64_t number = 0;
  for (size_t axis = 0; axis < box.size(); ++axis) number += box[axis].first / cell[axis];
  return number;
}

Box PieceGrid::cell_of(const Box& part) const {
  Box box;
  for (size_t axis = 0; axis < part.size(); ++axis)
    box.push_back(Range{part[axis].first / cell_[axis] * cell_[axis], cell_[axis]}.overlap({0, shape_[axis]}));
  return box;
}

Piece& PieceGrid::at(const Box& part) {
  const Box box = cell_of(part);
  return pieces_.try_emplace(box, *queue_, box, type_).first->second;
}

void PieceGrid::put(const Piece& piece, Copier copier) {
  for_each_cell(piece.box(), cell_, [&](const Box& part) { at(part).copy_overlap(piece, copier); });
}

Piece PieceGrid::get(const Box& box, Copier copier) {
  if (at(box).box() == box) return at(box);
  Piece assembled(*queue_, box, type_);
  for_each_cell(box, cell_, [&](const Box& part) { assembled.copy_overlap(at(part), copier); });
  return assembled;
}

void PieceGrid::release(const Box& box) {
  for_each_cell(box, cell_, [&](const Box& part) { pieces_.erase(cell_of(part)); });
}

}  // namespace spillway::expression

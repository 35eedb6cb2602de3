#include "engine/expression/strided_copies.h"

#include <bit>

namespace spillway::expression {
namespace {

template <class Word>
void copy_line(const WalkAxis& line, const Word* from, Word* to) {
  if (line.from_step == 1 && line.to_step == 1) return static_cast<void>(std::copy_n(from, line.length, to));
  for (int64_t i = 0; i < line.length; ++i) to[i * line.to_step] = from[i * line.from_step];
}

template <class Word>
void copy_along(device::Device& device, bool on_gpu, std::span<const WalkAxis> axes, const Word* from, Word* to) {
  if (on_gpu && axes.size() == 4) {
    return device::launch(device, {int64_t{axes[0].length} * axes[1].length * axes[2].length, axes[3].length},
                          CopyStrided<Word, Word>{{from, 0}, {to, 0}, {axes[0], axes[1], axes[2], axes[3]}});
  }
  if (axes.size() == 1) return copy_line(axes[0], from, to);
  for (int64_t i = 0; i < axes[0].length; ++i)
    copy_along(device, on_gpu, axes.subspan(1), from + i * axes[0].from_step, to + i * axes[0].to_step);
}

template <class Word>
void copy_words(device::Device& device, const StridedCopy& copy, const std::byte* source, std::byte* target) {
  copy_along(device, device.gpu() != nullptr, copy.simplest_walk(),
             reinterpret_cast<const Word*>(source) + copy.from.first, reinterpret_cast<Word*>(target) + copy.to.first);
}

}  // namespace

std::vector<WalkAxis> StridedCopy::simplest_walk() const {
  std::vector<WalkAxis> axes;
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    if (lengths[axis] == 1) continue;
    WalkAxis next{static_cast<uint32_t>(lengths[axis]), from.steps[axis], to.steps[axis]};
    if (!axes.empty() && axes.back().from_step == next.from_step * next.length &&
        axes.back().to_step == next.to_step * next.length) {
      next.length *= axes.back().length;
      axes.pop_back();
    }
    axes.push_back(next);
  }
  if (axes.size() < 4) axes.insert(axes.begin(), 4 - axes.size(), WalkAxis());
  return axes;
}

std::vector<StridedCopy> StridedCopy::with_ghosts(Range columns, int64_t line_length, int64_t halo,
                                                  const std::function<int64_t(int64_t)>& source_of) const {
  std::vector<StridedCopy> copies{*this};
  for (int64_t i = 0; i < 2 * halo; ++i) {
    const int64_t ghost = i < halo ? -1 - i : line_length + i - halo;
    const int64_t source = source_of(ghost);
    if (source < columns.first || source >= columns.end()) continue;
    StridedCopy& copy = copies.emplace_back(*this);
    copy.lengths.back() = 1;
    copy.from.first += source - columns.first;
    copy.to.first += ghost - columns.first;
  }
  return copies;
}

void StridedCopy::run(device::Device& device, ElementType type, const std::byte* source, std::byte* target) const {
  constexpr std::array kBySize{&copy_words<uint8_t>, &copy_words<uint16_t>, &copy_words<uint32_t>,
                               &copy_words<uint64_t>};
  kBySize[std::countr_zero(size_of(type))](device, *this, source, target);
}

void submit_copies(schedule::TaskQueue& queue, const std::vector<StridedCopy>& copies, ElementType type,
                   schedule::Access from, schedule::Access to) {
  const auto run = [copies, type](const schedule::TaskContext& task) {
    for (const StridedCopy& copy : copies) copy.run(task.device, type, task.tile(0), task.tile(1));
  };
  queue.submit({"copy", schedule::TaskKind::compute, {from, to}, run});
}

}  // namespace spillway::expression

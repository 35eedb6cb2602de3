#include "datasets/io/strided_reads.h"

#include <array>

namespace spillway::io {
namespace {

/// Shorter runs come faster through the page cache.
constexpr size_t kShortestDirectRun = 64 * kKiB;
/// What is gathered on the stack, where the workspace is smaller.
constexpr size_t kLeastGathered = 32 * kKiB;

int64_t offset_of(const Box& part, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < part.size(); ++axis) offset += part[axis].first * strides[axis];
  return offset;
}

/// The largest part that is unbroken both in the source and in memory.
Shape unbroken_part(const StridedBlock& block, const Shape& out_strides) {
  Shape part(block.shape.size(), 1);
  auto bytes = static_cast<int64_t>(block.element_bytes);
  for (size_t axis = part.size(); axis-- > 0;) {
    if (block.shape[axis] > 1 && (block.strides[axis] != bytes || out_strides[axis] != bytes)) break;
    part[axis] = block.shape[axis];
    bytes *= part[axis];
  }
  return part;
}

void gather(ByteSource& source, const StridedBlock& block, const Shape& cell, const Strided<std::byte>& out,
            Bytes workspace) {
  std::array<std::byte, kLeastGathered> on_stack;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for_each_cell(whole_box(block.shape), cell, [&](const Box& part) {
    const Shape shape = shape_of(part);
    const uint64_t offset = block.offset + offset_of(part, block.strides);
    const size_t bytes = block.span_of(shape);
    // A direct read needs no copy if it lands in the workspace at the place that it has in its page.
    const Bytes span = bytes <= on_stack.size()
                           ? Bytes(on_stack).first(bytes)
                           : workspace.subspan((source.file_offset().value_or(0) + offset) % kPageBytes, bytes);
    source.read(offset, span, bytes >= kShortestDirectRun ? workspace : Bytes());
    copy_block(shape, {span.data(), block.strides}, {out.data + offset_of(part, out.strides), out.strides},
               block.element_bytes);
  });
}

}  // namespace

StridedBlock StridedBlock::within(uint64_t offset, const Box& box, const Box& part, size_t element_bytes) {
  Shape strides = byte_strides(shape_of(box), element_bytes);
  return {offset + offset_of(part, strides) - offset_of(box, strides), shape_of(part), std::move(strides),
          element_bytes};
}

Shape StridedBlock::gathered(size_t room) const {
  Shape part(shape.size(), 1);
  auto span = static_cast<int64_t>(element_bytes);
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (strides[axis] - span > kWidestGap) break;
    part[axis] = std::min(shape[axis], (static_cast<int64_t>(room) - span) / strides[axis] + 1);
    if (part[axis] < shape[axis]) break;
    span += (part[axis] - 1) * strides[axis];
  }
  return part;
}

size_t StridedBlock::span_of(const Shape& part) const {
  size_t span = element_bytes;
  for (size_t axis = 0; axis < part.size(); ++axis) span += (part[axis] - 1) * strides[axis];
  return span;
}

void read_strided(ByteSource& source, const StridedBlock& block, const Strided<std::byte>& out, Bytes workspace) {
  if (element_count(block.shape) == 0) return;
  if (const std::byte* const memory = source.address())
    return copy_block(block.shape, {memory + block.offset, block.strides}, out, block.element_bytes);
  const Shape run = unbroken_part(block, out.strides);
  const size_t bytes = element_count(run) * block.element_bytes;
  const Shape cell = block.gathered(std::max(kLeastGathered, left_over(workspace.size(), kPageBytes)));
  if (bytes < kShortestDirectRun && element_count(cell) > element_count(run))
    return gather(source, block, cell, out, workspace);
  const Bytes bounce = bytes >= kShortestDirectRun || run == block.shape ? workspace : Bytes();
  for_each_cell(whole_box(block.shape), run, [&](const Box& part) {
    source.read(block.offset + offset_of(part, block.strides), {out.data + offset_of(part, out.strides), bytes},
                bounce);
  });
}

}  // namespace spillway::io

#include "engine/core/box_copy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace spillway {
namespace {

struct CopyAxis {
  int64_t length = 1;
  int64_t from = 0;
  int64_t to = 0;
};

/// In squares, so that a transposition finds both sides in the cache.
template <size_t kBytes>
void copy_plane(CopyAxis outer, CopyAxis inner, const std::byte* from, std::byte* to) {
  constexpr int64_t kEdge = 32;
  if (inner.from == kBytes && inner.to == kBytes) {
    for (int64_t i = 0; i < outer.length; ++i)
      std::memcpy(to + i * outer.to, from + i * outer.from, inner.length * kBytes);
    return;
  }
  const int64_t stretch = outer.length > 1 ? kEdge : inner.length;
  for (int64_t top = 0; top < outer.length; top += kEdge) {
    for (int64_t left = 0; left < inner.length; left += stretch) {
      for (int64_t i = top; i < std::min(top + kEdge, outer.length); ++i) {
        for (int64_t j = left; j < std::min(left + stretch, inner.length); ++j)
          std::memcpy(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from, kBytes);
      }
    }
  }
}

void copy_axes(std::span<const CopyAxis> axes, const std::byte* from, std::byte* to, size_t element_bytes) {
  constexpr std::array kBySize{copy_plane<1>, copy_plane<2>, copy_plane<4>, copy_plane<8>};
  if (axes.size() == 2) return kBySize[std::countr_zero(element_bytes)](axes[0], axes[1], from, to);
  for (int64_t i = 0; i < axes[0].length; ++i)
    copy_axes(axes.subspan(1), from + i * axes[0].from, to + i * axes[0].to, element_bytes);
}

}  // namespace

Shape byte_strides(const Shape& shape, size_t element_bytes) {
  Shape strides = strides_of(shape);
  for (int64_t& stride : strides) stride *= static_cast<int64_t>(element_bytes);
  return strides;
}

void copy_block(const Shape& shape, const Strided<const std::byte>& from, const Strided<std::byte>& to,
                size_t element_bytes) {
  std::vector<CopyAxis> axes(2);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    CopyAxis next{shape[axis], from.strides[axis], to.strides[axis]};
    if (next.length == 1) continue;
    if (axes.back().from == next.from * next.length && axes.back().to == next.to * next.length) {
      next.length *= axes.back().length;
      axes.pop_back();
    }
    axes.push_back(next);
  }
  // The innermost plane is made of the axes that are fastest on either side.
  for (const auto& [side, place] : {std::pair(&CopyAxis::to, 1), {&CopyAxis::from, 2}}) {
    const auto last = axes.end() - place;
    const auto fastest =
        std::min_element(axes.begin() + 2, std::max(axes.begin() + 2, last + 1),
                         [side = side](const CopyAxis& a, const CopyAxis& b) { return a.*side < b.*side; });
    if (fastest < last) std::rotate(fastest, fastest + 1, last + 1);
  }
  copy_axes(axes, from.data, to.data, element_bytes);
}

void copy_overlap(const std::byte* from, const Box& from_box, std::byte* to, const Box& to_box, size_t element_bytes) {
  const Box shared = overlap_of(from_box, to_box);
  copy_block(shape_of(shared), part_of(from, from_box, shared, element_bytes),
             part_of(to, to_box, shared, element_bytes), element_bytes);
}

}  // namespace spillway

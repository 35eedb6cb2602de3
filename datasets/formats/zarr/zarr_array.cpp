#include "datasets/formats/zarr/zarr_array.h"

#include <utf8proc.h>
#include <cstring>

#include "datasets/formats/zarr/chunk_files.h"
#include "datasets/io/lanes.h"
#include "engine/core/box_copy.h"
#include "engine/core/refusal.h"
#include "engine/memory/host_buffer.h"

namespace spillway::formats::zarr {
namespace {

/// Of a chunk as it is stored, along the axes of the array.
Shape stored_strides(const Layout& layout, size_t element_bytes) {
  Shape strides(layout.chunk.size());
  auto stride = static_cast<int64_t>(element_bytes);
  for (size_t place = strides.size(); place-- > 0; stride *= layout.chunk[layout.order[place]])
    strides[layout.order[place]] = stride;
  return strides;
}

/// Where the first element of `part` lies in the chunk that begins at `place`.
int64_t offset_within(const Box& place, const Box& part, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < part.size(); ++axis) offset += (part[axis].first - place[axis].first) * strides[axis];
  return offset;
}

class ZarrNumbers final : public labels::StoredArray {
 public:
  ZarrNumbers(const std::shared_ptr<const ArrayFolder>& folder, sys::Traffic& traffic)
      : StoredArray({folder->label, folder->layout.variable.shape, folder->layout.variable.type,
                     folder->layout.holds == Layout::Holds::truth_values},
                    {.granule_rows = folder->layout.chunk.empty() ? 1 : folder->layout.chunk[0]}),
        files_(folder, traffic),
        layout_(folder->layout),
        strides_(stored_strides(layout_, layout_.element_bytes)) {
    notes.chunk = layout_.chunk;
    notes.compression = layout_.codecs.names();
  }

  /// A chunk without codecs is read in parts.
  size_t box_workspace_bytes(int64_t /*elements*/) const override {
    return layout_.codecs.empty() ? ChunkFiles::buffer_bytes(std::min(layout_.chunk_bytes(), kMostAtOnce))
                                  : 2 * ChunkFiles::buffer_bytes(layout_.chunk_bytes());
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    if (volume_of(box) == 0) return;
    const Box grid = cells_under(box, layout_.chunk);
    io::for_each_in_lanes(volume_of(grid), workspace, box_workspace_bytes(0), [&](int64_t number, Bytes buffers) {
      read_chunk(cell_number(grid, layout_.chunk, number), box, out, buffers);
    });
    if (layout_.big_endian) io::swap_bytes(out, layout_.element_bytes);
    files_.require_unchanged();
  }

 private:
  static constexpr size_t kMostAtOnce = kMiB;

  void read_chunk(const Box& place, const Box& box, Bytes out, Bytes buffers) {
    const size_t element = layout_.element_bytes;
    const auto copy = [&](const Box& part, const std::byte* first, const Shape& strides) {
      copy_block(shape_of(part), {first, strides}, part_of(out.data(), box, part, element), element);
    };
    const Box part = overlap_of(box, place);
    const std::optional<ChunkFiles::Stored> stored = files_.find(place);
    if (!stored) {
      std::array fill = layout_.fill;
      if (layout_.big_endian) io::swap_bytes(Bytes(fill).first(element), element);
      return copy(part, fill.data(), Shape(part.size(), 0));
    }
    if (!layout_.codecs.empty())
      return copy(part, &files_.decode(*stored, buffers)[offset_within(place, part, strides_)], strides_);
    if (stored->bytes != layout_.chunk_bytes()) ChunkFiles::refuse_corrupt(*stored);
    for_each_cell(whole_box(shape_of(part)), piece_shape(), [&](Box piece) {
      uint64_t span = element;
      for (size_t axis = 0; axis < piece.size(); ++axis) {
        piece[axis].first += part[axis].first;
        span += (piece[axis].count - 1) * strides_[axis];
      }
      const uint64_t offset = stored->offset + offset_within(place, piece, strides_);
      copy(piece, ChunkFiles::read({stored->file, offset, span}, buffers).data(), strides_);
    });
  }

  /// A box of this shape spans at most `kMostAtOnce` of a plain chunk.
  Shape piece_shape() const {
    Shape piece = layout_.chunk;
    for (size_t axis = 0; axis < piece.size(); ++axis)
      piece[axis] = std::clamp<int64_t>(static_cast<int64_t>(kMostAtOnce) / strides_[axis], 1, piece[axis]);
    return piece;
  }

  ChunkFiles files_;
  const Layout& layout_;
  Shape strides_;
};

std::string from_utf32(ConstBytes letters, bool big_endian) {
  std::string text;
  for (size_t at = 0; at < letters.size(); at += sizeof(uint32_t)) {
    uint32_t code = 0;
    std::memcpy(&code, &letters[at], sizeof code);
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto letter = static_cast<utf8proc_int32_t>(big_endian ? __builtin_bswap32(code) : code);
    text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(letter, bytes.data()));
  }
  return text;
}

/// Texts of any length follow their number, and each its length. Returns too few if the chunk is corrupt.
std::vector<std::string> texts_of_chunk(ConstBytes rest, const Layout& layout) {
  const auto take = [&](size_t bytes) { return std::exchange(rest, rest.subspan(bytes)).first(bytes); };
  const bool is_fixed = layout.holds != Layout::Holds::utf8;
  std::vector<std::string> texts;
  if (!is_fixed) take(std::min(rest.size(), sizeof(uint32_t)));
  while (!rest.empty() && std::ssize(texts) < element_count(layout.chunk)) {
    auto length = static_cast<uint32_t>(layout.element_bytes);
    if (!is_fixed && rest.size() < sizeof length) break;
    if (!is_fixed) std::memcpy(&length, take(sizeof length).data(), sizeof length);
    if (length > rest.size()) break;
    const ConstBytes bytes = take(length);
    std::string& text = texts.emplace_back(layout.holds == Layout::Holds::utf32
                                               ? from_utf32(bytes, layout.big_endian)
                                               : std::string(reinterpret_cast<const char*>(bytes.data()), length));
    if (is_fixed) text.erase(text.find_last_not_of('\0') + 1);
  }
  return texts;
}

}  // namespace

std::shared_ptr<labels::StoredArray> open_numbers(const std::shared_ptr<const ArrayFolder>& folder,
                                                  sys::Traffic& traffic) {
  if (folder->layout.is_text()) io::refuse_elements(folder->label, "strings");
  return std::make_shared<ZarrNumbers>(folder, traffic);
}

std::vector<std::string> read_all_texts(const std::shared_ptr<const ArrayFolder>& folder, sys::Traffic& traffic) {
  constexpr int64_t kMostTexts = int64_t{1} << 20;
  constexpr size_t kLargestChunk = 16 * kMiB;
  const Layout& layout = folder->layout;
  const Shape& shape = layout.variable.shape;
  if (std::max(element_count(shape), element_count(layout.chunk)) > kMostTexts ||
      layout.chunk_bytes() > kLargestChunk) {
    refuse("{} has more than {} texts, or chunks of more than {}; save the store without it", folder->label, kMostTexts,
           format_size(kLargestChunk));
  }
  ChunkFiles files(folder, traffic);
  const memory::Mapping buffers(2 * ChunkFiles::buffer_bytes(kLargestChunk));  // Only the pages in use are resident.
  const Shape in_chunk = stored_strides(layout, 1);
  const Box all = whole_box(shape);
  std::vector<std::string> texts(element_count(shape));
  for_each_cell(all, layout.chunk, [&](const Box& place) {
    const std::optional<ChunkFiles::Stored> stored = files.find(place);
    if (!stored) return;
    std::vector<std::string> own = texts_of_chunk(files.decode(*stored, buffers.bytes()), layout);
    if (std::ssize(own) != element_count(layout.chunk)) ChunkFiles::refuse_corrupt(*stored);
    for_each_cell(place, Shape(shape.size(), 1), [&](const Box& one) {
      texts[offset_within(all, one, strides_of(shape))] = std::move(own[offset_within(place, one, in_chunk)]);
    });
  });
  files.require_unchanged();
  return texts;
}

}  // namespace spillway::formats::zarr

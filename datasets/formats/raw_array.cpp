#include "datasets/formats/raw_array.h"

#include <fmt/format.h>
#include <algorithm>
#include <cstring>

#include "engine/core/units.h"

namespace spillway::formats {
namespace {

constexpr size_t kColumnPieceBytes = 64 * kKiB;
/// Shorter runs come faster through the page cache.
constexpr size_t kShortestDirectRun = 64 * kKiB;

io::ReadCosts costs_of(const io::ArrayInfo& info, const io::ByteSource& source, const RawLayout& layout) {
  if (!layout.fortran_order) return {1, source.seekable()};
  const auto piece_rows = static_cast<int64_t>(kColumnPieceBytes / size_of(info.type));
  return {std::max<int64_t>(1, source.seekable() ? std::min(info.rows(), piece_rows) : info.rows()), source.seekable()};
}

class RawArray final : public labels::StoredArray {
 public:
  RawArray(const io::ArrayInfo& array, std::unique_ptr<io::ByteSource> source, RawLayout layout)
      : labels::StoredArray(array, costs_of(array, *source, layout)),
        source_(std::move(source)),
        layout_(layout),
        strides_(strides_of(array.shape)) {
    const size_t element = size_of(array.type);
    for (int64_t& stride : strides_) stride *= static_cast<int64_t>(element);
    size_t bytes = array.bytes();
    if (layout.row_stride > 0 && bytes > 0) {
      strides_[0] = static_cast<int64_t>(layout.row_stride);
      bytes = (array.rows() - 1) * layout.row_stride + array.row_bytes();
    }
    if (const size_t held = left_over(source_->most_bytes(), layout.offset); held < bytes) {
      io::refuse_damaged(array.label,
                         fmt::format("it is truncated to {}{} of the {} bytes that its shape {} needs",
                                     source_->size() ? "" : "at most ", held, bytes, format_shape(array.shape)));
    }
    strides_.push_back(1);
    if (!source_->seekable()) notes.compression = "gzip";
  }

  size_t box_workspace_bytes(int64_t elements) const override {
    if (layout_.fortran_order) return 2 * kColumnPieceBytes + kPageBytes;
    return sys::File::bounce_bytes(source_->seekable() ? elements * size_of(info().type) : 0);
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    source_->verify_whole();
    if (layout_.fortran_order) {
      read_columns(box, out, workspace);
    } else {
      read_runs(box, out, workspace);
    }
    if (std::equal(box.begin(), box.end(), info().shape.begin(),
                   [](Range range, int64_t length) { return range.end() == length; }))
      source_->verify_end();
    if (layout_.big_endian) io::swap_bytes(out, size_of(info().type));
  }

  ConstBytes read_within(Range rows, Bytes room, Bytes workspace) override {
    const std::optional<uint64_t> start = source_->file_offset();
    const bool is_plain = start && !layout_.big_endian && !layout_.fortran_order && layout_.row_stride == 0;
    if (!is_plain || room.size() < room_to_read(rows.count))
      return labels::StoredArray::read_within(rows, room, workspace);
    const uint64_t offset = layout_.offset + rows.first * info().row_bytes();
    const Bytes out = room.subspan((*start + offset) % kPageBytes, rows.count * info().row_bytes());
    source_->verify_whole();
    source_->read(offset, out, room);
    return out;
  }

 private:
  void read_runs(Box box, Bytes out, Bytes workspace) {
    box.push_back({0, static_cast<int64_t>(size_of(info().type))});  // The bytes of an element are one more axis.
    const size_t total = out.size();
    for_each_run(box, strides_, [&](int64_t offset, size_t bytes) {
      source_->read(layout_.offset + offset, out.first(bytes),
                    bytes == total || bytes >= kShortestDirectRun ? workspace : Bytes());
      out = out.subspan(bytes);
    });
  }

  /// In the file the first axis is the fastest.
  void read_columns(const Box& box, Bytes out, Bytes workspace) {
    const size_t element = size_of(info().type);
    const Box stored(box.rbegin(), box.rend());
    const Shape in_file = strides_of(Shape(info().shape.rbegin(), info().shape.rend()));
    const Shape in_box = strides_of(shape_of(box));
    Shape cell(box.size(), 1);
    cell.back() = static_cast<int64_t>(kColumnPieceBytes / element);
    for_each_cell(stored, cell, [&](const Box& part) {
      int64_t from = 0;
      int64_t to = 0;
      for (size_t axis = 0; axis < part.size(); ++axis) {
        from += part[axis].first * in_file[axis];
        to += (part[axis].first - stored[axis].first) * in_box[part.size() - 1 - axis];
      }
      const Bytes piece = workspace.first(part.back().count * element);
      source_->read(layout_.offset + from * element, piece,
                    piece.size() >= kPageBytes ? workspace.subspan(kColumnPieceBytes) : Bytes());
      for (int64_t i = 0; i < part.back().count; ++i)
        std::memcpy(&out[(to + i * in_box[0]) * element], &piece[i * element], element);
    });
  }

  std::unique_ptr<io::ByteSource> source_;
  RawLayout layout_;
  Shape strides_;  // In bytes.
};

}  // namespace

std::shared_ptr<labels::StoredArray> open_raw_array(io::ArrayInfo info, std::unique_ptr<io::ByteSource> source,
                                                    RawLayout layout) {
  const auto long_axes = std::ranges::count_if(info.shape, [](int64_t length) { return length > 1; });
  layout.fortran_order = layout.fortran_order && long_axes > 1;
  return std::make_shared<RawArray>(info, std::move(source), layout);
}

}  // namespace spillway::formats

#include "datasets/formats/raw_array.h"

#include <fmt/format.h>
#include <algorithm>

#include "datasets/io/strided_reads.h"

namespace spillway::formats {
namespace {

constexpr size_t kColumnPieceBytes = 64 * kKiB;

io::ReadCosts costs_of(const io::ArrayInfo& info, const io::ByteSource& source, const RawLayout& layout) {
  if (!layout.fortran_order) return {1, source.seekable(), source.address() != nullptr, source.seekable()};
  const auto piece_rows = static_cast<int64_t>(kColumnPieceBytes / size_of(info.type));
  return {std::max<int64_t>(1, source.seekable() ? std::min(info.rows(), piece_rows) : info.rows()), source.seekable()};
}

class RawArray final : public labels::StoredArray {
 public:
  RawArray(const io::ArrayInfo& array, std::shared_ptr<io::ByteSource> source, RawLayout layout)
      : labels::StoredArray(array, costs_of(array, *source, layout)),
        source_(std::move(source)),
        layout_(layout),
        strides_(byte_strides(as_stored(array.shape), size_of(array.type))) {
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
    if (!source_->seekable()) notes.compression = "gzip";
  }

  size_t box_workspace_bytes(int64_t elements) const override {
    return sys::File::bounce_bytes(source_->seekable() ? elements * size_of(info().type) : 0);
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    source_->verify_whole();
    const io::StridedBlock block = block_of(box);
    // A small array, such as a coordinate, has often come into the page cache with its file's header.
    if (info().bytes() <= kPageBytes) workspace = {};
    io::read_strided(*source_, block, {out.data(), as_stored(byte_strides(shape_of(box), block.element_bytes))},
                     workspace);
    if (std::equal(box.begin(), box.end(), info().shape.begin(),
                   [](Range range, int64_t length) { return range.end() == length; }))
      source_->verify_end();
    if (layout_.big_endian) io::swap_bytes(out, size_of(info().type));
  }

  std::optional<size_t> lead_in_place(const Box& box) const override {
    constexpr size_t kWorthAPage = 128 * kKiB;
    const std::optional<uint64_t> start = source_->file_offset();
    const size_t bytes = volume_of(box) * size_of(info().type);
    if (!start || layout_.fortran_order || bytes < kWorthAPage) return std::nullopt;
    const io::StridedBlock block = block_of(box);
    const size_t lead = (*start + block.offset) % kPageBytes;
    return block.span_of(block.shape) == bytes && lead % block.element_bytes == 0 ? std::optional(lead) : std::nullopt;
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

  std::shared_ptr<labels::StoredArray> reversed() const override {
    if (!layout_.fortran_order) return nullptr;
    io::ArrayInfo turned = info();
    turned.shape = as_stored(turned.shape);
    return std::make_shared<RawArray>(turned, source_, RawLayout{layout_.offset, layout_.big_endian});
  }

 private:
  /// With the slowest axis of the file first.
  template <class T>
  std::vector<T> as_stored(std::vector<T> per_axis) const {
    if (layout_.fortran_order) std::ranges::reverse(per_axis);
    return per_axis;
  }

  io::StridedBlock block_of(const Box& box) const {
    const Box stored = as_stored(box);
    io::StridedBlock block{layout_.offset, shape_of(stored), strides_, size_of(info().type)};
    for (size_t axis = 0; axis < stored.size(); ++axis) block.offset += stored[axis].first * strides_[axis];
    return block;
  }

  std::shared_ptr<io::ByteSource> source_;
  RawLayout layout_;
  Shape strides_;  // In bytes, and in the order of the file.
};

}  // namespace

std::shared_ptr<labels::StoredArray> open_raw_array(io::ArrayInfo info, std::unique_ptr<io::ByteSource> source,
                                                    RawLayout layout) {
  const auto long_axes = std::ranges::count_if(info.shape, [](int64_t length) { return length > 1; });
  layout.fortran_order = layout.fortran_order && long_axes > 1;
  return std::make_shared<RawArray>(info, std::move(source), layout);
}

}  // namespace spillway::formats

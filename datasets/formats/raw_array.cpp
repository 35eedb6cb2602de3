#include "datasets/formats/raw_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "engine/core/units.h"

namespace spillway {
namespace {

constexpr size_t kColumnPieceBytes = 64 * kKiB;

ReadCosts costs_of(const ArrayInfo& info, const ByteSource& source, const RawLayout& layout) {
  if (!layout.fortran_order) return {1, source.seekable()};
  const auto piece_rows = static_cast<int64_t>(kColumnPieceBytes / size_of(info.type));
  return {std::max<int64_t>(1, source.seekable() ? std::min(info.rows(), piece_rows) : info.rows()), source.seekable()};
}

class RawArray final : public ArrayReader {
 public:
  RawArray(const ArrayInfo& array, std::unique_ptr<ByteSource> source, RawLayout layout)
      : ArrayReader(array, costs_of(array, *source, layout)), source_(std::move(source)), layout_(layout) {
    if (const std::optional<uint64_t> size = source_->size(); size && left_over(*size, layout.offset) < array.bytes()) {
      refuse_damaged(array.label,
                     fmt::format("it is truncated to {} of the {} bytes that its shape {} needs",
                                 left_over(*size, layout.offset), array.bytes(), format_shape(array.shape)));
    }
  }

  size_t workspace_bytes(int64_t rows) const override {
    if (layout_.fortran_order) return 2 * kColumnPieceBytes + kPageBytes;
    return File::bounce_bytes(source_->seekable() ? rows * info().row_bytes() : 0);
  }

  void read(Range rows, Bytes out, Bytes workspace) override {
    if (layout_.fortran_order) {
      read_columns(rows, out, workspace);
    } else {
      source_->read(layout_.offset + rows.first * info().row_bytes(), out, workspace);
    }
    if (rows.end() == info().rows()) source_->verify_end();
    if (layout_.big_endian) swap_bytes(out, size_of(info().type));
  }

 private:
  /// Where the file's column number `column` belongs in a row, whose axes run the other way round.
  int64_t place_in_row(int64_t column) const {
    int64_t place = 0;
    for (size_t axis = 1; axis < info().shape.size(); ++axis) {
      place = place * info().shape[axis] + column % info().shape[axis];
      column /= info().shape[axis];
    }
    return place;
  }

  void read_columns(Range rows, Bytes out, Bytes workspace) {
    const size_t element = size_of(info().type);
    const size_t row_bytes = info().row_bytes();
    const auto piece_rows = static_cast<int64_t>(kColumnPieceBytes / element);
    for (int64_t column = 0; column < info().row_elements(); ++column) {
      std::byte* const top = &out[place_in_row(column) * element];
      for (int64_t done = 0; done < rows.count; done += piece_rows) {
        const int64_t count = std::min(piece_rows, rows.count - done);
        source_->read(layout_.offset + (column * info().rows() + rows.first + done) * element,
                      workspace.first(count * element), workspace.subspan(kColumnPieceBytes));
        for (int64_t i = 0; i < count; ++i) std::memcpy(top + (done + i) * row_bytes, &workspace[i * element], element);
      }
    }
  }

  std::unique_ptr<ByteSource> source_;
  RawLayout layout_;
};

}  // namespace

std::shared_ptr<ArrayReader> open_raw_array(ArrayInfo info, std::unique_ptr<ByteSource> source, RawLayout layout) {
  const auto long_axes = std::count_if(info.shape.begin(), info.shape.end(), [](int64_t length) { return length > 1; });
  layout.fortran_order = layout.fortran_order && long_axes > 1;
  return std::make_shared<RawArray>(info, std::move(source), layout);
}

}  // namespace spillway

#include "datasets/formats/grib/grib_arrays.h"

#include <cmath>
#include <cstring>

#include "datasets/formats/grib/framing.h"
#include "engine/core/box_copy.h"

namespace spillway::formats::grib {
namespace {

class KnownCoordinate final : public labels::StoredArray {
 public:
  KnownCoordinate(io::ArrayInfo info, labels::Values values)
      : StoredArray(std::move(info)), values_(std::move(values)) {}

  size_t box_workspace_bytes(int64_t /*elements*/) const override { return 0; }

  void read_box(const Box& box, Bytes out, Bytes /*workspace*/) override {
    size_t done = 0;
    for_each_run(box, strides_of(info().shape), [&](int64_t offset, int64_t count) {
      for (int64_t index = offset; index < offset + count; ++index, done += size_of(info().type))
        labels::store_number(info().type, values_[index], &out[done]);
    });
  }

 private:
  labels::Values values_;
};

class FieldArray final : public labels::StoredArray {
 public:
  FieldArray(const io::ArrayInfo& info, std::shared_ptr<const Fields> fields, std::shared_ptr<sys::File> file,
             std::shared_ptr<void> charges)
      : StoredArray(info, {.granule_rows = info.shape == fields->grid ? info.rows() : 1}),
        fields_(std::move(fields)),
        file_(std::move(file)),
        charges_(std::move(charges)),
        stacked_(info.shape.begin(), info.shape.end() - std::ssize(fields_->grid)),
        points_(element_count(fields_->grid)) {
    notes.chunk = Shape(stacked_.size(), 1);
    notes.chunk.insert(notes.chunk.end(), fields_->grid.begin(), fields_->grid.end());
    notes.compression = fields_->packing;
  }

  /// A field's values as doubles, and then its message.
  size_t box_workspace_bytes(int64_t /*elements*/) const override {
    return round_up(points_ * sizeof(double) + fields_->longest_bytes, kPageBytes);
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    const std::span values(reinterpret_cast<double*>(workspace.data()), points_);
    for_each_cell(box, notes.chunk, [&](const Box& part) {
      Box field = whole_box(notes.chunk);
      int64_t position = 0;
      for (size_t axis = 0; axis < stacked_.size(); ++axis) {
        field[axis] = part[axis];
        position = position * stacked_[axis] + part[axis].first;
      }
      decode(position, values, workspace.subspan(values.size_bytes()));
      if (info().type == ElementType::f32) narrow(workspace.data());
      copy_overlap(workspace.data(), field, out.data(), box, size_of(info().type));
    });
  }

 private:
  void decode(int64_t position, std::span<double> values, Bytes room) const {
    const auto found = std::ranges::lower_bound(fields_->places, position, {}, &std::pair<int64_t, FieldPlace>::first);
    if (found == fields_->places.end() || found->first != position) {
      std::ranges::fill(values, kMissingValue);
      return;
    }
    const auto [offset, field] = found->second;
    const std::optional<Frame> frame = Frame::find(*file_, info().label, offset);
    if (!frame || field >= frame->field_count() || frame->field_bytes(field) > room.size())
      sys::refuse_changed_input(info().label, "changed");
    const Bytes bytes = room.first(frame->field_bytes(field));
    frame->read(field, true, bytes);
    Message(bytes, info().label, offset).decode(fields_->key, values);
    const size_t row = fields_->grid.back();
    for (size_t first = row; fields_->has_alternating_rows && first < values.size(); first += 2 * row)
      std::ranges::reverse(values.subspan(first, row));
  }

  /// From doubles to floats in place, with NaN for what is missing.
  void narrow(std::byte* numbers) const {
    for (size_t index = 0; index < points_; ++index) {
      double wide = 0;
      std::memcpy(&wide, numbers + index * sizeof wide, sizeof wide);
      const float value = wide == kMissingValue ? NAN : static_cast<float>(wide);
      std::memcpy(numbers + index * sizeof value, &value, sizeof value);
    }
  }

  std::shared_ptr<const Fields> fields_;
  std::shared_ptr<sys::File> file_;
  std::shared_ptr<void> charges_;
  Shape stacked_;
  size_t points_;
};

}  // namespace

std::shared_ptr<labels::StoredArray> open_known(io::ArrayInfo info, labels::Values values) {
  return std::make_shared<KnownCoordinate>(std::move(info), std::move(values));
}

std::shared_ptr<labels::StoredArray> open_fields(const io::ArrayInfo& info, std::shared_ptr<const Fields> fields,
                                                 std::shared_ptr<sys::File> file, std::shared_ptr<void> charges) {
  return std::make_shared<FieldArray>(info, std::move(fields), std::move(file), std::move(charges));
}

}  // namespace spillway::formats::grib

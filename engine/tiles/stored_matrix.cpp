#include "engine/tiles/stored_matrix.h"

#include "engine/tiles/kernel_task.h"

namespace spillway::tiles {

bool StoredMatrix::can_hold(const Place& place) {
  return place.file && is_floating(place.type) && place.type != ElementType::f64 &&
         place.offset % size_of(place.type) == 0;
}

StoredMatrix::StoredMatrix(schedule::TaskQueue& queue, Tiling rows, Tiling columns, const Place& place,
                           const std::function<void(ConstBytes)>& check)
    : queue_(queue), rows_(rows), columns_(columns), type_(place.type), bands_(rows.count()) {
  const size_t row_bytes = columns.length * size_of(type_);
  const auto most_rows = static_cast<int64_t>(rows.edge * columns.edge * sizeof(float) / row_bytes);
  for (int64_t band = 0; band < rows.count(); ++band) {
    const Tiling strips = Tiling::balanced(rows[band].count, std::max<int64_t>(1, most_rows));
    for (int64_t number = 0; number < strips.count(); ++number) {
      const Range own{rows[band].first + strips[number].first, strips[number].count};
      const uint64_t offset = place.offset + own.first * row_bytes;
      const size_t lead = offset % kPageBytes;
      const size_t bytes = own.count * row_bytes;
      const auto read = [=, file = place.file, is_checked = std::make_shared<bool>()](Bytes pages) {
        file->read_bulk(offset, pages.subspan(lead, bytes), pages);
        if (!*is_checked) check(pages.subspan(lead, bytes));
        *is_checked = true;
      };
      bands_[band].push_back({own, lead, schedule::Tile(queue, round_up(lead + bytes, kPageBytes), read)});
    }
  }
}

Matrix StoredMatrix::widen(TileIndex at) const {
  Matrix floats(queue_, {rows_[at.row].count, columns_[at.column].count});
  for_each_strip(at, [&]<class Stored>(Range rows, schedule::Operand<const Stored> numbers) {
    submit_kernel<Unpack<Stored, float>>(queue_, {rows.count, columns_[at.column].count}, device::NoSettings(), numbers,
                                         floats.contribute({0, 0}).from(rows.first - rows_[at.row].first));
  });
  return floats;
}

bool StoredMatrix::suits_products() const {
  return type_ == ElementType::bf16 && queue_.precision() == device::Precision::bf16 &&
         queue_.device().accelerates(device::Precision::bf16);
}

schedule::Tile StoredMatrix::copy_of(TileIndex at) const {
  const int64_t width = columns_[at.column].count;
  schedule::Tile copy(queue_, rows_[at.row].count * width * sizeof(BrainFloat));
  for_each_strip(at, [&]<class Stored>(Range rows, schedule::Operand<const Stored> numbers) {
    if constexpr (std::is_same_v<Stored, BrainFloat>) {
      const int64_t first = rows.first - rows_[at.row].first;
      submit_kernel<Unpack<Stored, Stored>>(
          queue_, {rows.count, width}, device::NoSettings(), numbers,
          (first == 0 ? copy.overwrite<Stored>(width) : copy.update<Stored>(width)).from(first));
    }
  });
  return copy;
}

}  // namespace spillway::tiles

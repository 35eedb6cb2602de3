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

Matrix StoredMatrix::unpack(TileIndex at, Storage storage) const {
  Matrix tile(queue_, device::Extent{rows_[at.row].count, columns_[at.column].count}, storage);
  for_each_strip(at, [&]<class Stored>(Range rows, schedule::Operand<const Stored> numbers) {
    const device::Extent extent{rows.count, columns_[at.column].count};
    const schedule::Operand<float> out = tile.contribute({0, 0}).from(rows.first - rows_[at.row].first);
    if constexpr (std::is_same_v<Stored, Half>) {
      submit_kernel<UnpackHalves>(queue_, extent, device::NoSettings(), out, numbers);
    } else {
      const schedule::Operand<const float> in{numbers.tile, numbers.mode, numbers.stride, numbers.first,
                                              std::is_same_v<Stored, BrainFloat>};
      submit_call(queue_, UnpackHalves::kName, extent, call<Copy>(device::NoSettings(), in, out));
    }
  });
  return tile;
}

}  // namespace spillway::tiles

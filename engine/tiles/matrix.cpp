#include "engine/tiles/matrix.h"

#include "engine/tiles/kernel_task.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::tiles {

schedule::Operand<float> Matrix::operand(const schedule::Tile& tile, schedule::Mode mode, TileIndex at,
                                         Storage storage) const {
  return {tile.id(), mode, stride(at, storage), 0, storage == Storage::narrow};
}

int64_t Matrix::stride(TileIndex at, Storage storage) const {
  const int64_t columns = columns_[at.column].count;
  if (storage == Storage::dense) return columns;
  return device::padded_stride(columns, storage == Storage::narrow ? ElementType::bf16 : ElementType::f32);
}

size_t Matrix::bytes(TileIndex at, Storage storage) const {
  return rows_[at.row].count * stride(at, storage) * (storage == Storage::narrow ? sizeof(BrainFloat) : sizeof(float));
}

schedule::Operand<float> Matrix::write(TileIndex at, schedule::Mode mode) {
  if (!has(at)) tiles_[position(at)] = schedule::Tile(*queue_, bytes(at, storage_));
  forget_rounded(at);
  return operand(tiles_[position(at)], mode, at, storage_);
}

void Matrix::set_source(TileIndex at, schedule::TileSource source) {
  forget_rounded(at);
  tiles_[position(at)] = schedule::Tile(*queue_, bytes(at, storage_), std::move(source));
}

void Matrix::release(TileIndex at) {
  forget_rounded(at);
  tiles_[position(at)] = schedule::Tile();
}

schedule::Operand<const float> Matrix::factor(TileIndex at, device::Precision precision) const {
  if (precision != device::Precision::bf16 || is_narrow()) return read(at);
  rounded_.resize(tiles_.size());
  schedule::Tile& copy = rounded_[position(at)];
  if (!copy) {
    copy = schedule::Tile(*queue_, bytes(at, Storage::narrow));
    submit_call(
        *queue_, "round to bf16", extent(at),
        call<Copy>(device::NoSettings(), read(at), operand(copy, schedule::Mode::overwrite, at, Storage::narrow)));
  }
  return operand(copy, schedule::Mode::read, at, Storage::narrow).as_read();
}

std::pair<schedule::Operand<float>, schedule::Operand<float>> Matrix::update_with_rounded(TileIndex at) {
  return {operand(tiles_[position(at)], schedule::Mode::update, at, storage_),
          operand(rounded_[position(at)], schedule::Mode::overwrite, at, Storage::narrow)};
}

}  // namespace spillway::tiles

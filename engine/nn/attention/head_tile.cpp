#include "engine/nn/attention/head_tile.h"

#include <cmath>

#include "engine/nn/attention/attention_kernels.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::nn {

template <class Visitor>
void HeadTile::for_each_overlap(const tiles::Matrix& tokens, int64_t first_column, Visitor visitor) const {
  const int64_t size = region_.head_size;
  const Range rows{region_.first_row + region_.tokens.first, region_.sequences.count * region_.tokens.count};
  const Range columns{first_column + region_.heads.first * size, region_.heads.count * size};
  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  tokens.rows().for_each_part(rows, [&](int64_t band, Range shared_rows) {
    tokens.columns().for_each_part(columns, [&](int64_t tile, Range shared) {
      const int64_t first = shared.first - columns.first;
      const int64_t heads = ceil_div(first + shared.count, size) - first / size;
      const HeadOverlap overlap{narrow(region_.tokens.count),
                                narrow(region_.heads.count),
                                narrow(shared_rows.first - rows.first),
                                narrow(first),
                                narrow(shared.count),
                                narrow(heads),
                                false};
      visitor(tiles::TileIndex{band, tile}, shared_rows.first - tokens.rows()[band].first,
              shared.first - tokens.columns()[tile].first, device::Extent{shared_rows.count * heads, size}, overlap);
    });
  });
}

void HeadTile::gather(const tiles::Matrix& tokens, int64_t first_column) {
  for_each_overlap(tokens, first_column,
                   [&](tiles::TileIndex at, int64_t row, int64_t column, device::Extent extent, HeadOverlap overlap) {
                     tiles::submit_kernel<MoveHeads<true>>(tokens.queue(), extent, overlap,
                                                           tokens.read(at).from(row, column), contribute());
                   });
}

void HeadTile::scatter(tiles::Matrix& tokens, int64_t first_column, bool accumulate) const {
  for_each_overlap(tokens, first_column,
                   [&](tiles::TileIndex at, int64_t row, int64_t column, device::Extent extent, HeadOverlap overlap) {
                     overlap.accumulate = accumulate;
                     tiles::submit_kernel<MoveHeads<false>>(tokens.queue(), extent, overlap, read(),
                                                            tokens.contribute(at).from(row, column));
                   });
}

void HeadTile::rotate(schedule::Operand<const float> angles, float direction) {
  tiles::submit_kernel<Rotate>(heads_.queue(), {region_.rows(), region_.head_size / 2},
                               Rotate::Settings{static_cast<int32_t>(region_.tokens.count), direction}, angles,
                               contribute());
}

tiles::Matrix rotary_angles(schedule::TaskQueue& queue, tiles::Tiling positions,
                            const std::vector<float>& frequencies) {
  const int64_t head_size = 2 * std::ssize(frequencies);
  tiles::Matrix angles(queue, positions, {head_size, head_size});
  angles.for_each_tile([&](tiles::TileIndex at) {
    angles.set_source(at, [frequencies, block = positions[at.row]](Bytes out) {
      auto* row = reinterpret_cast<float*>(out.data());
      for (int64_t position = block.first; position < block.end(); ++position, row += 2 * frequencies.size()) {
        for (size_t i = 0; i < frequencies.size(); ++i) {
          const float angle = static_cast<float>(position) * frequencies[i];  // In float, as the models were trained.
          row[i] = std::cos(angle);
          row[frequencies.size() + i] = std::sin(angle);
        }
      }
    });
  });
  return angles;
}

}  // namespace spillway::nn

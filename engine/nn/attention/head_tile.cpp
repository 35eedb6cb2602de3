#include "engine/nn/attention/head_tile.h"

#include <cmath>

#include "engine/nn/attention/head_kernels.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {

namespace {

/// What a launch moves between a tile of tokens and one of heads.
struct SharedHeads {
  tiles::TileIndex at;
  int64_t row;  ///< Where it begins in the tile of tokens, as is the next.
  int64_t column;
  int64_t feature;  ///< Where it begins in each head.
  device::Extent extent;
  HeadOverlap overlap;
};

}  // namespace

/// A head that lies across two tiles of tokens is moved in parts.
template <class Visitor>
void HeadTile::for_each_overlap(const tiles::Matrix& tokens, int64_t first_column, Visitor visitor) const {
  const int64_t size = region_.head_size;
  const Range rows{region_.first_row + region_.tokens.first, region_.sequences.count * region_.tokens.count};
  const Range columns{first_column + region_.heads.first * size, region_.heads.count * size};
  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  tokens.rows().for_each_part(rows, [&](int64_t band, Range shared_rows) {
    tokens.columns().for_each_part(columns, [&](int64_t tile, Range shared) {
      for (int64_t column = shared.first; column < shared.end();) {
        const int64_t feature = (column - columns.first) % size;
        const int64_t features = std::min(size - feature, shared.end() - column);
        const int64_t heads = features < size ? 1 : (shared.end() - column) / size;
        visitor(SharedHeads{{band, tile},
                            shared_rows.first - tokens.rows()[band].first,
                            column - tokens.columns()[tile].first,
                            feature,
                            {shared_rows.count * heads, features},
                            {narrow(region_.tokens.count), narrow(region_.heads.count / region_.group),
                             narrow(region_.group), narrow(shared_rows.first - rows.first),
                             narrow((column - columns.first) / size), narrow(heads), narrow(size)}});
        column += heads * features;
      }
    });
  });
}

void HeadTile::clear() { tiles::fill(heads_, {0, 0}, 0); }

void HeadTile::gather(const tiles::Matrix& tokens, int64_t first_column) {
  for_each_overlap(tokens, first_column, [&](const SharedHeads& part) {
    tiles::submit_kernel<SplitHeads>(queue(), part.extent, part.overlap,
                                     tokens.read(part.at).from(part.row, part.column),
                                     contribute().from(0, part.feature));
  });
}

void HeadTile::gather_gradient(const tiles::Matrix& y, const tiles::Matrix& dy, const schedule::Tile& softmax) {
  for_each_overlap(y, 0, [&](const SharedHeads& part) {
    tiles::submit_kernel<SplitGradient>(queue(), part.extent, part.overlap, y.read(part.at).from(part.row, part.column),
                                        dy.read(part.at).from(part.row, part.column),
                                        contribute().from(0, part.feature), softmax.update<RunningSoftmax>(1));
  });
}

void HeadTile::scatter(tiles::Matrix& tokens, int64_t first_column, bool accumulate) const {
  for_each_overlap(tokens, first_column, [&](const SharedHeads& part) {
    tiles::submit_kernel<JoinHeads>(queue(), part.extent, part.overlap, read().from(0, part.feature),
                                    tokens.contribute(part.at).from(part.row, part.column).adding(accumulate));
  });
}

void HeadTile::scatter_outputs(tiles::Matrix& tokens, const schedule::Tile& softmax) const {
  for_each_overlap(tokens, 0, [&](const SharedHeads& part) {
    const auto join = tiles::call<JoinHeads>(part.overlap, read().from(0, part.feature),
                                             tokens.contribute(part.at).from(part.row, part.column));
    tiles::submit_call(queue(), JoinHeads::kName, part.extent,
                       tiles::call_with<JoinOutputs>(join, softmax.read<RunningSoftmax>(1)));
  });
}

tiles::Matrix HeadTile::first_tokens() const {
  const device::Extent extent{region_.rows() / region_.tokens.count, region_.head_size};
  tiles::Matrix firsts(queue(), extent, heads_.storage());
  tiles::submit_kernel<tiles::Copy>(queue(), extent, device::NoSettings(),
                                    read().with_stride(region_.tokens.count * read().stride), firsts.overwrite({0, 0}));
  return firsts;
}

void HeadTile::subtract(const tiles::Matrix& origins) {
  tiles::submit_kernel<CentreKeys>(queue(), {region_.rows(), region_.head_size},
                                   static_cast<int32_t>(region_.tokens.count), origins.read({0, 0}), contribute());
}

void HeadTile::rotate(schedule::Operand<const float> angles, float direction) {
  const int64_t half = region_.head_size / 2;
  const Rotate::Settings settings{static_cast<int32_t>(region_.tokens.count), static_cast<int32_t>(region_.group),
                                  direction};
  tiles::submit_kernel<Rotate>(queue(), {region_.rows(), half}, settings, angles, angles.from(0, half), contribute(),
                               contribute().from(0, half));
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

#pragma once

#include <algorithm>
#include <bit>

#include "engine/core/image_shape.h"
#include "engine/tiles/matrix.h"

namespace spillway::nn {

/// How a network cuts its matrices. A cut depends on the shape alone, so that like shapes have like tiles.
struct TileRule {
  int64_t edge;

  /// Rows are not balanced, so that no tile of a short batch is larger than those of a full one.
  tiles::Tiling bands(int64_t rows) const { return {rows, edge}; }
  tiles::Tiling features(int64_t count) const { return tiles::Tiling::balanced(count, edge); }
  /// Narrower, since a tile of filters has a window's worth of weights for each pair of channels.
  tiles::Tiling channels(int64_t count) const { return tiles::Tiling::balanced(count, ceil_div<int64_t>(edge, 2)); }

  /// Whole samples, and a power of two of them, so that the bands of any two layers nest.
  int64_t images_in_band(const ImageShape& shape) const {
    const int64_t fitting = edge * edge / (shape.pixels() * channels(shape.channels).edge);
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(fitting, 1))));
  }

  /// A row for each pixel of each sample, and a column for each channel.
  tiles::Matrix images(schedule::TaskQueue& queue, int64_t samples, const ImageShape& shape,
                       tiles::Storage storage = tiles::Storage::dense) const {
    return {
        queue, {samples * shape.pixels(), images_in_band(shape) * shape.pixels()}, channels(shape.channels), storage};
  }
};

/// Samples that lie in one band of each of two matrices.
struct SampleRun {
  int64_t samples;
  int64_t from_band;
  int64_t from_row;  ///< Within the band.
  int64_t to_band;
  int64_t to_row;
};

/// Goes through the samples of two matrices that have `from_rows` and `to_rows` rows for each.
template <class Visitor>
void for_each_run(const tiles::Matrix& from, int64_t from_rows, const tiles::Matrix& to, int64_t to_rows,
                  Visitor visitor) {
  const tiles::Tiling sources{from.rows().length / from_rows, from.rows().edge / from_rows};
  const tiles::Tiling targets{sources.length, to.rows().edge / to_rows};
  for (int64_t band = 0; band < targets.count(); ++band) {
    sources.for_each_part(targets[band], [&](int64_t source, Range part) {
      visitor(SampleRun{part.count, source, (part.first - sources[source].first) * from_rows, band,
                        (part.first - targets[band].first) * to_rows});
    });
  }
}

}  // namespace spillway::nn

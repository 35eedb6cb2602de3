// Tasks on tiled matrices that more than one workload needs.
#pragma once

#include "engine/tiles/matrix.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::tiles {

GlobalIndex global_index(const Matrix& matrix, TileIndex at);

void fill(Matrix& matrix, TileIndex at, float value);

/// Uniform between -bound and bound.
void fill_uniform(Matrix& matrix, RandomStream random, float bound);

void fill_normal(Matrix& matrix, RandomStream random, float spread);

/// Adds `from` to `to`, which counts as zero if it is unwritten. Their columns may be cut differently.
void add_matrix(const Matrix& from, Matrix& to);

/// Rows of stored numbers in a tile, each as long as a row of the matrix that they go to.
struct StoredRows {
  const schedule::Tile& tile;
  ElementType type;
  Range rows;
};

/// Widens `from` into `to`, from its row `first_row` on. Stored types cross the link as they are.
void convert_rows(const StoredRows& from, Rescaling rescaling, Matrix& to, int64_t first_row);

/// `offsets` and `divisors` are single rows.
void rescale_columns(const Matrix& offsets, const Matrix& divisors, Matrix& values);

/// Replaces `count` doubles by their sums over the first `givers` ranks, which come out the same on all.
void sum_over_ranks(schedule::TaskQueue& queue, schedule::Tile& numbers, int64_t count, int givers);

}  // namespace spillway::tiles

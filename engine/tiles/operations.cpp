#include "engine/tiles/operations.h"

#include "engine/schedule/collectives.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::tiles {

GlobalIndex global_index(const Matrix& matrix, TileIndex at) {
  const int64_t stride = matrix.columns().length;
  return {matrix.rows()[at.row].first * stride + matrix.columns()[at.column].first, stride};
}

void fill(Matrix& matrix, TileIndex at, float value) {
  submit_kernel<Fill>(matrix.queue(), matrix.extent(at), value, matrix.overwrite(at));
}

void fill_uniform(Matrix& matrix, RandomStream random, float bound) {
  matrix.for_each_tile([&](TileIndex at) {
    const FillUniform::Settings settings{random, global_index(matrix, at), bound};
    submit_kernel<FillUniform>(matrix.queue(), matrix.extent(at), settings, matrix.overwrite(at));
  });
}

void fill_normal(Matrix& matrix, RandomStream random, float spread) {
  matrix.for_each_tile([&](TileIndex at) {
    const FillNormal::Settings settings{random, global_index(matrix, at), spread};
    submit_kernel<FillNormal>(matrix.queue(), matrix.extent(at), settings, matrix.overwrite(at));
  });
}

void add_matrix(const Matrix& from, Matrix& to) {
  const bool accumulate = to.is_written();
  to.for_each_tile([&](TileIndex at) {
    const Range columns = to.columns()[at.column];
    from.columns().for_each_part(columns, [&](int64_t piece, Range part) {
      submit_kernel<AddTo>(to.queue(), {to.extent(at).rows, part.count}, device::NoSettings(),
                           from.read({at.row, piece}).from(0, part.first - from.columns()[piece].first),
                           to.contribute(at).from(0, part.first - columns.first).adding(accumulate));
    });
  });
}

void convert_rows(const StoredRows& from, Rescaling rescaling, Matrix& to, int64_t first_row) {
  to.rows().for_each_part({first_row, from.rows.count}, [&](int64_t band, Range rows) {
    for (int64_t column = 0; column < to.columns().count(); ++column) {
      const Range columns = to.columns()[column];
      visit_type(from.type, [&]<class Stored>(Stored) {
        const auto stored = from.tile.read<Stored>(to.columns().length);
        submit_kernel<Convert<Stored>>(to.queue(), {rows.count, columns.count}, rescaling,
                                       stored.from(from.rows.first + rows.first - first_row, columns.first),
                                       to.contribute({band, column}).from(rows.first - to.rows()[band].first));
      });
    }
  });
}

void rescale_columns(const Matrix& offsets, const Matrix& divisors, Matrix& values) {
  values.for_each_tile([&](TileIndex at) {
    submit_kernel<RescaleColumns>(values.queue(), values.extent(at), device::NoSettings(),
                                  offsets.read({0, at.column}).broadcast(), divisors.read({0, at.column}).broadcast(),
                                  values.update(at));
  });
}

void sum_over_ranks(schedule::TaskQueue& queue, schedule::Tile& numbers, int64_t count, int givers) {
  if (queue.rank().is_alone()) return;
  const size_t bytes = count * sizeof(double);
  const std::vector<schedule::Tile> received = schedule::trade_tiles(queue, "sum over ranks", numbers, bytes, givers);
  schedule::Tile sums(queue, bytes);
  for (int giver = 0; giver < givers; ++giver) {
    submit_kernel<SumColumns<double>>(queue, {1, count}, giver > 0,
                                      (received[giver] ? received[giver] : numbers).read<double>(count),
                                      giver > 0 ? sums.update<double>() : sums.overwrite<double>());
  }
  numbers = std::move(sums);
}

}  // namespace spillway::tiles

#include "engine/nn/dense/embedding.h"

#include "engine/nn/dense/embedding_kernels.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {
namespace {

// Tasks are planned before the ids are known, so every band of ids meets every tile of the table.

IdRange ids_of(Range rows) { return {static_cast<int32_t>(rows.first), static_cast<int32_t>(rows.count)}; }

void backward_to_table(Tape& tape, const tiles::Matrix& ids, const tiles::Matrix& dy, Parameter& table,
                       float untrained_id) {
  schedule::TaskQueue& queue = ids.queue();
  std::vector<schedule::Tile> repeats;
  ids.for_each_tile([&](tiles::TileIndex at) {
    const int64_t rows = ids.extent(at).rows;
    tiles::submit_kernel<ChainRepeats>(queue, {rows, rows}, untrained_id, ids.read(at).broadcast(), ids.read(at),
                                       repeats.emplace_back(queue, rows * sizeof(Repeat)).overwrite<Repeat>(1));
  });
  table.value.for_each_tile([&](tiles::TileIndex at) {
    if (!table.gradient.has(at)) fill(table.gradient, at, 0);
    for (int64_t band = 0; band < ids.rows().count(); ++band) {
      tiles::submit_kernel<AddEmbeddingGradient>(
          queue, dy.extent({band, at.column}), ids_of(table.value.rows()[at.row]), ids.read({band, 0}),
          repeats[band].read<Repeat>(1), dy.read({band, at.column}), table.gradient.update(at));
    }
    tape.contributed(table, at);
  });
}

}  // namespace

tiles::Matrix positions(schedule::TaskQueue& queue, tiles::Tiling tokens, const Sequences& sequences) {
  tiles::Matrix ids(queue, tokens, {1, 1});
  for (const Range run : sequences.runs(tokens.length)) {
    tokens.for_each_part(run, [&](int64_t band, Range part) {
      tiles::submit_kernel<NumberPositions>(queue, {part.count, 1},
                                            NumberPositions::Settings{part.first - run.first, sequences.context},
                                            ids.contribute({band, 0}).from(part.first - tokens[band].first));
    });
  }
  return ids;
}

void look_up(const tiles::Matrix& ids, const Parameter& table, tiles::TileIndex at, tiles::Matrix& vectors) {
  const auto look = [&]<class Stored>(Range rows, schedule::Operand<const Stored> numbers) {
    for (int64_t band = 0; band < vectors.rows().count(); ++band) {
      const tiles::TileIndex out{band, at.column};
      tiles::submit_kernel<LookUp<Stored>>(vectors.queue(), vectors.extent(out), ids_of(rows), ids.read({band, 0}),
                                           numbers, vectors.contribute(out));
    }
  };
  table.stored ? table.stored->for_each_strip(at, look) : look(table.value.rows()[at.row], table.value.read(at));
}

Variable embed(Tape& tape, const Variable& ids, Parameter& table, std::optional<int64_t> untrained_id) {
  Variable y = tape.result({ids.value->queue(), ids.value->rows(), table.value.columns()}, tape.enlist(&table));
  table.value.for_each_tile([&](tiles::TileIndex at) { look_up(*ids.value, table, at, *y.value); });
  if (!y.gradient) return y;
  tape.record(
      [&tape, saved = ids.value, dy = y.gradient, &table, untrained = static_cast<float>(untrained_id.value_or(-1))] {
        backward_to_table(tape, *saved, *dy, table, untrained);
      });
  return y;
}

}  // namespace spillway::nn

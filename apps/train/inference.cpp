#include "apps/train/inference.h"

#include <bit>
#include <cmath>

namespace spillway {

std::vector<int64_t> distinct_batch_sizes(int64_t rows, int64_t batch_size) {
  if (rows <= batch_size || rows % batch_size == 0) return {std::min(rows, batch_size)};
  return {batch_size, rows % batch_size};
}

Range rehearsed_rows(int64_t rows, int64_t batch_size, int64_t size) {
  return {size < batch_size ? rows - size : 0, size};
}

std::string larger_batch(int64_t batch_size, double factor) {
  return "--batch-size " + std::to_string(std::bit_ceil(static_cast<uint64_t>(
                               std::min(std::ceil(static_cast<double>(batch_size) * factor), 0x1p40))));
}

void score_outputs(Loss loss, const Outputs& outputs, Batch& batch, Tally& tally) {
  Tape tape(batch.portion);
  if (batch.targets) score_batch(tape, loss, outputs, std::move(*batch.targets), tally);
}

void for_each_batch(Network& network, const Feed& feed, int64_t batch_size, bool rehearsing,
                    const std::function<void(const Outputs&, Batch&)>& use) {
  Loader loader(network.queue(), feed, batch_size);
  const auto submit_batch = [&](int64_t rows) {
    Batch batch = network.next_batch(loader, rows);
    Tape tape(batch.portion);
    use(network.forward(tape, std::move(batch.inputs)), batch);
  };
  if (rehearsing) {
    for (const int64_t rows : distinct_batch_sizes(feed.geometry.rows, batch_size)) {
      loader.start_pass(std::nullopt, rehearsed_rows(feed.geometry.rows, batch_size, rows));
      submit_batch(rows);
    }
    return;
  }
  const Tiling batches{feed.geometry.rows, batch_size};
  network.queue().repeat(batches.count(), [&](int64_t batch) { submit_batch(batches[batch].count); });
}

}  // namespace spillway

#include "apps/train/inference.h"

namespace spillway {

std::vector<int64_t> distinct_batch_sizes(int64_t rows, int64_t batch_size) {
  if (rows <= batch_size || rows % batch_size == 0) return {std::min(rows, batch_size)};
  return {batch_size, rows % batch_size};
}

void score_outputs(Loss loss, const Outputs& outputs, Batch& batch, Tally& tally) {
  Tape tape;
  if (batch.targets) score_batch(tape, loss, outputs, std::move(*batch.targets), tally);
}

void for_each_batch(Network& network, const Feed& feed, int64_t batch_size, bool rehearsing,
                    const std::function<void(const Outputs&, Batch&)>& use) {
  Loader loader(network.queue(), feed);
  const auto submit_batch = [&](int64_t rows) {
    Tape tape;
    Batch batch = network.next_batch(loader, rows);
    use(network.forward(tape, std::move(batch.inputs)), batch);
  };
  if (rehearsing) {
    for (const int64_t rows : distinct_batch_sizes(feed.geometry.rows, batch_size)) submit_batch(rows);
    return;
  }
  const Tiling batches{feed.geometry.rows, batch_size};
  for (int64_t batch = 0; batch < batches.count(); ++batch) submit_batch(batches[batch].count);
}

}  // namespace spillway

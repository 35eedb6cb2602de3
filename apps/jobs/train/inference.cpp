#include "apps/jobs/train/inference.h"

#include <bit>
#include <cmath>

#include "apps/jobs/common/option_table.h"
#include "datasets/loader/token_rows.h"

namespace spillway::jobs {

std::vector<Range> batches_to_rehearse(int64_t rows, int64_t batch_size) {
  const Range first{0, std::min(rows, batch_size)};
  const int64_t rest = rows > batch_size ? rows % batch_size : 0;
  if (rest == 0) return {first};
  return {first, Range{rows - rest, rest}};
}

std::string larger_batch(int64_t batch_size, double factor) {
  return mention("batch-size", std::to_string(std::bit_ceil(static_cast<uint64_t>(
                                   std::min(std::ceil(static_cast<double>(batch_size) * factor), 0x1p40)))));
}

loader::Feed feed_to_rehearse(loader::Feed feed) {
  if (feed.lengths) feed.lengths = loader::equal_lengths(feed.lengths->info(), feed.longest);
  return feed;
}

nn::Tally tally_of_scores(schedule::TaskQueue& queue, const ModelCard& card) {
  constexpr int64_t kMostCountedClasses = 32768;
  return nn::Tally(queue, card.class_count() <= kMostCountedClasses ? card.class_count() : 0);
}

void report_metrics(nn::Tally& tally, const ModelCard& card, std::function<void(const Metrics&)> receiver) {
  const auto counts = std::make_shared<nn::ClassCounts>();
  tally.report_classes([counts](const nn::ClassCounts& found) { *counts = found; });
  tally.report([&card, counts, receiver = std::move(receiver)](const nn::Score& score) {
    Metrics metrics = Metrics::of(card.in_users_units(score), card.has_accuracy());
    if (!counts->actual.empty()) metrics.set_classes(counts);
    receiver(metrics);
  });
}

void score_outputs(nn::Loss loss, const nn::Outputs& outputs, Batch& batch, nn::Tally& tally) {
  nn::Tape tape(batch.portion);
  if (batch.targets) nn::score_batch(tape, {loss}, outputs, std::move(*batch.targets), tally);
}

void for_each_batch(Network& network, const loader::Feed& feed, int64_t batch_size, bool rehearsing,
                    const std::function<void(const nn::Outputs&, Batch&)>& use) {
  loader::Loader loader(network.queue(), rehearsing ? feed_to_rehearse(feed) : feed, batch_size);
  const auto submit_batch = [&](int64_t rows) {
    Batch batch = network.next_batch(loader, rows);
    nn::Tape tape(batch.portion);
    use(network.forward(tape, batch), batch);
  };
  if (rehearsing) {
    for (const Range rows : batches_to_rehearse(feed.geometry.rows, batch_size)) {
      loader.start_pass(std::nullopt, rows);
      submit_batch(rows.count);
    }
    return;
  }
  const tiles::Tiling batches{feed.geometry.rows, batch_size};
  network.queue().repeat(batches.count(), [&](int64_t batch) { submit_batch(batches[batch].count); });
}

}  // namespace spillway::jobs

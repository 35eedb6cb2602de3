#pragma once

#include "apps/jobs/train/metrics.h"
#include "apps/jobs/train/network.h"

namespace spillway::jobs {

/// One batch of each size that a pass over `rows` has: the first, and then the last if that is shorter.
std::vector<Range> batches_to_rehearse(int64_t rows, int64_t batch_size);

/// As if every row were as long as the longest.
loader::Feed feed_to_rehearse(loader::Feed feed);

/// A tally for the scores of a model.
nn::Tally tally_of_scores(schedule::TaskQueue& queue, const ModelCard& card);

/// Hands `receiver` what that tally has, as a host task.
void report_metrics(nn::Tally& tally, const ModelCard& card, std::function<void(const Metrics&)> receiver);

/// Adds a batch that has targets to `tally`, and takes them.
void score_outputs(nn::Loss loss, const nn::Outputs& outputs, Batch& batch, nn::Tally& tally);

/// Runs the network over a feed in order, and calls `use(outputs, batch)` for each batch; when `rehearsing`, for
/// one batch of each size.
void for_each_batch(Network& network, const loader::Feed& feed, int64_t batch_size, bool rehearsing,
                    const std::function<void(const nn::Outputs&, Batch&)>& use);

/// "`batch-size` N", for a power of two that is at least `factor` times as large.
std::string larger_batch(int64_t batch_size, double factor);

}  // namespace spillway::jobs

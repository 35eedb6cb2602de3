#include "engine/nn/optim/sharding.h"

#include "engine/schedule/collectives.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

void choose_keepers(std::deque<Parameter>& parameters, int ranks) {
  std::vector<int64_t> kept(ranks);
  for (Parameter& parameter : parameters) {
    if (parameter.frozen) continue;
    parameter.value.for_each_tile([&](tiles::TileIndex at) {
      const auto least = std::ranges::min_element(kept);
      parameter.keepers.push_back(static_cast<int>(least - kept.begin()));
      *least += parameter.value.elements(at);
    });
  }
}

void GradientExchange::offer(Parameter& parameter, tiles::TileIndex at) {
  const Rank rank = portion_.rank;
  if (rank.is_alone()) return sink_(parameter, at);
  schedule::TaskQueue& queue = parameter.value.queue();
  const int64_t count = parameter.value.elements(at);
  const int keeper = parameter.keeper(at);
  Awaited& awaited = awaited_.emplace_back(Awaited{&parameter, at});
  for (int giver = 0; giver < portion_.busy_ranks(); ++giver) {
    if (giver == keeper) continue;
    if (rank.number == giver) queue.message("gradient", keeper, parameter.gradient.read(at), count);
    if (rank.number == keeper)
      queue.message("gradient", giver, awaited.parts.emplace_back(queue, count * sizeof(float)).overwrite<float>(),
                    count);
  }
  if (rank.number != keeper || portion_.is_idle()) parameter.gradient.release(at);

  // Kernels run in order, so the sum waits until some later gradients have given its parts time to arrive.
  constexpr int kTilesUnderWayPerRank = 2;
  if (std::ssize(awaited_) > int64_t{kTilesUnderWayPerRank} * rank.count) pass_on_oldest();
}

void GradientExchange::finish() {
  while (!awaited_.empty()) pass_on_oldest();
}

void GradientExchange::pass_on_oldest() {
  const Awaited oldest = std::move(awaited_.front());
  awaited_.pop_front();
  tiles::Matrix& gradient = oldest.parameter->gradient;
  const device::Extent extent = gradient.extent(oldest.at);
  for (const schedule::Tile& part : oldest.parts) {
    tiles::submit_kernel<tiles::AddTo>(gradient.queue(), extent, device::NoSettings(), part.read<float>(extent.columns),
                                       gradient.add_to(oldest.at));
  }
  sink_(*oldest.parameter, oldest.at);
}

GradientSink and_share_weights(GradientSink update) {
  return [update = std::move(update)](Parameter& parameter, tiles::TileIndex at) {
    update(parameter, at);
    tiles::Matrix& weights = parameter.value;
    schedule::TaskQueue& queue = weights.queue();
    const int keeper = parameter.keeper(at);
    if (queue.rank().number != keeper)
      return queue.message("weights", keeper, weights.overwrite(at), weights.elements(at));
    schedule::send_to_all(queue, "weights", weights.read(at), weights.elements(at));
  };
}

}  // namespace spillway::nn

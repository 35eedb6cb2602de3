#include "apps/train/training_state.h"

#include "apps/train/history.h"
#include "engine/schedule/collectives.h"

namespace spillway {

std::vector<TrainingState::Saved> TrainingState::matrices() {
  std::vector<Saved> all;
  for (Parameter& parameter : network.parameters()) {
    all.push_back({&parameter.value, true});
    for (Matrix& state : parameter.state) all.push_back({&state, false, &parameter});
  }
  for (auto& [parameter, copy] : best.copies) all.push_back({&copy, false});
  return all;
}

void TrainingState::submit_numbers(Turnstile& order, const Snapshot::Sink& sink,
                                   const std::function<void(const Score&)>& check_score,
                                   const std::function<void()>& on_non_finite) {
  unreported_ = std::make_shared<Score>();
  tally.peek([kept = unreported_, check_score](const Score& score) { check_score(*kept = score); });
  TaskQueue& queue = network.queue();
  for (const Saved& saved : matrices()) {
    saved.matrix->for_each_tile([&](TileIndex at) {
      const auto count = static_cast<size_t>(saved.matrix->elements(at));
      const auto write = [=, is_weights = saved.is_weights](View<const float> tile, View<std::byte> /*turn*/) {
        if (is_weights &&
            first_non_finite(ElementType::f32, reinterpret_cast<const std::byte*>(tile.data), count) < count)
          on_non_finite();
        sink(std::as_bytes(std::span(tile.data, count)));
      };
      bring_to_leader<float>(
          queue, "checkpoint", saved.kept_with ? saved.kept_with->keeper(at) : Rank::kLeader,
          saved.matrix->elements(at), [&] { return saved.matrix->read(at); },
          [&](Operand<const float> tile) { queue.on_host("checkpoint", write, tile, order.turn()); });
    });
  }
}

Json TrainingState::describe_cuts() {
  Json tensors = Json::array();
  for (size_t index = 0; index < network.tensors().size(); ++index) {
    const Parameter& parameter = network.parameters()[index];
    const Matrix& value = parameter.value;
    tensors.push_back({{"name", network.tensors()[index].name},
                       {"shape", {value.rows().length, value.columns().length}},
                       {"tile", {value.rows().edge, value.columns().edge}},
                       {"moments", parameter.state.size()},
                       {"frozen", parameter.frozen}});
  }
  return tensors;
}

Json TrainingState::describe() {
  return {{"tile_edge", network.rule().edge},
          {"tensors", describe_cuts()},
          {"unreported_score", score_json(*unreported_)},
          {"best_epoch", best.epoch},
          {"best_loss", best.loss}};
}

void TrainingState::restore(const CheckpointReader& file, const Json& description) {
  const Json& tensors = description.at("tensors");
  for (size_t index = 0; index < std::min(tensors.size(), network.parameters().size()); ++index) {
    Parameter& parameter = network.parameters()[index];
    const int64_t moments = file.whole(tensors[index].at("moments"), 0, 2);
    while (std::ssize(parameter.state) < moments) parameter.state.push_back(parameter.value.like());
  }
  if (tensors != describe_cuts()) file.refuse("its tensors are not this model's");
  if (description.at("best_epoch") > 0)
    best.make_room(network, description.at("best_epoch"), description.at("best_loss"));

  uint64_t offset = 0;
  for (const Saved& saved : matrices()) {
    saved.matrix->for_each_tile([&](TileIndex at) {
      saved.matrix->set_source(at, [&file, offset](Bytes out) { file.read(offset, out); });
      offset += saved.matrix->elements(at) * sizeof(float);
    });
  }
}

}  // namespace spillway

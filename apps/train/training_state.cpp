#include "apps/train/training_state.h"

#include "apps/train/history.h"

namespace spillway {
namespace {

size_t floats_in(const Matrix& matrix, TileIndex at) { return matrix.extent(at).rows * matrix.extent(at).columns; }

}  // namespace

std::vector<Matrix*> TrainingState::matrices() {
  std::vector<Matrix*> all;
  for (Parameter& parameter : network.parameters()) {
    all.push_back(&parameter.value);
    for (Matrix& state : parameter.state) all.push_back(&state);
  }
  for (auto& [parameter, copy] : best.copies) all.push_back(&copy);
  return all;
}

void TrainingState::submit_numbers(Turnstile& order, const Snapshot::Sink& sink,
                                   const std::function<void(const Score&)>& check_score,
                                   const std::function<void()>& on_non_finite) {
  unreported_ = std::make_shared<Score>();
  tally.peek([kept = unreported_, check_score](const Score& score) { check_score(*kept = score); });
  for (const Matrix* matrix : matrices()) {
    const bool is_weights = std::any_of(network.parameters().begin(), network.parameters().end(),
                                        [&](const Parameter& parameter) { return &parameter.value == matrix; });
    matrix->for_each_tile([&](TileIndex at) {
      const auto write = [=, count = floats_in(*matrix, at)](View<const float> tile, View<std::byte> /*turn*/) {
        if (is_weights &&
            first_non_finite(ElementType::f32, reinterpret_cast<const std::byte*>(tile.data), count) < count)
          on_non_finite();
        sink(std::as_bytes(std::span(tile.data, count)));
      };
      network.queue().on_host("checkpoint", write, matrix->read(at), order.turn());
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
    while (parameter.state.size() < tensors[index].at("moments")) parameter.state.push_back(parameter.value.like());
  }
  if (tensors != describe_cuts()) file.refuse("its tensors are not this model's");
  if (description.at("best_epoch") > 0)
    best.make_room(network, description.at("best_epoch"), description.at("best_loss"));

  uint64_t offset = 0;
  for (Matrix* matrix : matrices()) {
    matrix->for_each_tile([&](TileIndex at) {
      matrix->set_source(at, [&file, offset](Bytes out) { file.read(offset, out); });
      offset += floats_in(*matrix, at) * sizeof(float);
    });
  }
}

}  // namespace spillway

#include "apps/jobs/train/training_state.h"

#include "apps/jobs/train/inference.h"
#include "apps/jobs/train/weights_file.h"
#include "engine/core/lists.h"
#include "engine/schedule/collectives.h"

#include <fmt/format.h>

namespace spillway::jobs {
namespace {

/// Reads floats in C order from a matrix that a checkpoint holds tile by tile, from `start` on.
void read_across_tiles(const CheckpointReader& file, uint64_t start, tiles::Tiling rows, tiles::Tiling columns,
                       int64_t first, Bytes out) {
  while (!out.empty()) {
    const int64_t row = first / columns.length;
    const int64_t column = first % columns.length;
    const Range band = rows[row / rows.edge];
    const Range part = columns[column / columns.edge];
    const int64_t place =
        band.first * columns.length + band.count * part.first + (row - band.first) * part.count + column - part.first;
    const size_t count = std::min<size_t>(part.end() - column, out.size() / sizeof(float));
    file.read(start + place * sizeof(float), out.first(count * sizeof(float)));
    out = out.subspan(count * sizeof(float));
    first += static_cast<int64_t>(count);
  }
}

}  // namespace

TrainingState::TrainingState(schedule::TaskQueue& queue, const ModelCard& card, nn::TileRule rule,
                             const WeightSources& sources, const std::vector<float>& weights_of_classes)
    : network(queue, card, rule),
      tally(queue),
      scores(tally_of_scores(queue, card)),
      checkpoint_order(queue),
      sources_(sources) {
  if (const ConstBytes bytes = std::as_bytes(std::span(weights_of_classes)); !bytes.empty())
    class_weights = {queue, bytes.size(), [bytes](Bytes out) { std::ranges::copy(bytes, out.begin()); }};
}

catalog::WeightFiles::Tensors TrainingState::weights_in(const std::shared_ptr<const CheckpointReader>& file,
                                                        const std::string& path) {
  constexpr int64_t kLongest = int64_t{1} << 40;
  const io::Json& state = file->description().at("state");
  catalog::WeightFiles::Tensors tensors;
  uint64_t start = 0;
  for (size_t index = 0; index < state.at("tensors").size(); ++index) {
    const io::Json& entry = state["tensors"].at(index);
    if (entry.value("left_out", false)) continue;
    const auto cut = [&](size_t axis) {
      return tiles::Tiling{file->whole(entry.at("shape").at(axis), 1, kLongest),
                           file->whole(entry.at("tile").at(axis), 1, kLongest)};
    };
    const std::string name = entry.at("name");
    const io::ArrayInfo info{fmt::format("{}:{}", path, name), state.at("model").at("shapes").at(index).get<Shape>(),
                             ElementType::f32};
    io::require_possible_shape(info);
    const tiles::Tiling rows = cut(0);
    const tiles::Tiling columns = cut(1);
    if (const int64_t count = element_count(info.shape);
        count % rows.length != 0 || count / rows.length != columns.length)
      file->refuse_damaged("its tensors are not its model's");
    const auto read = [file, start, rows, columns](uint64_t offset, Bytes out) {
      read_across_tiles(*file, start, rows, columns, static_cast<int64_t>(offset / sizeof(float)), out);
    };
    tensors[name] = [tensor = catalog::StoredTensor{path, info, read}] { return tensor; };
    start += (1 + file->whole(entry.at("moments"), 0, 2)) * info.bytes();
  }
  return tensors;
}

std::vector<TrainingState::Saved> TrainingState::matrices(const std::function<bool(size_t)>& left_out) {
  std::vector<Saved> all;
  for (size_t index = 0; index < network.tensors().size(); ++index) {
    if (left_out(index)) continue;
    nn::Parameter& parameter = network.parameters()[index];
    all.push_back({&parameter.value, true, nullptr, !parameter.frozen});
    for (tiles::Matrix& state : parameter.state) all.push_back({&state, false, &parameter});
  }
  for (auto& [parameter, copy] : best.copies) all.push_back({&copy, false, nullptr, false});
  return all;
}

/// The file's checksum fixes the order of writing, from the first layer to the last, but a step updates the last layer
/// first. So the copies begin at the end, and the tiles without one are written soonest and updated latest.
std::vector<tiles::Matrix> TrainingState::copy_last_tiles(const std::vector<Saved>& all, size_t room) const {
  schedule::TaskQueue& queue = network.queue();
  std::vector<tiles::Matrix> copies = collect(all, [](const Saved& saved) { return saved.matrix->like(); });
  for (size_t index = all.size(); index-- > 0 && queue.rank().leads();) {
    const Saved& saved = all[index];
    saved.matrix->for_each_tile([&](tiles::TileIndex at) {
      const int64_t count = saved.matrix->elements(at);
      const size_t bytes = round_up(count * sizeof(float), kPageBytes);
      if (!saved.is_trained || saved.holder(at) != Rank::kLeader || bytes > room) return;
      room -= bytes;
      const auto copy = [count](device::View<const float> from, device::View<float> to) {
        std::copy_n(from.data, count, to.data);
      };
      queue.on_host("copy for checkpoint", copy, saved.matrix->read(at), copies[index].overwrite(at));
    });
  }
  return copies;
}

void TrainingState::submit_numbers(schedule::Turnstile& order, const Snapshot::Sink& sink, size_t room_for_copies,
                                   const std::function<void()>& on_non_finite) {
  schedule::TaskQueue& queue = network.queue();
  const std::vector<Saved> all = matrices(std::bind_front(&TrainingState::is_left_out, this));
  const std::vector<tiles::Matrix> copies = copy_last_tiles(all, room_for_copies);
  for (size_t index = 0; index < all.size(); ++index) {
    const Saved& saved = all[index];
    saved.matrix->for_each_tile([&](tiles::TileIndex at) {
      const auto count = static_cast<size_t>(saved.matrix->elements(at));
      const auto write = [=, is_weights = saved.is_weights](device::View<const float> tile,
                                                            device::View<std::byte> /*turn*/) {
        if (is_weights &&
            first_non_finite(ElementType::f32, reinterpret_cast<const std::byte*>(tile.data), count) < count)
          on_non_finite();
        sink(std::as_bytes(std::span(tile.data, count)));
      };
      schedule::bring_to_leader<float>(
          queue, "checkpoint", saved.holder(at), saved.matrix->elements(at),
          [&] { return (copies[index].has(at) ? copies[index] : *saved.matrix).read(at); },
          [&](schedule::Operand<const float> tile) { queue.on_host("checkpoint", write, tile, order.turn()); });
    });
  }
}

io::Json TrainingState::describe_cut(size_t index, bool left_out) {
  const nn::Parameter& parameter = network.parameters()[index];
  const tiles::Matrix& value = parameter.value;
  io::Json cut{{"name", network.tensors()[index].name},
               {"shape", {value.rows().length, value.columns().length}},
               {"tile", {value.rows().edge, value.columns().edge}},
               {"moments", parameter.state.size()},
               {"frozen", parameter.frozen}};
  if (left_out) cut["left_out"] = true;
  return cut;
}

Snapshot::Description TrainingState::describe(const std::function<void(const nn::Score&)>& check_score) {
  const auto unreported = std::make_shared<nn::Score>();
  tally.peek([unreported, check_score](const nn::Score& score) { check_score(*unreported = score); });
  io::Json tensors = io::Json::array();
  for (size_t index = 0; index < network.tensors().size(); ++index)
    tensors.push_back(describe_cut(index, is_left_out(index)));
  const auto give = [unreported, tensors, edge = network.rule().edge, epoch = best.epoch, loss = best.loss] {
    return io::Json{{"tile_edge", edge},
                    {"tensors", tensors},
                    {"unreported_score", score_json(*unreported)},
                    {"best_epoch", epoch},
                    {"best_loss", loss}};
  };
  return {{tally.turn().access(), scores.turn().access()}, give};
}

void TrainingState::restore(const CheckpointReader& file, const io::Json& description) {
  const io::Json& tensors = description.at("tensors");
  const auto was_left_out = [&](size_t index) { return is_left_out(index) && tensors[index].value("left_out", false); };
  if (tensors.size() != network.tensors().size()) file.refuse_damaged("its tensors are not this model's");
  for (size_t index = 0; index < tensors.size(); ++index) {
    nn::Parameter& parameter = network.parameters()[index];
    const int64_t moments = file.whole(tensors[index].at("moments"), 0, 2);
    while (std::ssize(parameter.state) < moments) parameter.state.push_back(parameter.value.like());
    if (tensors[index] != describe_cut(index, was_left_out(index)))
      file.refuse_damaged("its tensors are not this model's");
  }
  if (description.at("best_epoch") > 0)
    best.make_room(network, description.at("best_epoch"), description.at("best_loss"));

  uint64_t offset = 0;
  for (const Saved& saved : matrices(was_left_out)) {
    saved.matrix->for_each_tile([&](tiles::TileIndex at) {
      saved.matrix->set_source(at, [&file, offset](Bytes out) { file.read(offset, out); });
      offset += saved.matrix->elements(at) * sizeof(float);
    });
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (is_left_out(index)) load_tensor(sources_[index].value(), network.parameters()[index]);
  }
}

}  // namespace spillway::jobs

#include "apps/jobs/train/weights_file.h"

#include <utility>

#include "datasets/formats/safetensors/safetensors.h"
#include "engine/core/box.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/memory/progress_meter.h"
#include "engine/nn/dense/low_rank.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::jobs {
namespace {

/// Where a tile lies in a stored tensor.
struct StoredTile {
  int64_t stride;
  Range rows;
  Range columns;

  StoredTile(const tiles::Matrix& matrix, tiles::TileIndex at)
      : stride(matrix.columns().length), rows(matrix.rows()[at.row]), columns(matrix.columns()[at.column]) {}

  /// Calls `visitor(first_of_the_tensor, elements_of_the_tile)` for each unbroken run.
  template <class Visitor>
  void for_each_run(Visitor visitor) const {
    int64_t done = 0;
    spillway::for_each_run({rows, columns}, {stride, 1}, [&](int64_t first, int64_t count) {
      visitor(first, Range{std::exchange(done, done + count), count});
    });
  }
};

bool all_finite(ElementType type, ConstBytes numbers) {
  const size_t count = numbers.size() / size_of(type);
  return first_non_finite(type, numbers.data(), count) == count;
}

void require_finite_weights(const std::string& label, ElementType type, ConstBytes numbers) {
  if (!all_finite(type, numbers)) refuse(label + " holds NaN or an infinity; use weights from before that happened");
}

/// The change to a tensor that is to be merged into it, if there is one.
std::optional<nn::LowRank> change_to(Network& network, size_t index) {
  const std::vector<models::TensorSpec>& tensors = network.tensors();
  size_t down = index + 1;
  while (down < tensors.size() && tensors[down].layer() == tensors[index].layer()) ++down;
  if (!tensors[index].layout || down == tensors.size() || !tensors[down].is_of_adapter) return std::nullopt;
  return nn::LowRank{network.parameters()[down], network.parameters()[down + 1],
                     network.card().adapted()->lora().scale()};
}

/// What the tasks of one call of `save_weights` share.
struct MeteredSaving : Saving {
  std::shared_ptr<memory::ProgressMeter> meter;
};

template <class Stored>
void submit_write(schedule::TaskQueue& queue, schedule::Operand<const Stored> numbers, StoredTile tile, uint64_t start,
                  const MeteredSaving& saving) {
  const auto write = [tile, start, saving](device::View<const Stored> weights) {
    tile.for_each_run([&](int64_t first, Range run) {
      const ConstBytes bytes = std::as_bytes(std::span(weights.data + run.first, run.count));
      if (!all_finite(saving.type, bytes)) saving.on_non_finite();
      if (saving.file) saving.file->write(start + first * sizeof(Stored), bytes);
    });
    saving.meter->advance(tile.rows.count * tile.columns.count * static_cast<int64_t>(sizeof(Stored)));
  };
  queue.on_host("save weights", write, numbers);
}

void save_tensor(Network& network, size_t index, uint64_t start, const MeteredSaving& saving) {
  nn::Parameter& parameter = network.parameters()[index];
  tiles::Matrix& matrix = parameter.value;
  const std::optional<nn::LowRank> change = change_to(network, index);
  matrix.for_each_tile([&](tiles::TileIndex at) {
    std::optional<tiles::Matrix> made;
    const auto floats = [&] { return made ? made->read({0, 0}) : matrix.read(at); };
    const device::Extent extent = matrix.extent(at);
    if (parameter.stored) made = parameter.stored->unpack(at, tiles::Storage::dense);
    if (change)
      made = nn::merge_low_rank(*change, network.tensors()[index].layout == nn::WeightLayout::row_per_input, at, extent,
                                floats());
    if (saving.type == ElementType::f32) {
      submit_write(network.queue(), floats(), {matrix, at}, start, saving);
    } else {
      const schedule::Tile packed(network.queue(), matrix.elements(at) * sizeof(BrainFloat));
      const schedule::Operand<float> narrow{packed.id(), schedule::Mode::overwrite, extent.columns, 0, true};
      tiles::submit_kernel<tiles::Copy>(network.queue(), extent, device::NoSettings(), floats(), narrow);
      submit_write(network.queue(), packed.read<BrainFloat>(), {matrix, at}, start, saving);
    }
    matrix.release(at);
  });
  parameter.stored.reset();
}

void draw_tensor(models::Initializer start, RandomStream random, tiles::Matrix& matrix) {
  if (start.kind == models::Initializer::Kind::uniform) return tiles::fill_uniform(matrix, random, start.amount);
  if (start.kind == models::Initializer::Kind::normal) return tiles::fill_normal(matrix, random, start.amount);
  matrix.for_each_tile([&](tiles::TileIndex at) { fill(matrix, at, start.amount); });
}

}  // namespace

void load_tensor(const catalog::StoredTensor& tensor, nn::Parameter& parameter) {
  tiles::Matrix& matrix = parameter.value;
  const tiles::StoredMatrix::Place place{tensor.file, tensor.offset, tensor.info.type};
  if (parameter.frozen && tensor.info.shape.size() == 2 && tiles::StoredMatrix::can_hold(place)) {
    parameter.stored.emplace(matrix.queue(), matrix.rows(), matrix.columns(), place,
                             std::bind_front(require_finite_weights, tensor.info.label, place.type));
    return;
  }
  const auto shared = std::make_shared<const catalog::StoredTensor>(tensor);
  matrix.for_each_tile([&](tiles::TileIndex at) {
    matrix.set_source(at, [shared, tile = StoredTile(matrix, at)](Bytes out) {
      tile.for_each_run([&](int64_t first, Range run) {
        shared->read_floats(first, {reinterpret_cast<float*>(out.data()) + run.first, static_cast<size_t>(run.count)});
      });
      require_finite_weights(shared->info.label, ElementType::f32, out);
    });
  });
}

void start_weights(Network& network, const WeightSources& sources, RandomStream random) {
  for (size_t index = 0; index < network.tensors().size(); ++index) {
    nn::Parameter& parameter = network.parameters()[index];
    if (const std::optional<catalog::StoredTensor> source = sources.empty() ? std::nullopt : sources[index]) {
      load_tensor(*source, parameter);
    } else {
      draw_tensor(network.tensors()[index].start, random.branch(index), parameter.value);
    }
  }
}

void save_weights(Network& network, const Saving& saving, const memory::Host& host) {
  const bool saves_adapter = network.card().adapted() && !saving.merges;
  std::vector<size_t> saved;
  int64_t bytes = 0;
  std::vector<formats::TensorEntry> entries;
  for (size_t index = 0; index < network.tensors().size(); ++index) {
    const models::TensorSpec& tensor = network.tensors()[index];
    if (tensor.is_of_adapter != saves_adapter) continue;
    const char* const dtype = saving.type == ElementType::f32 ? "F32" : "BF16";
    saved.push_back(index);
    bytes += element_count(tensor.shape) * static_cast<int64_t>(size_of(saving.type));
    entries.push_back({tensor.name, tensor.shape, tensor.role == models::TensorSpec::Role::counter ? "I64" : dtype});
  }
  const std::string header = formats::lay_out_safetensors(entries);
  if (saving.file) saving.file->write(0, std::as_bytes(std::span(header)));

  const MeteredSaving metered{saving,
                              std::make_shared<memory::ProgressMeter>(host, "writing the weights", bytes, "bytes")};
  for (size_t place = 0; place < saved.size(); ++place) {
    if (entries[place].dtype != "I64") {
      save_tensor(network, saved[place], entries[place].offset, metered);
      continue;
    }
    const auto write = [file = saving.file, offset = entries[place].offset](device::View<const float> counter) {
      const auto count = static_cast<int64_t>(*counter.data);
      if (file) file->write(offset, std::as_bytes(std::span(&count, 1)));
    };
    network.queue().on_host("save weights", write, network.parameters()[saved[place]].value.read({0, 0}));
  }
}

}  // namespace spillway::jobs

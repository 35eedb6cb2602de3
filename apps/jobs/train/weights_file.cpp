#include "apps/jobs/train/weights_file.h"

#include <utility>

#include "datasets/formats/safetensors/safetensors.h"
#include "engine/core/box.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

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

bool all_finite(ConstBytes floats) {
  const size_t count = floats.size() / sizeof(float);
  return first_non_finite(ElementType::f32, floats.data(), count) == count;
}

void load_tensor(const catalog::StoredTensor& tensor, tiles::Matrix& matrix) {
  const auto shared = std::make_shared<const catalog::StoredTensor>(tensor);
  matrix.for_each_tile([&](tiles::TileIndex at) {
    matrix.set_source(at, [shared, tile = StoredTile(matrix, at)](Bytes out) {
      tile.for_each_run([&](int64_t first, Range run) {
        shared->read_floats(first, {reinterpret_cast<float*>(out.data()) + run.first, static_cast<size_t>(run.count)});
      });
      if (!all_finite(out))
        refuse(shared->info.label + " holds NaN or an infinity; use weights from before that happened");
    });
  });
}

void draw_tensor(models::Initializer start, RandomStream random, tiles::Matrix& matrix) {
  if (start.kind == models::Initializer::Kind::uniform) return tiles::fill_uniform(matrix, random, start.amount);
  if (start.kind == models::Initializer::Kind::normal) return tiles::fill_normal(matrix, random, start.amount);
  matrix.for_each_tile([&](tiles::TileIndex at) { fill(matrix, at, start.amount); });
}

}  // namespace

void start_weights(Network& network, const WeightSources& sources, RandomStream random) {
  for (size_t index = 0; index < network.tensors().size(); ++index) {
    tiles::Matrix& matrix = network.parameters()[index].value;
    if (const std::optional<catalog::StoredTensor> source = sources.empty() ? std::nullopt : sources[index]) {
      load_tensor(*source, matrix);
    } else {
      draw_tensor(network.tensors()[index].start, random.branch(index), matrix);
    }
  }
}

void save_weights(Network& network, sys::File* file, const std::function<void()>& on_non_finite) {
  auto tensors = collect(network.tensors(), [&](const models::TensorSpec& tensor) {
    return formats::TensorEntry{tensor.name, tensor.shape,
                                tensor.role == models::TensorSpec::Role::counter ? "I64" : "F32"};
  });
  const std::string header = formats::lay_out_safetensors(tensors);
  if (file) file->write(0, std::as_bytes(std::span(header)));

  for (size_t index = 0; index < tensors.size(); ++index) {
    tiles::Matrix& matrix = network.parameters()[index].value;
    if (tensors[index].dtype == "I64") {
      const auto write = [file, offset = tensors[index].offset](device::View<const float> counter) {
        const auto count = static_cast<int64_t>(*counter.data);
        if (file) file->write(offset, std::as_bytes(std::span(&count, 1)));
      };
      network.queue().on_host("save weights", write, matrix.read({0, 0}));
      continue;
    }
    matrix.for_each_tile([&](tiles::TileIndex at) {
      const auto write = [file, tile = StoredTile(matrix, at), start = tensors[index].offset,
                          on_non_finite](device::View<const float> weights) {
        tile.for_each_run([&](int64_t first, Range run) {
          const ConstBytes bytes = std::as_bytes(std::span(weights.data + run.first, run.count));
          if (!all_finite(bytes)) on_non_finite();
          if (file) file->write(start + first * sizeof(float), bytes);
        });
      };
      network.queue().on_host("save weights", write, matrix.read(at));
      matrix.release(at);
    });
  }
}

}  // namespace spillway::jobs

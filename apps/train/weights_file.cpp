#include "apps/train/weights_file.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "engine/core/box.h"

namespace spillway {
namespace {

/// Where a tile lies in a stored tensor.
struct StoredTile {
  uint64_t tensor_offset;
  size_t element_bytes;
  int64_t stride;
  Range rows;
  Range columns;

  StoredTile(const Matrix& matrix, TileIndex at, uint64_t offset, ElementType type)
      : tensor_offset(offset),
        element_bytes(size_of(type)),
        stride(matrix.columns().length),
        rows(matrix.rows()[at.row]),
        columns(matrix.columns()[at.column]) {}

  /// Calls `visitor(file_offset, elements_of_the_tile)` for each unbroken run.
  template <class Visitor>
  void for_each_run(Visitor visitor) const {
    int64_t done = 0;
    spillway::for_each_run({rows, columns}, {stride, 1}, [&](int64_t offset, int64_t count) {
      visitor(tensor_offset + offset * element_bytes, Range{std::exchange(done, done + count), count});
    });
  }
};

void read_as_floats(const File& file, uint64_t offset, ElementType type, std::span<float> out) {
  if (type == ElementType::f32) return file.read_through(offset, std::as_writable_bytes(out));
  constexpr size_t kPiece = 2048;
  std::array<std::byte, kPiece * sizeof(double)> stored{};
  std::array<double, kPiece> values{};
  for (size_t done = 0; done < out.size(); done += kPiece) {
    const size_t count = std::min(kPiece, out.size() - done);
    file.read_through(offset + done * size_of(type), Bytes(stored).first(count * size_of(type)));
    to_doubles(type, stored.data(), count, values.data());
    std::copy_n(values.begin(), count, &out[done]);
  }
}

bool all_finite(ConstBytes floats) {
  const size_t count = floats.size() / sizeof(float);
  return first_non_finite(ElementType::f32, floats.data(), count) == count;
}

void load_tensor(const StoredTensor& tensor, Matrix& matrix) {
  const auto shared = std::make_shared<const StoredTensor>(tensor);
  matrix.for_each_tile([&](TileIndex at) {
    matrix.set_source(at, [shared, tile = StoredTile(matrix, at, tensor.offset, tensor.info.type)](Bytes out) {
      tile.for_each_run([&](uint64_t offset, Range run) {
        read_as_floats(*shared->file, offset, shared->info.type,
                       {reinterpret_cast<float*>(out.data()) + run.first, static_cast<size_t>(run.count)});
      });
      if (!all_finite(out))
        throw InputError(shared->info.label + " holds NaN or an infinity; use weights from before that happened");
    });
  });
}

void draw_tensor(Start start, RandomStream random, Matrix& matrix) {
  if (start.kind == Start::Kind::uniform) return fill_uniform(matrix, random, start.amount);
  if (start.kind == Start::Kind::normal) return fill_normal(matrix, random, start.amount);
  matrix.for_each_tile([&](TileIndex at) { fill(matrix, at, start.amount); });
}

}  // namespace

void start_weights(Network& network, const WeightSources& sources, RandomStream random) {
  for (size_t index = 0; index < network.tensors().size(); ++index) {
    Matrix& matrix = network.parameters()[index].value;
    if (const std::optional<StoredTensor> source = sources.empty() ? std::nullopt : sources[index]) {
      load_tensor(*source, matrix);
    } else {
      draw_tensor(network.tensors()[index].start, random.branch(index), matrix);
    }
  }
}

void save_weights(Network& network, File* file, const std::function<void()>& on_non_finite) {
  std::vector<TensorEntry> tensors;
  for (const TensorSpec& tensor : network.tensors())
    tensors.push_back({tensor.name, tensor.shape, tensor.role == TensorSpec::Role::counter ? "I64" : "F32"});
  const std::string header = lay_out_safetensors(tensors);
  if (file) file->write(0, std::as_bytes(std::span(header)));

  for (size_t index = 0; index < tensors.size(); ++index) {
    Matrix& matrix = network.parameters()[index].value;
    if (tensors[index].dtype == "I64") {
      const auto write = [file, offset = tensors[index].offset](View<const float> counter) {
        const auto count = static_cast<int64_t>(*counter.data);
        if (file) file->write(offset, std::as_bytes(std::span(&count, 1)));
      };
      network.queue().on_host("save weights", write, matrix.read({0, 0}));
      continue;
    }
    matrix.for_each_tile([&](TileIndex at) {
      const StoredTile tile(matrix, at, tensors[index].offset, ElementType::f32);
      const auto write = [file, tile, on_non_finite](View<const float> weights) {
        tile.for_each_run([&](uint64_t offset, Range run) {
          const ConstBytes bytes = std::as_bytes(std::span(weights.data + run.first, run.count));
          if (!all_finite(bytes)) on_non_finite();
          if (file) file->write(offset, bytes);
        });
      };
      network.queue().on_host("save weights", write, matrix.read(at));
      matrix.release(at);
    });
  }
}

}  // namespace spillway

#include "datasets/formats/hdf5_dataset.h"

#include <cstring>

#include "datasets/formats/hdf5_filters.h"
#include "datasets/formats/lanes.h"
#include "engine/core/units.h"

namespace spillway::hdf5 {
namespace {

using Coordinates = std::vector<hsize_t>;

/// A part of the array.
struct Block {
  Coordinates start;
  Coordinates count;
};

/// A C-order buffer that holds a block.
struct BlockBuffer {
  std::byte* data;
  const Block& block;
};

/// Copies `part`, from axis `axis` inwards. Axes from `dense` on are whole on both sides, and copied as one run.
void copy_part(const Block& part, BlockBuffer from, BlockBuffer to, size_t element_bytes, size_t dense,
               size_t axis = 0) {
  size_t from_step = element_bytes;
  size_t to_step = element_bytes;
  for (size_t inner = axis + 1; inner < part.count.size(); ++inner) {
    from_step *= from.block.count[inner];
    to_step *= to.block.count[inner];
  }
  from.data += (part.start[axis] - from.block.start[axis]) * from_step;
  to.data += (part.start[axis] - to.block.start[axis]) * to_step;
  if (axis + 1 >= dense) {
    std::memcpy(to.data, from.data, part.count[axis] * to_step);
    return;
  }
  for (hsize_t i = 0; i < part.count[axis]; ++i) {
    copy_part(part, {from.data + i * from_step, from.block}, {to.data + i * to_step, to.block}, element_bytes, dense,
              axis + 1);
  }
}

class DatasetReader final : public StoredArray {
 public:
  explicit DatasetReader(Dataset dataset)
      : StoredArray(dataset.info, {.granule_rows = dataset.chunk.empty() ? 1 : dataset.chunk.front()}),
        dataset_(std::move(dataset)),
        element_bytes_(size_of(info().type)),
        chunk_bytes_(dataset_.chunk.empty() ? 0 : element_count(dataset_.chunk) * element_bytes_) {
    notes.chunk = dataset_.chunk;
    notes.compression = dataset_.filter_names;
  }

  /// Two buffers, each with room for a chunk that grew when it was compressed. Where the library decodes, they
  /// stand for its own.
  size_t box_workspace_bytes(int64_t /*elements*/) const override {
    return 2 * round_up(chunk_bytes_ + chunk_bytes_ / 128 + 64, kPageBytes);
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    Block band;
    for (const Range& range : box) {
      band.start.push_back(range.first);
      band.count.push_back(range.count);
    }
    if (dataset_.decode_here) {
      read_chunks({out.data(), band}, workspace);
    } else {
      ask_library(band, {out.data(), band});
    }
    if (dataset_.big_endian) swap_bytes(out, element_bytes_);
  }

 private:
  void read_chunks(BlockBuffer out, Bytes workspace) {
    const Coordinates edges(dataset_.chunk.begin(), dataset_.chunk.end());
    Block grid = out.block;  // In chunks.
    int64_t chunks = 1;
    for (size_t axis = 0; axis < edges.size(); ++axis) {
      grid.start[axis] = out.block.start[axis] / edges[axis];
      grid.count[axis] = ceil_div(out.block.start[axis] + out.block.count[axis], edges[axis]) - grid.start[axis];
      chunks *= static_cast<int64_t>(grid.count[axis]);
    }
    for_each_in_lanes(chunks, workspace, workspace_bytes(0), [&](hsize_t number, Bytes buffers) {
      Block chunk{grid.start, edges};
      for (size_t axis = edges.size(); axis-- > 0; number /= grid.count[axis]) {
        chunk.start[axis] = (grid.start[axis] + number % grid.count[axis]) * edges[axis];
      }
      read_chunk(chunk, out, buffers);
    });
  }

  void read_chunk(const Block& chunk, BlockBuffer out, Bytes buffers) {
    Block part = chunk;
    size_t dense = 0;
    for (size_t axis = 0; axis < part.start.size(); ++axis) {
      part.start[axis] = std::max(chunk.start[axis], out.block.start[axis]);
      part.count[axis] =
          std::min(chunk.start[axis] + chunk.count[axis], out.block.start[axis] + out.block.count[axis]) -
          part.start[axis];
      if (part.count[axis] != chunk.count[axis] || part.count[axis] != out.block.count[axis]) dense = axis + 1;
    }
    const size_t half = buffers.size() / 2;
    std::optional<Bytes> decoded;
    if (const std::optional<StoredChunk> stored = fetch(chunk.start, buffers.first(half))) {
      decoded = undo_filters(dataset_.filters, *stored, buffers.subspan(half), element_bytes_);
    }
    // The library knows the fill value of a chunk that was never written, and what is wrong with a corrupt one.
    if (!decoded || decoded->size() != chunk_bytes_) return ask_library(part, out);
    copy_part(part, {decoded->data(), chunk}, out, element_bytes_, dense);
  }

  std::optional<StoredChunk> fetch(const Coordinates& start, Bytes buffer) {
    const auto held = lock();
    hsize_t bytes = 0;
    if (H5Dget_chunk_storage_size(*dataset_.id, start.data(), &bytes) < 0 || bytes == 0 || bytes > buffer.size()) {
      return std::nullopt;
    }
    StoredChunk stored{buffer, bytes, 0};
#if H5_VERSION_GE(2, 0, 0)
    size_t room = buffer.size();
    const herr_t status =
        H5Dread_chunk2(*dataset_.id, H5P_DEFAULT, start.data(), &stored.skipped, buffer.data(), &room);
#else
    const herr_t status = H5Dread_chunk(*dataset_.id, H5P_DEFAULT, start.data(), &stored.skipped, buffer.data());
#endif
    dataset_.file->count_cached_read(bytes);
    return status < 0 ? std::nullopt : std::optional(stored);
  }

  void ask_library(const Block& part, BlockBuffer out) {
    const auto held = lock();
    const Handle in_file(H5Dget_space(*dataset_.id));
    const Handle in_memory(H5Screate_simple(static_cast<int>(part.count.size()), out.block.count.data(), nullptr));
    size_t bytes = element_bytes_;
    if (!part.count.empty()) {
      Coordinates start = part.start;
      for (size_t axis = 0; axis < start.size(); ++axis) start[axis] -= out.block.start[axis];
      H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, part.start.data(), nullptr, part.count.data(), nullptr);
      H5Sselect_hyperslab(*in_memory, H5S_SELECT_SET, start.data(), nullptr, part.count.data(), nullptr);
      bytes *= H5Sget_select_npoints(*in_file);
    }
    const herr_t status = H5Dread(*dataset_.id, *dataset_.memory_type, *in_memory, *in_file, H5P_DEFAULT, out.data);
    dataset_.file->count_cached_read(bytes);
    if (status < 0) refuse_damaged(info().label, "a chunk is corrupt (" + last_error() + ")");
  }

  Dataset dataset_;
  size_t element_bytes_;
  size_t chunk_bytes_;
};

}  // namespace

std::shared_ptr<StoredArray> read_with_library(Dataset dataset) {
  return std::make_shared<DatasetReader>(std::move(dataset));
}

}  // namespace spillway::hdf5

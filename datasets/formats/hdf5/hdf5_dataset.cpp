#include "datasets/formats/hdf5/hdf5_dataset.h"

#include <cstring>

#include "datasets/formats/hdf5/hdf5_filters.h"
#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/io/lanes.h"
#include "engine/core/units.h"

namespace spillway::formats::hdf5 {
namespace {

/// A C-order buffer that holds a box.
struct BoxBuffer {
  std::byte* data;
  const Box& box;
};

/// Copies `part`, from axis `axis` inwards. Axes from `dense` on are whole on both sides, and copied as one run.
void copy_part(const Box& part, BoxBuffer from, BoxBuffer to, size_t element_bytes, size_t dense, size_t axis = 0) {
  size_t from_step = element_bytes;
  size_t to_step = element_bytes;
  for (size_t inner = axis + 1; inner < part.size(); ++inner) {
    from_step *= from.box[inner].count;
    to_step *= to.box[inner].count;
  }
  from.data += (part[axis].first - from.box[axis].first) * from_step;
  to.data += (part[axis].first - to.box[axis].first) * to_step;
  if (axis + 1 >= dense) {
    std::memcpy(to.data, from.data, part[axis].count * to_step);
    return;
  }
  for (int64_t i = 0; i < part[axis].count; ++i) {
    copy_part(part, {from.data + i * from_step, from.box}, {to.data + i * to_step, to.box}, element_bytes, dense,
              axis + 1);
  }
}

class DatasetReader final : public labels::StoredArray {
 public:
  explicit DatasetReader(Dataset dataset)
      : labels::StoredArray(dataset.info, {.granule_rows = dataset.chunk.empty() ? 1 : dataset.chunk.front()}),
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
    if (dataset_.decode_here) {
      read_chunks({out.data(), box}, workspace);
    } else {
      ask_library(box, {out.data(), box});
    }
    if (dataset_.big_endian) io::swap_bytes(out, element_bytes_);
  }

 private:
  void read_chunks(BoxBuffer out, Bytes workspace) {
    const Shape& edges = dataset_.chunk;
    Box grid = out.box;  // In chunks.
    for (size_t axis = 0; axis < edges.size(); ++axis) {
      const int64_t first = out.box[axis].first / edges[axis];
      grid[axis] = {first, ceil_div(out.box[axis].end(), edges[axis]) - first};
    }
    io::for_each_in_lanes(element_count(shape_of(grid)), workspace, workspace_bytes(0),
                          [&](int64_t number, Bytes buffers) {
                            Box chunk(edges.size());
                            for (size_t axis = edges.size(); axis-- > 0; number /= grid[axis].count)
                              chunk[axis] = {(grid[axis].first + number % grid[axis].count) * edges[axis], edges[axis]};
                            read_chunk(chunk, out, buffers);
                          });
  }

  void read_chunk(const Box& chunk, BoxBuffer out, Bytes buffers) {
    Box part = chunk;
    size_t dense = 0;
    for (size_t axis = 0; axis < part.size(); ++axis) {
      part[axis] = chunk[axis].overlap(out.box[axis]);
      if (part[axis].count != chunk[axis].count || part[axis].count != out.box[axis].count) dense = axis + 1;
    }
    const size_t half = buffers.size() / 2;
    std::optional<Bytes> decoded;
    if (const std::optional<StoredChunk> stored = fetch(Hyperslab<hsize_t>(chunk).starts, buffers.first(half))) {
      decoded = undo_filters(dataset_.filters, *stored, buffers.subspan(half), element_bytes_);
    }
    // The library knows the fill value of a chunk that was never written, and what is wrong with a corrupt one.
    if (!decoded || decoded->size() != chunk_bytes_) return ask_library(part, out);
    copy_part(part, {decoded->data(), chunk}, out, element_bytes_, dense);
  }

  std::optional<StoredChunk> fetch(const std::vector<hsize_t>& start, Bytes buffer) {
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

  void ask_library(const Box& part, BoxBuffer out) {
    const auto held = lock();
    const auto [starts, counts] = Hyperslab<hsize_t>(part);
    auto [places, lengths] = Hyperslab<hsize_t>(out.box);
    const Handle in_file(H5Scopy(*dataset_.space));
    const Handle in_memory(H5Screate_simple(static_cast<int>(part.size()), lengths.data(), nullptr));
    if (!part.empty()) {
      for (size_t axis = 0; axis < part.size(); ++axis) places[axis] = starts[axis] - places[axis];
      H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, starts.data(), nullptr, counts.data(), nullptr);
      H5Sselect_hyperslab(*in_memory, H5S_SELECT_SET, places.data(), nullptr, counts.data(), nullptr);
    }
    herr_t status = 0;
    if (dataset_.sources) {
      dataset_.sources->read(*in_file, *in_memory, out.data);
    } else {
      status = H5Dread(*dataset_.id, *dataset_.memory_type, *in_memory, *in_file, H5P_DEFAULT, out.data);
    }
    dataset_.file->count_cached_read(element_count(shape_of(part)) * element_bytes_);
    if (status < 0) io::refuse_damaged(info().label, "a chunk is corrupt (" + last_error() + ")");
  }

  Dataset dataset_;
  size_t element_bytes_;
  size_t chunk_bytes_;
};

}  // namespace

std::shared_ptr<labels::StoredArray> read_with_library(Dataset dataset) {
  return std::make_shared<DatasetReader>(std::move(dataset));
}

}  // namespace spillway::formats::hdf5

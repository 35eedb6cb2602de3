#include "datasets/formats/hdf5/hdf5_dataset.h"

#include "datasets/formats/hdf5/hdf5_filters.h"
#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/io/lanes.h"
#include "datasets/io/strided_reads.h"

namespace spillway::formats::hdf5 {
namespace {

/// A C-order buffer that holds a box.
struct BoxBuffer {
  std::byte* data;
  const Box& box;
};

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
  /// stand for its own. A chunk without filters can be read in parts.
  size_t box_workspace_bytes(int64_t /*elements*/) const override {
    if (is_plain()) return round_up(std::min(chunk_bytes_, kMiB), kPageBytes);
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
  bool is_plain() const { return dataset_.decode_here && dataset_.filters.empty(); }

  void read_chunks(BoxBuffer out, Bytes workspace) {
    const Box grid = cells_under(out.box, dataset_.chunk);
    io::for_each_in_lanes(volume_of(grid), workspace, workspace_bytes(0), [&](int64_t number, Bytes buffers) {
      read_chunk(cell_number(grid, dataset_.chunk, number), out, buffers);
    });
  }

  void read_chunk(const Box& chunk, BoxBuffer out, Bytes buffers) {
    constexpr size_t kCheapToSkip = 32 * kKiB;
    const Box part = overlap_of(chunk, out.box);
    if (is_plain() && (chunk_bytes_ > buffers.size() || chunk_bytes_ > volume_of(part) * element_bytes_ + kCheapToSkip))
      return read_part(chunk, part, out, buffers);
    const size_t first = is_plain() ? buffers.size() : buffers.size() / 2;
    std::optional<Bytes> decoded;
    if (const std::optional<StoredChunk> stored = fetch(Hyperslab<hsize_t>(chunk).starts, buffers.first(first)))
      decoded = undo_filters(dataset_.filters, *stored, buffers.subspan(first), element_bytes_);
    // The library knows the fill value of a chunk that was never written, and what is wrong with a corrupt one.
    if (!decoded || decoded->size() != chunk_bytes_) return ask_library(part, out);
    copy_overlap(decoded->data(), chunk, out.data, out.box, element_bytes_);
  }

  /// The library makes a system call for each run, so it is asked for the short gaps between them too.
  void read_part(const Box& chunk, const Box& part, BoxBuffer out, Bytes buffer) {
    const auto room = static_cast<int64_t>(buffer.size() / element_bytes_);
    Box wide = part;
    int64_t inner = 1;
    for (size_t axis = part.size(); axis-- > 1; inner *= chunk[axis].count) {
      const int64_t gap = (chunk[axis].count - part[axis].count) * inner * static_cast<int64_t>(element_bytes_);
      if (gap > io::kWidestGap || inner * chunk[axis].count > room) break;
      wide[axis] = chunk[axis];
    }
    if (wide == part) return ask_library(part, out);
    for_each_cell(wide, grown_cell(Shape(part.size(), 1), dataset_.chunk, room), [&](const Box& run) {
      ask_library(overlap_of(run, whole_box(info().shape)), {buffer.data(), run});
      copy_overlap(buffer.data(), run, out.data, out.box, element_bytes_);
    });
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
    dataset_.file->count_cached_read(volume_of(part) * element_bytes_);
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

#include "apps/jobs/compute/staged_copy.h"

#include "datasets/io/strided_reads.h"
#include "engine/memory/set_up_pass.h"

namespace spillway::jobs {
namespace {

constexpr size_t kLeastSlabOfStream = 16 * kKiB;
constexpr size_t kGoodSlab = 2 * kMiB;
constexpr size_t kGoodPiece = 128 * kKiB;
constexpr int64_t kLeastPieceElements = 4096;

}  // namespace

StagedCopy::StagedCopy(labels::StoredArray& array, const ReadSurvey& survey, size_t room)
    : array_(array),
      survey_(survey),
      element_bytes_(size_of(array.info().type)),
      slab_(survey.least_block()),
      piece_(grown_cell(shape_of(survey.main_read()), array.info().shape, kLeastPieceElements)) {
  const bool is_stream = !array.costs().seekable;
  if (is_stream) slab_.assign(slab_.size(), 1);
  // A larger slab would bring chunks that nothing reads.
  if (!survey.is_dense()) return;
  while (const std::optional<size_t> axis = axis_to_grow()) {
    Shape larger = slab_;
    larger[*axis] *= 2;
    if (ram_for(larger) > room && !(is_stream && bytes_of(larger) <= kLeastSlabOfStream)) break;
    slab_ = std::move(larger);
  }
}

size_t StagedCopy::bytes_of(const Shape& slab) const {
  return round_up(survey_.most_elements_in(slab) * element_bytes_, kPageBytes);
}

/// The workspace for reading a slab afterwards takes its pieces.
size_t StagedCopy::ram_for(const Shape& slab) const {
  return bytes_of(slab) + std::max(bytes_of(slab), array_.box_workspace_bytes(survey_.most_elements_in(slab)));
}

int64_t StagedCopy::piece_elements() const {
  int64_t elements = 1;
  for (size_t axis = 0; axis < slab_.size(); ++axis) elements *= std::min(slab_[axis], piece_[axis]);
  return elements;
}

std::optional<size_t> StagedCopy::axis_to_grow() const {
  const bool has_short_pieces =
      piece_elements() * element_bytes_ < kGoodPiece && piece_elements() < element_count(piece_);
  if (!has_short_pieces && bytes_of(slab_) >= kGoodSlab) return std::nullopt;
  const Box slabs = cells_under(survey_.hull(), slab_);
  const bool follows_reads = has_short_pieces && array_.costs().seekable;
  for (size_t axis = slab_.size(); axis-- > 0;) {
    if (follows_reads ? slab_[axis] < piece_[axis] : slabs[axis].count > 1) return axis;
  }
  return std::nullopt;
}

double StagedCopy::price() const {
  using namespace read_price;
  const double slabs = survey_.elements_touched() / static_cast<double>(survey_.most_elements_in(slab_));
  const double pieces = survey_.elements_read() / static_cast<double>(piece_elements());
  return survey_.price_of_blocks() + kByteWritten * static_cast<double>(scratch_bytes()) + kChunk * (slabs + pieces) +
         kByteRead * survey_.elements_read() * static_cast<double>(element_bytes_);
}

uint64_t StagedCopy::offset_of(const Box& slab) const {
  const Box slabs = cells_under(survey_.hull(), slab_);
  uint64_t number = 0;
  for (size_t axis = 0; axis < slab.size(); ++axis)
    number = number * slabs[axis].count + slab[axis].first / slab_[axis] - slabs[axis].first;
  return number * bytes_of(slab_);
}

void StagedCopy::for_each_piece(const Box& slab, const Box& part,
                                const std::function<void(const Box&, size_t)>& visitor) const {
  const Shape strides = strides_of(shape_of(slab));
  const auto shift = [&](size_t axis) { return piece_[axis] - survey_.main_read()[axis].first % piece_[axis]; };
  Box shifted = part;
  for (size_t axis = 0; axis < part.size(); ++axis) shifted[axis].first += shift(axis);
  for_each_cell(shifted, piece_, [&](Box piece) {
    int64_t before = 0;
    int64_t layers = 1;
    for (size_t axis = 0; axis < piece.size(); ++axis) {
      piece[axis] = slab[axis].overlap({piece[axis].first / piece_[axis] * piece_[axis] - shift(axis), piece_[axis]});
      before += layers * (piece[axis].first - slab[axis].first) * strides[axis];
      layers *= piece[axis].count;
    }
    visitor(piece, before * element_bytes_);
  });
}

void StagedCopy::make(memory::Host& host) {
  const std::shared_ptr<sys::File> file = sys::File::create_scratch(host.scratch, host.traffic);
  file->resize(volume_of(cells_under(survey_.hull(), slab_)) * bytes_of(slab_));
  // Further workspaces let the chunks of a slab be decoded side by side.
  const size_t lanes = host.threads * array_.box_workspace_bytes(survey_.most_elements_in(slab_));
  const bool has_many_chunks = !array_.notes.chunk.empty() && slab_ != array_.notes.chunk;
  const size_t wanted = std::min(has_many_chunks ? bytes_of(slab_) + lanes : 0, host.ram.available());
  const memory::HostBuffer buffer(host.ram, std::max(ram_bytes(), wanted / kPageBytes * kPageBytes),
                                  "decoding a chunk");
  const Bytes values = buffer.bytes().first(bytes_of(slab_));
  const Bytes pieces = buffer.bytes().subspan(values.size());
  const auto total = static_cast<int64_t>(survey_.elements_touched());
  memory::SetUpPass pass(host, total);
  const Box slabs = cells_under(survey_.hull(), slab_);
  for (int64_t number = 0, done = 0; number < volume_of(slabs) && done < total && pass.goes_on_after(done); ++number) {
    const Box slab = overlap_of(cell_number(slabs, slab_, number), survey_.hull());
    if (!survey_.touches(slab)) continue;
    const size_t bytes = volume_of(slab) * element_bytes_;
    array_.read_box(slab, values.first(bytes), pieces);
    for_each_piece(slab, slab, [&](const Box& piece, size_t offset) {
      copy_overlap(values.data(), slab, &pieces[offset], piece, element_bytes_);
    });
    file->write_pages(offset_of(slab), pieces.first(round_up(bytes, kPageBytes)));
    if (host.omitted) done += volume_of(slab);
  }
  copy_ = io::file_bytes(file);
}

void StagedCopy::read(const Box& box, Bytes out, Bytes workspace) const {
  for_each_cell(box, slab_, [&](const Box& part) {
    const Box slab = overlap_of(cell_number(cells_under(part, slab_), slab_, 0), survey_.hull());
    const uint64_t start = offset_of(slab);
    for_each_piece(slab, part, [&](const Box& piece, size_t offset) {
      const Box shared = overlap_of(box, piece);
      io::read_strided(*copy_, io::StridedBlock::within(start + offset, piece, shared, element_bytes_),
                       part_of(out.data(), box, shared, element_bytes_), workspace);
    });
  });
}

}  // namespace spillway::jobs

#include "apps/jobs/render/section_reader.h"

#include "engine/core/lists.h"

namespace spillway::jobs {
namespace {

constexpr int64_t kLeastPieceCells = 512;
constexpr int64_t kUsualPieceCells = 262144;
constexpr size_t kMostPieceBytes = 16 * kMiB;

/// Picks that are next to each other in the file.
struct PickedRange {
  /// The number among the picks of one of its indices.
  int64_t pick_of(int64_t index) const { return at + (is_backwards ? range.end() - 1 - index : index - range.first); }

  Range range;
  int64_t at;
  bool is_backwards;
};

std::vector<PickedRange> picked_ranges(const Picks& picks) {
  std::vector<PickedRange> ranges;
  for (const Picks::Run& run : picks.runs()) {
    if (std::abs(run.step) == 1) {
      ranges.push_back({{run.step > 0 ? run.first : run.first - run.count + 1, run.count}, run.at, run.step < 0});
      continue;
    }
    for (int64_t pick = 0; pick < run.count; ++pick)
      ranges.push_back({{run.first + pick * run.step, 1}, run.at + pick, false});
  }
  return ranges;
}

Box box_of_frame(const Section& section, int64_t frame) {
  return collect(section.position(frame), [](int64_t index) { return Range{index, 1}; });
}

/// For each index of `part`, the pixel that it falls into, times `stride`.
std::vector<int64_t> pixel_offsets(const Direction& direction, const PickedRange& picked, Range part, int64_t pixels,
                                   int64_t stride) {
  std::vector<int64_t> offsets(part.count);
  for (int64_t number = 0; number < part.count; ++number) {
    const int64_t pick = picked.pick_of(part.first + number);
    offsets[number] =
        stride * ((direction.reversed ? direction.cells() - 1 - pick : pick) * pixels / direction.cells());
  }
  return offsets;
}

void add_to_pixels(std::span<const double> values, const std::vector<int64_t>& outer, const std::vector<int64_t>& inner,
                   Raster& sums, std::vector<uint32_t>& counts) {
  auto value = values.begin();
  for (const int64_t line : outer) {
    for (const int64_t cell : inner) {
      if (std::isfinite(*value)) {
        sums.values[line + cell] += *value;
        ++counts[line + cell];
      }
      ++value;
    }
  }
}

}  // namespace

double Raster::at(Spot spot, bool wraps) const {
  const auto cell = [&](double x, double y) {
    const auto column = static_cast<int64_t>(x);
    return values[std::clamp<int64_t>(static_cast<int64_t>(y), 0, height - 1) * width +
                  (wraps ? (column + width) % width : std::clamp<int64_t>(column, 0, width - 1))];
  };
  const double x = spot.x * static_cast<double>(width) - 0.5;
  const double y = spot.y * static_cast<double>(height) - 0.5;
  const double left = std::floor(x);
  const double top = std::floor(y);
  const auto along = [&](double row) { return cell(left, row) + (x - left) * (cell(left + 1, row) - cell(left, row)); };
  const double smooth = along(top) + (y - top) * (along(top + 1) - along(top));
  return std::isnan(smooth) ? cell(std::round(x), std::round(y)) : smooth;
}

size_t SectionReader::least_bytes() const {
  const size_t workspace = section_.subset().array.box_workspace_bytes(kMostPieceBytes / sizeof(double));
  return kLeastPieceCells * sizeof(double) + (workspace > 16 * kMiB ? workspace : 0);  // As a `SideBuffer` charges.
}

void SectionReader::read_box(const Box& box, memory::ProgressMeter& meter, const PieceVisitor& visitor) const {
  constexpr int64_t kTimesInABlock = 256;  // Each may take a read of its own, and the job must be able to stop.
  labels::StoredArray& array = section_.subset().array;

  // Blocks are whole chunks. The budget only cuts them into pieces, so the order of the sums does not depend on it.
  const Shape ones(box.size(), 1);
  Shape chunk = ones;
  Shape largest = ones;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (!section_.draws(axis)) continue;
    const int64_t length = array.info().shape[axis];
    if (!array.notes.chunk.empty()) chunk[axis] = std::min(array.notes.chunk[axis], length);
    const bool is_strided = section_.subset().is_like_time(axis) && element_count(array.info().shape) > length;
    largest[axis] = is_strided ? std::min(length, round_up(kTimesInABlock, chunk[axis])) : length;
  }
  const Shape block = grown_cell(chunk, largest, kUsualPieceCells);
  const size_t room = std::min(kMostPieceBytes - kPageBytes, left_over(host_.ram.available(), least_bytes()));
  const int64_t most = std::min(
      element_count(block), kLeastPieceCells + static_cast<int64_t>(room / kPageBytes * kPageBytes / sizeof(double)));
  const memory::HostBuffer buffer(host_.ram, most * sizeof(double), "reading the field");
  for_each_cell(box, block, [&](const Box& part) {
    for_each_cell(whole_box(shape_of(part)), grown_cell(ones, shape_of(part), most), [&](Box piece) {
      host_.stop.throw_if_requested();
      for (size_t axis = 0; axis < piece.size(); ++axis) piece[axis].first += part[axis].first;
      const std::span values(reinterpret_cast<double*>(buffer.bytes().data()), volume_of(piece));
      array.read_doubles(piece, values, host_);
      visitor(piece, values);
      meter.advance(std::ssize(values));
    });
  });
}

Raster SectionReader::read_field(int64_t frame, int64_t most_width, int64_t most_height,
                                 memory::ProgressMeter& meter) const {
  const Direction& across = section_.across();
  const Direction& down = section_.down();
  Raster raster{std::min(most_width, across.cells()), std::min(most_height, down.cells()), {}};
  raster.values.resize(raster.width * raster.height);
  std::vector<uint32_t> counts(raster.values.size());
  Box box = box_of_frame(section_, frame);
  for (const PickedRange& rows : picked_ranges(down.picks)) {
    for (const PickedRange& columns : picked_ranges(across.picks)) {
      box[down.axis] = rows.range;
      box[across.axis] = columns.range;
      read_box(box, meter, [&](const Box& piece, std::span<const double> values) {
        std::vector<int64_t> outer = pixel_offsets(down, rows, piece[down.axis], raster.height, raster.width);
        std::vector<int64_t> inner = pixel_offsets(across, columns, piece[across.axis], raster.width, 1);
        if (across.axis < down.axis) std::swap(outer, inner);
        add_to_pixels(values, outer, inner, raster, counts);
      });
    }
  }
  for (size_t pixel = 0; pixel < counts.size(); ++pixel)
    raster.values[pixel] = counts[pixel] > 0 ? raster.values[pixel] / counts[pixel] : NAN;
  return raster;
}

std::vector<LineColumn> SectionReader::read_line(int64_t frame, int64_t width,
                                                 const std::function<double(int64_t)>& share_of,
                                                 memory::ProgressMeter& meter) const {
  const size_t axis = section_.across().axis;
  std::vector<LineColumn> line(width);
  const auto add = [&](double share, double value) {
    if (std::isnan(share)) return;
    LineColumn& column =
        line[static_cast<size_t>(std::clamp(share * static_cast<double>(width), 0.0, static_cast<double>(width - 1)))];
    if (share < column.first.share) column.first = {share, value};
    if (share >= column.last.share) column.last = {share, value};
    column.least = std::fmin(column.least, value);
    column.greatest = std::fmax(column.greatest, value);
  };
  Box box = box_of_frame(section_, frame);
  for (const PickedRange& picked : picked_ranges(section_.across().picks)) {
    box[axis] = picked.range;
    read_box(box, meter, [&](const Box& piece, std::span<const double> values) {
      for (int64_t index = piece[axis].first; const double value : values)
        add(share_of(picked.pick_of(index++)), std::isfinite(value) ? value : NAN);
    });
  }
  return line;
}

}  // namespace spillway::jobs

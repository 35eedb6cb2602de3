#include "apps/jobs/compute/read_survey.h"

#include <utility>

#include "datasets/io/strided_reads.h"

namespace spillway::jobs {
namespace {

/// Their records are outside the budget.
constexpr int64_t kMostSurveyedBlocks = 1 << 15;

/// The shape of what lies together in C order: a chunk, or the array's part in one file.
Shape stored_unit(const labels::StoredArray& array) {
  if (!array.notes.chunk.empty()) return array.notes.chunk;
  Shape unit = array.info().shape;
  if (array.notes.files > 1) unit[array.notes.file_axis] = ceil_div(unit[array.notes.file_axis], array.notes.files);
  return unit;
}

bool decodes_whole_chunks(const labels::StoredArray& array) {
  return !array.notes.chunk.empty() && !array.notes.compression.empty();
}

Shape least_block_of(const labels::StoredArray& array) {
  constexpr size_t kLongRun = 256 * kKiB;
  Shape unit = stored_unit(array);
  if (decodes_whole_chunks(array)) return unit;
  return grown_cell(Shape(unit.size(), 1), unit, static_cast<int64_t>(kLongRun / size_of(array.info().type)));
}

double price_of_opening(const labels::StoredArray& array) {
  return array.costs().is_raw ? read_price::kRawFile : read_price::kFile;
}

constexpr auto importance = [](const auto& entry) { return entry.second.elements * entry.second.price; };

}  // namespace

ReadSurvey::ReadSurvey(const labels::StoredArray& array)
    : array_(array), least_block_(least_block_of(array)), block_(least_block_) {}

void ReadSurvey::add(const Box& box, double weight) {
  constexpr size_t kMostKinds = 256;
  const double price = weight * (price_of(box) + price_of_files(box));
  const double elements = weight * static_cast<double>(volume_of(box));
  direct_price_ += price;
  elements_read_ += elements;
  if (kinds_.size() == kMostKinds) kinds_.erase(std::ranges::min_element(kinds_, {}, importance));
  Kind& kind = kinds_.try_emplace(shape_of(box), Kind{box}).first->second;
  kind.price += price;
  kind.elements += elements;
  is_abridged_ = is_abridged_ || weight > 1;
  hull_ = reads_++ == 0 ? box : hull_of(hull_, box);
  while (std::ssize(uses_) > kMostSurveyedBlocks || volume_of(cells_under(box, block_)) > kMostSurveyedBlocks)
    coarsen();
  for_each_cell(box, block_, [&](const Box& part) {
    Use& use = uses_.try_emplace(number_of(part), Use{.first_read = reads_}).first->second;
    use.last_read = reads_;
    use.elements += volume_of(part);
  });
}

void ReadSurvey::finish() {
  if (is_empty()) return;
  main_read_ = std::ranges::max_element(kinds_, {}, importance)->second.example;
  // A stream is read to its end, and a dry run that has left reads out cannot tell where those lie.
  const bool is_stream = !array_.costs().seekable;
  if (is_stream || is_abridged_) hull_ = whole_box(array_.info().shape);
  if (is_dense()) join_blocks_read_together();
  for (const auto& [number, use] : uses_) {
    elements_touched_ += static_cast<double>(volume_of(box_of(number)));
    price_of_blocks_ += price_of(box_of(number));
  }
  const auto all = static_cast<double>(volume_of(hull_));
  const double touched = is_stream ? all : std::clamp(is_abridged_ ? elements_read_ : 0, elements_touched_, all);
  price_of_blocks_ *= touched / std::exchange(elements_touched_, touched);
  if (array_.notes.files > 1) price_of_blocks_ += price_of_opening(array_) * static_cast<double>(array_.notes.files);
}

bool ReadSurvey::is_dense() const {
  return is_abridged_ || !array_.costs().seekable || std::ssize(uses_) == volume_of(cells_under(hull_, block_));
}

bool ReadSurvey::touches(const Box& box) const {
  if (is_dense()) return true;
  bool found = false;
  for_each_cell(box, block_, [&](const Box& part) { found = found || uses_.contains(number_of(part)); });
  return found;
}

bool ReadSurvey::covers(const Box& box) const {
  bool all = overlap_of(box, hull_) == box;
  if (all && !is_dense())
    for_each_cell(box, block_, [&](const Box& part) { all = all && uses_.contains(number_of(part)); });
  return all;
}

int64_t ReadSurvey::number_of(const Box& part) const {
  int64_t number = 0;
  for (size_t axis = 0; axis < part.size(); ++axis)
    number = number * ceil_div(array_.info().shape[axis], block_[axis]) + part[axis].first / block_[axis];
  return number;
}

Box ReadSurvey::box_of(int64_t number) const {
  return overlap_of(cell_number(cells_under(whole_box(array_.info().shape), block_), block_, number), hull_);
}

int64_t ReadSurvey::most_elements_in(const Shape& cell) const {
  int64_t elements = 1;
  for (size_t axis = 0; axis < cell.size(); ++axis) elements *= std::min(cell[axis], hull_[axis].count);
  return elements;
}

int64_t ReadSurvey::most_blocks_in_use() const {
  std::vector<std::pair<int64_t, int>> changes;
  for (const auto& [number, use] : uses_) changes.insert(changes.end(), {{use.first_read, 1}, {use.last_read + 1, -1}});
  std::ranges::sort(changes);
  int64_t now = 0;
  int64_t most = 0;
  for (const auto& [read, change] : changes) most = std::max(most, now += change);
  return most;
}

double ReadSurvey::price_of(const Box& box) const {
  using namespace read_price;
  const size_t element = size_of(array_.info().type);
  const Shape unit = stored_unit(array_);
  const auto units = static_cast<double>(volume_of(cells_under(box, unit)));
  if (decodes_whole_chunks(array_))
    return units * (kChunk + kByteDecoded * static_cast<double>(element_count(unit) * element));
  io::StridedBlock part{0, shape_of(box), byte_strides(unit, element), element};
  for (size_t axis = 0; axis < unit.size(); ++axis) part.shape[axis] = std::min(part.shape[axis], unit[axis]);
  const Shape gathered = part.gathered(kMiB);
  const double calls = static_cast<double>(volume_of(box)) / static_cast<double>(element_count(gathered));
  return units * (array_.notes.chunk.empty() ? 0 : kChunk) +
         calls * (kCall + kByteRead * static_cast<double>(part.span_of(gathered)));
}

/// A few files stay open from one read to the next.
double ReadSurvey::price_of_files(const Box& box) {
  constexpr int64_t kFilesKeptOpen = 8;
  const labels::ArrayNotes& notes = array_.notes;
  if (notes.files == 1) return 0;
  const Range files =
      cells_under({box[notes.file_axis]}, {ceil_div(array_.info().shape[notes.file_axis], notes.files)})[0];
  const int64_t open = files.count > kFilesKeptOpen ? 0 : std::max<int64_t>(0, files.overlap(open_files_).count);
  open_files_ = files;
  return notes.files <= kFilesKeptOpen ? 0 : price_of_opening(array_) * static_cast<double>(files.count - open);
}

void ReadSurvey::double_blocks(size_t axis) {
  const Shape before = block_;
  const Box grid = cells_under(whole_box(array_.info().shape), before);
  block_[axis] *= 2;
  for (const auto& [number, use] : std::exchange(uses_, {})) {
    const auto [place, is_new] = uses_.try_emplace(number_of(cell_number(grid, before, number)), use);
    Use& both = place->second;
    if (is_new) continue;
    both = {std::min(both.first_read, use.first_read), std::max(both.last_read, use.last_read),
            both.elements + use.elements};
  }
}

void ReadSurvey::coarsen() {
  const Box cells = cells_under(hull_, block_);
  size_t axis = cells.size() - 1;
  while (cells[axis].count == 1) --axis;
  double_blocks(axis);
}

/// Otherwise a read that crosses the blocks would take only a few values from each.
void ReadSurvey::join_blocks_read_together() {
  constexpr int64_t kGoodShare = 4096;
  constexpr int64_t kLargestBlock = 1 << 19;
  const auto share = [&] {
    int64_t elements = 1;
    for (size_t axis = 0; axis < block_.size(); ++axis) elements *= std::min(block_[axis], main_read_[axis].count);
    return elements;
  };
  for (size_t axis = block_.size(); axis-- > 0;) {
    while (share() < kGoodShare && 4 * block_[axis] <= main_read_[axis].count &&
           most_elements_in(block_) <= kLargestBlock)
      double_blocks(axis);
  }
}

}  // namespace spillway::jobs

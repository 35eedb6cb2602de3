#include "apps/jobs/compute/array_input.h"

#include "datasets/labels/decoding.h"
#include "engine/core/refusal.h"
#include "engine/schedule/rehearsal.h"
#include "engine/system/scratch.h"

namespace spillway::jobs {

ArrayInput::ArrayInput(std::shared_ptr<labels::StoredArray> array, memory::Host& host,
                       std::function<void(int64_t)> on_read)
    : host_(host), on_read_(std::move(on_read)), given_(std::move(array)), array_(given_->reversed()) {
  const io::ArrayInfo& info = given_->info();
  if (info.bytes() == 0)
    refuse("{} has the shape {}, so it holds no values; name another array", info.label, format_shape(info.shape));
  if (!array_) array_ = given_;
  survey_.emplace(*array_);
}

Labelled ArrayInput::labelled(int64_t most_elements) {
  constexpr int64_t kModestChunk = int64_t{1} << 18;
  const io::ArrayInfo& info = array_->info();
  const labels::ArrayNotes& stored = array_->notes;
  const bool has_huge_chunks =
      !stored.compression.empty() && element_count(stored.chunk) > std::max(most_elements, kModestChunk);
  can_read_directly_ = array_->costs().seekable && !has_huge_chunks;
  expression::NodePtr node = expression::source_node({
      .shape = info.shape,
      .type = info.type,
      .chunk = can_read_directly_ ? stored.chunk : Shape(),
      .workspace_bytes = [this](int64_t elements) { return workspace_bytes(elements); },
      .read =
          [this](const Box& box, Bytes out, Bytes workspace) {
            try {
              read(box, out, workspace);
            } catch (const labels::MissingWhole&) {
              if (!lacks_whole_) throw;
              *lacks_whole_ = true;
              std::ranges::fill(out, std::byte{});
            }
            if (!array_->costs().in_memory) on_read_(volume_of(box));
          },
      .expect =
          [this](const Box& box) {
            if (rehearsal_) survey_->add(box, rehearsal_->weight());
          },
      .file_axis = stored.files > 1 ? std::optional(stored.file_axis) : std::nullopt,
      .lead_in_place = [this](const Box& box) { return array_->lead_in_place(box); },
  });
  if (array_ != given_) {
    std::vector<size_t> backwards(info.shape.size());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    node = expression::transposed_node(node, backwards);
  }
  labels::ArrayNotes notes = given_->notes;
  notes.axes.resize(info.shape.size());
  return {.node = std::move(node), .notes = std::move(notes), .is_boolean = info.is_boolean};
}

void ArrayInput::begin_survey(const schedule::Rehearsal& rehearsal) {
  survey_.emplace(*array_);
  if (!array_->costs().in_memory) rehearsal_ = &rehearsal;
}

int64_t ArrayInput::end_survey() {
  rehearsal_ = nullptr;
  survey_->finish();
  return static_cast<int64_t>(survey_->elements_read());
}

size_t ArrayInput::least_ram_to_prepare() const {
  return can_read_directly_ || survey_->is_empty() ? 0 : StagedCopy(*array_, *survey_, 0).ram_bytes();
}

ArrayInput::Route ArrayInput::choose_route(size_t room) const {
  // The prices are rough, so memory and scratch are spent only for a clear gain.
  constexpr double kClearGain = 1.25;
  const ReadSurvey& survey = *survey_;
  if (survey.is_empty()) return {};
  const auto is_worth = [&](double price) { return !can_read_directly_ || kClearGain * price < survey.direct_price(); };
  const StagedCopy copy(*array_, survey, host_.ram.available());
  const double bytes_read = survey.elements_read() * static_cast<double>(size_of(array_->info().type));
  if (array_->costs().seekable && is_worth(survey.price_of_blocks() + read_price::kByteHeld * bytes_read)) {
    if (const auto size = BlockCache::Size::within(room, *array_, survey, host_.threads)) return {.cache = size};
  }
  // A job that can do without a copy must not fail for the room that one takes.
  const bool has_room = copy.ram_bytes() <= host_.ram.available() && !sys::is_ram_backed(host_.scratch) &&
                        sys::free_space(host_.scratch).value_or(SIZE_MAX) / 3 >= copy.scratch_bytes();
  const bool stages = !can_read_directly_ || (has_room && is_worth(copy.price()));
  return {.staged_bytes = stages ? copy.scratch_bytes() : 0};
}

// A cache and a copy may hold values beside those that are read. If one of those is a missing integer, the boxes come
// from the file after all, so that the type of the result does not depend on the budget.
void ArrayInput::prepare(const Route& route) try {
  if (route.cache) cache_.emplace(*array_, *survey_, *route.cache, host_);
  if (route.staged_bytes > 0) copy_.emplace(*array_, *survey_, host_.ram.available()).make(host_);
} catch (const labels::MissingWhole&) {
  if (!can_read_directly_) throw;
  copy_.reset();
}

size_t ArrayInput::workspace_bytes(int64_t elements) const {
  return can_read_directly_ ? array_->box_workspace_bytes(elements)
                            : sys::File::bounce_bytes(elements * size_of(array_->info().type));
}

void ArrayInput::read(const Box& box, Bytes out, Bytes workspace) {
  // A box that is read in place has no workspace apart from itself, and would come no faster from the copy.
  if (copy_ && survey_->covers(box) && !array_->lead_in_place(box)) return copy_->read(box, out, workspace);
  try {
    if (cache_ && survey_->covers(box)) return cache_->read(box, out);
  } catch (const labels::MissingWhole&) {
    if (!can_read_directly_) throw;
  }
  if (!can_read_directly_) throw std::logic_error("a job reads a part of an array that it did not rehearse");
  array_->read_box(box, out, workspace);
}

}  // namespace spillway::jobs

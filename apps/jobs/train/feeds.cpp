#include "apps/jobs/train/feeds.h"

#include <fmt/format.h>

#include <bit>

#include "datasets/loader/token_rows.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

constexpr int kMostLanes = 8;

/// Null unless they end in the lengths of rows of tokens.
std::shared_ptr<io::ArrayReader> lengths_among(const Samples& samples) {
  return loader::are_lengths(*samples.back()) ? samples.back() : nullptr;
}

}  // namespace

loader::BlockGeometry Feeds::geometry(const Samples& samples, int64_t granule_rows, bool shuffled) const {
  const int64_t rows = samples[0]->info().rows();
  const size_t row_bytes = loader::widest_row(samples);
  const size_t window = window_ ? window_->of(rows * row_bytes) : loader::default_window_bytes(rows * row_bytes);
  return loader::BlockGeometry::choose(rows, row_bytes, granule_rows, window, shuffled);
}

Samples Feeds::wrap(const Samples& samples, int64_t block_rows, double passes) {
  Samples wrapped;
  for (const auto& array : samples) {
    if (loader::are_lengths(*array)) continue;
    const bool needs_copy = !array->costs().seekable || block_rows % array->costs().granule_rows != 0;
    entries_.push_back({std::make_shared<loader::StagedArray>(array, needs_copy, must_be_finite_), passes});
    wrapped.push_back(entries_.back().array);
  }
  return wrapped;
}

loader::Feed Feeds::feed(Samples samples, loader::BlockGeometry blocks,
                         std::shared_ptr<io::ArrayReader> lengths) const {
  loader::Feed made{std::move(samples), blocks, std::min(kMiB, job_.options().tile.value_or(kMiB)),
                    std::min(job_.host().threads, kMostLanes)};
  if (!lengths) return made;
  made.lengths = std::move(lengths);
  for (int64_t row = 0; row < blocks.rows; ++row)
    made.longest = std::max(made.longest, loader::length_of(*made.lengths, row));
  if (made.longest == 0) {
    refuse(
        "the {} rows that are used of {} have no token to learn or score, as all their labels are -100; check the "
        "labels, or raise ``context``",
        blocks.rows, made.arrays[1]->info().label);
  }
  return made;
}

loader::Feed Feeds::make(const Samples& samples, bool shuffled, double passes) {
  const loader::BlockGeometry blocks = geometry(samples, samples[0]->costs().granule_rows, shuffled);
  return feed(wrap(samples, blocks.block_rows, passes), blocks, lengths_among(samples));
}

std::pair<loader::Feed, loader::Feed> Feeds::make_split(const Samples& samples, bool shuffled, double passes,
                                                        const loader::RowSplit& split) {
  Samples kept;
  Samples validation;
  for (const auto& array : wrap(samples, 1, passes)) {  // Blocks will begin at any row.
    kept.push_back(loader::select_rows(array, split.kept));
    validation.push_back(loader::select_rows(array, split.held_out));
  }
  const std::shared_ptr<io::ArrayReader> lengths = lengths_among(samples);
  return {feed(kept, geometry(kept, 1, shuffled), lengths ? loader::select_rows(lengths, split.kept) : nullptr),
          feed(validation, geometry(validation, 1, false),
               lengths ? loader::select_rows(lengths, split.held_out) : nullptr)};
}

size_t Feeds::least_ram_to_stage() const {
  size_t least = 0;
  for (const Entry& entry : entries_) least = std::max(least, entry.array->least_staging_bytes());
  return least;
}

void Feeds::for_each_copy(size_t spare_ram, const std::function<void(loader::StagedArray&, bool)>& visitor) const {
  // Small arrays first: labels gain most, since their blocks are too short to be read efficiently.
  std::vector<Entry> entries = entries_;
  std::ranges::stable_sort(
      entries, [](const Entry& a, const Entry& b) { return a.array->info().bytes() < b.array->info().bytes(); });
  for (const auto& [array, passes] : entries) {
    constexpr size_t kShortRowBytes = 16;
    const io::ArrayInfo& info = array->info();
    const bool worth_keeping =
        array->needs_copy() || passes > job_.team().rank().count || info.row_bytes() <= kShortRowBytes;
    const bool in_memory = worth_keeping && info.bytes() <= spare_ram;
    if (in_memory) spare_ram -= info.bytes();
    if (in_memory || array->needs_copy()) visitor(*array, in_memory);
  }
}

size_t Feeds::bytes_to_stage(size_t spare_ram) const {
  size_t bytes = 0;
  for_each_copy(spare_ram,
                [&](loader::StagedArray& array, bool in_memory) { bytes += in_memory ? 0 : array.info().bytes(); });
  return bytes;
}

void Feeds::stage(size_t spare_ram) {
  for_each_copy(spare_ram, [&](loader::StagedArray& array, bool in_memory) {
    if (!in_memory) {
      job_.reporter().note(fmt::format("decoding {} once into {} of scratch in {}", array.info().label,
                                       format_size(array.info().bytes()), job_.host().scratch.string()));
    }
    array.stage(job_.host(), in_memory);
  });
}

std::string Feeds::smaller_window(size_t bytes) {
  // A window of inputs, one of targets, and the buffers that fill them.
  const size_t window = std::bit_floor(bytes / 4);
  return window >= 4 * kPageBytes ? mention("shuffle-window", format_size_option(window)) : "";
}

}  // namespace spillway::jobs

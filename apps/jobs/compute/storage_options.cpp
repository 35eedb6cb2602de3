#include "apps/jobs/compute/storage_options.h"

#include <array>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

io::Compression parse_compression(const std::string& text) {
  constexpr std::array<io::Compression, 4> kUsual{
      {{io::Codec::gzip, 4}, {io::Codec::zstd, 3}, {io::Codec::blosc, 5}, {}}};
  const size_t colon = text.find(':');
  io::Compression chosen = kUsual.at(parse_choice(text.substr(0, colon), {"gzip", "zstd", "blosc", "none"}));
  if (chosen && colon != std::string::npos)
    chosen.level = static_cast<int>(parse_whole(text.substr(colon + 1), {"from 1 to 9", 1, 9}));
  return chosen;
}

Shape parse_lengths(const std::string& text) {
  return collect(split_list(text, text.find('x') == std::string::npos ? ',' : 'x'),
                 [](const std::string& length) { return parse_whole(length, kAtLeastOne); });
}

}  // namespace

void StorageOptions::declare(OptionTable& table) {
  table.add("chunks", "N,N,...",
            "The shape of the chunks of a .h5, .nc or .zarr result (default: about 1 MiB in Zarr or if it is "
            "compressed, and otherwise none)",
            [this](const std::string& text) { chunks = parse_lengths(text); });
  table.add("compression", "none|gzip|zstd|blosc[:LEVEL]",
            "Of a .h5, .nc or .zarr result, with a level from 1 to 9 (default: zstd in Zarr, and otherwise none)",
            [this](const std::string& text) { compression = parse_compression(text); });
  table.add("shards", "N,N,...",
            "The shape of the groups of chunks that share a file in a .zarr result (default: none)",
            [this](const std::string& text) { shards = parse_lengths(text); });
  table.add("zarr-format", "2|3", "The version of a new .zarr result (default: 3)", [this](const std::string& text) {
    zarr_format = parse_whole(text, {"2 or 3", 2, 3});
  });
}

void StorageOptions::apply(formats::ArrayPlan& plan) const {
  plan.notes.chunk = chunks;
  plan.shard = shards;
  plan.compression = compression;
  plan.zarr_format = zarr_format;
}

void StorageOptions::apply(formats::FilePlan& plan) const {
  const auto suits = [](const Shape& lengths, const formats::PlannedArray& array) {
    return array.has_values && array.shape.size() == lengths.size();
  };
  for (const auto& [option, lengths] : {std::pair("chunks", &chunks), {"shards", &shards}}) {
    if (lengths->empty() || std::ranges::any_of(plan.arrays, std::bind_front(suits, *lengths))) continue;
    refuse("``{}`` has {} lengths, but no array of the result has so many axes; give one for each axis", option,
           lengths->size());
  }
  for (formats::PlannedArray& array : plan.arrays) {
    apply(array);
    if (!suits(chunks, array)) array.notes.chunk.clear();
    if (!suits(shards, array)) array.shard.clear();
    if (array.shape.empty()) array.compression.reset();
  }
}

}  // namespace spillway::jobs

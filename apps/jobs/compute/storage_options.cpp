#include "apps/jobs/compute/storage_options.h"

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

int parse_compression(const std::string& text) {
  const size_t colon = text.find(':');
  if (parse_choice(text.substr(0, colon), {"gzip", "none"}) == 1) return 0;
  return colon == std::string::npos ? 4 : static_cast<int>(parse_whole(text.substr(colon + 1), {"from 1 to 9", 1, 9}));
}

}  // namespace

void StorageOptions::declare(OptionTable& table) {
  table.add("chunks", "N,N,...",
            "The shape of the chunks of a .h5 or .nc result (default: none, unless it is compressed)",
            [this](const std::string& text) {
              chunks.clear();
              for (const std::string& length : split_list(text, text.find('x') == std::string::npos ? ',' : 'x'))
                chunks.push_back(parse_whole(length, kAtLeastOne));
            });
  table.add("compression", "none|gzip[:LEVEL]", "Of a .h5 or .nc result (default: none; gzip's level is 4)",
            [this](const std::string& text) { gzip_level = parse_compression(text); });
}

void StorageOptions::apply(formats::ArrayPlan& plan) const {
  plan.notes.chunk = chunks;
  plan.gzip_level = gzip_level.value_or(0);
}

void StorageOptions::apply(formats::FilePlan& plan) const {
  bool has_chunks = chunks.empty();
  for (formats::PlannedArray& array : plan.arrays) {
    if (!array.shape.empty()) apply(array);
    const bool fits = array.has_values && array.shape.size() == chunks.size();
    if (!fits) array.notes.chunk.clear();
    has_chunks = has_chunks || fits;
  }
  if (!has_chunks) {
    refuse("``chunks`` has {} lengths, but no array of the result has so many axes; give one for each axis",
           chunks.size());
  }
}

}  // namespace spillway::jobs

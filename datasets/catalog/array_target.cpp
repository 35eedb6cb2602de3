#include "datasets/catalog/array_target.h"

#include <fmt/ranges.h>
#include <regex>

#include "datasets/formats/hdf5/library_writer.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::catalog {
namespace {

/// A shard is a whole number of chunks, which are chosen to suit it unless the user has.
void settle_shards(formats::ArrayPlan& plan) {
  constexpr int64_t kMostChunks = int64_t{1} << 20;
  Shape& shard = plan.shard;
  Shape& chunk = plan.notes.chunk;
  for (size_t axis = 0; axis < shard.size(); ++axis) {
    const int64_t length = plan.shape[axis];
    if (chunk.empty()) {
      shard[axis] = std::min(shard[axis], length);
    } else if (shard[axis] % chunk[axis] != 0) {
      refuse("``shards`` has the length {}, which is no multiple of {} in ``chunks``; choose one that is", shard[axis],
             chunk[axis]);
    } else {
      shard[axis] = std::min(shard[axis] / chunk[axis], ceil_div(length, chunk[axis])) * std::min(chunk[axis], length);
    }
  }
  if (chunk.empty()) {
    chunk = formats::default_chunk(shard, plan.type);
    for (size_t axis = 0; axis < shard.size(); ++axis) {
      while (shard[axis] % chunk[axis] != 0) --chunk[axis];
    }
  }
  if (volume_of(cells_under(whole_box(shard), chunk)) > kMostChunks)
    refuse("a shard would hold more than {} chunks; choose smaller ``shards`` or larger ``chunks``", kMostChunks);
}

/// Zarr always has chunks, and compresses them unless it is told not to. HDF5 shuffles them first, and has zlib's
/// wrapper for what it calls gzip.
void settle_storage(formats::ArrayPlan& plan, const formats::Format& format) {
  const bool is_zarr = format.create_folder != nullptr;
  Shape& chunk = plan.notes.chunk;
  if ((!format.holds_several || plan.shape.empty()) && (!chunk.empty() || plan.compression.value_or(io::Compression())))
    refuse("``chunks`` and ``compression`` are for arrays in .h5, .nc and .zarr files; leave them out");
  if (!is_zarr && (!plan.shard.empty() || plan.zarr_format))
    refuse("``shards`` and ``zarr-format`` are for .zarr results; leave them out");
  for (const auto& [option, lengths] : {std::pair("chunks", &chunk), {"shards", &plan.shard}}) {
    if (lengths->empty() || lengths->size() == plan.shape.size()) continue;
    refuse("``{}`` has {} lengths, but the result has the shape {}; give one for each axis", option, lengths->size(),
           format_shape(plan.shape));
  }
  io::Compression how = plan.compression.value_or(is_zarr ? io::Compression{io::Codec::zstd, 3} : io::Compression());
  if (!is_zarr && how.codec == io::Codec::gzip) how.codec = io::Codec::zlib;
  how.shuffles = !is_zarr && how && how.codec != io::Codec::blosc;
  if (element_count(plan.shape) == 0)
    std::tie(chunk, plan.shard, how) = std::tuple(Shape(), Shape(), io::Compression());
  plan.compression = how;
  if (!plan.shard.empty()) settle_shards(plan);
  for (size_t axis = 0; axis < chunk.size(); ++axis) chunk[axis] = std::min(chunk[axis], plan.shape[axis]);
  if (chunk.empty() && (how || is_zarr)) chunk = formats::default_chunk(plan.shape, plan.type);
  if (element_count(chunk) * size_of(plan.type) > kGiB)
    refuse("``chunks`` makes chunks of more than 1 GiB; choose shorter lengths");
}

/// The group that an array goes to takes over the attributes of those that it leaves, the innermost first.
std::map<std::string, labels::Attributes> groups_round(const std::string& path,
                                                       const std::map<std::string, labels::Attributes>& before) {
  std::map<std::string, labels::Attributes> groups;
  for (auto [group, attributes] : before) {
    const bool stays = path.starts_with(group);
    labels::Attributes& heir = groups[stays ? group : labels::group_of(path)];
    if (!stays && heir.has("history")) attributes.erase({"history"});
    for (const auto& entry : attributes.texts) heir.erase({entry.first.c_str()});
    for (const auto& entry : attributes.numbers) heir.erase({entry.first.c_str()});
    for (const auto& entry : attributes.lists) heir.erase({entry.first.c_str()});
    heir.drop_conflicts(attributes, true);
  }
  return groups;
}

}  // namespace

ArrayTarget::ArrayTarget(const std::string& given) {
  // A shell completes the name of a folder with a slash.
  static const std::regex slash(R"((\.zarr)/+(?=:|$))", std::regex::icase);
  const std::string text = std::regex_replace(given, slash, "$1");
  const std::string lower = lower_case(text) + ':';
  size_t end = 0;
  for (const formats::Format& known : Registered<formats::Format>::all()) {
    for (const std::string& ending : known.endings) {
      const size_t dot = lower.rfind('.' + ending + ':');
      if (dot != std::string::npos && dot >= end) std::tie(format, end) = std::pair(&known, dot + 1 + ending.size());
    }
  }
  if (!format || end + 1 == text.size())
    refuse("{} names no format that can be written; name {}", text, describe_endings());
  path = text.substr(0, end);
  name = text.substr(std::min(end + 1, text.size()));
  if (!format->has_names && !name.empty())
    refuse("an {} file's array has no name; leave out ':{}'", format->name, name);
}

std::string ArrayTarget::describe_endings() {
  std::vector<std::string> endings;
  for (const formats::Format& known : Registered<formats::Format>::all()) {
    if (!known.endings.empty()) endings.push_back('.' + known.endings[0] + (known.holds_several ? "[:NAME]" : ""));
  }
  return fmt::format("a {} or {} file", fmt::join(endings.begin(), endings.end() - 1, ", "), endings.back());
}

ElementType ArrayTarget::storable(ElementType type) const {
  return type == ElementType::bf16 || (type == ElementType::f16 && !format->has_float16) ? ElementType::f32 : type;
}

size_t ArrayTarget::least_bytes(const formats::ArrayPlan& plan) const {
  constexpr size_t kDigitAndComma = 2;
  const bool compresses = plan.compression ? static_cast<bool>(*plan.compression) : format->create_folder != nullptr;
  return compresses ? 0 : element_count(plan.shape) * (format->is_text ? kDigitAndComma : size_of(plan.type));
}

std::unique_ptr<formats::ArrayWriter> ArrayTarget::create(formats::ArrayPlan plan, memory::Host& host) const {
  if (!format->holds_several) {
    settle_storage(plan, *format);
    return format->create(*this, plan, false, host);
  }
  const std::string place = ("/" / std::filesystem::path(name)).lexically_normal().relative_path();
  if (labels::base_name(place).empty())
    refuse("{0}:{1} is a group; name an array in it, as in {0}:{2}data", path, name, place);
  formats::FilePlan file{.arrays = {}, .groups = groups_round(place, plan.notes.groups)};
  file.arrays.push_back({std::move(plan), place});
  return create(std::move(file), true, host);
}

std::unique_ptr<formats::FileWriter> ArrayTarget::create(formats::FilePlan plan, bool keeps_others,
                                                         memory::Host& host) const {
  for (formats::PlannedArray& array : plan.arrays) settle_storage(array, *format);
  if (format->create_folder) {
    plan.adds = keeps_others;
    return format->create_folder(path, plan, host);
  }
  // A file that is there keeps its format, whatever its ending says.
  const std::optional<std::string> earlier =
      keeps_others ? formats::library_format_of(path, host.traffic) : std::nullopt;
  const formats::Format* const kept = Registered<formats::Format>::find(earlier.value_or(""));
  plan.adds = earlier.has_value();
  return std::make_unique<formats::LibraryWriter>(kept ? *kept : *format, path, plan, host);
}

}  // namespace spillway::catalog

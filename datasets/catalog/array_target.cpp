#include "datasets/catalog/array_target.h"

#include <fmt/ranges.h>

#include "datasets/formats/hdf5/library_writer.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::catalog {
namespace {

/// About a megabyte, and whole along the last axes.
Shape default_chunk(const formats::ArrayPlan& plan) {
  Shape chunk(plan.shape.size(), 1);
  const auto elements = static_cast<int64_t>(kMiB / size_of(plan.type));
  for (size_t axis = chunk.size(); axis-- > 0;)
    chunk[axis] = std::clamp<int64_t>(elements / element_count(chunk), 1, plan.shape[axis]);
  return chunk;
}

}  // namespace

ArrayTarget::ArrayTarget(const std::string& text) {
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
    if (known.create) endings.push_back('.' + known.endings[0] + (known.holds_several ? "[:NAME]" : ""));
  }
  return fmt::format("a {} or {} file", fmt::join(endings.begin(), endings.end() - 1, ", "), endings.back());
}

ElementType ArrayTarget::storable(ElementType type) const {
  return type == ElementType::bf16 || (type == ElementType::f16 && !format->has_float16) ? ElementType::f32 : type;
}

size_t ArrayTarget::least_bytes(const formats::ArrayPlan& plan) const {
  constexpr size_t kDigitAndComma = 2;
  return plan.gzip_level > 0 ? 0 : element_count(plan.shape) * (format->is_text ? kDigitAndComma : size_of(plan.type));
}

std::unique_ptr<formats::ArrayWriter> ArrayTarget::create(formats::ArrayPlan plan, memory::Host& host) const {
  Shape& chunk = plan.notes.chunk;
  if ((!format->holds_several || plan.shape.empty()) && (!chunk.empty() || plan.gzip_level > 0))
    refuse("``chunks`` and ``compression`` are for arrays in .h5 and .nc files; leave them out");
  if (!chunk.empty() && chunk.size() != plan.shape.size()) {
    refuse("``chunks`` has {} lengths, but the result has the shape {}; give one for each axis", chunk.size(),
           format_shape(plan.shape));
  }
  for (size_t axis = 0; axis < chunk.size(); ++axis) chunk[axis] = std::min(chunk[axis], plan.shape[axis]);
  if (chunk.empty() && plan.gzip_level > 0) chunk = default_chunk(plan);
  if (element_count(chunk) * size_of(plan.type) > kGiB)
    refuse("``chunks`` makes chunks of more than 1 GiB; choose shorter lengths");
  // A file that is there keeps its format, whatever its ending says.
  const std::optional<std::string> earlier =
      format->holds_several ? formats::library_format_of(path, host.traffic) : std::nullopt;
  const formats::Format* const kept = Registered<formats::Format>::find(earlier.value_or(""));
  return (kept ? kept : format)->create(*this, plan, earlier.has_value(), host);
}

}  // namespace spillway::catalog

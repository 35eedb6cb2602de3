#include "datasets/formats/safetensors/safetensors.h"

#include <array>
#include <nlohmann/json.hpp>

#include "datasets/formats/format.h"
#include "datasets/formats/raw_array.h"
#include "datasets/io/json.h"
#include "engine/core/units.h"

namespace spillway::formats {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.

/// In the order of `ElementType`.
constexpr std::array<std::string_view, 12> kDtypes{"U8",  "I8",  "U16", "I16",  "U32", "I32",
                                                   "U64", "I64", "F16", "BF16", "F32", "F64"};

}  // namespace

bool looks_like_safetensors(std::string_view start) {
  return start.size() > kLengthBytes && start[kLengthBytes] == '{' &&
         io::little_endian(start.substr(0, kLengthBytes)) <= kLongestHeader;
}

SafetensorsFile::SafetensorsFile(std::shared_ptr<sys::File> file) : file_(std::move(file)) {
  const std::unique_ptr<io::ByteSource> source = io::file_bytes(file_);
  const uint64_t length = io::little_endian(source->read_text(0, kLengthBytes));
  if (length > file_->size()) io::refuse_damaged(file_->label(), "its header is truncated");
  if (length > io::kLongestJson)
    io::refuse_damaged(file_->label(), "its header is longer than " + format_size(io::kLongestJson));
  const std::string text = source->read_text(kLengthBytes, length);
  io::require_shallow_json(text, file_->label());
  try {
    const auto header = nlohmann::json::parse(text);
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
      tensors_.push_back({name, entry.at("shape").get<Shape>(), entry.at("dtype").get<std::string>(),
                          kLengthBytes + length + std::min(begin, file_->size()), end - begin});
    }
  } catch (const nlohmann::json::exception&) {
    io::refuse_damaged(file_->label(), "its header is not the JSON that safetensors writes");
  }
}

std::vector<std::string> SafetensorsFile::names() { return collect(tensors_, &TensorEntry::name); }

const TensorEntry* SafetensorsFile::find(const std::string& name) const {
  const auto found = std::ranges::find_if(tensors_, [&](const auto& tensor) { return tensor.name == name; });
  return found == tensors_.end() ? nullptr : &*found;
}

io::ArrayInfo SafetensorsFile::describe(const TensorEntry& tensor) const {
  const std::string label = file_->label() + ":" + tensor.name;
  const auto* dtype = std::find(kDtypes.begin(), kDtypes.end(), tensor.dtype == "BOOL" ? "U8" : tensor.dtype);
  if (dtype == kDtypes.end()) io::refuse_elements(label, "elements of type " + tensor.dtype);
  io::ArrayInfo info{label, tensor.shape, static_cast<ElementType>(dtype - kDtypes.begin()), tensor.dtype == "BOOL"};
  io::require_possible_shape(info);
  if (tensor.bytes != info.bytes()) io::refuse_damaged(label, "its size does not match its shape");
  if (tensor.bytes > left_over(file_->size(), tensor.offset)) io::refuse_damaged(label, "it is truncated");
  return info;
}

std::shared_ptr<labels::StoredArray> SafetensorsFile::open(const std::string& name) {
  const TensorEntry* tensor = find(name);
  return tensor ? open_raw_array(describe(*tensor), io::file_bytes(file_, tensor->offset, tensor->bytes)) : nullptr;
}

std::string lay_out_safetensors(std::vector<TensorEntry>& tensors) {
  nlohmann::ordered_json header = {{"__metadata__", {{"format", "pt"}}}};
  uint64_t end = 0;
  for (const size_t element_bytes : {8, 4, 2}) {  // The wider first, so that all are aligned.
    for (TensorEntry& tensor : tensors) {
      if (element_bytes !=
          size_of(static_cast<ElementType>(std::ranges::find(kDtypes, tensor.dtype) - kDtypes.begin())))
        continue;
      tensor.offset = end;
      tensor.bytes = element_count(tensor.shape) * element_bytes;
      end += tensor.bytes;
      header[tensor.name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {tensor.offset, end}}};
    }
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), kLengthBytes), ' ');
  std::string length(kLengthBytes, '\0');
  for (size_t i = 0; i < kLengthBytes; ++i) length[i] = static_cast<char>(text.size() >> (8 * i));
  for (TensorEntry& tensor : tensors) tensor.offset += kLengthBytes + text.size();
  return length + text;
}

namespace {

const Registered<Format> safetensors_format({
    .name = "safetensors",
    .doubt = 1,
    .recognises = [](const InputFile& input) { return looks_like_safetensors(input.start); },
    .open = [](const InputFile& input) -> std::unique_ptr<labels::ArrayFile> {
      return std::make_unique<SafetensorsFile>(input.file);
    },
});

}  // namespace

}  // namespace spillway::formats

#include "datasets/formats/numpy/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "datasets/formats/flat_writer.h"
#include "datasets/formats/format.h"
#include "datasets/formats/raw_array.h"
#include "engine/core/units.h"

namespace spillway::formats {
namespace {

/// In the order of `ElementType`. NumPy has no bfloat16.
constexpr std::array<std::string_view, 12> kTypeCodes{"u1", "i1", "u2", "i2", "u4", "i4",
                                                      "u8", "i8", "f2", "-",  "f4", "f8"};

/// The text that follows `'key':` in the header, which is a Python dictionary.
std::string_view value_of(std::string_view header, const std::string& key, const std::string& label) {
  const size_t colon = header.find(':', std::min(header.find("'" + key + "'"), header.find('"' + key + '"')));
  const size_t value = colon == std::string_view::npos ? colon : header.find_first_not_of(": ", colon);
  if (value == std::string_view::npos) io::refuse_damaged(label, "its header has no " + key);
  return header.substr(value);
}

ElementType parse_type(std::string_view description, const std::string& label) {
  if (description.starts_with('[') || description.size() < 4) io::refuse_elements(label, "records with named fields");
  const std::string_view code = description.substr(2, description.find(description[0], 1) - 2);
  if (code == "b1") return ElementType::u8;
  if (const auto* known = std::find(kTypeCodes.begin(), kTypeCodes.end(), code); known != kTypeCodes.end()) {
    return static_cast<ElementType>(known - kTypeCodes.begin());
  }
  if (code.starts_with('O')) io::refuse_elements(label, "pickled Python objects");
  if (code.starts_with('c')) io::refuse_elements(label, "complex numbers");
  if (code.starts_with('U') || code.starts_with('S')) io::refuse_elements(label, "strings");
  io::refuse_elements(label, fmt::format("elements of NumPy's type '{}'", code));
}

Shape parse_shape(std::string_view tuple, const std::string& label) {
  Shape shape;
  for (size_t at = 0; (at = tuple.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    if (tuple[at] == ')') return shape;
    const auto [end, failure] = std::from_chars(&tuple[at], tuple.data() + tuple.size(), shape.emplace_back());
    if (failure != std::errc()) break;
    at = end - tuple.data();
  }
  io::refuse_damaged(label, "its header has no readable shape");
}

}  // namespace

std::shared_ptr<labels::StoredArray> open_npy(const std::string& label, std::unique_ptr<io::ByteSource> source) {
  const std::string start = source->read_text(0, 12);
  if (!start.starts_with(kNpyMagic)) io::refuse_damaged(label, "it does not begin as an npy array does");
  const size_t length_bytes = start[6] == 1 ? 2 : 4;
  const size_t length = io::little_endian(start.substr(8, length_bytes));
  if (length > kMiB) io::refuse_damaged(label, "its header is impossibly long");
  const std::string header = source->read_text(8 + length_bytes, length);

  const std::string_view description = value_of(header, "descr", label);
  const ElementType type = parse_type(description, label);
  const RawLayout layout{.offset = 8 + length_bytes + length,
                         .big_endian = description[1] == '>',
                         .fortran_order = value_of(header, "fortran_order", label).starts_with("True")};
  const Shape shape = parse_shape(value_of(header, "shape", label), label);
  return open_raw_array({label, shape, type, description.substr(2, 2) == "b1"}, std::move(source), layout);
}

std::string npy_header(const Shape& shape, ElementType type, bool is_boolean) {
  constexpr size_t kPrefixBytes = 10;
  std::string lengths;
  for (const int64_t length : shape) lengths += fmt::format("{},", length);
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                                 is_boolean ? "b1" : kTypeCodes[static_cast<size_t>(type)], lengths);
  text.resize(round_up<size_t>(kPrefixBytes + text.size() + 1, 64) - kPrefixBytes, ' ');
  text.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
  return std::string(kNpyMagic) + version_and_length + text;
}

namespace {

class NpyWriter final : public ArrayWriter {
 public:
  NpyWriter(const std::string& path, const ArrayPlan& plan, sys::Traffic& traffic)
      : output_(path, traffic),
        header_(npy_header(plan.shape, plan.type, plan.is_boolean)),
        values_(plan.shape, plan.type,
                [this](uint64_t offset, ConstBytes run) { output_.file().write(header_.size() + offset, run); }) {
    output_.file().write(0, std::as_bytes(std::span(header_)));
  }

  void write(const Box& box, ConstBytes values) override { values_.write(box, values); }

  void commit() override {
    values_.commit();
    output_.commit();
  }

 private:
  sys::OutputFile output_;
  std::string header_;
  FlatWriter values_;
};

const Registered<Format> npy_format({
    .name = "npy",
    .may_be_gzipped = true,
    .recognises = [](const InputFile& input) { return input.start.starts_with(kNpyMagic); },
    .open = [](const InputFile& input) { return lone_array(open_npy(input.label, io::unpacked_bytes(input.file))); },
    .endings = {"npy"},
    .has_float16 = true,
    .create = [](const Destination& to, const ArrayPlan& plan, bool /*adds*/, memory::Host& host)
        -> std::unique_ptr<ArrayWriter> { return std::make_unique<NpyWriter>(to.path, plan, host.traffic); },
});

}  // namespace

}  // namespace spillway::formats

#include "datasets/formats/zarr/zarr_json.h"

#include <array>
#include <bit>
#include <cmath>

#include "datasets/io/array_reader.h"
#include "engine/core/lists.h"

namespace spillway::formats::zarr {
namespace {

constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The parser takes strict JSON, so in memory these words are strings that begin with a null character.
constexpr std::array<std::pair<std::string_view, double>, 3> kBareWords{
    {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}}};

std::string marked(std::string_view word) { return '\0' + std::string(word); }

std::string with_marked_words(std::string_view text) {
  std::string strict;
  bool is_quoted = false;
  while (!text.empty()) {
    const auto* const bare =
        std::ranges::find_if(kBareWords, [&](const auto& one) { return text.starts_with(one.first); });
    const bool is_bare = !is_quoted && bare != kBareWords.end();
    const std::string_view piece = is_bare ? bare->first : text.substr(0, text[0] == '\\' ? 2 : 1);
    is_quoted = is_quoted != (piece == "\"");
    strict += is_bare ? io::Json(marked(piece)).dump() : piece;
    text.remove_prefix(piece.size());
  }
  return strict;
}

std::string with_bare_words(std::string text) {
  for (const auto& [word, value] : kBareWords) {
    const std::string quoted = io::Json(marked(word)).dump();
    for (size_t at = 0; (at = text.find(quoted, at)) != std::string::npos;) text.replace(at, quoted.size(), word);
  }
  return text;
}

}  // namespace

io::Json read_document(const std::filesystem::path& path) {
  const std::optional<std::string> text = io::read_json_text(path);
  if (!text) return nullptr;
  io::Json document = io::Json::parse(with_marked_words(*text), nullptr, false);
  if (!document.is_object()) io::refuse_damaged(path, text->empty() ? "it is empty" : "it is not a JSON object");
  return document;
}

std::string document_text(const io::Json& document) {
  // Python reads these files in the encoding of its locale, so they keep to ASCII.
  return with_bare_words(document.dump(2, ' ', true, io::Json::error_handler_t::replace)) + '\n';
}

std::optional<labels::Number> number_in(const io::Json& value) {
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  for (const auto& [word, number] : kBareWords) {
    if (value == marked(word)) return number;
  }
  return std::nullopt;
}

io::Json json_of(labels::Number number, ElementType type) {
  if (!std::isfinite(number)) return marked(std::isnan(number) ? "NaN" : (number > 0 ? "Infinity" : "-Infinity"));
  if (is_floating(type)) return static_cast<double>(number);
  return number < 0 ? io::Json(static_cast<int64_t>(number)) : io::Json(static_cast<uint64_t>(number));
}

labels::Attributes attributes_from(const io::Json& object) {
  labels::Attributes attributes;
  if (!object.is_object()) return attributes;
  for (const auto& entry : object.items()) {
    const io::Json& value = entry.value();
    const io::Json list = value.is_array() ? value : io::Json::array({value});
    const auto all_are = [&](auto test) { return !list.empty() && std::all_of(list.begin(), list.end(), test); };
    if (all_are([](const io::Json& item) { return number_in(item).has_value(); })) {
      labels::Attributes::Numbers& numbers = attributes.numbers[entry.key()];
      numbers.values = collect(list, [](const io::Json& item) { return number_in(item).value_or(0); });
      if (all_are(std::mem_fn(&io::Json::is_number_integer)))
        numbers.type = std::ranges::max(numbers.values) > INT64_MAX ? ElementType::u64 : ElementType::i64;
    } else if (value.is_string()) {
      attributes.texts[entry.key()] = value;
    } else if (all_are(std::mem_fn(&io::Json::is_string))) {
      attributes.lists[entry.key()] = list.get<std::vector<std::string>>();
    } else {
      attributes.texts[entry.key()] = with_bare_words(io::json_text(value));
    }
  }
  return attributes;
}

io::Json json_of(const labels::Attributes& attributes) {
  io::Json object = io::Json::object();
  for (const auto& [name, text] : attributes.texts) object[name] = text;
  for (const auto& [name, texts] : attributes.lists) object[name] = texts;
  for (const auto& [name, numbers] : attributes.numbers) {
    io::Json list = io::Json::array();
    for (const labels::Number number : numbers.values) list.push_back(json_of(number, numbers.type));
    object[name] = list.size() == 1 ? list[0] : list;
  }
  return object;
}

// Eight bytes are eleven digits of six bits, the last of which has two to spare, and then one "=".

std::optional<double> double_in_base64(std::string_view text) {
  if (text.size() != 12 || text.find_first_not_of(kBase64) != 11 || text.back() != '=') return std::nullopt;
  uint64_t bits = 0;
  for (const char digit : text.substr(0, 10)) bits = bits << 6 | kBase64.find(digit);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4 | kBase64.find(text[10]) >> 2));
}

std::string base64_of(double value) {
  uint64_t bits = __builtin_bswap64(std::bit_cast<uint64_t>(value));
  std::string text;
  for (; text.size() < 11; bits <<= 6) text += kBase64[bits >> 58];
  return text + '=';
}

}  // namespace spillway::formats::zarr

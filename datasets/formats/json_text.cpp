#include "datasets/formats/json_text.h"

#include <fmt/format.h>

#include "datasets/formats/array_reader.h"
#include "engine/memory/file.h"

namespace spillway {

void require_shallow_json(std::string_view text, const std::string& label) {
  constexpr int kDeepest = 64;
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted && letter == '\\') ++at;
    if (is_quoted) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > kDeepest)
      refuse_damaged(label, fmt::format("its JSON is nested more than {} deep", kDeepest));
  }
}

std::optional<std::string> read_json_text(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return std::nullopt;
  Traffic uncounted;
  const std::shared_ptr<File> file = File::open_input(path, uncounted);
  if (file->size() > kLongestJson) refuse_damaged(path, "it is longer than " + format_size(kLongestJson));
  std::string text(file->size(), ' ');
  file->read(0, std::as_writable_bytes(std::span(text)));
  require_shallow_json(text, path);
  return text;
}

}  // namespace spillway

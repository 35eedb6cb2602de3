#include "datasets/io/json.h"

#include <fmt/format.h>

#include "datasets/io/array_reader.h"
#include "engine/system/file.h"

namespace spillway::io {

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
  if (!sys::is_there(path)) return std::nullopt;
  std::optional<std::string> text = sys::File::read_whole(path, kLongestJson);
  if (!text) refuse_damaged(path, "it is longer than " + format_size(kLongestJson));
  require_shallow_json(*text, path);
  return text;
}

}  // namespace spillway::io

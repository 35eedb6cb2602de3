#include "datasets/io/lookalikes.h"

#include <array>

#include "datasets/io/byte_source.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::io {
namespace {

/// An object, or a list that no table's first cell could be, as "[m]" could.
bool looks_like_json(std::string_view start) {
  const std::string text = lower_case(start, std::string_view(" \t\r\n\xef\xbb\xbf\xff\xfe\0", 10));
  if (text.starts_with("{\"") || text.starts_with("{'") || text.starts_with("[{") || text.starts_with("[["))
    return true;
  return text.starts_with('[') && text.find_first_of("\"-0123456789") == 1 && text.find(',') < text.find(']');
}

}  // namespace

std::string shell_word(const std::string& text) {
  if (text.find_first_of(" \t'\"\\$`&|;<>()*?[]{}#~!") == std::string::npos) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string_view(R"('\'')") : std::string_view(&letter, 1);
  return quoted + "'";
}

void refuse_lookalike(const std::string& path, std::string_view start) {
  const auto refuse_as = [&](std::string_view what) { refuse("{} {}", path, what); };
  if (start.empty()) refuse_as("is empty; copy, download or save it again");
  if (start.starts_with("version https://git-lfs"))
    refuse_as("is a Git LFS pointer; fetch the data with 'git lfs pull'");
  if (start.find("<html") != std::string_view::npos || start.find("<!DOCTYPE") != std::string_view::npos) {
    refuse_as("is a web page (HTML), probably from a failed download; download the data again");
  }
  constexpr std::array<std::string_view, 5> kZarrFiles{"zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"};
  if (contains(kZarrFiles, std::filesystem::path(path).filename().string()))
    refuse_as("only describes a Zarr store; name its folder");
  if (looks_like_json(start)) {
    refuse_as(
        "is JSON or JSON Lines; save it as CSV, as pandas does with read_json(FILE, lines=True).to_csv(NEW, "
        "index=False)");
  }
  if (start.starts_with("MATLAB 5.0")) refuse_as("is an older MAT-file; save it in MATLAB with save(..., '-v7.3')");
  if (start.starts_with('\x80'))
    refuse_as("is a Python pickle; load it in Python and save the arrays as npy or safetensors");
}

void refuse_format(const std::shared_ptr<sys::File>& file, std::string_view wanted_formats) {
  refuse_lookalike(file->label(), file_bytes(file)->read_start(kTellingBytes));
  refuse("{} is not {}; save the data in such a file", file->label(), wanted_formats);
}

}  // namespace spillway::io

#include "datasets/formats/csv/records.h"

#include <iconv.h>
#include <algorithm>

#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::formats {
namespace {

constexpr size_t kLongestCell = 4 * kMiB;
constexpr size_t kLongestRecord = 32 * kMiB;
constexpr size_t kMostColumns = 1'000'000;

const char* encoding_by_mark(std::string_view start) {
  if (start.starts_with("\xff\xfe")) return "UTF-16LE";
  return start.starts_with("\xfe\xff") ? "UTF-16BE" : nullptr;
}

/// Converts as much as is whole, and leaves the rest in `text`.
std::string to_utf8(std::string& text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw Error(fmt::format("this system cannot read {}; save the table as UTF-8", encoding));
  std::string converted(3 * text.size(), '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.erase(0, text.size() - in_left);
  converted.resize(converted.size() - out_left);
  return converted;
}

/// A detector of encodings takes many short tables in UTF-8 for something else, so what is valid UTF-8 is read as that.
void mend_encoding(std::string& cell) {
  if (std::ranges::all_of(cell, [](unsigned char letter) { return letter < 0x80; })) return;
  std::string rest = cell;
  to_utf8(rest, "UTF-8");
  if (rest.empty()) return;
  rest = cell;
  // Latin-1 differs only in having no gaps.
  cell = to_utf8(rest, "WINDOWS-1252");
  cell += to_utf8(rest, "ISO-8859-1");
}

}  // namespace

bool looks_like_text(std::string_view start) {
  return !start.empty() && (encoding_by_mark(start) || std::ranges::none_of(start, [](unsigned char letter) {
                              return letter < '\t' || (letter > '\r' && letter < 0x1a);
                            }));
}

void TextRecord::add(std::string_view cell, bool quoted) {
  text_ += cell;
  ends_.push_back(static_cast<uint32_t>(text_.size()));
  quoted_.push_back(quoted);
}

void TextRecord::truncate(size_t count) {
  ends_.resize(count);
  quoted_.resize(count);
  text_.resize(count == 0 ? 0 : ends_.back());
}

RecordReader::RecordReader(const TableSource& source, char separator)
    : label_(source.label), source_(source.open()), separator_(separator) {
  const std::string start = source_->read_start(3);
  wide_encoding_ = encoding_by_mark(start);
  offset_ = wide_encoding_ ? 2 : (start == "\xef\xbb\xbf" ? 3 : 0);
}

bool RecordReader::refill() {
  text_.resize(64 * kKiB);
  text_.resize(source_->read_some(offset_, std::as_writable_bytes(std::span(text_))));
  offset_ += text_.size();
  at_ = 0;
  if (!wide_encoding_) return !text_.empty();
  const bool has_ended = text_.empty();
  text_ = to_utf8(undecoded_ += text_, wide_encoding_);
  if (undecoded_.size() > (has_ended ? 0 : 3))
    refuse("{} is not valid UTF-16 after line {}; save it again as UTF-8", label_, line_);
  return !text_.empty() || (!has_ended && refill());
}

void RecordReader::skip_spaces() {
  while (peek() == ' ' || (peek() == '\t' && separator_ != '\t')) ++at_;
}

void RecordReader::read_quoted(std::string& cell, int64_t line) {
  for (++at_;; cell += text_[at_++]) {
    if (peek() == kEnd || cell.size() > kLongestCell)
      refuse("{}: a quote that opens in line {} is never closed; close it, or remove it", label_, line);
    if (peek() == '\n') ++line_;
    if (peek() != '"') continue;
    ++at_;
    if (peek() != '"') return;
  }
}

bool RecordReader::read_cell(std::string& cell, int64_t line) {
  cell.clear();
  skip_spaces();
  const bool quoted = peek() == '"';
  if (quoted) read_quoted(cell, line);
  for (int letter = peek(); letter != kEnd && letter != separator_ && letter != '\n' && letter != '\r';
       letter = peek()) {
    if (letter == 0 || cell.size() > kLongestCell)
      refuse("{} is not text from line {} on; save the table again as UTF-8", label_, line_);
    cell += text_[at_++];
  }
  mend_encoding(cell);
  cell.erase(cell.find_last_not_of(" \t") + 1);
  cell.erase(0, cell.find_first_not_of(" \t"));
  return quoted;
}

bool RecordReader::pass_separator() {
  if (separator_ == ' ') skip_spaces();
  const int after = peek();
  const bool continues = after != kEnd && after != '\n' && after != '\r';
  if (after != kEnd && !(continues && separator_ == ' ')) ++at_;
  if (after == '\r' && peek() == '\n') ++at_;
  return continues;
}

bool RecordReader::next(TextRecord& record) {
  while (peek() != kEnd) {
    record.truncate(0);
    record.line = line_;
    size_t bytes = 0;
    for (bool continues = true; continues;) {
      const bool quoted = read_cell(cell_, record.line);
      if (bytes += cell_.size(); bytes > kLongestRecord || record.size() == kMostColumns) {
        refuse("{}: line {} has more than {} cells or {}; give each row a line, or save the array as npy", label_,
               record.line, kMostColumns, format_size(kLongestRecord));
      }
      // Files that were joined end to end have a byte order mark at each seam.
      const bool has_mark = record.size() == 0 && cell_.starts_with("\xef\xbb\xbf");
      record.add(std::string_view(cell_).substr(has_mark ? 3 : 0), quoted);
      continues = pass_separator();
    }
    ++line_;
    // A lone pair of quotes is how pandas writes a missing value in a single column.
    if (record.size() > 1 || bytes > 0 || record.is_quoted(0)) return true;
  }
  return false;
}

}  // namespace spillway::formats

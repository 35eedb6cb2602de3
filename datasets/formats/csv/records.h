#pragma once

#include <functional>
#include <string>
#include <vector>

#include "datasets/io/byte_source.h"

namespace spillway::formats {

/// A file, or a member of an archive, that holds a table or a part of one.
struct TableSource {
  std::string label;
  std::function<std::unique_ptr<io::ByteSource>()> open;
  std::string path;      ///< Of the file or the archive.
  std::string member{};  ///< Empty for a file.
};

/// One row of a table. Its cells lie in one string, so that a wide row takes little more than its text.
class TextRecord {
 public:
  size_t size() const { return ends_.size(); }
  /// In UTF-8, without quotes or spaces round it.
  std::string_view operator[](size_t index) const {
    const size_t begin = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(text_).substr(begin, ends_[index] - begin);
  }
  bool is_quoted(size_t index) const { return quoted_[index]; }
  /// Whether it has separators and nothing else.
  bool is_empty() const { return text_.empty() && size() > 1; }
  size_t text_bytes() const { return text_.size(); }
  size_t bytes() const { return text_.size() + size() * sizeof(uint32_t); }
  bool has_same_cells(const TextRecord& other) const { return text_ == other.text_ && ends_ == other.ends_; }

  void add(std::string_view cell, bool quoted = false);
  /// Keeps the first `count` cells.
  void truncate(size_t count);

  int64_t line = 0;  ///< Where it begins, counted from 1.

 private:
  std::string text_;
  std::vector<uint32_t> ends_;
  std::vector<bool> quoted_;
};

/// Whether a file that begins so could be text.
bool looks_like_text(std::string_view start);

/// Splits text into records, and passes over blank lines. It reads UTF-8, UTF-16 with a byte order mark, and
/// Windows-1252. Throws `InputError`.
class RecordReader {
 public:
  /// A separator of ' ' stands for any run of spaces.
  RecordReader(const TableSource& source, char separator);

  /// False at the end.
  bool next(TextRecord& record);

  /// It reads a little ahead of the records.
  int64_t bytes_read() const { return static_cast<int64_t>(offset_); }
  /// 0 where only reading to the end would tell.
  int64_t size() const { return static_cast<int64_t>(source_->size().value_or(0)); }

 private:
  static constexpr int kEnd = -1;

  int peek() { return at_ < text_.size() || refill() ? static_cast<unsigned char>(text_[at_]) : kEnd; }
  bool refill();
  void skip_spaces();
  /// Or the end of the line. Returns whether the record goes on.
  bool pass_separator();
  /// Returns whether the cell had quotes.
  bool read_cell(std::string& cell, int64_t line);
  void read_quoted(std::string& cell, int64_t line);

  std::string label_;
  std::unique_ptr<io::ByteSource> source_;
  char separator_;
  const char* wide_encoding_ = nullptr;
  uint64_t offset_ = 0;
  std::string undecoded_;
  std::string text_;
  std::string cell_;
  size_t at_ = 0;
  int64_t line_ = 1;
};

}  // namespace spillway::formats

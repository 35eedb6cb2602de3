#pragma once

#include <string>
#include <vector>

#include "datasets/formats/byte_source.h"

namespace spillway {

/// One row of a table.
struct Record {
  std::vector<std::string> cells;  ///< In UTF-8, without quotes or spaces round them.
  int64_t line = 0;                ///< Where it begins, counted from 1.
};

/// Whether a file that begins so could be text.
bool looks_like_text(std::string_view start);

/// Splits a text file, which may be gzipped, into records. Blank ones are passed over. It reads UTF-8, UTF-16 with
/// a byte order mark, and Windows-1252. Throws `InputError`.
class RecordReader {
 public:
  /// A separator of ' ' stands for any run of spaces.
  RecordReader(const std::shared_ptr<File>& file, char separator);

  /// False at the end.
  bool next(Record& record);

 private:
  static constexpr int kEnd = -1;

  int peek() { return at_ < text_.size() || refill() ? static_cast<unsigned char>(text_[at_]) : kEnd; }
  bool refill();
  void skip_spaces();
  /// Returns whether the cell had quotes.
  bool read_cell(std::string& cell, int64_t line);
  void read_quoted(std::string& cell, int64_t line);

  std::string label_;
  std::unique_ptr<ByteSource> source_;
  char separator_;
  const char* wide_encoding_ = nullptr;
  uint64_t offset_ = 0;
  std::string undecoded_;
  std::string text_;
  size_t at_ = 0;
  int64_t line_ = 1;
};

}  // namespace spillway

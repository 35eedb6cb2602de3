// Where the messages of a GRIB file and their fields lie. ecCodes would read all of a file to find that out.
#pragma once

#include <optional>
#include <vector>

#include "engine/system/file.h"

namespace spillway::formats::grib {

/// Where a message begins in `text`, which may have a bulletin's heading before it.
size_t find_signature(std::string_view text);

/// A message of edition 2 may hold several fields, which share some of its sections.
class Frame {
 public:
  /// The first message from `offset` on, if any. Throws `InputError`.
  static std::optional<Frame> find(const sys::File& file, const std::string& label, uint64_t offset);

  uint64_t offset() const { return offset_; }
  uint64_t end() const { return offset_ + length_; }
  int edition() const { return edition_; }
  size_t field_count() const { return fields_.size(); }

  size_t field_bytes(size_t field) const;
  /// Reads a field as a message of its own, into `field_bytes`. Without its values it only answers for its keys.
  void read(size_t field, bool with_values, Bytes out) const;

 private:
  struct Section {
    uint64_t offset = 0;
    uint64_t bytes = 0;
    uint64_t key_bytes = UINT64_MAX;  // What follows these holds only values.
  };

  Frame(const sys::File& file, const std::string& label, uint64_t offset);

  uint64_t number_at(uint64_t offset, size_t bytes) const;
  void require(bool holds) const;
  void measure_edition_1();
  void measure_edition_2();
  void require_end() const;

  const sys::File* file_;
  const std::string* label_;
  uint64_t offset_;
  uint64_t length_ = 0;
  int edition_;
  std::vector<std::vector<Section>> fields_;
};

}  // namespace spillway::formats::grib

#pragma once

#include "datasets/formats/array_writer.h"

namespace spillway::formats {

/// Writes an array's numbers in C order, with nothing round them. Short runs that follow each other go out as one, at
/// the latest with the array's last box or with `commit`.
class FlatWriter final : public ArrayWriter {
 public:
  using Sink = std::function<void(uint64_t offset, ConstBytes)>;

  FlatWriter(const Shape& shape, ElementType type, Sink sink)
      : strides_(strides_of(shape)),
        element_bytes_(size_of(type)),
        unwritten_(element_count(shape)),
        sink_(std::move(sink)) {}

  static Sink into(Bytes memory) {
    return [memory](uint64_t offset, ConstBytes run) { std::memcpy(&memory[offset], run.data(), run.size()); };
  }
  static Sink into(sys::File& file) {
    return [&file](uint64_t offset, ConstBytes run) { file.write(offset, run); };
  }

  void write(const Box& box, ConstBytes values) override {
    for_each_run(box, strides_, [&](int64_t offset, int64_t count) {
      gather(offset * element_bytes_, values.first(count * element_bytes_));
      values = values.subspan(count * element_bytes_);
    });
    unwritten_ -= volume_of(box);
    if (unwritten_ <= 0) flush();
  }

  void commit() override { flush(); }

 private:
  static constexpr size_t kMostGathered = 256 * kKiB;

  void gather(uint64_t offset, ConstBytes run) {
    const bool is_long = run.size() > kMostGathered / 4;
    if (is_long || offset != end_ || gathered_.size() + run.size() > kMostGathered) flush();
    end_ = offset + run.size();
    if (is_long) return sink_(offset, run);
    gathered_.insert(gathered_.end(), run.begin(), run.end());
  }

  void flush() {
    if (!gathered_.empty()) sink_(end_ - gathered_.size(), gathered_);
    gathered_.clear();
  }

  Shape strides_;
  size_t element_bytes_;
  int64_t unwritten_;
  Sink sink_;
  uint64_t end_ = 0;  // Of the latest run.
  std::vector<std::byte> gathered_;
};

}  // namespace spillway::formats

#pragma once

#include <map>
#include <unordered_map>

#include "datasets/labels/stored_array.h"

namespace spillway::jobs {

/// Rough prices in nanoseconds of a processor's time. Only their ratios matter.
namespace read_price {
inline constexpr double kCall = 4000;
inline constexpr double kChunk = 10'000;    ///< Finding it in an index.
inline constexpr double kFile = 200'000;    ///< Opening it again.
inline constexpr double kRawFile = 20'000;  ///< The same without a library.
inline constexpr double kByteRead = 0.3;
inline constexpr double kByteDecoded = 3;
inline constexpr double kByteHeld = 0.4;  ///< In fresh memory, and copied out again.
inline constexpr double kByteWritten = 1;
}  // namespace read_price

/// What a rehearsal has shown of the reads from one array. It follows them in blocks, each of which is cheap to read
/// whole: a chunk, a long run of a file, or several of either.
class ReadSurvey {
 public:
  struct Use {
    int64_t first_read = 0;  ///< Reads are numbered in order.
    int64_t last_read = 0;
    int64_t elements = 0;  ///< That all reads together take from the block.
  };

  explicit ReadSurvey(const labels::StoredArray& array);

  /// In a dry run, a read stands for `weight` others like it.
  void add(const Box& box, double weight);
  /// After the last read.
  void finish();

  bool is_empty() const { return reads_ == 0; }
  /// Holds all the reads.
  const Box& hull() const { return hull_; }
  /// One read of the shape that matters most, by what such reads bring and what they cost.
  const Box& main_read() const { return main_read_; }
  /// Whether the reads touch every block of the hull.
  bool is_dense() const;
  /// Whether they touch any block that `box` does, and whether they touch them all and the hull holds it.
  bool touches(const Box& box) const;
  bool covers(const Box& box) const;

  /// The smallest block that is cheap to read.
  const Shape& least_block() const { return least_block_; }
  const Shape& block() const { return block_; }
  /// By the number of each block that is touched.
  const std::unordered_map<int64_t, Use>& uses() const { return uses_; }
  int64_t number_of(const Box& part) const;
  /// What the hull has of a block.
  Box box_of(int64_t number) const;
  /// The most that the hull has of any cell of this shape.
  int64_t most_elements_in(const Shape& cell) const;
  /// The most blocks that lie between their first read and their last at any one time.
  int64_t most_blocks_in_use() const;

  double elements_read() const { return elements_read_; }
  double elements_touched() const { return elements_touched_; }
  /// Of reading each box from the file, and of reading each block once.
  double direct_price() const { return direct_price_; }
  double price_of_blocks() const { return price_of_blocks_; }

 private:
  /// The reads of one shape.
  struct Kind {
    Box example;
    double elements = 0;
    double price = 0;
  };

  double price_of(const Box& box) const;
  double price_of_files(const Box& box);
  void double_blocks(size_t axis);
  void coarsen();
  void join_blocks_read_together();

  const labels::StoredArray& array_;
  Shape least_block_;
  Shape block_;
  std::unordered_map<int64_t, Use> uses_;
  std::map<Shape, Kind> kinds_;
  Box hull_;
  Box main_read_;
  Range open_files_;
  int64_t reads_ = 0;
  bool is_abridged_ = false;
  double direct_price_ = 0;
  double price_of_blocks_ = 0;
  double elements_read_ = 0;
  double elements_touched_ = 0;
};

}  // namespace spillway::jobs

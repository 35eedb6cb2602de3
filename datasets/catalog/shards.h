#pragma once

#include "datasets/io/read_options.h"
#include "datasets/labels/stored_array.h"

namespace spillway::catalog {

/// One array of each of the files that a pattern matches.
struct ShardPattern {
  std::string text;
  std::string name;                ///< Of the array, or empty.
  std::vector<std::string> paths;  ///< In natural order.
  std::function<std::shared_ptr<labels::StoredArray>(const std::string& path, io::Wholes)> open;
  io::Wholes wholes = io::Wholes::as_floats;
  bool are_members = false;  ///< As in `ReadOptions`.
};

/// Joins the arrays where their coordinates say that they lie, and along the first axis if they have none. Only a few
/// files are open at once. Throws `InputError` if they do not belong together.
std::shared_ptr<labels::StoredArray> join_shards(const ShardPattern& pattern, memory::Host& host);

}  // namespace spillway::catalog

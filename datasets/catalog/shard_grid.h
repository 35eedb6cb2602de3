// Works out from their coordinates how the files of a pattern lie beside each other.
#pragma once

#include "datasets/catalog/shard_survey.h"

namespace spillway::catalog {

/// An axis along which files follow each other.
struct ShardAxis {
  std::optional<size_t> within{};        ///< Which of a file's own axes it is. Otherwise each file is one step of it.
  const ShardCoordinate* key = nullptr;  ///< What puts the files in order. Otherwise their names do.
  std::vector<size_t> steps{};           ///< For each file, how many come before it along this axis.
  size_t count = 0;                      ///< Of steps.
  size_t axis = 0;                       ///< Of the joined array.
  Shape ends{};                          ///< Where each step ends along that axis.
  size_t stride = 1;                     ///< Of a step, among the grid's files.
};

/// The files fill a grid, as members and months do. Mostly it has one axis.
struct ShardGrid {
  std::vector<ShardAxis> axes;  ///< In the order of the joined array.
  std::vector<size_t> files;    ///< In C order.
  size_t new_axes = 0;          ///< They come before those that each file has.
  Shape shape;
};

/// Throws `InputError` if files overlap, or leave a hole in the grid. The result refers to `survey`.
ShardGrid arrange_shards(const ShardSurvey& survey, bool are_members);

}  // namespace spillway::catalog

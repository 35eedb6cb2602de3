#pragma once

#include "datasets/catalog/shard_grid.h"

namespace spillway::catalog {

/// The notes of the array that the files of `pattern` make together. Throws `InputError` if a coordinate differs that
/// they must share.
labels::ArrayNotes join_notes(const ShardSurvey& survey, const ShardGrid& grid, const std::string& pattern);

}  // namespace spillway::catalog

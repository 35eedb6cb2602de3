#pragma once

#include <optional>

#include "engine/nn/tape/sequences.h"
#include "engine/nn/tape/tape.h"

namespace spillway::nn {

/// A column of ids that counts the tokens of each sequence from 0.
tiles::Matrix positions(schedule::TaskQueue& queue, tiles::Tiling tokens, const Sequences& sequences);

/// Fills those rows of `vectors` whose ids have theirs in one tile of the table.
void look_up(const tiles::Matrix& ids, const Parameter& table, tiles::TileIndex at, tiles::Matrix& vectors);

/// The row of `table` for each of a column of ids, which must all have one. `untrained_id` gets no gradient.
Variable embed(Tape& tape, const Variable& ids, Parameter& table, std::optional<int64_t> untrained_id = std::nullopt);

}  // namespace spillway::nn

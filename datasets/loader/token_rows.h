// Rows of token ids with labels as transformers has them: not shifted, and -100 where a token is not to be learnt.

#pragma once

#include "datasets/io/array_reader.h"
#include "engine/memory/host.h"

namespace spillway::loader {

inline constexpr double kIgnoredLabel = -100;

struct TokenRows {
  std::shared_ptr<io::ArrayReader> inputs;
  std::shared_ptr<io::ArrayReader> targets;  ///< Each is the label of the next token.
  std::shared_ptr<io::ArrayReader> lengths;  ///< Up to the last input that has a target. What follows changes nothing.
  int64_t cut_short = 0;                     ///< Rows that have lost labels.
  bool learns_padding = false;
};

/// Keeps the first `most_tokens` of each row. Without `labels` every token is learnt. Throws `InputError` for padding
/// that would be learnt or attended to, and for labels that are shifted already.
TokenRows token_rows(const std::shared_ptr<io::ArrayReader>& ids, const std::shared_ptr<io::ArrayReader>& labels,
                     int64_t most_tokens, memory::Host& host);

/// The `lengths` of rows of targets that are shifted already.
std::shared_ptr<io::ArrayReader> lengths_of(io::ArrayReader& targets, memory::Host& host);

/// Whether it is what one of those two made.
bool are_lengths(const io::ArrayReader& array);

/// Lengths that are all `longest`, for a rehearsal.
std::shared_ptr<io::ArrayReader> equal_lengths(const io::ArrayInfo& lengths, int64_t longest);

int64_t length_of(io::ArrayReader& lengths, int64_t row);

}  // namespace spillway::loader

// A flat array of token ids, as samples for a language model.

#pragma once

#include "datasets/io/array_reader.h"
#include "engine/memory/host.h"

namespace spillway::loader {

/// Reads all the ids once. Throws `InputError` unless they are flat or in rows, and all within the vocabulary. Labels
/// may also be -100.
void require_tokens(io::ArrayReader& ids, int64_t vocabulary, bool are_labels, memory::Host& host);

/// Row i has `context` ids from i * context + `shift` on. Inputs have a shift of 0, and their targets of 1. Throws
/// `InputError` unless the ids fill a row.
std::shared_ptr<io::ArrayReader> token_windows(std::shared_ptr<io::ArrayReader> ids, int64_t context, int64_t shift);

}  // namespace spillway::loader

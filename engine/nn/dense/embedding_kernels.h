#pragma once

#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

/// The ids whose vectors lie in one tile of a table.
struct IdRange {
  int32_t first;
  int32_t count;

  SPILLWAY_HD int32_t row_of(float id) const { return static_cast<int32_t>(id) - first; }
  SPILLWAY_HD bool lacks(float id) const { return row_of(id) < 0 || row_of(id) >= count; }
};

struct NumberPositions {
  static constexpr const char* kName = "number positions";

  struct Settings {
    int64_t first_token;
    int64_t context;
  };

  device::View<float> ids;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    ids(row, column) = static_cast<float>((settings.first_token + row) % settings.context);
  }
};

template <class Stored>
struct LookUp {
  static constexpr const char* kName = "embedding";

  device::View<const float> ids;
  device::View<const Stored> table;
  device::View<float> vectors;
  IdRange range;

  SPILLWAY_HD bool skips(int64_t row) const { return range.lacks(ids(row, 0)); }
  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    vectors(row, column) = static_cast<float>(table(range.row_of(ids(row, 0)), column));
  }
};

/// Chains the rows that have the same id, so that one thread sums their gradients, always in the same order.
struct Repeat {
  int32_t next;   ///< `kNone` at the end of the chain.
  int32_t leads;  ///< 1 at its start, unless the id is not trained. A dry run's noise starts no chain.

  /// More than a tile has rows. Whatever is beyond it ends a chain too, as the noise of a dry run does.
  static constexpr int32_t kNone = 1 << 24;
};

/// Runs over all pairs of rows.
struct ChainRepeats {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "embedding: find repeats";
  using State = Repeat;

  device::Ports<device::Port::in> ports;  ///< The ids as one row, repeated.
  device::View<const float> ids;
  device::View<Repeat> repeats;
  float untrained_id;

  SPILLWAY_HD static State identity() { return {Repeat::kNone, 1}; }
  SPILLWAY_HD static State combine(State a, State b) { return {a.next < b.next ? a.next : b.next, a.leads & b.leads}; }
  SPILLWAY_HD State load(int64_t row, int64_t other, float its_id) const {
    const bool same = its_id == ids.data[row];
    return {same && other > row ? static_cast<int32_t>(other) : Repeat::kNone, same && other < row ? 0 : 1};
  }
  SPILLWAY_HD void store(int64_t row, State repeat) const {
    repeats(row, 0) = {repeat.next, ids.data[row] == untrained_id ? 0 : repeat.leads};
  }
};

struct AddEmbeddingGradient {
  static constexpr const char* kName = "embedding: gradient";

  device::View<const float> ids;
  device::View<const Repeat> repeats;
  device::View<const float> dy;
  device::View<float> gradient;
  IdRange range;

  SPILLWAY_HD bool skips(int64_t row) const { return repeats(row, 0).leads != 1 || range.lacks(ids(row, 0)); }
  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    float sum = 0;
    for (int64_t same = row; same < Repeat::kNone; same = repeats(same, 0).next) sum += dy(same, column);
    gradient(range.row_of(ids(row, 0)), column) += sum;
  }
};

}  // namespace spillway::nn

// Exact quantiles, found by counting and never by sorting. A series that fits in a tile is searched by bisection, and a
// longer one by histograms of a few bits in each pass.
#pragma once

#include "engine/expression/fold_kernels.h"

namespace spillway::expression {

template <class Real>
using KeyOf = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

/// Keys rise as the numbers do. Both zeros have the same one.
template <class Real>
SPILLWAY_HD KeyOf<Real> key_of(Real value) {
  constexpr KeyOf<Real> kSign = KeyOf<Real>{1} << (8 * sizeof(Real) - 1);
  const auto bits = reinterpret_bits<KeyOf<Real>>(value);
  return (bits & kSign) != 0 ? kSign - (bits & ~kSign) : bits | kSign;
}

template <class Real>
SPILLWAY_HD Real value_of(KeyOf<Real> key) {
  constexpr KeyOf<Real> kSign = KeyOf<Real>{1} << (8 * sizeof(Real) - 1);
  return reinterpret_bits<Real>((key & kSign) != 0 ? key & ~kSign : (kSign - key) | kSign);
}

/// Where a quantile lies among `count` sorted values, by NumPy's default method.
struct Rank {
  SPILLWAY_HD Rank(double share, double count)
      : lower(floor(share * (count - 1))), beyond(share * (count - 1) - lower) {}

  /// From the values with the rank `lower` and the next.
  SPILLWAY_HD double between(double low, double high) const {
    if (beyond == 0 || low == high) return low;
    return beyond < 0.5 ? low + (high - low) * beyond : high - (high - low) * (1 - beyond);
  }

  double lower;
  double beyond;
};

/// A quantile of each of some spans of each row.
template <class Real>
struct SelectQuantiles {
  device::View<const Real> series;
  device::View<double> out;
  Statistic statistic;
  device::Values<device::Span, kGroupsAtOnce> spans;
};

/// The extent has a column for each span.
template <class Real>
void select_quantiles(device::Device& device, device::Extent extent, const SelectQuantiles<Real>& work);

/// Moves some runs of each row to other places.
template <class Real>
struct MoveRuns {
  static constexpr int64_t kCost = 16;

  struct Run {
    int32_t from;
    int32_t to;
    int32_t count;
  };

  device::View<const Real> in;
  device::View<Real> out;
  device::Values<Run, kGroupsAtOnce> runs;

  SPILLWAY_HD void operator()(int64_t row, int64_t number) const {
    const Run& run = runs[number];
    for (int32_t place = 0; place < run.count; ++place) out(row, run.to + place) = in(row, run.from + place);
  }
};

/// The search for one rank of a long series. Each series has two, for the values on both sides of its quantile.
struct Search {
  uint64_t prefix;  ///< The bits of the key that are known, from the top.
  uint64_t rank;    ///< Among the values that have them.
  uint64_t count;   ///< Of all the values that are not NaN.
};

/// The bits of the keys that one pass decides.
struct Digit {
  static constexpr int kMostBits = 11;
  static constexpr int64_t kBins = int64_t{1} << kMostBits;

  int32_t shift;
  int32_t bits;
  bool is_first;
  int32_t lanes;  ///< Each search has so many histograms, each for a share of every tile.
};

/// It has a row for each lane of each search.
template <class Real>
struct CountDigits {
  static constexpr const char* kName = "quantile: count";
  static constexpr int64_t kCost = 1 << 16;

  device::View<const Real> series;
  device::View<const Search> searches;
  device::View<uint64_t> bins;
  Digit digit;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/) const {
    const int64_t search = row / digit.lanes;
    const uint64_t prefix = searches(search, 0).prefix;
    const int64_t lane = row % digit.lanes;
    for (int64_t place = series.stride * lane / digit.lanes; place < series.stride * (lane + 1) / digit.lanes;
         ++place) {
      const Real value = series(search / 2, place);
      const uint64_t key = key_of(value) >> digit.shift;
      if (!std::isnan(value) && key >> digit.bits == prefix) ++bins(row, key & ((1 << digit.bits) - 1));
    }
  }
};

/// It has a row for each search.
struct ChooseDigit {
  static constexpr const char* kName = "quantile: choose";
  static constexpr int64_t kCost = 1 << 12;

  struct Settings {
    Digit digit;
    double share;
  };

  device::View<const uint64_t> bins;
  device::View<Search> searches;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/) const {
    const Digit& digit = settings.digit;
    const auto count_in = [&](int64_t bin) {
      uint64_t count = 0;
      for (int64_t lane = 0; lane < digit.lanes; ++lane) count += bins(row * digit.lanes + lane, bin);
      return count;
    };
    Search& search = searches(row, 0);
    if (digit.is_first) {
      for (int64_t bin = 0; bin < Digit::kBins; ++bin) search.count += count_in(bin);
      const Rank rank(settings.share, fmax(1.0, static_cast<double>(search.count & INT64_MAX)));
      search.rank = static_cast<uint64_t>(rank.lower) + (rank.beyond > 0 ? row % 2 : 0);
    }
    int64_t bin = 0;
    for (; bin + 1 < 1 << digit.bits && search.rank >= count_in(bin); ++bin) search.rank -= count_in(bin);
    search.prefix = search.prefix << digit.bits | bin;
  }
};

template <class Real>
struct FinishSearches {
  static constexpr const char* kName = "quantile: finish";

  struct Settings {
    Statistic statistic;
    double size;
  };

  device::View<const Search> searches;
  device::View<double> out;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t series) const {
    const auto found = [&](int64_t side) {
      return value_of<Real>(static_cast<KeyOf<Real>>(searches(2 * series + side, 0).prefix));
    };
    const auto count = static_cast<double>(searches(2 * series, 0).count);
    const bool is_known = count > 0 && settings.statistic.has_enough(count, settings.size);
    out(0, series) = is_known ? Rank(settings.statistic.share, count).between(found(0), found(1)) : NAN;
  }
};

}  // namespace spillway::expression

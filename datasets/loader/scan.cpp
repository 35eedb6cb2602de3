#include "datasets/loader/scan.h"

#include <algorithm>
#include <cmath>

#include "engine/core/refusal.h"
#include "engine/memory/set_up_pass.h"

namespace spillway::loader {
namespace {

constexpr size_t kLeastBandBytes = 16 * kKiB;
constexpr size_t kGoodBandBytes = 4 * kMiB;

int64_t rows_in(const io::ArrayReader& array, size_t bytes) {
  return std::clamp<int64_t>(static_cast<int64_t>(bytes / array.info().row_bytes()), 1, array.info().rows());
}

size_t band_bytes(const io::ArrayReader& array, int64_t rows) {
  return round_up(rows * array.info().row_bytes(), kPageBytes);
}

size_t scan_bytes(const io::ArrayReader& array, int64_t rows) {
  return band_bytes(array, rows) + array.workspace_bytes(rows);
}

int64_t choose_band_rows(const io::ArrayReader& array, size_t available) {
  const int64_t granule = array.costs().granule_rows;
  const int64_t least = rows_in(array, kLeastBandBytes);
  int64_t rows = std::min(round_up(rows_in(array, kGoodBandBytes), granule), array.info().rows());
  while (rows > least && scan_bytes(array, rows) > available) {
    rows =
        std::max(least, rows > granule ? std::max(granule, rows / 2 / granule * granule) : ceil_div<int64_t>(rows, 2));
  }
  return rows;
}

}  // namespace

size_t least_scan_bytes(const io::ArrayReader& array) { return scan_bytes(array, rows_in(array, kLeastBandBytes)); }

void scan(io::ArrayReader& array, memory::Host& host, const std::function<void(Range, ConstBytes)>& visitor) {
  memory::Budget& budget = host.ram;

  const int64_t band_rows = choose_band_rows(array, budget.available());
  const size_t band = band_bytes(array, band_rows);
  const size_t lane = std::max(array.workspace_bytes(band_rows), kPageBytes);
  const size_t lanes = std::clamp<size_t>(left_over(budget.available(), band) / lane, 1, host.threads);
  const memory::HostBuffer buffer(budget, band + lanes * lane, "reading the data");
  memory::SetUpPass pass(host, array.info().rows(), "reading through the data", "rows");
  for (int64_t first = 0; first < array.info().rows() && pass.goes_on_after(first); first += band_rows) {
    const Range rows{first, std::min(band_rows, array.info().rows() - first)};
    const Bytes numbers = buffer.bytes().first(rows.count * array.info().row_bytes());
    array.read(rows, numbers, buffer.bytes().subspan(band));
    visitor(rows, numbers);
  }
}

void scan_values(io::ArrayReader& array, memory::Host& host,
                 const std::function<void(int64_t, std::span<const double>)>& visitor) {
  const io::ArrayInfo& info = array.info();
  const size_t row_bytes = info.row_bytes();
  std::vector<double> values(info.row_elements());
  scan(array, host, [&](Range rows, ConstBytes numbers) {
    require_finite(info, rows, numbers);
    for (int64_t row = 0; row < rows.count; ++row) {
      to_doubles(info.type, &numbers[row * row_bytes], values.size(), values.data());
      visitor(rows.first + row, values);
    }
  });
}

void require_finite(const io::ArrayInfo& info, Range rows, ConstBytes numbers) {
  const size_t count = numbers.size() / size_of(info.type);
  const size_t bad = first_non_finite(info.type, numbers.data(), count);
  if (bad == count) return;
  double value = 0;
  to_doubles(info.type, &numbers[bad * size_of(info.type)], 1, &value);
  const std::string what = std::isnan(value)   ? "NaN"
                           : std::isinf(value) ? "an infinity"
                                               : fmt::format("{:g}, which is too large for float32,", value);
  refuse("{} holds {} in row {} (counting from 0); remove such rows or fill in the values", info.label, what,
         rows.first + bad / info.row_elements());
}

}  // namespace spillway::loader

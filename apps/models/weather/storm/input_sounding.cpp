#include "apps/models/weather/storm/input_sounding.h"

#include <cmath>
#include <sstream>

#include "datasets/formats/csv/records.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/core/units.h"

namespace spillway::models::storm {
namespace {

constexpr int64_t kLongestSounding = 100'000;
constexpr size_t kLongestSoundingLine = 1000;

struct SoundingColumn {
  const char* name;
  Bounds bounds;
};
constexpr SoundingColumn kThetaColumn{"the potential temperature", {"from 150 to 5000 K", 150, 5000}};
constexpr SoundingColumn kVapourColumn{"the mixing ratio", {"from 0 to 60 g/kg", 0, 60}};
constexpr Bounds kWindBounds{"from -200 to 200 m/s", -200, 200};
constexpr std::array kSurfaceColumns{SoundingColumn{"the pressure", {"from 300 to 1200 hPa", 300, 1200}}, kThetaColumn,
                                     kVapourColumn};
constexpr std::array kLevelColumns{SoundingColumn{"the height", {"from 0 to 200000 m", 0, 2e5}}, kThetaColumn,
                                   kVapourColumn, SoundingColumn{"u", kWindBounds}, SoundingColumn{"v", kWindBounds}};

/// The lines of the file, as Fortran's list-directed input reads them.
class SoundingLines {
 public:
  // No text has this separator, so a record is a line.
  explicit SoundingLines(const formats::TableSource& source) : label_(source.label), reader_(source, '\x1f') {}

  /// Nothing at the end of the file.
  template <size_t kCount>
  std::optional<std::array<double, kCount>> next(const std::array<SoundingColumn, kCount>& columns) {
    const std::vector<std::string> words = next_words();
    if (words.empty()) return std::nullopt;
    if (words.size() != kCount) {
      refuse(
          "{} has {} and needs {}; an input_sounding has the pressure, theta and qv at the ground in its "
          "first line, and z, theta, qv, u and v in each other",
          place(), counted(words.size(), "value"), kCount);
    }
    std::array<double, kCount> numbers{};
    for (size_t i = 0; i < kCount; ++i) {
      std::string word = words[i].substr(words[i].starts_with('+') ? 1 : 0);
      std::ranges::replace_if(
          word, [](char letter) { return letter == 'd' || letter == 'D'; }, 'e');
      try {
        numbers[i] = parse_real(word, columns[i].bounds);
      } catch (const InputError&) {
        refuse("{} gives '{}' for {}; give a number {}", place(), words[i], columns[i].name,
               columns[i].bounds.description);
      }
    }
    return numbers;
  }

  std::string place() const { return fmt::format("line {} of {}", record_.line, label_); }

 private:
  std::vector<std::string> next_words() {
    std::vector<std::string> words;
    while (words.empty() && reader_.next(record_)) {
      if (record_.line > kLongestSounding || record_[0].size() > kLongestSoundingLine) {
        refuse("{} is past the limit of {} lines of {} letters; give a sounding with fewer", place(), kLongestSounding,
               kLongestSoundingLine);
      }
      std::string text(record_[0].substr(0, record_[0].find_first_of("#!")));
      std::ranges::replace(text, ',', ' ');
      std::istringstream stream(text);
      for (std::string word; stream >> word;) words.push_back(word);
    }
    return words;
  }

  std::string label_;
  formats::RecordReader reader_;
  formats::TextRecord record_;
};

}  // namespace

Sounding read_input_sounding(const std::string& path, const Direction& z, memory::Host& host) {
  SoundingLines lines({path, [&] { return io::unpacked_bytes(sys::File::open_input(path, host.traffic)); }, path});
  const auto surface = lines.next(kSurfaceColumns);
  std::vector<std::array<double, 5>> rows;
  while (const auto row = lines.next(kLevelColumns)) {
    if (!rows.empty() && (*row)[0] <= rows.back()[0])
      refuse("{} is no higher than the one before; list the heights from the ground up, each once", lines.place());
    rows.push_back(*row);
  }
  if (!surface || rows.empty()) refuse("{} has no levels; give a line for the ground, and one for each", path);
  if (rows.back()[0] < z.centre(z.cells - 1)) {
    refuse("{} ends at {:g} m, below the highest level at {:g} m; extend it, or lower the top of the domain", path,
           rows.back()[0], z.centre(z.cells - 1));
  }
  const double most_vapour = std::ranges::max(rows, {}, [](const auto& row) { return row[2]; })[2];
  if (most_vapour > 0 && most_vapour < 0.03 && (*surface)[1] > 260)
    refuse("{} has at most {:g} of vapour, which must be in kg/kg; give it in g/kg, or 0 for dry air", path,
           most_vapour);
  // The first line has no wind, so that of the lowest height goes down to the ground.
  if (rows[0][0] > 0) rows.insert(rows.begin(), {0, (*surface)[1], (*surface)[2], rows[0][3], rows[0][4]});

  return Sounding::balanced(z, 100 * (*surface)[0], [&](int64_t level, double /*exner*/) {
    const double height = z.centre(level);
    const auto above = std::partition_point(rows.begin(), rows.end(), [&](const auto& row) { return row[0] < height; });
    const auto below = above - 1;
    const auto at = [&](size_t column) {
      return std::lerp((*below)[column], (*above)[column], (height - (*below)[0]) / ((*above)[0] - (*below)[0]));
    };
    return Air{.theta = at(1), .qv = at(2) / 1000, .u = at(3), .v = at(4)};
  });
}

}  // namespace spillway::models::storm

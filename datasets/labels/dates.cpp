#include "datasets/labels/dates.h"

#include <array>
#include <cmath>
#include <utility>

#include "engine/core/lists.h"
#include "engine/core/text.h"

namespace spillway::labels {
namespace {

/// The numbers of a date and its time in order, and what its words say.
struct DateParts {
  std::vector<std::string_view> numbers;
  int named_month = 0;
  int half_day = -1;  ///< 0 for AM and 1 for PM.
  double zone = 0;

  bool take_word(const std::string& word) {
    constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                       "may",       "june",     "july",     "august",
                                                       "september", "october",  "november", "december"};
    constexpr std::array<std::string_view, 7> kDays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};
    const auto is_meant = [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); };
    if (const auto* month = std::ranges::find_if(kMonths, is_meant); month != kMonths.end()) {
      return std::exchange(named_month, static_cast<int>(month - kMonths.begin()) + 1) == 0;
    }
    if (word == "am" || word == "pm") half_day = word == "pm" ? 1 : 0;
    constexpr std::array<std::string_view, 10> kFillers{"am", "pm", "t", "z", "utc", "gmt", "st", "nd", "rd", "th"};
    return std::ranges::any_of(kDays, is_meant) || contains(kFillers, word);
  }

  bool read(std::string_view text) {
    const size_t colon = text.find(':');
    if (const size_t sign = text.find_first_of("+-", colon);
        colon != std::string_view::npos && sign != std::string_view::npos) {
      const std::string digits = lower_case(text.substr(sign + 1), ":");
      const double hours = parse_plain(digits).value_or(NAN) / (digits.size() > 2 ? 100 : 1);
      zone = (text[sign] == '-' ? -1 : 1) *
             (3600 * std::floor(hours) + 60 * std::round(100 * (hours - std::floor(hours))));
      text = text.substr(0, sign);
    }
    for (size_t at = 0, end = 0; at < text.size(); at = std::max(end, at + 1)) {
      const bool in_time = at > colon;
      const auto continues = [&](char letter) {
        return is_digit(text[at]) ? is_digit(letter) || (in_time && letter == '.')
                                  : std::isalpha(static_cast<unsigned char>(letter)) != 0;
      };
      end = std::find_if_not(text.begin() + at, text.end(), continues) - text.begin();
      if (is_digit(text[at])) {
        numbers.push_back(text.substr(at, end - at));
      } else if (end > at ? !take_word(lower_case(text.substr(at, end - at)))
                          : std::string_view("-/.,: \u202f").find(text[at]) == std::string_view::npos) {
        return false;
      }
    }
    return !std::isnan(zone);
  }

  /// "19700101T000000" has no separators.
  void split_compact() {
    if (numbers[0].size() != 8 || numbers.size() > 2) return;
    std::vector<std::string_view> pairs{numbers[0].substr(0, 4), numbers[0].substr(4, 2), numbers[0].substr(6)};
    for (size_t at = 0; numbers.size() > 1 && at < numbers[1].size(); at += 2)
      pairs.push_back(numbers[1].substr(at, 2));
    numbers = pairs;
  }

  /// Sets the time of day from the numbers after the first `fields`.
  std::optional<WrittenDate> finish(double year, double month, double day, size_t fields,
                                    WrittenDate::Span span) const {
    const double hour = half_day < 0 ? value(fields) : std::fmod(value(fields), 12) + 12 * half_day;
    if (!(std::abs(year) < 1e6 && month >= 1 && month <= 12 && day >= 1 && day <= 31 && hour <= 24 &&
          value(fields + 1) < 60 && value(fields + 2) < 61))
      return std::nullopt;
    const Number seconds = Number{3600 * hour + 60 * value(fields + 1)} + std::round(value(fields + 2) * 1e9L) / 1e9L;
    return WrittenDate{{static_cast<int>(year), static_cast<int>(month), static_cast<int>(day), seconds}, span, zone};
  }

  double value(size_t index) const { return index < numbers.size() ? parse_plain(numbers[index]).value_or(NAN) : 0; }
};

std::optional<WrittenDate> read_year_first(DateParts parts, std::string_view text) {
  const size_t typed = parts.numbers.size();
  const auto colons = static_cast<size_t>(std::ranges::count(text, ':'));
  if (parts.named_month > 0 || (typed > 4 && colons == 0) || typed > 8 || (typed <= 3 && colons > 0))
    return std::nullopt;
  parts.split_compact();
  // UDUNITS lets a zone follow the time without a sign.
  const size_t last_word = text.find_last_of(' ', text.find_last_not_of(' '));
  if (typed > 5 && text.find(':') < last_word && last_word != std::string_view::npos && is_digit(text[last_word + 1])) {
    const size_t first = typed - (text.find(':', last_word) == std::string_view::npos ? 1 : 2);
    parts.zone = 3600 * parts.value(first) + 60 * parts.value(first + 1);
    parts.numbers.resize(first);
  }
  const size_t count = parts.numbers.size();
  // "2005:2010" is no date, and neither is "2020-01-01:2020".
  if (count > 6 || (colons > 0 && count < 5)) return std::nullopt;
  return parts.finish(parts.value(0) * (text.starts_with('-') ? -1 : 1), count > 1 ? parts.value(1) : 1,
                      count > 2 ? parts.value(2) : 1, 3,
                      static_cast<WrittenDate::Span>(std::min<size_t>(count - 1, 3)));
}

std::optional<WrittenDate> read_cell(const DateParts& parts, std::string_view cell, io::DateOrder order) {
  const size_t count = parts.numbers.size();
  const bool year_first = parts.numbers[0].size() == 4;
  const size_t fields = parts.named_month > 0 ? 2 : 3;
  const bool is_whole_month = count + 1 == fields && year_first && (parts.named_month > 0 || cell[4] != '.');
  if (!is_whole_month && count != fields && (count < fields + 2 || count > fields + 3)) return std::nullopt;

  const size_t year_at = year_first ? 0 : fields - 1;
  double year = parts.value(year_at);
  if (parts.numbers[year_at].size() == 2) {
    year += year < 69 ? 2000 : 1900;
  } else if (parts.numbers[year_at].size() != 4) {
    return std::nullopt;
  }
  // Nobody puts the month first and writes dots.
  const bool day_first =
      parts.named_month > 0 || order == io::DateOrder::day_first || cell.find('.') == parts.numbers[0].size();
  const double day = is_whole_month ? 1 : parts.value(year_first ? fields - 1 : size_t{!day_first});
  const double month = parts.named_month > 0 ? parts.named_month : parts.value(year_first || day_first ? 1 : 0);
  return parts.finish(year, month, day, fields, WrittenDate::Span::instant);
}

}  // namespace

std::optional<double> WrittenDate::seconds() const {
  const std::optional<Number> local = seconds_of(time);
  return local ? std::optional(static_cast<double>(*local - zone)) : std::nullopt;
}

std::optional<WrittenDate> read_date(std::string_view text, std::optional<io::DateOrder> order) {
  constexpr size_t kLongestDate = 48;
  DateParts parts;
  if (text.size() > kLongestDate || !parts.read(text) || parts.numbers.empty()) return std::nullopt;
  return order ? read_cell(parts, text, *order) : read_year_first(std::move(parts), text);
}

}  // namespace spillway::labels

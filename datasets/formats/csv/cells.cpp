#include "datasets/formats/csv/cells.h"

#include <cmath>
#include <map>
#include <regex>
#include <utility>
#include <vector>

#include "datasets/labels/dates.h"
#include "engine/core/lists.h"
#include "engine/core/text.h"

namespace spillway::formats {
namespace {

/// Takes one of `words` off either end.
bool strip(std::string_view& text, std::initializer_list<std::string_view> words, bool also_at_end) {
  for (const std::string_view word : words) {
    if (text.starts_with(word)) {
      text.remove_prefix(word.size());
    } else if (also_at_end && text.ends_with(word)) {
      text.remove_suffix(word.size());
    } else {
      continue;
    }
    return true;
  }
  return false;
}

/// The digits of a whole number, if its separators stand before groups of three.
std::optional<std::string> ungrouped(std::string_view text, std::string_view separator) {
  const size_t lead = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string digits(text.substr(0, lead));
  text.remove_prefix(lead);
  if (!text.empty() && (lead == 0 || lead > 3 || digits[0] == '0')) return std::nullopt;
  for (; !text.empty(); text.remove_prefix(3)) {
    if (!strip(text, {separator, " ", "'", "\u00a0", "\u202f", "\u2019"}, false) || text.size() < 3)
      return std::nullopt;
    digits += text.substr(0, 3);
  }
  return digits;
}

}  // namespace

bool is_missing(std::string_view cell) {
  if (cell.empty()) return true;
  if (cell.size() > 8 || (is_digit(cell.back()) && is_digit(cell[0]))) return false;
  constexpr std::array<std::string_view, 14> kMarkers{"na",     "n/a",     "nan",     "-nan",    "null",
                                                      "none",   "nat",     "#n/a",    "#na",     "<na>",
                                                      "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"};
  return contains(kMarkers, lower_case(cell));
}

std::optional<MarkerWord> marker_word(std::string_view cell) {
  const std::string word = cell.size() > 4 ? "" : lower_case(cell);
  if (word == "none") return MarkerWord::none;
  return word == "na" ? std::optional(MarkerWord::na) : std::nullopt;
}

std::optional<double> parse_number(std::string_view cell, io::DecimalMark mark) {
  const char point = mark == io::DecimalMark::point ? '.' : ',';
  if (mark == io::DecimalMark::point || cell.find('.') == std::string_view::npos) {
    if (const std::optional<double> plain = parse_plain(cell)) return plain;
  }
  const bool bracketed = cell.starts_with('(') && cell.ends_with(')');
  if (bracketed) cell = cell.substr(1, cell.size() - 2);
  bool negative = strip(cell, {"-", "\u2212"}, false);
  strip(cell, {"+"}, false);
  const bool is_percentage = strip(cell, {"%"}, true);
  if (is_percentage || strip(cell, {"$", "\u20ac", "\u00a3", "\u00a5"}, true)) strip(cell, {" ", "\u00a0"}, true);
  negative = negative || strip(cell, {"-", "\u2212"}, false) || bracketed;

  const size_t end = std::min(cell.find_first_of(std::string{point, 'e', 'E'}), cell.size());
  std::optional<std::string> text = ungrouped(cell.substr(0, end), point == '.' ? "," : ".");
  if (!text) return std::nullopt;
  if (end < cell.size()) *text += (cell[end] == point ? "." : "e") + std::string(cell.substr(end + 1));
  const std::optional<double> value = parse_plain(*text);
  return value ? std::optional(*value * (negative ? -1 : 1) / (is_percentage ? 100 : 1)) : std::nullopt;
}

std::optional<long double> exact_integer(std::string_view cell, double value) {
  if (std::abs(value) < 0x1p53) return value == std::floor(value) ? std::optional<long double>(value) : std::nullopt;
  std::string digits(cell);
  std::erase_if(digits, [](char letter) { return !is_digit(letter); });
  if (parse_plain(digits) != std::abs(value)) return std::nullopt;  // It has decimals or an exponent.
  return std::copysign(std::strtold(digits.c_str(), nullptr), static_cast<long double>(value));
}

std::optional<double> parse_cell_date(std::string_view cell, io::DateOrder order) {
  const std::optional<labels::WrittenDate> date = labels::read_date(cell, order);
  return date ? date->seconds() : std::nullopt;
}

std::optional<double> parse_series_date(std::string_view cell, io::DateOrder order) {
  static const std::vector<std::pair<std::regex, const char*>> kRespellings{
      {std::regex(R"(^(\d{4})(\d\d)(\d\d)[T _](\d\d):?(\d\d))"), "$1-$2-$3 $4:$5"},
      {std::regex(R"( (\d\d:\d\d)(\d\d))"), " $1:$2"},
      {std::regex(R"((:\d\d),(\d))"), "$1.$2"},
      {std::regex(R"(^(\d\d?)[/-]((19|20)\d\d)$)"), "$2-$1"},
      {std::regex(R"(^Q([1-4])[ /-]?(\d{4})$)"), "$2Q$1"}};
  static const std::map<std::string, int> kEndings{{" est", -5}, {" edt", -4}, {" cst", -6}, {" cdt", -5},
                                                   {" mst", -7}, {" mdt", -6}, {" pst", -8}, {" pdt", -7},
                                                   {" bst", 1},  {" cet", 1},  {"cest", 2}};
  const std::optional<double> usual = parse_cell_date(cell, order);
  if (usual || cell.size() < 6 || cell.size() > 48 || std::ranges::count_if(cell, is_digit) < 5) return usual;
  std::string text(cell);
  for (const auto& [form, respelling] : kRespellings) text = std::regex_replace(text, form, respelling);
  if (const size_t last = text.size() - 1; text.size() <= 7 && text[last - 1] == 'Q' && is_digit(text[last]))
    text = text.substr(0, 4) + "-" + std::to_string(3 * (text[last] - '0') - 2);
  const auto zone = kEndings.find(lower_case(text.substr(text.size() - 4)));
  if (zone == kEndings.end()) return parse_cell_date(text, order);
  const std::optional<double> local = parse_cell_date(text.substr(0, text.size() - 4), order);
  return local ? std::optional(*local - 3600 * zone->second) : std::nullopt;
}

std::optional<double> parse_time_of_day(std::string_view cell) {
  const size_t colon = cell.find(':');
  if (colon == 0 || colon > 3 || cell.size() > 24) return std::nullopt;
  std::string text = lower_case(cell, " \u202f");
  std::ranges::replace(text, ',', '.');
  std::string_view rest = text;
  const bool is_morning = strip(rest, {"am", "a.m."}, true);
  const bool is_afternoon = strip(rest, {"pm", "p.m."}, true);
  if (rest.find_first_not_of("0123456789:.") != std::string_view::npos || rest.find(':') != colon) return std::nullopt;
  double hours = parse_plain(rest.substr(0, colon)).value_or(NAN);
  rest.remove_prefix(colon + 1);
  const bool has_seconds = rest.size() >= 5 && rest[2] == ':';
  const double minutes = rest.size() == 2 || has_seconds ? parse_plain(rest.substr(0, 2)).value_or(NAN) : NAN;
  const double seconds = has_seconds ? parse_plain(rest.substr(3)).value_or(NAN) : 0;
  if (is_morning || is_afternoon) hours = hours > 12 ? NAN : std::fmod(hours, 12) + (is_afternoon ? 12 : 0);
  if (!(hours == std::floor(hours) && minutes < 60 && seconds < 61)) return std::nullopt;
  return 3600 * hours + 60 * minutes + seconds;
}

std::optional<bool> parse_truth(std::string_view cell) {
  constexpr std::array<std::string_view, 18> kTrue{"true", "t",    "yes",  "y",         "on",      "1",
                                                   "1.0",  "wahr", "vrai", "verdadero", "vero",    "waar",
                                                   "oui",  "ja",   "si",   "s\u00ed",   "s\u00cd", "sim"};
  constexpr std::array<std::string_view, 17> kFalse{"false", "f",      "no",   "n",        "off",     "0",
                                                    "0.0",   "falsch", "faux", "falso",    "nee",     "onwaar",
                                                    "non",   "nein",   "nao",  "n\u00e3o", "n\u00c3o"};
  if (cell.size() > 9) return std::nullopt;
  const std::string word = lower_case(cell);
  if (contains(kTrue, word)) return true;
  return contains(kFalse, word) ? std::optional(false) : std::nullopt;
}

void TruthTally::add(std::string_view cell) {
  const std::optional<bool> value = has_other_ ? std::nullopt : parse_truth(cell);
  has_other_ = !value;
  if (!value || is_digit(cell[0])) return;
  has_value_[*value ? 1 : 0] = true;
  if (cell.size() > 1) {
    has_word_ = true;
    has_pythons_word_ = has_pythons_word_ || cell == "True" || cell == "False";
  } else {
    (cell.find_first_of("tTfF") == 0 ? has_true_or_false_ : has_yes_or_no_) = true;
  }
}

bool TruthTally::is_truth() const {
  return !has_other_ && (has_word_ || (has_value_[0] && has_value_[1] && has_true_or_false_ != has_yes_or_no_));
}

}  // namespace spillway::formats

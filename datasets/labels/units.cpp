#include "datasets/labels/units.h"

#include <sys/mman.h>
#include <udunits2.h>
#include <unistd.h>
#include <clocale>
#include <cmath>
#include <memory>
#include <mutex>
#include <regex>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

asm(".pushsection .rodata\n"
    "spillway_units_start: .incbin \"" SPILLWAY_UNITS
    "\"\n"
    "spillway_units_end:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char spillway_units_start[], spillway_units_end[];  // NOLINT

namespace spillway::labels {
namespace {

constexpr size_t kLongestUnits = 200;

/// The library reads only files, so the table that is built in goes to one in memory.
const ut_system* read_unit_system() {
  const int descriptor = memfd_create("units", MFD_CLOEXEC);
  const ssize_t bytes = spillway_units_end - spillway_units_start;
  const bool is_written = descriptor >= 0 && write(descriptor, spillway_units_start, bytes) == bytes;
  ut_set_error_message_handler(ut_ignore);
  const ut_system* const system =
      is_written ? ut_read_xml(fmt::format("/proc/self/fd/{}", descriptor).c_str()) : nullptr;
  close(descriptor);
  if (!system) throw Error("cannot load the table of units; free some memory, or raise 'ulimit -n' and 'ulimit -f'");
  return system;
}

/// Weather files have spellings that the library lacks, or takes for millibarns, coulombs and kilotonnes.
std::string respelled(const std::string& units) {
  static const std::vector<std::pair<const char*, std::vector<std::string>>> meanings{
      {"hPa", {"mb", "hpa"}},
      {"Pa", {"pa"}},
      {"m", {"gpm", "gpmeters", "geopotentialmeters", "mofwaterequivalent"}},
      {"dam", {"gpdm"}},
      {"knot", {"kt", "kts"}},
      {"degC", {"c", "degc", "degreec", "degreesc", "degreecelsius", "degreescelsius"}},
      {"degF", {"f", "degf", "degreef", "degreesf", "degreesfahrenheit"}},
      {"K", {"k", "degk", "degreek", "degreesk", "degreeskelvin"}},
      {"degree", {"deg", "degn", "dege", "degreesnorth", "degreeseast"}},
      {"1e-3", {"psu", "pss-78"}},
      {"1", {"(0-1)", "0-1", "fraction", "dimensionless", "unitless", "none", "-", "~"}}};
  const std::string key = lower_case(units, " _.");
  for (const auto& [meaning, spellings] : meanings) {
    if (contains(spellings, key)) return meaning;
  }
  const size_t first = std::min(units.find_first_not_of(' '), units.size());
  return units.substr(first, units.find_last_not_of(' ') + 1 - first);
}

/// Takes away what rounding has added to a factor such as 0.01 or 1/24.
Number tidied(double value) {
  const auto shortened = [](Number exact) {
    const Number brief = std::strtold(fmt::format("{:.10g}", static_cast<double>(exact)).c_str(), nullptr);
    return std::abs(brief - exact) <= 1e-14L * std::abs(exact) ? std::optional(brief) : std::nullopt;
  };
  if (const std::optional<Number> brief = shortened(value)) return *brief;
  const std::optional<Number> divisor = shortened(1 / Number{value});
  return divisor ? 1 / *divisor : value;
}

std::optional<Conversion> ask_library(const std::string& from, const std::string& to) {
  // The library reads numbers by the locale, which a host program may have set.
  static locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::shared_ptr<void> at_end(nullptr, [before = uselocale(plain)](void*) { uselocale(before); });
  static const ut_system* const system = read_unit_system();
  using Unit = std::unique_ptr<ut_unit, decltype(&ut_free)>;
  const Unit source(ut_parse(system, respelled(from).c_str(), UT_UTF8), ut_free);
  const Unit target(ut_parse(system, respelled(to).c_str(), UT_UTF8), ut_free);
  if (!source || !target) return simplified(from) == simplified(to) ? std::optional(Conversion()) : std::nullopt;
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(ut_get_converter(source.get(), target.get()),
                                                                    cv_free);
  if (!converter) return std::nullopt;
  // It also converts a period to a frequency, and decibels to a power, which no factor does.
  constexpr double kFar = 0x1p40;
  const double offset = cv_convert_double(converter.get(), 0);
  const double scale = (cv_convert_double(converter.get(), kFar) - offset) / kFar;
  if (!(std::abs(cv_convert_double(converter.get(), 2) - offset - 2 * scale) < 1e-6 * std::abs(scale)))
    return std::nullopt;
  return Conversion{tidied(scale), tidied(offset)};
}

using Factors = std::vector<std::pair<std::string, double>>;

/// Each name with its power. Units that are more than a product of names are one factor, in brackets.
Factors factors_of(const std::string& units) {
  static const std::regex factor(R"([ .*]*(/)? *([A-Za-z_]+|%|1)(?:\^|\*\*)?(-?\d)?(?![\w^]))");
  Factors factors;
  std::smatch match;
  for (auto at = units.begin(); at != units.end(); at = match[0].second) {
    if (!std::regex_search(at, units.end(), match, factor, std::regex_constants::match_continuous) ||
        (match[2] == "1" && match[3].matched))
      return {{"(" + units + ")", 1}};
    if (match[2] != "1")
      factors.emplace_back(match[2], (match[1].matched ? -1 : 1) * (match[3].matched ? std::stoi(match[3]) : 1));
  }
  return factors;
}

}  // namespace

std::optional<Conversion> conversion(const std::string& from, const std::string& to) {
  constexpr size_t kMostRemembered = 1024;
  if (from == to) return Conversion();
  if (from.empty() || to.empty() || std::max(from.size(), to.size()) > kLongestUnits) return std::nullopt;
  static std::mutex mutex;  // The library's parser has global state.
  static std::map<std::pair<std::string, std::string>, std::optional<Conversion>> known;
  const std::lock_guard lock(mutex);
  if (const auto found = known.find({from, to}); found != known.end()) return found->second;
  if (known.size() == kMostRemembered) known.clear();
  const std::optional<Conversion> found = ask_library(from, to);
  return known[{from, to}] = found;
}

std::string product_of_units(const std::string& first, double first_power, const std::string& second,
                             double second_power) {
  if (first.size() + second.size() > kLongestUnits) return "";
  Factors all;
  for (const auto& [units, power] : {std::pair(first, first_power), {second, second_power}}) {
    for (const auto& [name, own] : factors_of(respelled(units))) {
      auto* const earlier = find_by(all, name, &Factors::value_type::first);
      (earlier ? *earlier : all.emplace_back(name, 0)).second += own * power;
    }
  }
  std::string text;
  for (const auto& [name, power] : all) {
    if (power != std::round(power) || std::abs(power) > 99) return "";
    if (power != 0) text += (text.empty() ? "" : " ") + name + (power == 1 ? "" : fmt::format("{}", power));
  }
  return text.empty() ? "1" : text;
}

std::string simplified(const std::string& text) { return lower_case(text, " *^"); }

}  // namespace spillway::labels

#include "apps/jobs/train/tables/series_time.h"

#include <set>

#include "apps/jobs/train/tables/numeric_dates.h"
#include "datasets/formats/csv/glance.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

/// How one reading of some columns moves from row to row.
class Course {
 public:
  void add(double seconds, double period = INFINITY) {
    fits_ = fits_ && !std::isnan(seconds);
    const double step = std::remainder(seconds - std::exchange(last_, seconds), period);
    if (std::isnan(step)) return;
    ++(step > 0 ? rises_ : (step < 0 ? falls_ : repeats_));
    // Months and years differ a little in length.
    const double days = std::abs(step) / kSecondsInDay;
    const bool is_long = (days >= 28 && days <= 31) || (days >= 89 && days <= 92) || days == 365 || days == 366;
    const bool is_short = step != 0 && (days == 7 || std::fmod(kSecondsInDay, std::abs(step)) == 0);
    if (is_long) long_steps_.insert(static_cast<int>(days));
    if (is_long || (is_short && std::abs(step) == usual_step_)) ++calendar_steps_;
    if (is_short) usual_step_ = std::abs(step);
  }

  bool fits() const { return fits_ && !std::isnan(last_); }
  bool repeats() const { return repeats_ > 0; }
  bool has_direction() const { return fits() && (rises_ == 0) != (falls_ == 0); }
  bool is_constant() const { return repeats_ > 0 && rises_ + falls_ == 0; }
  bool is_ordered() const { return fits() && repeats_ == 0 && (rises_ == 0 || falls_ == 0); }
  /// Between 1980 and 2040.
  bool is_recent() const { return last_ > 3.15e8 && last_ < 2.21e9; }
  bool only_falls() const { return fits() && rises_ == 0 && falls_ > 0; }
  /// Most steps are a day, a week, a month, a year or an equal part of a day.
  bool follows_calendar() const {
    const bool is_one_amount = long_steps_.size() == 1 && calendar_steps_ > 4;
    return is_ordered() && !is_one_amount && 2 * calendar_steps_ >= std::max<int64_t>(1, rises_ + falls_);
  }

 private:
  bool fits_ = true;
  double last_ = NAN;
  double usual_step_ = kSecondsInDay;
  int64_t rises_ = 0;
  int64_t falls_ = 0;
  int64_t repeats_ = 0;
  int64_t calendar_steps_ = 0;
  std::set<int> long_steps_;  // In days.
};

class TimeSearch {
 public:
  TimeSearch(const Side& inputs, const std::vector<size_t>& targets, const TableRows& rows)
      : inputs_(inputs), table_(*inputs.table), rows_(rows) {
    std::ranges::copy_if(inputs.clocks, std::back_inserter(clocks_),
                         [&](size_t place) { return !contains(targets, place); });
  }

  std::optional<SeriesTime> written_dates() const {
    for (const size_t place : inputs_.clocks) {
      if (table_[place].kind == formats::TableColumn::Kind::date)
        return SeriesTime{{place}, [](const double* cells) { return cells[0]; }};
      if (table_[place].is_mostly_dates && table_[place].kind == formats::TableColumn::Kind::unusable)
        refuse(table_[place].fault);
    }
    return std::nullopt;
  }

  std::optional<SeriesTime> numeric_dates() const {
    std::vector<size_t> numbers;
    std::ranges::copy_if(clocks_, std::back_inserter(numbers),
                         [&](size_t place) { return table_[place].kind == formats::TableColumn::Kind::number; });
    if (numbers.empty()) return std::nullopt;
    std::vector<std::array<Course, std::tuple_size_v<decltype(kNumericDates)>>> courses(numbers.size());
    rows_.visit(table_, numbers, [&](int64_t /*row*/, const double* cells) {
      for (size_t i = 0; i < numbers.size(); ++i) {
        for (size_t way = 0; way < kNumericDates.size() && !std::isnan(cells[i]); ++way)
          courses[i][way].add(kNumericDates[way].seconds(cells[i]));
      }
    });
    std::optional<SeriesTime> best;
    std::pair<bool, Evidence> best_rank;
    for (size_t i = 0; i < numbers.size(); ++i) {
      for (size_t index = 0; index < kNumericDates.size(); ++index) {
        const NumericDates& way = kNumericDates[index];
        const Course& course = courses[i][index];
        const std::pair rank(course.has_direction(), evidence_of_name(table_[numbers[i]].name));
        if (!are_dates(numbers[i], way, course) || (best && rank <= best_rank)) continue;
        best = {{numbers[i]}, [&way](const double* cells) { return way.seconds(cells[0]); }, way.description};
        best_rank = rank;
      }
    }
    return best;
  }

  /// A column that is called the time tells the order of the rows, whatever it counts.
  std::optional<SeriesTime> plain_numbers() const {
    for (const size_t place : clocks_) {
      const formats::TableColumn& column = table_[place];
      const bool is_date = evidence_of_name(column.name) == Evidence::name;
      if (column.kind != formats::TableColumn::Kind::number || (!is_date && lower_case(column.name) != "time"))
        continue;
      SeriesTime time{{place}, [](const double* cells) { return cells[0]; }, "", false, true};
      if (course_of(time).has_direction() && course_of(time).is_ordered()) return time;
    }
    return std::nullopt;
  }

  /// Without its dates, nothing says at which end a series begins.
  void refuse_unread_dates() const {
    for (const size_t place : clocks_) {
      const formats::TableColumn& column = table_[place];
      if (column.missing == table_.rows() || !is_called_date(column.name) ||
          (column.keeps_text && column.spellings.size() == 1))
        continue;
      refuse(
          "the order of {} cannot be told from its column '{}'; write the dates as in 2023-04-30, or put the oldest "
          "row first and remove that column",
          table_.label(), column.name);
    }
  }

  /// Columns called year, month, day and so on.
  std::optional<SeriesTime> parts_of_dates() const {
    SeriesTime time{.columns = {}, .seconds = {}, .is_input_too = true};
    for (const char* part : {"year", "month", "day", "hour", "minute"}) {
      const std::optional<size_t> place = number_called(part);
      if (!place) break;
      time.columns.push_back(*place);
    }
    if (time.columns.empty()) return std::nullopt;
    time.seconds = [count = time.columns.size()](const double* cells) {
      std::array<double, 5> parts{0, 1, 1, 0, 0};
      std::copy_n(cells, count, parts.begin());
      return moment_of(parts[0], parts[1], parts[2], parts[3], parts[4]);
    };
    // Years that fall and repeat leave the order within a year open, and are refused for that.
    const Course course = course_of(time);
    return course.is_ordered() || course.only_falls() ? std::optional(time) : std::nullopt;
  }

  std::optional<SeriesTime> times_of_day() const {
    for (const size_t place : clocks_) {
      if (table_[place].kind != formats::TableColumn::Kind::time_of_day) continue;
      if (!table_[place].name.empty() && evidence_of_name(table_[place].name) < Evidence::hint) continue;
      for (const double period : {double{INFINITY}, kSecondsInDay}) {
        SeriesTime time{{place}, [](const double* cells) { return cells[0]; }, "", false, true, period};
        if (course_of(time).is_ordered()) return time;
      }
    }
    return std::nullopt;
  }

  /// Where days repeat, a column beside them may have the hour.
  SeriesTime with_hours(SeriesTime days) const {
    if (!course_of(days).repeats()) return days;
    const auto clock = std::ranges::find_if(
        clocks_, [&](size_t place) { return table_[place].kind == formats::TableColumn::Kind::time_of_day; });
    std::optional<size_t> place = clock != clocks_.end() ? *clock : number_called("hour");
    if (!place) place = number_called("time");
    if (!place) return days;
    double latest = 0;
    rows_.visit(table_, {*place}, [&](int64_t /*row*/, const double* cells) { latest = std::fmax(latest, cells[0]); });
    // Plain numbers are hours, or look like 0930 or 093000.
    const double scale = clock != clocks_.end() ? 0 : (latest <= 24 ? 10000 : (latest <= 2400 ? 100 : 1));
    days.columns.push_back(*place);
    days.seconds = [day = days.seconds, scale](const double* cells) {
      if (scale == 0 || scale == 10000) return day(cells) + cells[1] * (scale == 0 ? 1 : 3600);
      const double digits = cells[1] * scale;
      return day(cells) + 3600 * std::floor(digits / 10000) + 60 * std::fmod(std::floor(digits / 100), 100) +
             std::fmod(digits, 100);
    };
    return days;
  }

 private:
  bool are_dates(size_t place, const NumericDates& way, const Course& course) const {
    const Evidence naming = evidence_of_name(table_[place].name);
    if (!course.fits() || (course.is_constant() && naming != Evidence::name)) return false;
    if (naming >= Evidence::hint && naming >= way.needs)
      return naming == Evidence::name || way.needs == Evidence::values || course.is_ordered();
    // A column that is asked for as an input is a quantity, unless its name says otherwise.
    if (inputs_.are_chosen && contains(inputs_.columns, place)) return false;
    if (way.needs != Evidence::steps) return way.needs == Evidence::values;
    const bool is_first = table_.table().name(0) == table_[place].name;
    if (!course.is_recent() || course.follows_calendar()) return course.is_recent();
    if (!way.is_rare_quantity || !is_first || !course.is_ordered() || !course.only_falls()) return false;
    refuse(
        "'{}' of {} could be {}, with the newest first, or a quantity that falls; call it 'timestamp', or "
        "list it in ``x``",
        table_[place].name, table_.label(), way.description);
  }

  std::optional<size_t> number_called(const std::string& name) const {
    const auto found = std::ranges::find_if(clocks_, [&](size_t place) {
      return table_[place].kind == formats::TableColumn::Kind::number && lower_case(table_[place].name) == name;
    });
    return found == clocks_.end() ? std::nullopt : std::optional(*found);
  }

  Course course_of(const SeriesTime& time) const {
    Course course;
    rows_.visit(table_, time.columns, [&](int64_t /*row*/, const double* cells) {
      if (!std::isnan(cells[0])) course.add(time.seconds(cells), time.period);
    });
    return course;
  }

  const Side& inputs_;
  const formats::TableColumns& table_;
  const TableRows& rows_;
  std::vector<size_t> clocks_;
};

}  // namespace

std::vector<size_t> possible_clocks(const formats::Table& table) {
  constexpr int64_t kRowsLookedAt = 100;
  constexpr size_t kMostClocks = 64;
  std::set<size_t> found;
  std::vector<bool> is_judged(table.width());
  const auto could_be_time = [&](size_t index, std::string_view cell) {
    const std::optional<double> number = formats::parse_number(cell, io::DecimalMark::point);
    const std::optional<double> with_comma = formats::parse_number(cell, io::DecimalMark::comma);
    const auto fits = [&](const NumericDates& way) {
      return !std::isnan(way.seconds(number.value_or(with_comma.value_or(NAN))));
    };
    const std::string name = lower_case(table.name(index));
    return (!number && !with_comma) || std::ranges::any_of(kNumericDates, fits) || name == "hour" || name == "minute" ||
           evidence_of_name(table.name(index)) >= Evidence::hint;
  };
  const auto may_be_rare_date = [&](size_t index, std::string_view cell) {
    return is_called_date(table.name(index)) || formats::parse_series_date(cell, io::DateOrder::day_first);
  };
  table.for_each_row(
      [&](const formats::TableRow& row) {
        for (size_t index = 0; index < table.width() && found.size() < kMostClocks; ++index) {
          if (is_judged[index] || formats::is_missing(row[index])) continue;
          if (!formats::is_value(row[index]) && !(table.options().is_series && may_be_rare_date(index, row[index])))
            continue;
          is_judged[index] = true;
          if (could_be_time(index, row[index])) found.insert(index);
        }
      },
      kRowsLookedAt);
  return {found.begin(), found.end()};
}

std::optional<SeriesTime> find_series_time(const Side& inputs, const std::vector<size_t>& targets,
                                           const TableRows& rows) {
  const TimeSearch search(inputs, targets, rows);
  std::optional<SeriesTime> days = search.written_dates();
  if (inputs.table->table().options().as_version_1) return days;
  if (!days) days = search.numeric_dates();
  if (days) return search.with_hours(std::move(*days));
  for (const auto find : {&TimeSearch::parts_of_dates, &TimeSearch::times_of_day, &TimeSearch::plain_numbers}) {
    if (std::optional<SeriesTime> time = (search.*find)()) return time;
  }
  search.refuse_unread_dates();
  return std::nullopt;
}

}  // namespace spillway::jobs

#include "apps/models/weather/stored_frame.h"

#include <fmt/ranges.h>

#include <cmath>

#include "apps/models/weather/valid_times.h"
#include "datasets/catalog/open_array.h"
#include "datasets/labels/lookup.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::models {
namespace {

using Remarks = std::vector<std::string>;

constexpr std::array kAxisNames{"x", "y", "z"};

/// A variable without units is taken to be in `wanted`.
labels::Conversion conversion_to(const std::string& wanted, const labels::Attributes& attributes,
                                 const std::string& label, Remarks& remarks) {
  const std::string units = attributes.text("units");
  if (units.empty()) remarks.push_back(fmt::format("{} has no units, and is taken to be in {}", label, wanted));
  if (units.empty() || labels::simplified(units) == labels::simplified(wanted)) return {};
  const std::optional<labels::Conversion> change = labels::conversion(units, wanted);
  if (!change) refuse("{} is in '{}', which cannot be converted; give it in {}", label, units, wanted);
  if (change->scale != 1) remarks.push_back(fmt::format("{} is converted from {} to {}", label, units, wanted));
  return *change;
}

double factor_to(const std::string& wanted, const labels::Attributes& attributes, const std::string& label,
                 Remarks& remarks) {
  return static_cast<double>(conversion_to(wanted, attributes, label, remarks).scale);
}

/// The times of a file as seconds on the run's clock.
struct RunClock {
  RunClock(const ValidTimes& times, const std::string& path, Remarks& remarks) : seconds(times.coordinate()) {
    const std::optional<labels::TimeScale> scale = seconds.time_scale();
    if (!times.is_stated() && times.size() > 1)
      refuse(path + " does not say when its frames are; give it a coordinate time");
    if (!times.is_stated()) remarks.push_back(path + " has no time, so the run begins at 0 s");
    if (!scale && labels::counts_dates(seconds.attributes))
      refuse("the times of {} cannot be decoded from '{}' on their calendar; correct those attributes", path,
             seconds.units());
    if (scale) {
      count_from_zero(*scale, remarks);
    } else {
      const double unit = times.is_stated() ? factor_to("s", seconds.attributes, path + ":time", remarks) : 1;
      seconds.values = seconds.values.changed(ElementType::f64, labels::Conversion{unit});
    }
    seconds.attributes = {};
    seconds.attributes.set_text("units", "seconds since " + (origin ? labels::format_date(*origin) : "2000-01-01"));
    seconds.attributes.set_text("calendar", "proleptic_gregorian");
  }

  /// A run's clock starts in 2000, whatever another program has since made the times count from. A file that has been
  /// given other dates keeps them.
  void count_from_zero(const labels::TimeScale& scale, Remarks& remarks) {
    constexpr labels::Number kYear = 365 * 86400;
    labels::Number zero = labels::seconds_of({2000, 1, 1}, scale.calendar()).value();
    const labels::Number first = scale.seconds(seconds.values[0]);
    if (!(first >= zero && first < zero + kYear) && scale.seconds(0) != zero) {
      zero = first - scale.seconds(0) < kYear && first >= scale.seconds(0) ? scale.seconds(0) : first;
      origin = is_real(scale.calendar()) ? zero : labels::seconds_of(labels::civil_time_of(zero, scale.calendar()));
      remarks.push_back("time counts from " + labels::format_date(labels::civil_time_of(zero, scale.calendar())));
    }
    if (!is_real(scale.calendar()))
      remarks.emplace_back("the frames are dated on the Gregorian calendar, unlike the file's");
    if (scale.unit_seconds() == 1 && scale.seconds(0) == zero) return;
    seconds.values =
        seconds.values.changed(ElementType::f64, [=](labels::Number value) { return scale.seconds(value) - zero; });
  }

  int64_t latest() const {
    int64_t found = 0;
    for (int64_t frame = 1; frame < seconds.values.size(); ++frame) {
      if (seconds.values[frame] >= seconds.values[found]) found = frame;
    }
    return found;
  }

  labels::Coordinate seconds;
  std::optional<double> origin;
};

}  // namespace

StoredFrame::StoredFrame(const std::string& path, memory::Host& host, std::optional<int64_t> member)
    : path_(path), host_(host), member_(member), file_(catalog::open_array_file(catalog::ArrayName(path), host)) {
  unused = file_->fields();
  for (const std::string& name : file_->other_names()) unused.push_back(name);
}

labels::Attributes StoredFrame::attributes(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    const std::shared_ptr<labels::StoredArray> array = file_->open(name);
    if (!array) continue;
    const labels::Attributes& found = array->notes.groups[""];
    io::require_known_version(path_, found.number(labels::kFormatVersionAttribute).value_or(0),
                              labels::kFrameFormatVersion);
    return found;
  }
  return {};
}

std::optional<size_t> StoredFrame::add(const Wanted& wanted) {
  const std::shared_ptr<labels::StoredArray> array = file_->open(wanted.name);
  if (!array) return std::nullopt;
  const labels::Conversion change =
      conversion_to(wanted.units, array->notes.attributes, path_ + ":" + wanted.name, remarks);
  variables_.push_back({wanted, array, static_cast<double>(change.scale),
                        wanted.is_difference ? 0 : static_cast<double>(change.offset)});
  if (variables_.size() == 1) is_3d = contains(array->notes.axis_names(), "y");
  if (array->info().type == ElementType::f64 && !wanted.may_lack_axes) type = ElementType::f64;
  std::erase(unused, wanted.name);
  return variables_.size() - 1;
}

void StoredFrame::choose_frame(const std::string& time) {
  const labels::StoredArray& first = *variables_.front().array;
  const ValidTimes times(first);
  if (times.size() == 0) refuse(path_ + " holds no frame; name a file that does");
  const RunClock clock(times, path_, remarks);
  const int64_t frame = time.empty() ? clock.latest() : labels::pick_time(clock.seconds, time, path_);
  start_time = static_cast<double>(clock.seconds.values[frame]);
  if (!std::isfinite(start_time)) refuse(path_ + " has a frame without a time; start from another ``time``");
  origin = clock.origin;
  Box box = whole_box(first.info().shape);
  times.select(frame, box);
  choose_member(box);
  for (Variable& variable : variables_) locate(variable, box);
  z = direction(kZ, 1);
  x = direction(kX, z.spacing);
  if (is_3d) y = direction(kY, x.spacing);
  if (z.cells < 2 || std::abs(z.first_edge) > 1e-3 * z.spacing) {
    refuse(
        "{} has its lowest z at {:g} m, and an atmosphere needs two levels or more, the first of them half a "
        "spacing above the ground; give it the levels from the ground up",
        path_, z.centre(0));
  }
}

void StoredFrame::choose_member(Box& frame) {
  const std::optional<size_t> axis = variables_.front().array->notes.find_axis(labels::Role::member);
  members = axis ? frame[*axis].count : 1;
  if (!member_ && members > 1)
    refuse("{} holds {} members; choose one with ``member``, or run them all with ``members``", path_, members);
  if (member_ >= members) refuse("{} has no ``member={}``; give one from 0 to {}", path_, *member_, members - 1);
  if (axis) frame[*axis] = {member_.value_or(0), 1};
}

void StoredFrame::locate(Variable& variable, const Box& frame) const {
  const labels::StoredArray& first = *variables_.front().array;
  const auto& [label, shape] = std::tie(variable.array->info().label, variable.array->info().shape);
  const std::vector<std::string> names = variable.array->notes.axis_names();
  const std::vector<std::string> all = first.notes.axis_names();
  const bool fits = variable.wanted.may_lack_axes
                        ? std::ranges::all_of(names, [&](const std::string& name) { return contains(all, name); })
                        : std::ranges::is_permutation(names, all) && contains(names, "x") && contains(names, "z");
  if (!fits || names.size() != shape.size())
    refuse("{} lies on '{}'; give every field the axes time, z{} and x, or leave time out of all", label,
           list_names(names), is_3d ? ", y" : "");
  for (size_t axis = 0; axis < names.size(); ++axis) {
    const size_t in_first = std::ranges::find(all, names[axis]) - all.begin();
    if (shape[axis] != first.info().shape[in_first] || frame[in_first].count == 0)
      io::refuse_damaged(label, "it has the wrong length along " + names[axis]);
    variable.frame.push_back(frame[in_first]);
    const size_t which = std::ranges::find(kAxisNames, names[axis]) - kAxisNames.begin();
    if (which < kAxisNames.size()) {
      variable.axes[which] = axis;
    } else if (variable.frame[axis].count > 1) {
      refuse("{} has {} places along '{}'; choose one with 'spillway convert'", label, variable.frame[axis].count,
             names[axis]);
    }
  }
}

Direction StoredFrame::direction(Which which, double lone_spacing) {
  const std::string label = path_ + ":" + kAxisNames[which];
  const Variable& first = variables_.front();
  const labels::Coordinate* const coordinate = first.array->notes.own_coordinate(first.axes[which].value());
  if (!coordinate || coordinate->values.is_text())
    refuse("{} has no coordinate {}; give it one in m", path_, kAxisNames[which]);
  if (lower_case(coordinate->attributes.text("positive")) == "down")
    refuse(label + " counts downwards; give heights above the ground");
  const double factor = factor_to("m", coordinate->attributes, label, remarks);
  const int64_t cells = coordinate->values.size();
  is_reversed_[which] = coordinate->values[0] > coordinate->values[cells - 1];
  if (is_reversed_[which]) remarks.push_back(label + " descends, and is turned round");
  const auto centre = [&](int64_t cell) {
    return factor * static_cast<double>(coordinate->values[is_reversed_[which] ? cells - 1 - cell : cell]);
  };
  const double spacing = cells > 1 ? (centre(cells - 1) - centre(0)) / static_cast<double>(cells - 1) : lone_spacing;
  if (!(spacing > 0) || !std::isfinite(spacing))
    io::refuse_damaged(path_, std::string(kAxisNames[which]) + " does not increase");
  const Direction even{cells, spacing, centre(0) - spacing / 2};
  const double rounding =
      coordinate->values.type == ElementType::f32 ? 2e-7 * std::max(-centre(0), centre(cells - 1)) : 0;
  for (int64_t cell = 0; cell < cells; ++cell) {
    if (std::abs(centre(cell) - even.centre(cell)) <= 1e-4 * spacing + rounding) continue;
    refuse(
        "{} is unevenly spaced: it has {:g} m where equal steps have {:g} m; interpolate the fields to equal steps, "
        "which the model needs",
        label, centre(cell), even.centre(cell));
  }
  return even;
}

void StoredFrame::read(size_t number, int64_t y_cell, Range levels, std::span<double> out) const {
  const Variable& variable = variables_[number];
  Box box = variable.frame;
  for (const auto& [which, range] : {std::pair(kY, Range{y_cell, 1}), {kZ, levels}}) {
    if (const std::optional<size_t> axis = variable.axes[which])
      box[*axis] = {is_reversed_[which] ? box[*axis].count - range.end() : range.first, range.count};
  }
  std::vector<double> stored(volume_of(box));
  variable.array->read_doubles(box, stored, host_);

  // Where the first cell along x or z is stored, and how far on the next.
  const auto walk = [&](Which which) -> std::pair<int64_t, int64_t> {
    const std::optional<size_t> axis = variable.axes[which];
    if (!axis) return {0, 0};
    int64_t step = 1;
    for (size_t later = *axis + 1; later < box.size(); ++later) step *= box[later].count;
    return is_reversed_[which] ? std::pair((box[*axis].count - 1) * step, -step) : std::pair(int64_t{0}, step);
  };
  const auto [first_x, x_step] = walk(kX);
  const auto [first_z, z_step] = walk(kZ);
  for (int64_t line = 0; line < levels.count; ++line) {
    for (int64_t i = 0; i < x.cells; ++i) {
      const double value = stored[first_z + line * z_step + first_x + i * x_step] * variable.factor;
      out[line * x.cells + i] = variable.offset == 0 ? value : value + variable.offset;
    }
  }
  check(variable, y_cell, levels, out);
}

void StoredFrame::check(const Variable& variable, int64_t y_cell, Range levels, std::span<const double> values) const {
  const Bounds bounds = variable.wanted.bounds;
  const auto bad =
      std::ranges::find_if(values, [&](double value) { return !(value >= bounds.least && value <= bounds.most); });
  if (bad == values.end()) return;
  const int64_t place = bad - values.begin();
  refuse("{}:{} is {} in cell {} of x{} and {} of z, and must be {}; correct it, or start from another ``time``", path_,
         variable.wanted.name, *bad, place % x.cells, is_3d ? fmt::format(", {} of y", y_cell) : "",
         levels.first + place / x.cells, bounds.description);
}

void StoredFrame::scan(size_t number, const std::function<void(Range, std::span<const double>)>& look) const {
  constexpr int64_t kBandCells = 65536;
  const int64_t band = ceil_div(kBandCells, x.cells);
  std::vector<double> lines;
  for (int64_t y_cell = 0; y_cell < y.cells; ++y_cell) {
    for (int64_t level = 0; level < z.cells; level += band) {
      host_.stop.throw_if_requested();
      const Range levels = Range{level, band}.overlap({0, z.cells});
      lines.resize(levels.count * x.cells);
      read(number, y_cell, levels, lines);
      look(levels, lines);
    }
  }
}

double StoredFrame::greatest_size(size_t number) const {
  double greatest = 0;
  scan(number, [&](Range /*levels*/, std::span<const double> lines) {
    for (const double value : lines) greatest = std::max(greatest, std::abs(value));
  });
  return greatest;
}

std::string StoredFrame::account() const {
  Remarks all = remarks;
  if (!unused.empty()) all.push_back("the model has no use for " + list_names(unused, SIZE_MAX));
  return fmt::to_string(fmt::join(all, "; "));
}

}  // namespace spillway::models

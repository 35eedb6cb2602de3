#include "apps/models/weather/atmosphere/restart.h"

#include <cmath>

#include "apps/models/weather/valid_times.h"
#include "datasets/catalog/open_array.h"
#include "datasets/labels/lookup.h"
#include "engine/core/lists.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::models::air {
namespace {

using Remarks = std::vector<std::string>;

/// For a quantity without an offset, as a difference of temperatures is. One without units is taken to be in `wanted`.
double factor_to(const std::string& wanted, const labels::Attributes& attributes, const std::string& label,
                 Remarks& remarks) {
  const std::string units = attributes.text("units");
  if (units.empty()) remarks.push_back(fmt::format("{} has no units, and is taken to be in {}", label, wanted));
  if (units.empty() || labels::simplified(units) == labels::simplified(wanted)) return 1;
  const std::optional<labels::Conversion> change = labels::conversion(units, wanted);
  if (!change) refuse("{} is in '{}', which cannot be converted; give it in {}", label, units, wanted);
  if (change->scale != 1) remarks.push_back(fmt::format("{} is converted from {} to {}", label, units, wanted));
  return static_cast<double>(change->scale);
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

/// One frame of the fields of a file, whose axes may have any order and direction.
class StoredFrame {
 public:
  StoredFrame(const std::string& path, const std::string& time, memory::Host& host, Restart& restart)
      : path_(path), host_(host), file_(catalog::open_array_file(catalog::ArrayName(path), host)) {
    Setup& setup = restart.setup;
    restart.unused_variables = file_->fields();
    read_attributes(restart);
    for (const std::string& name : file_->other_names()) restart.unused_variables.push_back(name);
    const labels::StoredArray& first = *open(kThetaField, restart).array;
    setup.is_3d = contains(first.notes.axis_names(), "y");
    for (const Field field : {kUField, kVField, kWField, kDensityField}) {
      if (setup.is_3d || field != kVField) open(field, restart);
    }

    const ValidTimes times(first);
    if (times.size() == 0) refuse(path + " holds no frame; name a file that does");
    const RunClock clock(times, path, restart.remarks);
    const int64_t frame = time.empty() ? clock.latest() : labels::pick_time(clock.seconds, time, path);
    setup.start_time = static_cast<double>(clock.seconds.values[frame]);
    if (!std::isfinite(setup.start_time)) refuse(path + " has a frame without a time; start from another ``time``");
    setup.origin = clock.origin;
    Box box = whole_box(first.info().shape);
    times.select(frame, box);
    for (StoredField& field : fields_) {
      if (field.array) locate(field, first, box, setup.is_3d);
    }
    setup.z = direction(kZ, 1, restart.remarks);
    setup.x = direction(kX, setup.z.spacing, restart.remarks);
    if (setup.is_3d) setup.y = direction(kY, setup.x.spacing, restart.remarks);
    if (setup.z.cells < 2 || std::abs(setup.z.first_edge) > 1e-3 * setup.z.spacing) {
      refuse(
          "{} has its lowest z at {:g} m, and an atmosphere needs two levels or more, the first of them half a "
          "spacing above the ground; give it the levels from the ground up",
          path, setup.z.centre(0));
    }
  }

  /// Fills lines along x, for these levels.
  void read(size_t number, int64_t y, Range z, std::span<double> out) const {
    const StoredField& field = fields_[number];
    if (!field.array) return;
    Box box = field.frame;
    const int64_t columns = box[field.axes[kX].value()].count;
    for (const auto& [which, range] : {std::pair(kY, Range{y, 1}), {kZ, z}}) {
      if (const std::optional<size_t> axis = field.axes[which])
        box[*axis] = {is_reversed_[which] ? box[*axis].count - range.end() : range.first, range.count};
    }
    field.array->read_doubles(box, out, host_);
    if (field.axes[kX] < field.axes[kZ] && z.count > 1) {
      const std::vector<double> stored(out.begin(), out.end());
      for (int64_t i = 0; i < std::ssize(out); ++i) out[i] = stored[i % columns * z.count + i / columns];
    }
    if (is_reversed_[kZ]) std::ranges::reverse(out);  // This turns each line round too.
    for (int64_t line = 0; is_reversed_[kX] != is_reversed_[kZ] && line < z.count; ++line)
      std::ranges::reverse(out.subspan(line * columns, columns));
    for (double& value : out) value *= field.factor;

    const auto bad = std::ranges::find_if(
        out, [&](double value) { return !std::isfinite(value) || (number == kDensityField && value <= 0); });
    if (bad == out.end()) return;
    const int64_t place = bad - out.begin();
    refuse("{}:{} is {} in cell {} of x{} and {} of z; correct it, or start from another ``time``", path_,
           field_names()[number], *bad, place % columns, field.axes[kY] ? fmt::format(", {} of y", y) : "",
           z.first + place / columns);
  }

 private:
  enum Which : uint8_t { kX, kY, kZ };
  static constexpr std::array kAxisNames{"x", "y", "z"};

  struct StoredField {
    std::shared_ptr<labels::StoredArray> array;
    double factor = 1;
    std::array<std::optional<size_t>, 3> axes{};
    Box frame;
  };

  void read_attributes(Restart& restart) const {
    const std::vector<std::string>& names = restart.unused_variables;
    const auto known =
        std::ranges::find_if(names, [](const std::string& name) { return contains(field_names(), name); });
    const labels::Attributes attributes =
        known == names.end() ? labels::Attributes() : file_->open(*known)->notes.groups[""];
    if (attributes.text(kBackgroundAttribute).empty())
      refuse(path_ + " was not written by an atmosphere case; for an analysis, use 'simulate forecast ``init``'");
    io::require_known_version(path_, attributes.number(labels::kFormatVersionAttribute).value_or(0),
                              labels::kFrameFormatVersion);
    Setup& setup = restart.setup;
    setup.title = attributes.text("title");
    setup.background = static_cast<Background>(parse_choice(attributes.text(kBackgroundAttribute), background_names()));
    for (const auto& [name, member] : kNumberAttributes) {
      setup.*member = attributes.number(name).value_or(0);
      if (!attributes.number(name))
        restart.remarks.push_back(fmt::format("{} lacks the attribute {}, which is taken as 0", path_, name));
    }
  }

  StoredField& open(Field number, Restart& restart) {
    constexpr std::array kUnits{"K", "m s-1", "m s-1", "m s-1", "kg m-3"};
    const std::string name = field_names()[number];
    StoredField& field = fields_[number];
    field.array = file_->open(name);
    if (!field.array) refuse("{} lacks {}, and a start needs every field; write it without ``variables``", path_, name);
    field.factor = factor_to(kUnits[number], field.array->notes.attributes, path_ + ":" + name, restart.remarks);
    if (field.array->info().type == ElementType::f64) restart.type = ElementType::f64;
    std::erase(restart.unused_variables, name);
    return field;
  }

  /// `frame` is a box of the first field.
  static void locate(StoredField& field, const labels::StoredArray& first, const Box& frame, bool is_3d) {
    const std::string& label = field.array->info().label;
    const std::vector<std::string> names = field.array->notes.axis_names();
    const std::vector<std::string> wanted = first.notes.axis_names();
    if (!std::ranges::is_permutation(names, wanted) || names.size() != frame.size() || !contains(names, "x") ||
        !contains(names, "z"))
      refuse("{} lies on '{}'; give every field the axes time, z{} and x", label, list_names(names),
             is_3d ? ", y" : "");
    for (size_t axis = 0; axis < names.size(); ++axis) {
      const size_t in_first = std::ranges::find(wanted, names[axis]) - wanted.begin();
      if (field.array->info().shape[axis] != first.info().shape[in_first] || frame[in_first].count == 0)
        io::refuse_damaged(label, "it has the wrong length along " + names[axis]);
      field.frame.push_back(frame[in_first]);
      const size_t which = std::ranges::find(kAxisNames, names[axis]) - kAxisNames.begin();
      if (which < kAxisNames.size()) {
        field.axes[which] = axis;
      } else if (field.frame[axis].count > 1) {
        refuse("{} has {} places along '{}'; choose one with 'spillway convert'", label, field.frame[axis].count,
               names[axis]);
      }
    }
  }

  Direction direction(Which which, double lone_spacing, Remarks& remarks) {
    const std::string label = path_ + ":" + kAxisNames[which];
    const StoredField& first = fields_[kThetaField];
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

  std::string path_;
  memory::Host& host_;
  std::unique_ptr<labels::ArrayFile> file_;
  std::array<StoredField, 5> fields_;
  std::array<bool, 3> is_reversed_{};
};

double fastest_wind(const StoredFrame& frame, const Setup& setup, const StopFlag& stop) {
  constexpr int64_t kBandCells = 65536;
  const int64_t band = ceil_div(kBandCells, setup.x.cells);
  double fastest = 0;
  std::vector<double> winds;
  for (int64_t y = 0; y < setup.y.cells; ++y) {
    for (int64_t z = 0; z < setup.z.cells; z += band) {
      stop.throw_if_requested();
      const Range levels = Range{z, band}.overlap({0, setup.z.cells});
      winds.resize(levels.count * setup.x.cells);
      for (const Field field : {kUField, kVField, kWField}) {
        frame.read(field, y, levels, winds);
        for (const double wind : winds) fastest = std::max(fastest, std::abs(wind));
      }
    }
  }
  return fastest;
}

}  // namespace

Restart read_restart(const std::string& path, const std::string& time, memory::Host& host) {
  Restart restart{{}, ElementType::f32, {}, {}};
  const auto frame = std::make_shared<const StoredFrame>(path, time, host, restart);
  if (!restart.unused_variables.empty())
    restart.remarks.push_back("the model has no use for " + list_names(restart.unused_variables, SIZE_MAX));
  restart.setup.first_speed = fastest_wind(*frame, restart.setup, host.stop);
  restart.setup.fill = [frame](const Section& section) {
    for (size_t field = 0; field < section.fields.size(); ++field)
      frame->read(field, section.y, section.z, section.fields[field]);
  };
  return restart;
}

}  // namespace spillway::models::air

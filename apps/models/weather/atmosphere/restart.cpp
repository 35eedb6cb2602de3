#include "apps/models/weather/atmosphere/restart.h"

#include <cmath>

#include "datasets/formats/netcdf/coordinates.h"
#include "datasets/io/array_reader.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"

namespace spillway::models::air {
namespace {

/// One frame of the fields of a file.
class StoredFrame {
 public:
  StoredFrame(const std::string& path, const std::string& time, memory::Host& host) : file_(path, host) {
    if (file_.attributes().text(kBackgroundAttribute).empty())
      refuse(path + " was not written by an atmosphere case; for an analysis, use 'simulate forecast ``init``'");
    file_.require_format_version(labels::kFrameFormatVersion);
    const bool is_3d = file_.find("y") != nullptr;
    const std::vector<std::string> dimensions =
        is_3d ? std::vector<std::string>{"time", "z", "y", "x"} : std::vector<std::string>{"time", "z", "x"};
    for (const std::string& name : field_names()) {
      const formats::NetcdfVariable* field = fields_.emplace_back(file_.find(name));
      if (!field && (is_3d || name != "v"))
        refuse("{} lacks {}, and a start needs every field; write it without ``variables``", path, name);
      if (field && field->dimensions != dimensions)
        io::refuse_damaged(path, name + " does not lie on " + list_names(dimensions));
    }
    const formats::Times times = formats::times_of(file_, *fields_[0]);
    if (times.values.empty()) refuse(path + " holds no frame; name a file that does");
    frame_ = time.empty() ? std::ssize(times.values) - 1 : formats::pick_time(times, time, path);
    time_ = times.values[frame_];
  }

  const formats::NetcdfFile& file() const { return file_; }
  double time() const { return time_; }
  bool is_3d() const { return fields_[kVField] != nullptr; }
  ElementType type() const { return fields_[0]->type; }

  Direction direction(const std::string& name, double lone_spacing) const {
    const std::vector<double> centres = file_.coordinate(*fields_[0], name);
    const double spacing =
        centres.size() > 1 ? (centres.back() - centres[0]) / static_cast<double>(centres.size() - 1) : lone_spacing;
    if (!(spacing > 0)) io::refuse_damaged(file_.path(), name + " does not increase");
    return {std::ssize(centres), spacing, centres[0] - spacing / 2};
  }

  void read(size_t field, int64_t y, Range z, std::span<double> out) const {
    if (!fields_[field]) return;
    const int64_t columns = fields_[field]->shape.back();
    std::vector<Range> box{{frame_, 1}, z, {0, columns}};
    if (is_3d()) box.insert(box.begin() + 2, Range{y, 1});
    file_.read(*fields_[field], box, out);
    const auto bad = std::ranges::find_if(
        out, [&](double value) { return !std::isfinite(value) || (field == kDensityField && value <= 0); });
    if (bad == out.end()) return;
    const int64_t place = bad - out.begin();
    refuse("{}:{} is {} in cell {} of x{} and {} of z; correct it, or start from another ``time``", file_.path(),
           fields_[field]->name, *bad, place % columns, is_3d() ? fmt::format(", {} of y", y) : "",
           z.first + place / columns);
  }

 private:
  formats::NetcdfFile file_;
  std::vector<const formats::NetcdfVariable*> fields_;
  int64_t frame_ = 0;
  double time_ = 0;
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
  const auto frame = std::make_shared<const StoredFrame>(path, time, host);
  const labels::Attributes& attributes = frame->file().attributes();
  Setup setup{.title = attributes.text("title"), .is_3d = frame->is_3d()};
  setup.z = frame->direction("z", 1);
  setup.x = frame->direction("x", setup.z.spacing);
  if (setup.is_3d) setup.y = frame->direction("y", setup.x.spacing);
  setup.background = static_cast<Background>(parse_choice(attributes.text(kBackgroundAttribute), background_names()));
  for (const auto& [name, member] : kNumberAttributes) setup.*member = attributes.number(name).value_or(0);
  setup.start_time = frame->time();
  setup.first_speed = fastest_wind(*frame, setup, host.stop);
  setup.fill = [frame](const Section& section) {
    for (size_t field = 0; field < section.fields.size(); ++field)
      frame->read(field, section.y, section.z, section.fields[field]);
  };
  return {std::move(setup), frame->type()};
}

}  // namespace spillway::models::air

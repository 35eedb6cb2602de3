#include "apps/jobs/render/render.h"

#include <cmath>

#include "apps/jobs/render/encoders.h"
#include "apps/jobs/render/figure.h"
#include "datasets/catalog/open_array.h"
#include "datasets/labels/lookup.h"
#include "datasets/labels/variables.h"
#include "engine/core/refusal.h"
#include "engine/system/scratch.h"

namespace spillway::jobs {
namespace {

std::pair<double, double> parse_range(const std::string& text) {
  const std::vector<std::string> ends = split_list(text, text.find(':') != std::string::npos ? ':' : ',');
  if (ends.size() != 2 || parse_real(ends[0], kAnyNumber) >= parse_real(ends[1], kAnyNumber))
    refuse("write the lower value and then the higher, as in 0:10");
  return {parse_real(ends[0], kAnyNumber), parse_real(ends[1], kAnyNumber)};
}

/// Without a name, it is the one variable that has two axes or more.
std::string pick_field(labels::ArrayFile& file, const catalog::ArrayName& wanted) {
  if (!wanted.name.empty() && file.open(wanted.name)) return wanted.name;
  std::vector<std::string> names = file.fields();
  if (names.size() > 1)
    std::erase_if(names, [&](const std::string& name) { return file.open(name)->info().shape.size() < 2; });
  if (names.empty()) refuse(wanted.path + " holds no field to draw; name a file that does");
  if (!wanted.name.empty())
    refuse("{} has no field '{}'; {}it holds {}", wanted.path, wanted.name, suggest(wanted.name, names),
           list_names(names));
  if (names.size() > 1) refuse("{0} holds {1}; name one, as in {0}:{2}", wanted.path, list_names(names), names[0]);
  return names[0];
}

std::string file_attribute(const labels::Labels& notes, const std::string& name) {
  return notes.groups.contains("") ? notes.groups.at("").text(name) : "";
}

std::string describe_time(const labels::Labels& notes, const models::ValidTimes& times, int64_t frame) {
  const labels::Coordinate& coordinate = times.coordinate();
  const std::optional<labels::TimeScale> scale = coordinate.time_scale();
  if (!scale && times.size() == 1) return "";
  if (!scale) return "time " + coordinate.show(frame) + (coordinate.units().empty() ? "" : " " + coordinate.units());
  const std::string origin = file_attribute(notes, labels::kTimeOriginAttribute);
  if (origin == "arbitrary") {
    const labels::Number zero = labels::seconds_of({2000, 1, 1}, scale->calendar()).value();
    return "t = " + labels::describe_elapsed(static_cast<double>(scale->seconds(coordinate.values[frame]) - zero));
  }
  std::string date = coordinate.show(frame);
  if (date.ends_with(":00")) date.resize(date.size() - 3);
  const double lead =
      origin.empty() ? times.lead(frame) : static_cast<double>(coordinate.values[frame] * scale->unit_seconds());
  return (times.doubt().empty() ? "" : "from ") + date + " UTC" +
         (lead > 0 || !origin.empty() ? fmt::format(" (+{:.4g} h)", lead / 3600) : "");
}

std::string describe_field(const labels::Labels& notes, const std::string& name, const Section& section) {
  const std::string long_name = notes.attributes.text("long_name");
  const std::string title = file_attribute(notes, "title");
  constexpr size_t kLongestTitle = 50;
  return (title.empty() || title.size() > kLongestTitle ? "" : title + ": ") +
         (long_name.empty() ? labels::base_name(name) : long_name.substr(0, 200)) +
         (section.place().empty() ? "" : ", " + section.place());
}

}  // namespace

void RenderOptions::declare(OptionTable& table) {
  table.text("FIELD", "FILE[:NAME]", field, "A variable of a NetCDF or HDF5 file, as FILE[:NAME]").required = true;
  table.text("out,o,output", "PATH", job.out, "A .png, or a .gif or .mp4 of all frames").required = true;
  table.text("time", "INDEX|DATE", time,
             "One frame, also as a simulated time such as 300s (default: the last, or all for a film)");
  table.text("slice,sel", "NAME=VALUE,...", slice, "Where to cut, such as z=5000 (default: the middle of y; 500 hPa)");
  table.add("range", "LOW:HIGH", "The ends of the colour bar (default: those of the data, over all frames)",
            [this](const std::string& text) { range = parse_range(text); });
  table.choice<ColourMap>("colormap", colour_map, colour_map_names(),
                          "The colours (default: auto, which is diverging for signed data)");
  table.text("title", "TEXT", title, "Written above the picture (default: from the file)");
  table.whole("width", width, {"from 320 to 8000", 320, 8000}, "In pixels (default: 960)");
  table.real("fps", frames_per_second, {"from 0.1 to 50", 0.1, 50}, "Frames a second (default: 8)");
  job.declare_resources(table);
  table.begin_group("Output");
  job.declare_reporting(table);
}

RenderResult render(const RenderOptions& options, Listener& listener, const StopFlag& stop) {
  const Clock::time_point began = Clock::now();
  Reporter reporter(listener, options.job.quiet);
  using Opener = std::unique_ptr<Encoder> (*)(sys::OutputFile&, const FilmFormat&);
  const std::map<std::string, Opener> encoders{{".png", open_png}, {".gif", open_gif}, {".mp4", open_mp4}};
  const std::string extension = labels::simplified(std::filesystem::path(options.job.out).extension());
  if (!encoders.contains(extension))
    refuse("``out={}`` names no format that render writes; end it in .png, .gif or .mp4", options.job.out);
  sys::require_writable(options.job.out);
  const std::unique_ptr<sys::OutputLock> lock = sys::OutputLock::take(options.job.out);
  require_free_output(options.job.out, {options.field}, options.job.force);

  memory::Host host(ram_budget(sys::examine_machine(), options.job.ram), sys::choose_scratch(options.job.scratch), 1,
                    stop);
  sys::OutputFile output(options.job.out, host.traffic);
  catalog::ArrayName name(options.field);
  const std::unique_ptr<labels::ArrayFile> file = catalog::open_array_file(name, host);
  name.name = pick_field(*file, name);
  const std::shared_ptr<labels::StoredArray> array = catalog::pick_array(*file, name);
  const Section section(*array, options.slice);
  const models::ValidTimes& times = section.times();
  Range frames{0, times.size()};
  if (!options.time.empty() || extension == ".png")
    frames = {labels::pick_time(times.coordinate(), options.time.empty() ? "-1" : options.time, options.field), 1};

  const Figure figure(section, static_cast<int>(options.width));
  constexpr size_t kBytesPerPixel = 16;  // Sums, counts, the canvas and its encoded form.
  const size_t picture_bytes = kBytesPerPixel * figure.width() * figure.height();
  memory::Reservation picture(host.ram, picture_bytes + section.least_bytes_to_read(),
                              "drawing this field at this ``width``");
  picture.resize(picture_bytes);
  const auto read = [&](int64_t frame) { return section.read(frame, figure.plot().width, figure.plot().height, host); };

  // One scale serves all frames, so they are read once for it, and again to be drawn.
  double least = INFINITY;
  double greatest = -least;
  Raster raster;
  for (int64_t frame = frames.end() - 1; frame >= frames.first; --frame) {
    raster = {};
    raster = read(frame);
    for (const double value : raster.values) {
      least = std::fmin(least, value);
      greatest = std::fmax(greatest, value);
    }
    reporter.show_progress(frames.end() - frame, 2 * frames.count, "frames", [] { return "finding the range"; });
  }
  if (least > greatest)
    refuse(options.field + " is missing everywhere in this slice; choose another ``slice`` or ``time``");
  const auto [low, high] = options.range.value_or(std::pair(least, greatest));
  ColourScale scale = ColourScale::covering(low, high, options.colour_map);
  if (options.range) scale = {low, high, scale.map};

  const std::unique_ptr<Encoder> encoder = encoders.at(extension)(
      output, {figure.width(), figure.height(), scale.palette(), options.frames_per_second.value_or(8)});
  const std::string title = options.title.empty() ? describe_field(array->notes, name.name, section) : options.title;
  for (int64_t frame = frames.first; frame < frames.end(); ++frame) {
    if (frame > frames.first) raster = read(frame);
    encoder->add(
        figure.draw(std::exchange(raster, {}), scale,
                    {title, describe_time(array->notes, times, frame), array->notes.attributes.text("units")}));
    reporter.show_progress(frames.count + frame - frames.first + 1, 2 * frames.count, "frames",
                           [] { return "drawing"; });
  }
  encoder->finish();
  output.commit();
  reporter.end_progress();
  return {JobSummary::of(host, "cpu", began),
          frames.count,
          figure.width(),
          figure.height(),
          least,
          greatest,
          colour_map_names()[static_cast<size_t>(scale.map)]};
}

}  // namespace spillway::jobs

#include "apps/jobs/render/render.h"

#include <cmath>

#include "apps/jobs/render/encoders.h"
#include "apps/jobs/render/plot.h"
#include "datasets/catalog/open_array.h"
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

/// Without a name, it is the one variable that has two axes or more, or else the only one. That name is filled in.
std::shared_ptr<labels::StoredArray> open_field(labels::ArrayFile& file, catalog::ArrayName& wanted) {
  if (std::shared_ptr<labels::StoredArray> array = wanted.name.empty() ? nullptr : file.open(wanted.name)) return array;
  std::vector<std::string> names = file.fields();
  const auto has_two_axes = [&](const std::string& name) { return file.open(name)->info().shape.size() >= 2; };
  if (names.size() > 1 && std::ranges::any_of(names, has_two_axes)) std::erase_if(names, std::not_fn(has_two_axes));
  if (names.empty()) refuse(wanted.path + " holds no field to draw; name a file that does");
  if (!wanted.name.empty())
    refuse("{} has no field '{}'; {}it holds {}", wanted.path, wanted.name, suggest(wanted.name, names),
           list_names(names));
  if (names.size() > 1) refuse("{0} holds {1}; name one, as in {0}:{2}", wanted.path, list_names(names), names[0]);
  wanted.name = names[0];
  return catalog::pick_array(file, wanted);
}

std::unique_ptr<Plot> choose_plot(const Section& section, const RenderOptions& options, std::string& kind) {
  std::unique_ptr<Projection> projection = make_projection(section, options.view, options.central_longitude);
  const labels::StoredArray& array = section.subset().array;
  if (!projection && options.coastlines.value_or(false))
    refuse("coastlines need latitudes and longitudes, which this part of {} does not span; leave out ``coastlines``",
           array.info().label);
  kind = section.is_line() ? "line" : projection ? "map" : "section";
  const auto width = static_cast<int>(options.width);
  if (section.is_line()) return make_line_plot(section, width);
  return make_field_plot(section, width, std::move(projection),
                         options.coastlines.value_or(!is_idealised(array.notes)));
}

}  // namespace

void RenderOptions::declare(OptionTable& table) {
  table.text("FIELD", "FILE[:NAME]", field, "An array, as FILE[:NAME]; FILE may be a pattern in quotes").required =
      true;
  table.text("out,o,output", "PATH", job.out, "A .png, or a .gif or .mp4 of all frames").required = true;
  table.text("time", "INDEX|DATE", subset.time,
             "One frame, also as a simulated time such as 300s (default: the last, or all for a film)");
  // Job files and their records know this option by its first name.
  table
      .add("slice,sel", "NAME=VALUE,...",
           "A level, region, period or point, as in level=850,lat=30:70,lon=-30:40 (default: 500 hPa; the middle of y)",
           [this](const std::string& text) {
             for (const std::string& entry : split_list(text)) subset.entries.push_back(entry);
           })
      .may_recur = true;
  table.flag("nearest", subset.nearest, "Take the closest level or date to each that is selected");
  table.choice<MapView>("projection", view, map_view_names(), "How a map is seen (default: flat)");
  table.real("central-longitude", central_longitude, {"from -360 to 360", -360, 360},
             "The meridian that is upright in a polar view (default: 0, or the middle of a region)");
  table.add("coastlines", "on|off", "Natural Earth's (default: on for maps, except those of idealised simulations)",
            [this](const std::string& text) {
              coastlines = parse_choice(text, {"on", "true", "off", "false"}) < 2;
            });
  table.add("range", "LOW:HIGH",
            "The ends of the colour bar, or of a line's axis (default: those of the data, over all frames)",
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
  reporter.watch(host);
  sys::OutputFile output(options.job.out, host.traffic);
  catalog::ArrayName name(options.field);
  const std::unique_ptr<labels::ArrayFile> file = catalog::open_array_file(name, host);
  const std::shared_ptr<labels::StoredArray> array = open_field(*file, name);
  Subset::Request request = options.subset;
  request.pole = pole_of(options.view);
  const Section section(Subset(*array, request));
  const Range frames = extension == ".png" ? Range{section.frames() - 1, 1} : Range{0, section.frames()};

  RenderResult result;
  const std::unique_ptr<Plot> plot = choose_plot(section, options, result.kind);
  const Figure& figure = plot->figure();
  const SectionReader reader(section, host);
  constexpr size_t kBytesPerPixel = 16;  // Sums, counts, the canvas and its encoded form.
  const size_t picture_bytes = kBytesPerPixel * figure.width() * figure.height();
  memory::Reservation picture(host.ram, picture_bytes + reader.least_bytes(), "drawing this field at this ``width``");
  picture.resize(picture_bytes);

  // One scale serves all frames, so they are read once for it, and again to be drawn.
  memory::ProgressMeter reading(host, frames.count > 1 ? "finding the range" : "reading",
                                frames.count * section.cells(), "values");
  result.least = result.greatest = NAN;
  for (int64_t frame = frames.end() - 1; frame >= frames.first; --frame) {
    const auto [least, greatest] = plot->read(reader, frame, reading);
    result.least = std::fmin(result.least, least);
    result.greatest = std::fmax(result.greatest, greatest);
  }
  if (std::isnan(result.least))
    refuse(options.field + " is missing everywhere in this slice; choose another with ``sel`` or ``time``");
  if (constexpr double kLargestDrawn = 1e300; std::max(-result.least, result.greatest) > kLargestDrawn)
    refuse("{} has values beyond {:g}; mark those as missing, or scale them down", options.field, kLargestDrawn);
  const auto [low, high] = options.range.value_or(std::pair(result.least, result.greatest));
  ColourScale scale = plot->scale_for(low, high, options.colour_map);
  if (options.range) scale = {low, high, scale.map};

  const std::unique_ptr<Encoder> encoder = encoders.at(extension)(
      output, {figure.width(), figure.height(), scale.palette(), options.frames_per_second.value_or(8)});
  memory::ProgressMeter drawing(host, "drawing", (frames.count - 1) * section.cells(), "values");
  for (int64_t frame = frames.first; frame < frames.end(); ++frame) {
    if (frame > frames.first) plot->read(reader, frame, drawing);
    Captions captions = captions_of(section, name.name, frame);
    if (!options.title.empty()) captions.title = options.title;
    encoder->add(plot->draw(scale, captions));
    result.title = captions.title;
    result.time = captions.time;
  }
  encoder->finish();
  output.commit();
  result.job = JobSummary::of(host, "cpu", began);
  result.frames = frames.count;
  result.width = figure.width();
  result.height = figure.height();
  if (!section.is_line()) result.colour_map = colour_map_names()[static_cast<size_t>(scale.map)];
  return result;
}

}  // namespace spillway::jobs

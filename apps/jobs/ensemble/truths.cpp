#include "apps/jobs/ensemble/truths.h"

#include "apps/jobs/simulate/field_sampler.h"
#include "datasets/labels/matching.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

Truth analysed_height(models::Verification verification, const models::Model& model) {
  using models::sphere::kDegree;
  const auto latitude = [along = model.facts().dimensions[0]](int64_t plane) { return along.centre(plane) * kDegree; };
  const auto held = std::make_shared<models::Verification>(std::move(verification));
  const auto read = [held, latitude](const Box& box, std::span<double> out) {
    for (int64_t line = 0; line < box[0].count; ++line) {
      held->truth().regrid(latitude(box[0].first + line), 0, latitude(1) - latitude(0),
                           out.subspan(line * box[1].count, box[1].count));
    }
  };
  return {0, held->lead_seconds(), read,
          [latitude](int64_t plane) { return models::Verification::covers(latitude(plane)); }};
}

/// Returns the coordinate of its times.
const labels::Coordinate& require_frames_of(const labels::StoredArray& array, const formats::FrameLayout& layout) {
  const std::span along = std::span(layout.coordinates).subspan(layout.fields[0].first_axis);
  const labels::Coordinate* const times = array.notes.own_coordinate(0);
  bool fits = times && times->time_scale() && array.info().shape.size() == along.size() + 1;
  for (size_t axis = 0; fits && axis < along.size(); ++axis) {
    const labels::Coordinate* const own = array.notes.own_coordinate(axis + 1);
    fits = own && own->name == along[axis].quantity.name && own->values.size() == std::ssize(along[axis].values) &&
           labels::agree(*own, {own->name, own->axes, labels::Values::of(along[axis].values), own->attributes});
  }
  if (!fits)
    refuse("{} is not a series of frames on this run's grid; give ``verify`` what one run on that grid wrote",
           array.info().label);
  return *times;
}

void add_frames(const std::shared_ptr<labels::StoredArray>& array, size_t output, const models::Model& model,
                double end, memory::Host& host, std::vector<Truth>& truths) {
  const models::ModelFacts& facts = model.facts();
  const formats::FrameLayout layout = layout_of_fields(model, {"", {}, {output}});
  const labels::Coordinate& times = require_frames_of(*array, layout);
  const labels::Conversion units =
      labels::conversion(array->notes.attributes.text("units"), facts.outputs[output].units)
          .value_or(labels::Conversion{0});
  if (!units.is_identity()) refuse("{} is not in {}; convert it", array->info().label, facts.outputs[output].units);
  for (int64_t frame = 0; frame < times.values.size(); ++frame) {
    const auto time = static_cast<double>(times.time_scale()->seconds(times.values[frame]) - facts.date_of_zero());
    if (!(time > facts.start_time && time <= end * (1 + 1e-9))) continue;
    truths.push_back({output, time - facts.start_time, [array, frame, &host](Box box, std::span<double> out) {
                        box.insert(box.begin(), {frame, 1});
                        array->read_doubles(box, out, host);
                      }});
  }
}

}  // namespace

std::vector<Truth> find_truths(Job& job, const SimulateOptions& options, const Members& members,
                               const std::vector<size_t>& outputs, double end) {
  std::vector<Truth> truths;
  if (options.verify.empty()) return truths;
  if (const auto& plan = members.experiment().plan_verifications) {
    for (models::Verification& one : plan(end)) truths.push_back(analysed_height(std::move(one), members.model()));
    return truths;
  }
  for (const std::string& path : options.verify) {
    const auto file = catalog::open_array_file(catalog::ArrayName(path), job.host());
    for (const size_t output : outputs) {
      if (const auto array = file->open(members.facts().outputs[output].name))
        add_frames(array, output, members.model(), end, job.host(), truths);
    }
  }
  if (truths.empty())
    refuse(
        "``verify`` has no frame of this run's ``variables`` after its start and up to its end; name a file that has "
        "one");
  std::ranges::stable_sort(truths, {}, &Truth::lead_seconds);
  return truths;
}

}  // namespace spillway::jobs

#include "apps/jobs/ensemble/ensemble_frames.h"

#include "apps/jobs/compute/commands.h"
#include "apps/jobs/ensemble/member_boxes.h"
#include "engine/assimilation/ensemble_kernels.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::jobs {
namespace {

labels::Attributes attributes_of(const formats::Quantity& quantity) {
  labels::Attributes attributes;
  attributes.set_text("units", quantity.units);
  attributes.set_text("long_name", quantity.long_name);
  attributes.set_text("standard_name", quantity.standard_name);
  return attributes;
}

/// With the coordinates that the frames of a single run have.
formats::PlannedArray plan_members(const formats::FrameLayout& layout, size_t field, int64_t members,
                                   const labels::Values& times) {
  const auto& [quantity, first_axis] = layout.fields[field];
  formats::PlannedArray array{{{}, layout.type, {}}, quantity.name};
  array.notes.attributes = attributes_of(quantity);
  const auto add_axis = [&](const formats::Quantity& along, labels::Values values,
                            const std::string& letter) -> labels::Attributes& {
    array.notes.axes.push_back({along.name});
    array.shape.push_back(values.size());
    array.notes.coordinates.push_back({along.name, {array.shape.size() - 1}, std::move(values), attributes_of(along)});
    array.notes.coordinates.back().attributes.set_text("axis", letter);
    return array.notes.coordinates.back().attributes;
  };
  add_axis({"member", "", "member", "realization"},
           {{members}, ElementType::i32, [](int64_t number) { return number; }}, "");
  add_axis({"time", layout.time_units, "time", "time"}, times, "T").set_text("calendar", "proleptic_gregorian");
  for (const auto& [along, letter, values] : std::span(layout.coordinates).subspan(first_axis))
    add_axis(along, labels::Values::of(values), {letter}).set_text("positive", letter == 'Z' ? "up" : "");
  for (const auto& [along, values] : std::span(layout.profiles).first(first_axis == 0 ? layout.profiles.size() : 0))
    array.notes.coordinates.push_back({along.name, {2}, labels::Values::of(values), attributes_of(along)});
  return array;
}

formats::PlannedArray plan_statistic(formats::PlannedArray array, const std::string& name) {
  std::vector<std::optional<size_t>> kept;
  for (size_t axis = 1; axis < array.shape.size(); ++axis) kept.emplace_back(axis);
  array.notes.arrange(kept);
  array.shape.erase(array.shape.begin());
  array.path += "_" + name;
  labels::Attributes& attributes = array.notes.attributes;
  attributes.set_text("long_name", fmt::format("ensemble {} of {}", name, attributes.text("long_name")));
  attributes.set_text("standard_name", "");  // So that a run which starts from the file takes the members.
  return array;
}

}  // namespace

EnsembleFrames::EnsembleFrames(Job& job, ArrayJob& work, const SimulateOptions& options, const models::Model& model,
                               const Series& series, std::vector<double> times)
    : writer_(std::make_unique<AbsentWriter>()) {
  if (options.job.out.empty()) return;
  const formats::FrameLayout layout = with_facts(layout_of_fields(model, series), model.facts());
  const labels::Values clock = labels::Values::of(std::move(times));
  formats::FilePlan plan{.arrays = {}, .groups = {{"", layout.attributes}}};
  plan.groups[""].set_text("Conventions", "CF-1.8");
  plan.groups[""].numbers[labels::kFormatVersionAttribute] = {{labels::kFrameFormatVersion}, ElementType::i32};
  for (size_t field = 0; field < layout.fields.size(); ++field) {
    const formats::PlannedArray members = plan_members(layout, field, options.members.value(), clock);
    if (!options.mean_only) plan.arrays.push_back(members);
    for (const char* name : {"mean", "spread"}) plan.arrays.push_back(plan_statistic(members, name));
  }
  catalog::ArrayTarget target("frames.nc");
  target.path = job.place_to_write(options.job.out);
  if (job.leads()) writer_ = target.create(plan, false, job.host());
  auto next = plan.arrays.begin();
  size_t bytes = 0;
  const auto announce = [&] {
    const formats::PlannedArray& array = *next++;
    bytes += target.least_bytes(array);
    return work.announce(array.shape, array.type, writer_->array(array.path));
  };
  while (next != plan.arrays.end())
    results_.push_back({options.mean_only ? std::nullopt : std::optional(announce()), announce(), announce()});
  work.expect_output(bytes);
}

void EnsembleFrames::submit(expression::Evaluation& evaluation, const ArrayJob::Sender& send, int64_t frame,
                            std::vector<expression::PieceGrid> fields) const {
  for (size_t field = 0; field < results_.size(); ++field) {
    const Results& results = results_[field];
    expression::PieceGrid& sampled = fields[field];
    const auto send_member = [&](Box box) {
      const expression::Piece piece = sampled.at(box);
      box.insert(box.begin() + 1, {frame, 1});
      send(results.members.value(), piece.moved_to(box));
    };
    if (results.members)
      expression::repeat_for_cells(evaluation.queue(), whole_box(sampled.shape()), sampled.cell(), send_member);
    for_each_member_box(evaluation, sampled, [&](const expression::Piece& members) {
      Box box = members.box();
      const auto count = static_cast<int32_t>(std::exchange(box[0], {frame, 1}).count);
      expression::Piece mean(evaluation.queue(), box, ElementType::f64);
      expression::Piece spread(evaluation.queue(), box, ElementType::f64);
      tiles::submit_kernel<assimilation::MeanAndSpread>(evaluation.queue(), {1, mean.elements()}, count,
                                                        members.read<double>(mean.elements()), mean.write<double>(),
                                                        spread.write<double>());
      send(results.mean, mean);
      send(results.spread, spread);
    });
  }
}

}  // namespace spillway::jobs

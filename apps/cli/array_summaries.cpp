#include <fmt/ranges.h>

#include "apps/cli/summaries.h"
#include "datasets/labels/stored_array.h"

namespace spillway::cli {

namespace {

std::string details_of(const jobs::ArrayEntry& entry) {
  const labels::ArrayNotes& notes = entry.notes;
  std::vector<std::string> details;
  if (!entry.extent.empty()) {
    details.push_back(entry.extent);
  } else if (!notes.axes.empty()) {
    const auto names = collect(notes.axes, &labels::Axis::name);
    details.push_back(fmt::format("on {}", fmt::join(names, ", ")));
  }
  for (const std::string& text : {notes.attributes.text("long_name"), notes.attributes.text("units"),
                                  notes.chunk.empty() ? "" : "chunks " + format_shape(notes.chunk), notes.compression,
                                  notes.files > 1 ? fmt::format("{} files", notes.files) : ""}) {
    if (!text.empty()) details.push_back(text);
  }
  return fmt::format("{}", fmt::join(details, "; "));
}

}  // namespace

std::string summarize(const jobs::InfoResult& result, const jobs::JobOptions& /*options*/) {
  const std::vector<jobs::ArrayEntry>& arrays = result.arrays;
  size_t name_width = 0;
  size_t shape_width = 0;
  for (const jobs::ArrayEntry& entry : arrays) {
    name_width = std::max(name_width, entry.name.size());
    shape_width = std::max(shape_width, format_shape(entry.shape).size());
  }
  std::string text = arrays.empty() ? "no arrays\n" : "";
  for (const jobs::ArrayEntry& entry : arrays) {
    text += fmt::format("{:{}}  ", entry.name, name_width);
    text += entry.problem.empty()
                ? fmt::format("{:{}}  {:8}  {}", format_shape(entry.shape), shape_width, entry.type, details_of(entry))
                : "cannot be read: " + entry.problem;
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string summarize(const jobs::StatsResult& result, const jobs::JobOptions& /*options*/) {
  const auto figure = [&](const char* topic, double value) {
    return line(topic, fmt::format("{:.9g}{}{}", value, result.units.empty() ? "" : " ", result.units));
  };
  return line("Shape", format_shape(result.shape)) +
         line("Count", fmt::format("{}, and {} missing", result.count, result.missing)) + figure("Min", result.least) +
         figure("Max", result.greatest) + figure("Mean", result.mean) + figure("Std", result.spread) +
         resource_lines(result.job);
}

std::string summarize(const jobs::ComputeResult& result, const jobs::JobOptions& options) {
  const auto describe = [&](const std::string& name, const jobs::ArrayResult& array) {
    if (array.values.empty()) {
      return line("Result", fmt::format("{}{}{} of {}, in {}", name, name.empty() ? "" : ", ",
                                        format_shape(array.shape), array.type_name(), options.out));
    }
    const size_t width = array.shape.size() < 2 ? 1 : array.shape.back();
    const int digits = !is_floating(array.type) ? 20 : (array.type == ElementType::f64 ? 15 : 12);
    std::string text = name.empty() ? "" : name + (array.shape.empty() ? ": " : ":\n");
    for (size_t i = 0; i < array.values.size(); ++i)
      text += fmt::format("{:.{}g}{}", array.values[i], digits, (i + 1) % width == 0 ? '\n' : ' ');
    return text;
  };
  std::string text = result.named.empty() ? describe("", result) : "";
  for (const auto& [name, array] : result.named) text += describe(name, array);
  return result.values.empty() ? text + resource_lines(result.job) : text;
}

}  // namespace spillway::cli

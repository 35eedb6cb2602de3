#include "apps/jobs/assimilate/stored_ensemble.h"

#include "apps/jobs/compute/alignment.h"
#include "apps/jobs/compute/indexing.h"
#include "datasets/labels/variables.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::jobs {
namespace {

/// The first axis of an array without any names is that of its members.
std::optional<size_t> find_members(const labels::Labels& labels, const Shape& shape, const std::string& name) {
  if (labels.axis_names().empty()) return shape.empty() ? std::nullopt : std::optional<size_t>(0);
  return name.empty() ? labels.find_axis(labels::Role::member) : labels.find_axis(name);
}

io::ReadOptions options_for_members(const AssimilateOptions& options) {
  io::ReadOptions reading;
  reading.files_are_members = options.member_axis.empty();
  return reading;
}

Labelled moved_first(const std::string& name, const Labelled& array, const std::string& axis_name) {
  const std::optional<size_t> axis = find_members(array.notes, array.shape(), axis_name);
  if (!axis) {
    refuse(
        "{} has no axis {}, only {}; name that of the members with ``member-axis``, or give a quoted pattern of their "
        "files",
        name, axis_name.empty() ? "of members" : "'" + axis_name + "'", list_names(array.notes.axis_names()));
  }
  const int64_t members = array.shape()[*axis];
  if (members < 2 || members > assimilation::kMostMembers)
    refuse("{} has {}, and an analysis takes from 2 to {}", name, counted(members, "member"),
           assimilation::kMostMembers);
  std::vector<size_t> order(array.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + static_cast<int64_t>(*axis),
              order.begin() + static_cast<int64_t>(*axis) + 1);
  return *axis == 0 ? array : transpose(array, order);
}

}  // namespace

StoredEnsemble::StoredEnsemble(Job& job, const AssimilateOptions& options) {
  const auto add_named = [&](const std::string& name, const catalog::ArraySource& source) {
    add(name, source, catalog::open_array(source, job.host(), options_for_members(options)));
  };
  if (options.held_ensemble.held) add_named(options.array_name, options.held_ensemble);
  std::vector<std::string> given = options.ensembles;
  if (!options.held_ensemble.name.empty()) given.push_back(options.held_ensemble.name);
  for (const std::string& text : given) {
    const catalog::ArrayName parts(text);
    if (parts.name.empty()) add_all_fields(job, options, parts.path);
    for (const std::string& name : split_list(parts.name))
      add_named(labels::base_name(name), {fmt::format("{}:{}", parts.path, name)});
  }
}

void StoredEnsemble::add(const std::string& name, const catalog::ArraySource& source,
                         std::shared_ptr<labels::StoredArray> array) {
  if (!arrays.emplace(name, std::move(array)).second)
    refuse("``ensemble`` has two variables called '{}'; give the files of one variable's members as one quoted pattern",
           name);
  sources[name] = source;
}

void StoredEnsemble::add_all_fields(Job& job, const AssimilateOptions& options, const std::string& path) {
  const catalog::ArrayName whole(path);
  const auto file = catalog::open_array_file(whole, job.host(), options_for_members(options));
  const std::vector<std::string> fields = file->fields();
  if (fields.size() < 2) {
    const std::string name = fields.empty() ? "" : labels::base_name(fields[0]);
    return add(name.empty() ? options.array_name : name, {path}, catalog::pick_array(*file, whole));
  }
  std::vector<std::string> left_out;
  for (const std::string& name : fields) {
    const std::shared_ptr<labels::StoredArray> array = file->open(name);
    const Shape& shape = array->info().shape;
    const bool is_field = find_members(array->notes, shape, options.member_axis) &&
                          std::ranges::count_if(shape, [](int64_t length) { return length > 1; }) > 1;
    is_field ? add(labels::base_name(name), {fmt::format("{}:{}", path, name)}, array) : left_out.push_back(name);
  }
  if (left_out.size() == fields.size())
    refuse(
        "no field of {} has an axis of members; name it with ``member-axis``, or give a quoted pattern of their files",
        path);
  if (!left_out.empty())
    job.reporter().note(
        fmt::format("the analysis leaves out {}, which no members hold on a grid", list_names(left_out)));
}

std::map<std::string, Labelled> with_members_first(std::map<std::string, Labelled> variables,
                                                   const AssimilateOptions& options) {
  select_by_coordinates(options.selection, variables);
  const auto& [first_name, first] = *variables.begin();
  for (auto& [name, array] : variables) {
    array = moved_first(name, array, options.member_axis);
    if (array.shape()[0] != first.shape()[0])
      refuse("{} has {} members, and {} has {}; select the same of each", first_name, first.shape()[0], name,
             array.shape()[0]);
    if (&array != &first) array = in_order_of(first, 0, array, 0);
  }
  return variables;
}

}  // namespace spillway::jobs

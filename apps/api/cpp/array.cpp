#include "spillway/array.hpp"

#include "apps/api/cpp/array_work.h"
#include "apps/api/cpp/given_options.h"
#include "apps/api/cpp/kernel_identity.h"
#include "apps/jobs/compute/commands.h"
#include "apps/jobs/compute/labels_json.h"
#include "apps/jobs/compute/parser.h"
#include "apps/jobs/compute/selection.h"
#include "engine/core/refusal.h"
#include "spillway/kernels.hpp"

#include <atomic>

namespace spillway {
namespace {

using detail::ArrayRecipe;

void require_usable_shape(const Shape& shape, ElementType type) {
  if (std::ranges::any_of(shape, [](int64_t length) { return length < 1; }))
    refuse("the shape {} holds no values; give lengths of at least 1", format_shape(shape));
  io::require_possible_shape({"the array", shape, type});
}

/// For an operation that is the same on outlines as on the nodes of a job.
Array derive_alike(std::optional<io::Json> name, const std::vector<Array>& inputs,
                   const std::function<jobs::Labelled(const std::vector<jobs::Labelled>&, jobs::Reducer&)>& operation,
                   ArrayRecipe::RuleNotes rule = {}) {
  jobs::Reducer unused;
  return ArrayRecipe::derive(
      inputs, operation(outlines_of(inputs), unused),
      [operation](const std::vector<jobs::Labelled>& made, Workspace& workspace) {
        return operation(made, workspace.reducer);
      },
      std::move(name), std::move(rule));
}

std::string absolute_name(const std::string& text) {
  return text.starts_with('/') ? text : std::filesystem::current_path().string() + '/' + text;
}

/// They are read when they are first needed, which must be while their job lives.
void load_coordinates(const labels::Labels& labels) {
  const auto load = [](const labels::Values& values) {
    if (values.size() > 0) values.text(0);
  };
  for (const labels::Coordinate& coordinate : labels.coordinates) {
    load(coordinate.values);
    if (coordinate.bounds) load(coordinate.bounds->values);
  }
}

Array open_file(const std::string& text, const jobs::JobOptions& options) {
  jobs::Listener silent;
  const StopFlag never;
  jobs::Job job(options, silent, never);
  io::ReadOptions reading = options.text;
  reading.wholes = io::Wholes::checked;
  const std::shared_ptr<labels::StoredArray> array = catalog::open_array({text}, job.host(), reading);
  load_coordinates(array->notes);
  const std::string name = absolute_name(text);  // The program may change its folder before it reads.
  Array stored = ArrayRecipe::stored({name}, array->info(), array->notes, options.text);
  // A command that was given only the name would read the table in another way.
  return options.text != io::ReadOptions() ? Array::compute("a", {{"a", stored}}) : stored;
}

}  // namespace

Array Array::open(const std::string& name, const Options& options) {
  if (name.empty()) refuse("the name is empty; give FILE or FILE:NAME");
  jobs::JobOptions job;
  jobs::Selection selection;
  jobs::OptionTable table;
  jobs::declare_selection(table, selection);
  job.declare_reading(table);
  job.declare_resources(table);
  apply_options("open", options, table);
  Array whole = start_apart([&] { return open_file(name, job); }).get();
  return selection.entries.empty() ? whole : select_array(whole, selection);
}

Array label_array(const Array& array, const std::string& json) {
  static std::atomic<int64_t> count = 0;
  const labels::Labels given = jobs::labels_from_json(json, array.shape(), fmt::format("memory {}", ++count));
  return derive_alike(io::Json::array({"label", json}), {array},
                      [given](const std::vector<jobs::Labelled>& made, jobs::Reducer&) {
                        jobs::Labelled result = jobs::unlabelled(made[0]);
                        static_cast<labels::Labels&>(result.notes) = given;
                        return result;
                      });
}

Array select_array(const Array& array, const jobs::Selection& selection) {
  return derive_alike(io::Json::array({"select", selection.entries, selection.nearest}), {array},
                      [selection](const std::vector<jobs::Labelled>& inputs, jobs::Reducer&) {
                        std::map<std::string, jobs::Labelled> selected{{"", inputs[0]}};
                        jobs::select_by_coordinates(selection, selected);
                        return selected.at("");
                      });
}

Array Array::borrow(const void* values, const std::string& type, const Shape& shape) {
  const bool is_boolean = type == "bool";
  const ElementType element = is_boolean ? ElementType::u8 : parse_element_type(type);
  require_usable_shape(shape, element);
  if (!values) refuse("the values to borrow are at a null pointer; give their address");
  const ConstBytes bytes(static_cast<const std::byte*>(values), element_count(shape) * size_of(element));
  const io::ArrayInfo info{"an array in memory", shape, element, is_boolean};
  return ArrayRecipe::stored({.held = std::make_shared<catalog::HeldArray>(
                                  catalog::HeldArray{info, [bytes] { return io::memory_bytes(bytes); }})},
                             info, {});
}

Array Array::indices(const Shape& shape, int axis) {
  require_usable_shape(shape, ElementType::f64);
  if (axis < 0 || axis >= std::ssize(shape))
    refuse("the shape {} has no axis {}; they count from 0", format_shape(shape), axis);
  return derive_alike(io::Json::array({"indices", shape, axis}), {},
                      [shape, axis](const std::vector<jobs::Labelled>&, jobs::Reducer&) {
                        auto axes = collect(shape, [&](int64_t length) { return expression::ViewAxis{length}; });
                        axes[axis].of = 0;
                        const expression::NodePtr line = expression::index_node(shape[axis]);
                        return jobs::unlabelled({shape.size() == 1 ? line : expression::view_node(line, {0}, axes)});
                      });
}

Array Array::compute(const std::string& expression, const std::map<std::string, Array>& inputs) {
  std::vector<std::string> names;
  std::vector<Array> arrays;
  for (const auto& [name, array] : inputs) {
    names.push_back(name);
    arrays.push_back(array);
  }
  return derive_alike(io::Json::array({"compute", expression, names}), arrays,
                      [expression, names](const std::vector<jobs::Labelled>& made, jobs::Reducer& reducer) {
                        std::map<std::string, jobs::Labelled> named;
                        for (size_t i = 0; i < names.size(); ++i) named.emplace(names[i], made[i]);
                        return jobs::parse_expression(expression, named, reducer);
                      });
}

Array number_array(double value) {
  return derive_alike(io::Json::array({"number", value}), {},
                      [value](const std::vector<jobs::Labelled>&, jobs::Reducer&) { return jobs::literal(value); });
}

Array call_function(const std::string& name, const std::vector<Array>& inputs, const jobs::Arguments& settings) {
  const io::Json call = io::Json::array({"call", name, settings.positional, settings.named, settings.by_axis});
  return derive_alike(call, inputs,
                      [&function = jobs::ArrayFunction::named(name), settings](const std::vector<jobs::Labelled>& made,
                                                                               jobs::Reducer& reducer) {
                        jobs::Arguments arguments = settings;
                        arguments.arrays = made;
                        return function(arguments, reducer);
                      });
}

Array subscript_array(const Array& array, const std::vector<jobs::Subscript>& subscripts) {
  io::Json index = io::Json::array({"subscript"});
  for (const auto& [kind, start, stop, step] : subscripts)
    index.push_back({kind, start ? io::Json(*start) : io::Json(), stop ? io::Json(*stop) : io::Json(), step});
  return derive_alike(index, {array}, [subscripts](const std::vector<jobs::Labelled>& made, jobs::Reducer&) {
    return jobs::subscript(made[0], subscripts);
  });
}

const Shape& Array::shape() const { return recipe_->outline.shape(); }
int64_t Array::size() const { return element_count(shape()); }
std::string Array::type() const { return std::string(name_of(recipe_->outline.node->type)); }

Summary Array::read(void* out, size_t bytes, const std::string& type, const Options& options) const {
  return perform(read_work(*this, {static_cast<std::byte*>(out), bytes}, type, options));
}

double Array::value(const Options& options) const {
  if (size() != 1) refuse("an array of the shape {} is not one value; read it", format_shape(shape()));
  double result = 0;
  read(&result, sizeof result, "float64", options);
  return result;
}

Summary Array::save(const std::string& file, const Options& options) const {
  return perform(save_work(*this, file, options));
}

Summary save(const std::vector<std::pair<std::string, Array>>& arrays, const std::string& file,
             const Options& options) {
  jobs::Arguments settings;
  settings.named["names"] = keys_of(arrays);
  return call_function("dataset", collect(arrays, &std::pair<std::string, Array>::second), settings)
      .save(file, options);
}

Array detail::map_arrays(device::ForeignKernel kernel, const std::optional<RuleIdentity>& rule,
                         const std::vector<Array>& inputs, ElementType type) {
  require_one_shape(inputs, "map");
  return derive_alike(
      rule ? std::optional(io::Json::array({"map", name_of(type)})) : std::nullopt, inputs,
      [shared = std::make_shared<const device::ForeignKernel>(std::move(kernel)), type](
          const std::vector<jobs::Labelled>& made, jobs::Reducer&) {
        jobs::Labelled result{expression::foreign_map_node(shared, nodes_of(made), type)};
        result.notes.axes = made[0].notes.axes;
        result.notes.coordinates = made[0].notes.coordinates;
        return result;
      },
      notes_of_kernel(rule));
}

Array detail::fold_array(device::ForeignKernel kernel, const std::optional<RuleIdentity>& rule, double identity,
                         const Array& input, ElementType type) {
  return derive_alike(
      rule ? std::optional(io::Json::array({"reduce", name_of(type), identity})) : std::nullopt, {input},
      [shared = std::make_shared<const device::ForeignKernel>(std::move(kernel)), identity, type](
          const std::vector<jobs::Labelled>& made, jobs::Reducer&) {
        return jobs::Labelled{expression::foreign_fold_node(shared, identity, made[0].node, type)};
      },
      notes_of_kernel(rule));
}

}  // namespace spillway

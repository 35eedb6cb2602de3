#include "apps/api/cpp/array_recipe.h"

#include "engine/core/refusal.h"

namespace spillway {
namespace detail {

Array ArrayRecipe::derive(std::vector<Array> inputs, const jobs::Labelled& like, Maker make,
                          std::optional<io::Json> operation, RuleNotes rule) {
  constexpr int kDeepest = 1000;  // Evaluation is recursive.
  ArrayRecipe recipe{
      .outline = like, .make = std::move(make), .operation = std::move(operation), .rule = std::move(rule)};
  recipe.outline.node = outline_of(like.shape(), like.node->type).node;
  for (const Array& input : inputs) {
    recipe.depth = std::max(recipe.depth, of(input).depth + 1);
    const jobs::DeviceChoice::Kind device = of(input).rule.device;
    if (recipe.rule.device != jobs::DeviceChoice::Kind::cuda && device != jobs::DeviceChoice::Kind::automatic)
      recipe.rule.device = device;
  }
  if (recipe.depth > kDeepest)
    refuse("an array may be {} operations from its inputs; save one on the way, and open that", kDeepest);
  recipe.inputs = std::move(inputs);
  return Array(std::make_shared<ArrayRecipe>(std::move(recipe)));
}

Array ArrayRecipe::stored(catalog::ArraySource source, const io::ArrayInfo& info, labels::ArrayNotes notes,
                          io::ReadOptions reading) {
  const io::Json operation = io::Json::array({"open", reading.decimal ? static_cast<int>(*reading.decimal) : -1,
                                              reading.dates ? static_cast<int>(*reading.dates) : -1,
                                              reading.na_values ? io::Json(*reading.na_values) : io::Json()});
  const auto open_unchanged = [source, info, reading = std::move(reading)](memory::Host& host, io::Wholes wholes) {
    io::ReadOptions how = reading;
    how.wholes = wholes;
    std::shared_ptr<labels::StoredArray> array = catalog::open_array(source, host, how);
    if (array->info().shape == info.shape && (array->info().type == info.type || array->notes.whole_type == info.type))
      return array;
    refuse(info.label + " has changed its shape or type since it was opened; open it again");
  };
  ArrayRecipe recipe{outline_of(info.shape, info.type, std::move(notes)), std::move(source), open_unchanged};
  recipe.outline.is_boolean = info.is_boolean;
  recipe.operation = operation;
  return Array(std::make_shared<ArrayRecipe>(std::move(recipe)));
}

}  // namespace detail

jobs::Labelled outline_of(Shape shape, ElementType type, labels::ArrayNotes notes) {
  notes.axes.resize(shape.size());
  return {expression::source_node({std::move(shape), type, {}, {}, {}}), std::move(notes)};
}

std::vector<jobs::Labelled> outlines_of(const std::vector<Array>& arrays) {
  return collect(arrays, [&](const Array& array) { return detail::ArrayRecipe::of(array).outline; });
}

std::vector<expression::NodePtr> nodes_of(const std::vector<jobs::Labelled>& arrays) {
  std::vector<expression::NodePtr> nodes(arrays.size());
  std::transform(arrays.begin(), arrays.end(), nodes.begin(), [](const jobs::Labelled& array) { return array.node; });
  return nodes;
}

void require_one_shape(const std::vector<Array>& arrays, const char* user) {
  for (const Array& array : arrays) {
    if (array.shape() == arrays[0].shape()) continue;
    refuse("{} takes arrays of one shape, and was given {} and {}; broadcast with Array::compute", user,
           format_shape(arrays[0].shape()), format_shape(array.shape()));
  }
}

ElementType parse_element_type(const std::string& name) {
  std::vector<std::string> names;
  for (uint8_t type = 0; type <= static_cast<uint8_t>(ElementType::f64); ++type)
    names.emplace_back(name_of(static_cast<ElementType>(type)));
  return static_cast<ElementType>(parse_choice(name, names));
}

}  // namespace spillway

#include "apps/jobs/train/initial_weights.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

std::optional<std::string> stored_name(const std::string& name, const models::Architecture& architecture,
                                       const catalog::WeightFiles& weight_files) {
  for (const std::string& candidate : architecture.names_for(name)) {
    if (std::optional<std::string> found = weight_files.find(candidate)) return found;
  }
  return std::nullopt;
}

void require_same_tensors(const ModelCard& card, const catalog::WeightFiles& weight_files, bool of_adapter) {
  std::vector<std::string> extra = weight_files.names();
  std::vector<std::string> missing;
  for (const models::TensorSpec& tensor : card.tensors) {
    if (tensor.is_of_adapter != of_adapter) continue;
    if (const auto name = stored_name(tensor.name, *card.architecture, weight_files)) {
      std::erase(extra, *name);
    } else if (tensor.role != models::TensorSpec::Role::counter) {  // The oldest published weights have none.
      missing.push_back(tensor.name);
    }
  }
  std::erase_if(extra, [&](const std::string& name) { return !of_adapter && card.architecture->is_redundant(name); });
  if (missing.empty() && extra.empty()) return;
  constexpr size_t kMostNamed = 6;
  std::vector<std::string> faults;
  if (!missing.empty()) faults.push_back("lacks " + list_names(missing, kMostNamed));
  if (!extra.empty()) faults.push_back("holds " + list_names(extra, kMostNamed) + ", for which the model has no place");
  if (of_adapter)
    refuse("{} {}; use an adapter that changes nothing but linear layers of the blocks", weight_files.label(),
           fmt::join(faults, ", and "));
  const bool is_list = !card.takes_tokens() && !card.architecture->is_for_photographs();
  refuse(
      "{} {}; {}", weight_files.label(), fmt::join(faults, ", and "),
      is_list
          ? "names count all layers from 0, flatten and relu too, so make the model's list match the one that was saved"
          : fmt::format("use weights that were saved from this {} model", card.describe()));
}

void require_fitting_tensor(const catalog::StoredTensor& stored, const models::TensorSpec& tensor) {
  if (stored.info.shape != tensor.shape) {
    refuse("{} has the shape {}, but the model needs {}; {}", stored.info.label, format_shape(stored.info.shape),
           format_shape(tensor.shape),
           tensor.is_of_adapter ? "use the base model that the adapter was made for"
                                : "use the layer widths that it was saved with");
  }
  if (tensor.role != models::TensorSpec::Role::counter && !is_floating(stored.info.type)) {
    refuse("{} holds {}, and quantised weights are not supported; use ones in F32, F16 or BF16", stored.info.label,
           name_of(stored.info.type));
  }
}

bool differ_in_outputs_alone(const Shape& a, const Shape& b) {
  return a.size() == b.size() && !a.empty() && std::equal(a.begin() + 1, a.end(), b.begin() + 1);
}

}  // namespace

WeightSources match_weights(const ModelCard& card, const catalog::WeightFiles& weight_files, Reporter* notes,
                            const std::string& other_purpose) {
  require_same_tensors(card, weight_files, false);
  const std::string last_layer = card.tensors.back().layer();
  const bool has_other_width = notes && !keeps_last_layer(card, weight_files);
  const bool replaces = has_other_width || !other_purpose.empty();
  WeightSources sources;
  for (const models::TensorSpec& tensor : card.tensors) {
    std::optional<catalog::StoredTensor>& source = sources.emplace_back();
    const std::optional<std::string> name = stored_name(tensor.name, *card.architecture, weight_files);
    if (!name) continue;
    const catalog::StoredTensor stored = weight_files.open(*name);
    if (replaces && tensor.layer() == last_layer && differ_in_outputs_alone(stored.info.shape, tensor.shape)) continue;
    require_fitting_tensor(stored, tensor);
    source = stored;
  }
  if (has_other_width) {
    notes->note(fmt::format("the last layer, {}, has {} outputs in {} and {} here, so it is replaced by a new one",
                            last_layer, stored_outputs(card, weight_files), weight_files.label(), card.outputs));
  } else if (replaces && notes) {
    notes->note(fmt::format("the last layer, {}, {} in {}, so it is replaced by a new one", last_layer, other_purpose,
                            weight_files.label()));
  }
  return sources;
}

void match_adapter(const ModelCard& card, const catalog::WeightFiles& adapter, WeightSources& sources) {
  require_same_tensors(card, adapter, true);
  for (size_t index = 0; index < card.tensors.size(); ++index) {
    const models::TensorSpec& tensor = card.tensors[index];
    if (tensor.is_of_adapter)
      require_fitting_tensor(sources[index].emplace(adapter.open(adapter.find(tensor.name).value())), tensor);
  }
}

bool keeps_last_layer(const ModelCard& card, const catalog::WeightFiles& weight_files) {
  const Shape& shape = card.tensors.back().shape;
  return card.takes_tokens() || shape.empty() || shape[0] == stored_outputs(card, weight_files);
}

int64_t stored_outputs(const ModelCard& card, const catalog::WeightFiles& weight_files) {
  const std::optional<std::string> name = weight_files.find(card.tensors.back().layer() + ".weight");
  const Shape shape = name ? weight_files.open(*name).info.shape : Shape();
  return shape.empty() ? 1 : std::max<int64_t>(1, shape[0]);
}

void freeze(const std::vector<std::string>& patterns, std::vector<models::TensorSpec>& tensors) {
  if (!patterns.empty() && patterns[0].starts_with('!')) {
    for (models::TensorSpec& tensor : tensors) tensor.frozen = true;
  }
  for (const std::string& pattern : patterns) {
    const bool thaws = pattern.starts_with('!');
    const std::string glob = pattern.substr(thaws ? 1 : 0);
    const std::string below = glob + (glob.ends_with('.') ? "*" : ".*");
    std::vector<std::string> layers;
    bool matched = false;
    for (models::TensorSpec& tensor : tensors) {
      if (layers.empty() || layers.back() != tensor.layer()) layers.push_back(tensor.layer());
      if (fnmatch(glob.c_str(), tensor.name.c_str(), 0) != 0 && fnmatch(below.c_str(), tensor.name.c_str(), 0) != 0)
        continue;
      tensor.frozen = !thaws;
      matched = true;
    }
    if (!matched)
      refuse("``freeze='{}'`` matches no tensor; {}the layers are {}", pattern, suggest(glob, layers),
             list_names(layers));
  }
}

}  // namespace spillway::jobs

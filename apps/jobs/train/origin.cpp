#include "apps/jobs/train/origin.h"

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

std::filesystem::path path_of(const std::string& saved) {
  return models::find_model_folder(saved).value_or(models::ModelFolder{saved}).path;
}

models::AdapterConfig with_base(models::AdapterConfig config, const models::ModelFolder& base) {
  const bool is_cached = !base.hub_name.empty();
  config.base = is_cached ? base.hub_name : std::filesystem::canonical(base.path).string();
  config.revision = is_cached ? base.path.filename().string() : "";
  return config;
}

void require_home(const Origin& origin) {
  if (origin.home || origin.architecture->input() != models::InputKind::tokens) return;
  if (!origin.weights)
    refuse("{} holds no weights, so there is nothing to adapt; download them, or leave out ``lora``",
           origin.architecture->folder().string());
  refuse(
      "an adapter needs a base whose weights stay where they are; name a folder with a whole model as ``model``, "
      "and give ``init`` an adapter or nothing. 'spillway export' makes such a folder from any run");
}

/// `base` is empty if the adapter is to name it.
Origin open_adapter(const SavedModel& adapter, std::optional<models::ModelFolder> base, memory::Host& host) {
  const models::AdapterConfig config = adapter.adapter();
  if (!base) base = models::find_model_folder(config.base, config.revision);
  if (!base) {
    refuse(
        "the adapter in {} is for the model '{}', which is not there; name that as ``model`` and the adapter as "
        "``init``, or for export as ``base``",
        config.folder.string(), config.base);
  }
  const SavedModel weights(base->path, host);
  if (weights.is_adapter())
    refuse("{} is an adapter, and so cannot be the base of another; merge it first, with 'spillway export'",
           base->path.string());
  Origin origin = Origin::of(weights.architecture(), weights, kCardVersion);
  if (weights.is_settled()) origin.home = base;
  require_home(origin);
  origin.architecture = std::make_shared<models::AdaptedModel>(origin.architecture, with_base(config, *base));
  origin.adapter = adapter.weights();
  origin.card = adapter.card();
  for (const auto& paths : {origin.adapter->paths(), adapter.companion_paths()})
    origin.files.insert(origin.files.end(), paths.begin(), paths.end());
  return origin;
}

}  // namespace

Origin Origin::of(std::shared_ptr<const models::Architecture> architecture, const SavedModel& saved, int version) {
  Origin origin{std::move(architecture), version, saved.weights()};
  origin.files = origin.weights->paths();
  for (const std::string& path : saved.companion_paths()) origin.files.push_back(path);
  const bool is_for_photographs = origin.architecture->is_for_photographs();
  if (version == 1) {
    if (is_for_photographs) origin.preset.emplace();
    return origin;
  }
  if (auto fitted = origin.architecture->fitted_to(*origin.weights)) origin.architecture = std::move(fitted);
  origin.card = saved.card();
  if (!origin.card && is_for_photographs) origin.preset = saved.preset();
  if (!origin.card && !origin.preset) origin.preset = origin.architecture->preset();
  return origin;
}

Origin Origin::open(const std::string& model, const std::shared_ptr<const models::Architecture>& custom,
                    const std::string& init, int version, memory::Host& host) {
  const std::optional<models::ModelFolder> folder = custom ? std::nullopt : models::folder_named_by(model);
  std::optional<SavedModel> start;
  if (!init.empty()) start.emplace(path_of(init), host);
  if (start && start->is_adapter()) {
    if (!folder) refuse("{} is an adapter; name the language model that it is for as ``model``", init);
    return open_adapter(*start, folder, host);
  }
  if (!folder) {
    const std::shared_ptr<const models::Architecture> architecture =
        custom ? custom : models::parse_architecture(model);
    return start ? of(architecture, *start, version) : Origin{architecture, version};
  }
  const SavedModel own(folder->path, host);
  if (own.is_adapter() && start) refuse("{} is an adapter, and {} is not; give them the other way round", model, init);
  if (own.is_adapter()) return open_adapter(own, std::nullopt, host);
  const bool is_our_language_model = own.card() && own.card()->layers == models::kHubConfigFile;
  const std::shared_ptr<const models::Architecture> architecture =
      is_our_language_model ? own.architecture() : models::open_hub_model(models::HubConfig(folder->path));
  if (start) return of(architecture, *start, version);
  if (!own.has_weights()) return {architecture, version};
  Origin origin = of(architecture, own, version);
  if (own.is_settled()) origin.home = folder;
  return origin;
}

Origin Origin::open(const std::string& saved, memory::Host& host) {
  const SavedModel model(path_of(saved), host);
  return model.is_adapter() ? open_adapter(model, std::nullopt, host) : of(model.architecture(), model, kCardVersion);
}

WeightSources Origin::sources_for(const ModelCard& model, Reporter* notes, const std::string& other_purpose) const {
  if (!weights) return {};
  WeightSources sources = match_weights(model, *weights, notes, other_purpose);
  if (adapter) match_adapter(model, *adapter, sources);
  return sources;
}

void Origin::adapt(const LoraOptions& asked) {
  if (asked.empty()) return;
  const std::vector<std::string> targets =
      contains(asked.targets, "all-linear") ? std::vector<std::string>() : asked.targets;
  const auto earlier = std::dynamic_pointer_cast<const models::AdaptedModel>(architecture);
  if (!earlier) {
    if (!asked.rank)
      refuse(
          "``lora-alpha``, ``lora-dropout`` and ``lora-targets`` are for an adapter; give its rank, as in ``lora=16``");
    require_home(*this);
    const models::AdapterConfig config{{*asked.rank, asked.alpha.value_or(2 * static_cast<double>(*asked.rank)),
                                        asked.dropout.value_or(0), false, targets}};
    architecture = std::make_shared<models::AdaptedModel>(architecture, home ? with_base(config, *home) : config);
    return;
  }
  models::AdapterConfig config = earlier->config();
  const models::Lora& lora = config.lora;
  const auto has_targets = [&] {
    return models::AdaptedModel(earlier->base(), {{lora.rank, lora.alpha, 0, false, targets}}).lora().targets ==
           lora.targets;
  };
  if (asked.rank.value_or(lora.rank) != lora.rank || asked.alpha.value_or(lora.alpha) != lora.alpha ||
      (!asked.targets.empty() && !has_targets())) {
    refuse(
        "{} has the rank {}, an alpha of {} and the targets {}; leave out ``lora``, ``lora-alpha`` and "
        "``lora-targets`` to go on with it",
        adapter.value().label(), lora.rank, lora.alpha, list_names(lora.targets));
  }
  config.lora.dropout = asked.dropout.value_or(lora.dropout);
  architecture = std::make_shared<models::AdaptedModel>(earlier->base(), config);
}

}  // namespace spillway::jobs

#include "apps/jobs/train/saved_model.h"

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "apps/jobs/train/training_state.h"
#include "apps/models/networks/hub_model.h"
#include "apps/models/networks/timm_preset.h"
#include "datasets/io/byte_source.h"
#include "datasets/io/json.h"
#include "engine/core/refusal.h"
#include "engine/system/system_files.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

/// A checkpoint's header has the checksums of all the rest.
std::string fingerprint_of(const fs::path& checkpoint, sys::Traffic& traffic) {
  constexpr size_t kHeaderBytes = 64;
  const std::string start = io::file_bytes(sys::File::open_input(checkpoint, traffic))->read_start(kHeaderBytes);
  return fmt::format("{:016x}", checksum_of(std::as_bytes(std::span(start))));
}

/// Whether the newest weights of a folder are in its checkpoint. Throws if its newest run has saved none.
bool is_newest_in_checkpoint(const fs::path& folder, sys::Traffic& traffic) {
  const fs::path checkpoint = folder / kCheckpointFile;
  if (!sys::is_there(folder / kUnfinishedFile)) return finished_weights(folder).empty() && sys::is_there(checkpoint);
  const std::string note = sys::File::read_whole(folder / kUnfinishedFile, kPageBytes).value_or("");
  if (sys::is_there(checkpoint) && note.find(fingerprint_of(checkpoint, traffic)) == std::string::npos) return true;
  refuse(
      "the run in {} has saved no weights yet; wait for its first checkpoint, or name {} for those of the "
      "run before it",
      folder.string(), (finished_weights(folder).empty() ? checkpoint : finished_weights(folder)).string());
}

/// A run of version 1 left no mark while it was unfinished, but then its checkpoint is not at the model's last step.
void require_ended_run(const fs::path& folder, memory::Host& host) {
  io::Json step;
  try {
    step = CheckpointReader(folder / kCheckpointFile, host).description().value("step", io::Json());
  } catch (const InputError&) {  // The model needs no checkpoint.
    return;
  }
  const std::string metrics = sys::File::read_whole(folder / kMetricsFile, 64 * kMiB).value_or("");
  const size_t last_row = metrics.rfind('\n', metrics.size() - 2);
  if (last_row == std::string::npos || !step.is_number() ||
      metrics.substr(metrics.find(',', last_row) + 1).starts_with(step.dump() + ","))
    return;
  refuse("the run in {} was stopped, and its model is of the run before; finish it with ``resume=true``, or name {}",
         folder.string(), (folder / catalog::kWeightsFile).string());
}

}  // namespace

std::string describe_unfinished_run(const fs::path& folder, bool supersedes, sys::Traffic& traffic) {
  std::string text = "A run has started in this folder and has not ended. Its newest weights are in its checkpoint.\n";
  if (const fs::path checkpoint = folder / kCheckpointFile; supersedes && sys::is_there(checkpoint))
    text += fmt::format("The checkpoint with the fingerprint {} is of an earlier run.\n",
                        fingerprint_of(checkpoint, traffic));
  return text;
}

fs::path finished_weights(const fs::path& folder) {
  for (const char* name : {catalog::kWeightsFile, models::kAdapterWeightsFile}) {
    if (sys::is_there(folder / name)) return folder / name;
  }
  return {};
}

const char* weights_file_of(const models::Architecture& architecture) {
  return dynamic_cast<const models::AdaptedModel*>(&architecture) ? models::kAdapterWeightsFile : catalog::kWeightsFile;
}

io::Json describe_for_checkpoint(const ModelCard& card, const WeightSources& sources) {
  io::Json model{{"version", card.version}, {"card", format_model_card(card)}, {"shapes", io::Json::array()}};
  for (const models::TensorSpec& tensor : card.tensors) model["shapes"].push_back(tensor.shape);
  for (const models::CompanionFile& file : card.architecture->companions()) {
    if (file.copied_from.empty()) model["config"] = file.contents;
    if (!file.copied_from.empty()) model["companions"] = fs::absolute(file.copied_from).parent_path().string();
  }
  for (size_t index = 0; !card.adapted() && index < sources.size(); ++index) {
    if (!stays_in_its_file(card.tensors[index], sources[index])) continue;
    const std::string file = fs::absolute(sources[index]->path);
    model["frozen"][card.tensors[index].name] = {
        {"file", file}, {"stamp", sys::FileStamp::of(file).digest()}, {"name", sources[index]->name}};
  }
  return model;
}

int card_version_of(const io::Json& state) {
  return state.contains("model") ? std::clamp(state["model"].at("version").get<int>(), 1, kCardVersion) : 1;
}

SavedModel::SavedModel(const fs::path& path, memory::Host& host) : path_(path), host_(host) {
  const bool is_folder = sys::is_folder(path);
  if (is_folder || path.filename() == catalog::kWeightsFile || path.filename() == models::kAdapterWeightsFile ||
      path.filename() == kCheckpointFile)
    folder_ = is_folder ? path : (path.has_parent_path() ? path.parent_path() : ".");
  if (folder_.empty()) return;
  if (is_folder ? is_newest_in_checkpoint(folder_, host.traffic) : path.filename() == kCheckpointFile) {
    open_checkpoint(folder_ / kCheckpointFile);
  } else if (const std::optional<std::string> text = io::read_json_text(folder_ / kCardFile)) {
    constexpr size_t kBytesForByteOfJson = 8;
    const memory::Reservation parsing(host.ram, kBytesForByteOfJson * left_over(text->size(), kMiB),
                                      "the columns of the model");
    card_.emplace(*text, folder_ / kCardFile);
    if (is_folder && card_->card.version == 1) require_ended_run(folder_, host);
  }
}

void SavedModel::open_checkpoint(const fs::path& path) {
  path_ = path;
  checkpoint_ = std::make_shared<CheckpointReader>(path, host_);
  const io::Json::json_pointer card("/state/model/card");
  if (!checkpoint_->description().contains(card) || !checkpoint_->description()[card].is_string()) {
    refuse(
        "{} does not say how its model takes its inputs, as it is from an earlier release or is not from "
        "train; go on with ``resume=true`` until it has saved itself again",
        path.string());
  }
  const auto& text = checkpoint_->description()[card].get_ref<const std::string&>();
  io::require_shallow_json(text, path);
  card_.emplace(text, path);
}

bool SavedModel::is_adapter() const {
  if (card_) return card_->layers == models::kAdapterConfigFile;
  return path_.filename() == models::kAdapterWeightsFile ||
         (path_ == folder_ && sys::is_there(folder_ / models::kAdapterConfigFile));
}

models::AdapterConfig SavedModel::adapter() const {
  if (checkpoint_) return models::AdapterConfig::read(config_in_checkpoint(models::kAdapterConfigFile), weights());
  const std::optional<std::string> text = io::read_json_text(folder_ / models::kAdapterConfigFile);
  if (!text)
    refuse("{} has no {} beside it, which gives its scale; copy that too", path_.string(), models::kAdapterConfigFile);
  return models::AdapterConfig::read({folder_, *text, models::kAdapterConfigFile}, weights());
}

void SavedModel::add_frozen_tensors(catalog::WeightFiles::Tensors& tensors) const {
  std::map<std::string, catalog::WeightFiles> files;
  const io::Json frozen = checkpoint_->description().at("state").at("model").value("frozen", io::Json::object());
  for (const auto& [name, place] : frozen.items()) {
    const std::string file = place.at("file");
    if (sys::FileStamp::of(file).digest() != place.at("stamp")) {
      refuse(
          "the frozen weights of {} are in {}, which has moved or changed; go on with ``resume=true``, and name them "
          "where they are now",
          path_.string(), file);
    }
    const catalog::WeightFiles& opened = files.try_emplace(file, fs::path(file), host_.traffic).first->second;
    const std::optional<std::string> stored = opened.find(place.at("name"));
    if (!stored) checkpoint_->refuse_damaged("it names a tensor that " + file + " lacks");
    tensors[name] = [tensor = opened.open(*stored)] { return tensor; };
  }
}

catalog::WeightFiles SavedModel::weights() const {
  if (!checkpoint_ && is_adapter() && !sys::is_there(folder_ / models::kAdapterWeightsFile))
    refuse("{} has no {}; load the adapter with peft, and save it with save_pretrained", folder_.string(),
           models::kAdapterWeightsFile);
  if (!checkpoint_) return {is_adapter() ? folder_ / models::kAdapterWeightsFile : path_, host_.traffic};
  try {
    catalog::WeightFiles::Tensors tensors = TrainingState::weights_in(checkpoint_, path_);
    add_frozen_tensors(tensors);
    return {path_, std::move(tensors)};
  } catch (const io::Json::exception& error) {
    checkpoint_->refuse_damaged(fmt::format("its description is not what it should be ({})", error.what()));
  }
}

std::vector<std::string> SavedModel::companion_paths() const {
  if (folder_.empty()) return {};
  return {folder_ / kCardFile, folder_ / models::kHubConfigFile, folder_ / models::kAdapterConfigFile};
}

std::shared_ptr<const models::Architecture> SavedModel::architecture() const {
  if (!card_ && (folder_.empty() || !sys::is_there(folder_ / models::kHubConfigFile))) {
    refuse(
        "cannot open {}; name a folder that 'spillway train ``out``' wrote or a Hugging Face one, or say "
        "with ``model`` what the weights are for",
        ((folder_.empty() ? path_ : folder_) / kCardFile).string());
  }
  if (card_ && card_->layers == models::kCustomModel)
    refuse("the layers of {} are defined in a C++ program; apply it there, with spillway::predict", folder_.string());
  if (card_ && card_->layers != models::kHubConfigFile) return models::parse_architecture(card_->layers);
  return models::open_hub_model(checkpoint_ ? config_in_checkpoint(models::kHubConfigFile)
                                            : models::HubConfig(folder_));
}

models::HubConfig SavedModel::config_in_checkpoint(const char* file) const {
  // A tokenizer in the run's own folder would be that of an earlier run.
  const auto text_of = [&](const char* key) {
    const io::Json value = checkpoint_->description()["state"]["model"].value(key, io::Json());
    return value.is_string() ? value.get<std::string>() : "";
  };
  const std::string companions = text_of("companions");
  return {companions.empty() ? path_ : fs::path(companions), text_of("config"), file};
}

std::optional<models::ImagePreset> SavedModel::preset() const {
  if (card_ || folder_.empty() || !sys::is_there(folder_ / models::kHubConfigFile)) return std::nullopt;
  models::HubConfig config(folder_);
  return models::is_timm_config(config) ? std::optional(models::read_timm_preset(config)) : std::nullopt;
}

}  // namespace spillway::jobs

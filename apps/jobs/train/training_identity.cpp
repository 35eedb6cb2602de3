#include "apps/jobs/train/training_identity.h"

#include <fmt/ranges.h>

#include <set>

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "apps/jobs/common/checkpoint/checksum.h"
#include "apps/jobs/train/card/card_file.h"
#include "apps/jobs/train/card/targets.h"

namespace spillway::jobs {
namespace {

std::vector<std::string> files_of(const ModelCard& card, const WeightSources& sources, bool of_adapter) {
  std::set<std::string> files;
  for (size_t index = 0; index < sources.size(); ++index) {
    if (sources[index] && card.tensors[index].is_of_adapter == of_adapter) files.insert(sources[index]->path);
  }
  return {files.begin(), files.end()};
}

/// The checksums of the files that describe the model, by what to call them.
std::map<std::string, std::string> checksums_of(const ModelCard& card) {
  // An adapter's config says where its base is, which may change.
  const models::Architecture& architecture = card.adapted() ? *card.adapted()->base() : *card.architecture;
  std::map<std::string, std::string> checksums;
  for (const models::CompanionFile& file : architecture.companions()) {
    if (!file.copied_from.empty()) continue;
    checksums["the model's " + file.name] =
        fmt::format("{:016x}", checksum_of(std::as_bytes(std::span(file.contents))));
  }
  return checksums;
}

void identify_model(RunIdentity& identity, const TrainOptions& options, const ModelCard& card,
                    const WeightSources& sources) {
  identity.add("``model``", card.describe());
  if (options.custom_model) {
    for (const models::TensorSpec& tensor : card.tensors)
      identity.add("the shape of " + tensor.name, format_shape(tensor.shape));
  }
  for (const auto& [name, checksum] : checksums_of(card)) identity.add(name, checksum);
  if (const models::AdaptedModel* adapted = card.adapted()) {
    identity.add_files("the model's weights", files_of(card, sources, false));
    identity.add("``lora``", adapted->lora().rank);
    identity.add("``lora-alpha``", adapted->lora().scale() * static_cast<float>(adapted->lora().rank));
    identity.add("``lora-dropout``", adapted->lora().dropout);
    identity.add("``lora-targets``", fmt::to_string(fmt::join(adapted->lora().targets, ",")));
  }
  const std::string weights = options.init.empty() && !card.adapted() ? "the model's weights" : "``init``";
  const std::vector<std::string> files = files_of(card, sources, card.adapted() != nullptr);
  // The checkpoint of another run moves on, and this run has no more need of it unless some of it is frozen.
  const bool is_passing = options.freeze.empty() && std::ranges::any_of(files, [](const std::string& file) {
                            return file.ends_with(kCheckpointFile);
                          });
  is_passing ? identity.add(weights, RunIdentity::kPassing) : identity.add_files(weights, files);
  if (!options.freeze.empty()) identity.add("``freeze``", fmt::to_string(fmt::join(options.freeze, ",")));
  identity.add("``dropout``", options.dropout);
  identity.add("``loss``", loss_names()[static_cast<size_t>(card.loss)]);
  identity.add("``precision``", precision_names()[static_cast<size_t>(options.precision)]);
  identity.add("the shape of a sample", format_shape(card.sample_shape));
  identity.add("``classes``", card.outputs);
}

void identify_optimizer(RunIdentity& identity, const TrainOptions& options) {
  const nn::OptimizerSettings settings = options.optimizer_settings();
  identity.add("``optimizer``", optimizer_names()[static_cast<size_t>(settings.kind)]);
  identity.add("``lr``", settings.rate);
  identity.add("``momentum``", settings.momentum);
  identity.add("``weight-decay``", settings.weight_decay);
  identity.add("``alpha``", settings.alpha);
  identity.add("``eps``", settings.eps);
  identity.add("``clip-norm``", options.clip_norm);
  identity.add("``schedule``", decay_names()[static_cast<size_t>(options.schedule)]);
  identity.add("``warmup``", options.warmup);
  identity.add("``patience``", options.patience);
  identity.add("``batch-size``", options.batch_size);
}

}  // namespace

void identify_training(RunIdentity& identity, const TrainOptions& options, const ModelCard& card,
                       const WeightSources& sources) {
  identify_model(identity, options, card, sources);
  identify_optimizer(identity, options);
  identity.add("``seed``", options.job.seed);
  identity.add("``tile``", options.job.tile);
  identity.add("``val-split``", options.val_split.value_or(0));
  identity.add("``lookback``", options.lookback);
  identity.add("``random-flip``", options.augmentation.flip);
  identity.add("``random-crop``", options.augmentation.shift);
  identity.add("``normalize``", normalize_mode_names()[static_cast<size_t>(options.normalize)]);
  identity.add("``shuffle``", options.shuffle == Shuffle::blocks ? "blocks" : "none");
  if (const std::optional<Size> window = options.shuffle_window)
    identity.add("``shuffle-window``",
                 window->share > 0 ? fmt::format("{}%", 100 * window->share) : std::to_string(window->bytes));
  if (const auto mark = options.job.text.decimal)
    identity.add("``decimal``", *mark == io::DecimalMark::point ? "point" : "comma");
  if (const auto order = options.job.text.dates)
    identity.add("``dates``", *order == io::DateOrder::day_first ? "day-first" : "month-first");
  if (const auto& markers = options.job.text.na_values)
    identity.add("``na-values``", fmt::format("'{}'", fmt::join(*markers, ",")));
  if (options.letter_case)
    identity.add("``letter-case``", letter_case_names()[static_cast<size_t>(*options.letter_case)]);
  identity.add("``resize``", options.sizes.resize);
}

void identify_preparation(RunIdentity& identity, const ModelCard& card) {
  if (card.version == 1 || card.takes_tokens()) return;
  const std::string text = format_model_card(card);
  identity.add("the checksum of how the data are prepared",
               fmt::format("{:016x}", checksum_of(std::as_bytes(std::span(text)))));
}

void identify_data(RunIdentity& identity, const DataName& name, const formats::ImageFolder* images) {
  images ? identity.add_images(mention(name.role + "x"), *images)
         : identity.add_array(mention(name.role + "x"), name.x);
  identity.add_array(mention(name.role + "y"), name.y);
  identity.add_array(mention(name.role + "tokens"), name.tokens);
  identity.add_array(mention(name.role + "labels"), name.labels);
}

void require_same_model(Job& job, const ModelCard& card, const WeightSources& sources) {
  for (const auto& [name, checksum] : checksums_of(card))
    job.team().require_alike(fmt::format("{} with the checksum {}", name, checksum));
  for (const bool of_adapter : {false, true}) job.require_same_inputs(files_of(card, sources, of_adapter));
}

void require_same_images(ranks::Team& team, const formats::ImageFolder* images) {
  if (!images || !team.messenger()) return;
  Checksum checksum;
  for (const formats::ImageFolder::Image& image : images->images()) {
    const sys::FileStamp stamp = sys::FileStamp::of(images->path_of(image));
    const std::string entry = fmt::format("{} {} {};", image.name, stamp.bytes, stamp.seconds);
    checksum.add(std::as_bytes(std::span(entry)));
  }
  team.require_alike(fmt::format("{} images in {}, whose names, sizes and times have the checksum {:016x}",
                                 images->images().size(), images->label(), checksum.value()));
}

}  // namespace spillway::jobs

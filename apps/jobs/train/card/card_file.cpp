#include "apps/jobs/train/card/card_file.h"

#include <nlohmann/json.hpp>

#include "apps/jobs/train/card/targets.h"
#include "apps/models/networks/hub_config.h"
#include "engine/core/parsing.h"

namespace spillway::formats {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ColourStatistics, means, spreads)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImagePreparation, resize, squash, bicubic, white)
}  // namespace spillway::formats

namespace spillway::jobs {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Feature, name, categories, filling, offset, divisor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schema, features, targets, target_means, target_spread, lookback)

namespace {

bool has_fitting_schema(const ModelCard& card) {
  const Schema& schema = card.schema;
  const bool inputs_fit = schema.features.empty()
                              ? schema.lookback == 0
                              : card.sample_shape == Shape{std::max<int64_t>(schema.lookback, 1) * schema.width()};
  if (schema.lookback != 0) {
    return inputs_fit && schema.lookback > 0 && std::ssize(schema.targets) == card.outputs &&
           schema.targets.size() <= schema.features.size();
  }
  return inputs_fit && (schema.target_means.size() <= 1 || std::ssize(schema.target_means) == card.outputs);
}

Normalization read_normalization(const nlohmann::json& json, const Shape& sample_shape, const std::string& path) {
  Normalization normalization{json.at("offsets").get<std::vector<float>>(),
                              json.at("divisors").get<std::vector<float>>()};
  if (json.value("imagenet", false)) normalization.colours.emplace();
  if (json.contains("colours")) normalization.colours = json["colours"].get<formats::ColourStatistics>();
  const int64_t pairs = std::ssize(normalization.offsets);
  if (pairs != std::ssize(normalization.divisors) || (pairs != 1 && pairs != element_count(sample_shape))) {
    io::refuse_damaged(path, "its normalization does not match its sample shape");
  }
  return normalization;
}

Schema read_schema(const nlohmann::json& json, int version) {
  Schema schema = json.value("table", Schema());
  const nlohmann::json table = json.value("table", nlohmann::json::object());
  schema.letter_case = static_cast<LetterCase>(
      parse_choice(table.value("letter_case", version == 1 ? "merge" : "auto"), letter_case_names()));
  for (size_t i = 0; i < schema.features.size(); ++i)
    schema.features[i].holds = table["features"][i].value("holds", version == 1 ? "" : "numbers");
  if (table.contains("na_values")) schema.na_values = table["na_values"].get<std::vector<std::string>>();
  return schema;
}

ModelCard card_of(const nlohmann::json& json, const std::string& path) {
  constexpr int64_t kLongestSide = 1 << 16;
  const int version = json.at("format_version").get<int>();
  io::require_known_version(path, version, kCardVersion);
  ModelCard card{nullptr, json.at("sample_shape").get<Shape>(), json.value("outputs", int64_t{0}),
                 static_cast<nn::Loss>(parse_choice(json.at("loss").get<std::string>(), loss_names()))};
  card.version = version;
  io::require_possible_shape({path, card.sample_shape});
  card.normalization = read_normalization(json.at("normalization"), card.sample_shape, path);
  card.classes = json.value("classes", std::vector<std::string>());
  card.schema = read_schema(json, version);
  card.images = json.value("images", formats::ImagePreparation());
  if (card.images.resize < 0 || card.images.resize > kLongestSide) io::refuse_damaged(path, "no image has its size");
  if (json.contains("target_image")) {
    const auto axes = json["target_image"].at("shape").get<std::array<int64_t, 3>>();
    io::require_possible_shape({path, Shape(axes.begin(), axes.end())});
    card.target_image = {{axes[0], axes[1], axes[2]}, json["target_image"].at("channels_last").get<bool>()};
  }
  return card;
}

}  // namespace

std::string format_model_card(const ModelCard& card) {
  const Normalization& normalization = card.normalization;
  const Schema& schema = card.schema;
  nlohmann::ordered_json json{
      {"format_version", card.version},
      {"layers", card.takes_tokens() ? card.architecture->companions().front().name : card.describe()},
      {"sample_shape", card.sample_shape},
      {"outputs", card.outputs},
      {"loss", loss_names()[static_cast<size_t>(card.loss)]},
      {"normalization",
       {{"offsets", normalization.offsets},
        {"divisors", normalization.divisors},
        {"imagenet", normalization.is_imagenet()}}}};
  if (normalization.colours && !normalization.is_imagenet())
    json["normalization"]["colours"] = nlohmann::json(*normalization.colours);
  if (!card.classes.empty()) json["classes"] = card.classes;
  if (!schema.features.empty() || !schema.targets.empty() || !schema.target_means.empty()) {
    json["table"] = nlohmann::json(schema);
    if (card.version > 1) json["table"]["letter_case"] = letter_case_names()[static_cast<size_t>(schema.letter_case)];
    for (size_t i = 0; i < schema.features.size(); ++i) {
      if (const std::string& holds = schema.features[i].holds; card.version > 1 && !holds.empty() && holds != "numbers")
        json["table"]["features"][i]["holds"] = holds;
    }
    if (schema.na_values) json["table"]["na_values"] = *schema.na_values;
  }
  if (card.images != formats::ImagePreparation()) json["images"] = nlohmann::json(card.images);
  if (const std::optional<StoredImage>& image = card.target_image)
    json["target_image"] = {{"shape", StoredImage{image->shape}.axes()}, {"channels_last", image->channels_last}};
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

StoredCard::StoredCard(const std::string& text, std::string file) : path(std::move(file)) {
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    card = card_of(json, path);
    layers = json.at("layers").get<std::string>();
  } catch (const nlohmann::json::exception& error) {
    io::refuse_damaged(path, error.what());
  }
  if (element_count(card.sample_shape) == 0) io::refuse_damaged(path, "its sample shape does not suit its layers");
  if (card.schema.lookback != 0 && !has_fitting_schema(card))
    io::refuse_damaged(path, "its table's columns do not match its layers");
}

ModelCard StoredCard::complete(std::shared_ptr<const models::Architecture> architecture) const {
  ModelCard whole = card;
  whole.architecture = std::move(architecture);
  if (whole.takes_tokens() && whole.sample_shape.size() != 1)
    io::refuse_damaged(path, "its sample shape does not suit its layers");
  whole.survey();
  if (whole.outputs <= 0) io::refuse_damaged(path, "its last layer has no width");
  if (!has_fitting_schema(whole)) io::refuse_damaged(path, "its table's columns do not match its layers");
  if (whole.target_image && (whole.architecture->input() != models::InputKind::images ||
                             element_count(whole.target_image->axes()) != whole.outputs))
    io::refuse_damaged(path, "its targets' shape does not match its layers");
  return whole;
}

}  // namespace spillway::jobs

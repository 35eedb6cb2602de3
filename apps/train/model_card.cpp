#include "apps/train/model_card.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "apps/job/option_table.h"
#include "apps/train/targets.h"

namespace spillway {
namespace {

constexpr int kFormatVersion = 1;

ModelCard from_json(const nlohmann::json& json, const std::string& path) {
  if (const int version = json.at("format_version").get<int>(); version > kFormatVersion) {
    throw InputError(fmt::format("{} has format version {}, and this Spillway reads up to {}; update Spillway", path,
                                 version, kFormatVersion));
  }
  const nlohmann::json& normalization = json.at("normalization");
  ModelCard card{
      Architecture(json.at("layers").get<std::string>()),
      json.at("sample_shape").get<Shape>(),
      static_cast<Loss>(parse_choice(json.at("loss").get<std::string>(), loss_names())),
      {normalization.at("offsets").get<std::vector<float>>(), normalization.at("divisors").get<std::vector<float>>()}};
  const int64_t pairs = std::ssize(card.normalization.offsets);
  if (pairs != std::ssize(card.normalization.divisors) || (pairs != 1 && pairs != element_count(card.sample_shape))) {
    refuse_damaged(path, "its normalization does not match its sample shape");
  }
  if (card.architecture.outputs() == 0) refuse_damaged(path, "its last layer has no width");
  card.architecture.fit(card.sample_shape, 0);
  return card;
}

}  // namespace

std::string format_model_card(const ModelCard& card) {
  const nlohmann::ordered_json json{
      {"format_version", kFormatVersion},
      {"layers", card.architecture.describe()},
      {"sample_shape", card.sample_shape},
      {"loss", loss_names()[static_cast<size_t>(card.loss)]},
      {"normalization", {{"offsets", card.normalization.offsets}, {"divisors", card.normalization.divisors}}}};
  return json.dump(2) + "\n";
}

ModelCard read_model_card(const std::filesystem::path& folder) {
  const std::string path = folder / kCardFile;
  std::ifstream file(path);
  if (!file) throw InputError(fmt::format("cannot open {}; name a folder that 'spillway train --out' wrote", path));
  try {
    return from_json(nlohmann::json::parse(file), path);
  } catch (const nlohmann::json::exception& error) {
    refuse_damaged(path, error.what());
  }
}

}  // namespace spillway

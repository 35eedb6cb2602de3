#include "apps/models/networks/hub_config.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "datasets/io/array_reader.h"
#include "datasets/io/json.h"
#include "engine/core/refusal.h"

namespace spillway::models {
namespace {

std::string read_config(const std::filesystem::path& path) {
  if (const std::optional<std::string> text = io::read_json_text(path)) return *text;
  refuse(
      "cannot open {}; name a folder with a Hugging Face model in it, or continue from a run of your own "
      "with ``model=LAYERS`` ``init=FOLDER``",
      path.string());
}

}  // namespace

HubConfig::HubConfig(const std::filesystem::path& folder) : HubConfig(folder, read_config(folder / kHubConfigFile)) {}

HubConfig::HubConfig(const std::filesystem::path& folder, const std::string& text, std::string file)
    : folder_(folder), file_(std::move(file)) {
  const std::string path = folder / file_;
  io::require_shallow_json(text, path);
  try {
    json_ = std::make_shared<nlohmann::ordered_json>(nlohmann::ordered_json::parse(text));
  } catch (const nlohmann::json::exception& error) {
    io::refuse_damaged(path, error.what());
  }
  if (!json_->is_object()) io::refuse_damaged(path, "it holds no settings");
}

const nlohmann::ordered_json* HubConfig::find(const std::string& key) {
  asked_.insert(key);
  const auto found = json_->find(key);
  return found == json_->end() || found->is_null() ? nullptr : &*found;
}

void HubConfig::refuse_setting(const std::string& key, const std::string& what_works) const {
  constexpr size_t kLongestShown = 100;
  const std::string value = json_->contains(key) ? json_->at(key).dump(-1, ' ', true) : "missing";
  refuse("{}: {}{} is {}{}, which is not supported; {}", (folder_ / file_).string(), prefix_, key,
         value.substr(0, kLongestShown), value.size() > kLongestShown ? "..." : "", what_works);
}

bool HubConfig::has(const std::string& key) { return find(key) != nullptr; }

bool HubConfig::has_text(const std::string& key) { return has(key) && find(key)->is_string(); }

bool HubConfig::is_null(const std::string& key) const { return json_->contains(key) && json_->at(key).is_null(); }

int64_t HubConfig::whole(const std::string& key, int64_t fallback, Bounds bounds) {
  if (const auto* value = find(key); value && !value->is_number_integer())
    refuse_setting(key, "it must be a whole number");
  return static_cast<int64_t>(real(key, static_cast<double>(fallback), bounds));
}

double HubConfig::real(const std::string& key, double fallback, Bounds bounds) {
  const auto* value = find(key);
  if (!value) return fallback;
  if (!value->is_number() || value->get<double>() < bounds.least || value->get<double>() > bounds.most) {
    refuse_setting(key, fmt::format("it must be a number that is {}", bounds.description));
  }
  return value->get<double>();
}

std::vector<double> HubConfig::reals(const std::string& key, Bounds bounds) {
  std::vector<double> numbers;
  const auto* list = find(key);
  if (!list) return numbers;
  for (const auto& value : *list) {  // A single value is gone through as a list of one.
    if (!value.is_number() || value.get<double>() < bounds.least || value.get<double>() > bounds.most)
      refuse_setting(key, fmt::format("it must hold numbers that are {}", bounds.description));
    numbers.push_back(value.get<double>());
  }
  return numbers;
}

bool HubConfig::flag(const std::string& key, bool fallback) {
  const auto* value = find(key);
  if (value && !value->is_boolean()) refuse_setting(key, "it must be true or false");
  return value ? value->get<bool>() : fallback;
}

std::string HubConfig::text(const std::string& key, const std::string& fallback) {
  const auto* value = find(key);
  if (value && !value->is_string()) refuse_setting(key, "it must be text");
  return value ? value->get<std::string>() : fallback;
}

size_t HubConfig::choice(const std::string& key, const std::vector<std::string>& supported,
                         const std::string& other_way) {
  const auto* value = find(key);
  if (!value) return 0;
  size_t place = 0;
  for (const auto& word : *value) {  // A single value is gone through as a list of one.
    place = std::find(supported.begin(), supported.end(), word.is_string() ? word.get<std::string>() : "") -
            supported.begin();
    if (place == supported.size())
      refuse_setting(key, fmt::format("use a model with {}{}", fmt::join(supported, " or "),
                                      other_way.empty() ? "" : ", or " + other_way));
  }
  return place;
}

HubConfig HubConfig::section(const std::string& key) {
  const auto* value = find(key);
  if (value && !value->is_object()) refuse_setting(key, "it must be an object");
  HubConfig part = *this;
  part.prefix_ += key + ".";
  part.json_ = std::make_shared<nlohmann::ordered_json>(value ? *value : nlohmann::ordered_json::object());
  part.asked_.clear();
  return part;
}

void HubConfig::require_off(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    if (const auto* value = find(key); value && !value->empty() && *value != false)
      refuse_setting(key, "use a model without it");
  }
}

std::vector<std::string> HubConfig::unasked_keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : json_->items()) {
    if (!asked_.contains(key) && !value.is_null()) keys.push_back(key);
  }
  return keys;
}

HubConfig HubConfig::with_flag(const std::string& key, bool value) const {
  nlohmann::ordered_json amended = *json_;
  amended[key] = value;
  return {folder_, amended.dump()};
}

std::string HubConfig::for_saved_model() const { return with_dtype(json_->dump(), "float32"); }

std::string with_dtype(const std::string& config, const std::string& dtype) {
  auto amended = nlohmann::ordered_json::parse(config);
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (amended.contains(key)) amended[key] = dtype;
  }
  return amended.dump(2) + "\n";
}

}  // namespace spillway::models

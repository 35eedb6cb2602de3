#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "apps/models/networks/architecture.h"

namespace spillway::models {

inline constexpr const char* kHubConfigFile = "config.json";

/// The config.json of a Hugging Face model, or an object in it. It remembers which keys were asked for. A key that
/// is null counts as absent. Every failure is an `InputError` that names the key.
class HubConfig {
 public:
  explicit HubConfig(const std::filesystem::path& folder);
  /// With this text in place of the folder's `file`.
  HubConfig(const std::filesystem::path& folder, const std::string& text, std::string file = kHubConfigFile);

  const std::filesystem::path& folder() const { return folder_; }

  bool has(const std::string& key);
  bool has_text(const std::string& key);
  /// For the few keys where null means something else than their default.
  bool is_null(const std::string& key) const;
  int64_t whole(const std::string& key, int64_t fallback, Bounds bounds = kWidths);
  double real(const std::string& key, double fallback, Bounds bounds = kPositive);
  /// Empty if the key is absent.
  std::vector<double> reals(const std::string& key, Bounds bounds);
  bool flag(const std::string& key, bool fallback);
  std::string text(const std::string& key, const std::string& fallback);
  /// The place in `supported` of the key's text, or of each text in its list; 0 if it is absent.
  size_t choice(const std::string& key, const std::vector<std::string>& supported, const std::string& other_way = "");
  HubConfig section(const std::string& key);

  /// For features that are not supported: refuses unless each key is absent, false or empty.
  void require_off(const std::vector<std::string>& keys);
  [[noreturn]] void refuse_setting(const std::string& key, const std::string& what_works) const;

  /// For keys that have no bearing on training.
  void pass_over(const std::vector<std::string>& keys) { asked_.insert(keys.begin(), keys.end()); }
  std::vector<std::string> unasked_keys() const;

  HubConfig with_flag(const std::string& key, bool value) const;

  /// The whole file, amended for weights that are saved as float32.
  std::string for_saved_model() const;

 private:
  const nlohmann::ordered_json* find(const std::string& key);

  std::filesystem::path folder_;
  std::string file_;
  std::string prefix_;
  std::shared_ptr<const nlohmann::ordered_json> json_;
  std::set<std::string> asked_;
};

/// The text of a config.json, for weights of the type that PyTorch calls `dtype`.
std::string with_dtype(const std::string& config, const std::string& dtype);

}  // namespace spillway::models

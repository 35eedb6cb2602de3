// Models that Hugging Face's own tools have downloaded. Spillway itself never uses the network.

#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace spillway::models {

struct ModelFolder {
  std::filesystem::path path;
  std::string hub_name{};  ///< Empty unless it was found in the cache.
};

/// The folder that `text` names, directly or as a model on the hub. Nothing if it can be neither. Throws `InputError`,
/// with the command that downloads it, for a name such as owner/model whose weights are not in the cache.
std::optional<ModelFolder> find_model_folder(const std::string& text, const std::string& revision = "");

}  // namespace spillway::models

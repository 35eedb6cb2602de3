#include "apps/models/networks/hub_cache.h"

#include <regex>

#include "apps/models/networks/hub_config.h"
#include "engine/core/refusal.h"
#include "engine/system/scratch.h"
#include "engine/system/system_files.h"

namespace spillway::models {
namespace {

std::filesystem::path hub_cache() {
  const auto folder_in = [](const char* variable) {
    const std::string path = sys::environment_variable(variable);
    return path.starts_with("~/") ? sys::environment_variable("HOME") + path.substr(1) : path;
  };
  for (const char* variable : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (sys::is_set(variable)) return folder_in(variable);
  }
  return (sys::is_set("HF_HOME") ? std::filesystem::path(folder_in("HF_HOME")) : sys::cache_folder("huggingface")) /
         "hub";
}

/// Such a name is safe both in a path and in a shell.
bool is_hub_name(const std::string& text) {
  constexpr size_t kLongest = 200;
  static const std::regex name(R"(\w[\w.-]*(/\w[\w.-]*)?)");
  return text.size() <= kLongest && std::regex_match(text, name);
}

}  // namespace

std::optional<ModelFolder> find_model_folder(const std::string& text, const std::string& revision) {
  if (sys::is_folder(text)) return ModelFolder{text};
  if (sys::is_there(text) || !is_hub_name(text)) return std::nullopt;
  const std::filesystem::path model = hub_cache() / ("models--" + std::regex_replace(text, std::regex("/"), "--"));
  const std::string wanted = is_hub_name(revision) ? revision : "main";
  const std::string commit = sys::read_line(model / "refs" / wanted);
  const std::filesystem::path snapshot = model / "snapshots" / (commit.empty() ? wanted : commit);
  if (catalog::WeightFiles::is_in(snapshot)) return ModelFolder{snapshot, text};
  const size_t slash = text.find('/');
  // The first part of a mistyped path is usually a folder.
  if (!sys::is_folder(model) && (slash == std::string::npos || sys::is_folder(text.substr(0, slash))))
    return std::nullopt;
  refuse(
      "{} is no folder, and Hugging Face's cache in {} has no weights of that name; download them with: hf download "
      "{}{}",
      text, hub_cache().string(), text, wanted == "main" ? "" : " --revision " + wanted);
}

}  // namespace spillway::models

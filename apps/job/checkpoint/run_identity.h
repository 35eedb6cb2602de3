#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <optional>

#include "datasets/formats/json.h"
#include "datasets/images/image_folder.h"
#include "engine/memory/host.h"

namespace spillway {

/// The settings and inputs that decide a run's answer, by the names of their options.
class RunIdentity {
 public:
  explicit RunIdentity(Host& host) : host_(host) {}

  template <class Value>
  void add(const std::string& option, const Value& value) {
    entries_[option] = fmt::format("{}", value);
  }
  template <class Value>
  void add(const std::string& option, const std::optional<Value>& value) {
    if (value) add(option, *value);
  }

  // Where files are does not count. Small inputs are known by their contents, large ones by sizes and times of change.

  void add_files(const std::string& option, const std::vector<std::string>& files, const std::string& selection = "");
  /// `name` is `FILE[:NAME]`, or empty.
  void add_array(const std::string& option, const std::string& name);
  void add_images(const std::string& option, const ImageFolder& folder);

  const Json& entries() const { return entries_; }
  /// A phrase for each way in which this differs from earlier `entries`.
  std::vector<std::string> differences(const Json& earlier) const;

 private:
  void add_files(const std::string& option, const std::string& selection, size_t count,
                 const std::function<std::filesystem::path(size_t)>& file);
  uint64_t checksum_of_contents(const std::filesystem::path& file);

  Host& host_;
  Json entries_ = Json::object();
  std::map<std::filesystem::path, uint64_t> checksums_;
};

}  // namespace spillway

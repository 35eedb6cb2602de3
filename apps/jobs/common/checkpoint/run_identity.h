#pragma once

#include <fmt/format.h>

#include <map>
#include <optional>
#include <set>

#include "apps/jobs/common/checkpoint/file_set.h"
#include "datasets/catalog/open_array.h"
#include "datasets/formats/images/image_folder.h"
#include "datasets/io/json.h"
#include "engine/memory/host.h"

namespace spillway::jobs {

/// The settings and inputs that decide a run's answer, each under a mention of its option.
class RunIdentity {
 public:
  /// An entry that agrees with any later one.
  static constexpr const char* kPassing = "an unfinished run";

  explicit RunIdentity(memory::Host& host) : host_(host), checksums_(host) {}

  template <class Value>
  void add(const std::string& option, const Value& value) {
    entries_[option] = fmt::format("{}", value);
    only_given_.erase(option);
  }
  template <class Value>
  void add(const std::string& option, const std::optional<Value>& value) {
    if (value) add(option, *value);
  }

  /// An option as it was typed, for one that the job itself may not record.
  void add_given(const std::string& option, const std::string& text);

  // Inputs are known by their contents, wherever they are. Those of an array include the files behind it.

  /// Large ones are then known by their sizes and times, for a job that reads them no more often than a checksum would.
  void know_large_inputs_by_time() { goes_by_time_ = true; }
  void add_files(const std::string& option, const std::vector<std::string>& files, const std::string& selection = "");
  void add_array(const std::string& option, const catalog::ArraySource& source);
  void add_images(const std::string& option, const formats::ImageFolder& folder);

  io::Json entries() const;
  /// A phrase for each way in which this differs from earlier `entries`.
  std::vector<std::string> differences(const io::Json& stored) const;

 private:
  /// An entry for files, in the forms that do not need them to be read.
  struct Outline {
    std::string size;     ///< How the entry begins.
    std::string by_time;  ///< Some checkpoints know a large input by this.
  };

  void add_set(const std::string& option, const std::string& selection, const FileSet& files);
  bool agrees(const std::string& option, const std::string& before, const std::string& after) const;

  memory::Host& host_;
  ContentChecksums checksums_;
  io::Json entries_ = io::Json::object();
  std::map<std::string, Outline> outlines_;
  std::set<std::string> only_given_;
  bool goes_by_time_ = false;
};

}  // namespace spillway::jobs

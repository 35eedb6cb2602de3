#pragma once

#include <functional>

#include "engine/system/output.h"

namespace spillway::sys {

/// A result that is a folder of any number of files. It is built under a hidden name, and then takes the place of an
/// earlier one in one step. One thread at a time may use it.
class OutputTree {
 public:
  OutputTree(const std::filesystem::path& path, Traffic& traffic);
  ~OutputTree();

  const std::filesystem::path& temporary_path() const { return temporary_; }

  /// Lets `change` read and write the file of that name within the folder. It is made if need be, with its parents.
  void edit(const std::string& name, const std::function<void(File&)>& change);

  /// Takes over the files and folders of the earlier result that `stays` accepts, by their names within it. They become
  /// hard links where the file system has those, so none may be edited afterwards.
  void keep_earlier(const std::function<bool(const std::string& name)>& stays);

  /// If another program has written the folder meanwhile, the result gets a spare name and this throws `OutputTaken`.
  void commit();

 private:
  void make_durable();
  void replace_earlier() const;
  void check(const std::error_code& failure) const;

  std::filesystem::path path_;
  FileStamp earlier_;
  std::filesystem::path temporary_;
  Temporary listing_{temporary_};
  Traffic& traffic_;
  std::set<std::string> unflushed_;
  uint64_t unflushed_bytes_ = 0;
};

}  // namespace spillway::sys

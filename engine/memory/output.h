// Results appear whole or not at all: they are written under a temporary name, made durable, and renamed.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/memory/file.h"
#include "engine/memory/temporaries.h"

namespace spillway {

/// Throws `InputError` unless a result could be created at `path`. Leaves nothing behind.
void require_writable(const std::filesystem::path& path);

/// The folder that holds `path`, or that its missing parents would be made in.
std::filesystem::path nearest_existing_parent(const std::filesystem::path& path);

/// Renames a durable file, making the folders that `path` lacks.
void publish(const std::filesystem::path& file, const std::filesystem::path& path);

/// One file of a result. It is removed again unless it is committed.
class OutputFile {
 public:
  OutputFile(std::filesystem::path path, Traffic& traffic);
  ~OutputFile();

  File& file() { return *file_; }
  std::string label() const { return path_; }
  /// For a library that writes by name. It must close the file before `commit`.
  const std::filesystem::path& temporary_path() const { return temporary_; }

  /// Adds to what earlier calls appended, through a small buffer.
  void append(std::string_view text);

  void commit() { commit_as(path_); }
  /// Under another name on the same disk.
  void commit_as(const std::filesystem::path& path);

 private:
  friend class OutputFolder;
  void flush();
  void make_durable();

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Temporary listing_{temporary_};
  std::unique_ptr<File> file_;
  std::string pending_;
  uint64_t appended_ = 0;
};

/// A result of several files. A new folder appears in one step. In one that exists by then, the files are replaced only
/// once all are durable, are put back if one cannot be, and other files are left alone.
class OutputFolder {
 public:
  OutputFolder(const std::filesystem::path& path, Traffic& traffic);
  ~OutputFolder();

  OutputFile& add(const std::string& name);
  void commit();

 private:
  void replace_files() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // Empty where the folder exists already.
  Temporary listing_{temporary_};
  Traffic& traffic_;
  std::vector<std::unique_ptr<OutputFile>> files_;
};

}  // namespace spillway

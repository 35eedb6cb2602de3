// Results appear whole or not at all: they are written under a temporary name, made durable, and renamed.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/system/file.h"
#include "engine/system/publishing.h"
#include "engine/system/temporaries.h"

namespace spillway::sys {

/// What a result may take the place of, once it is whole. Any other file is left alone, and `commit` then gives the
/// result a spare name and throws `OutputTaken`.
enum class Replaces : uint8_t {
  earlier_file,  ///< One that was there when the result was begun, unless it has been written to since.
  any_file,      ///< For a file that only Spillway writes.
};

/// One file of a result. It is removed again unless it is committed.
class OutputFile {
 public:
  OutputFile(std::filesystem::path path, Traffic& traffic, Replaces replaces = Replaces::earlier_file);
  ~OutputFile();

  File& file() { return *file_; }
  std::string label() const { return path_; }
  /// For a library that writes by name. It must close the file before `commit`.
  const std::filesystem::path& temporary_path() const { return temporary_; }

  /// Adds to what earlier calls appended, through a small buffer.
  void append(std::string_view text);

  void commit();
  /// For a file that goes on growing. What it returns stays this file, whatever takes its path later.
  std::shared_ptr<File> commit_and_keep_open();
  /// Under another name on the same disk, or with another right to replace what is there.
  void commit_as(const std::filesystem::path& path, bool may_replace);

 private:
  friend class OutputFolder;
  void flush();
  void make_durable();

  std::filesystem::path path_;
  Replaces replaces_;
  FileStamp earlier_;
  std::filesystem::path temporary_;
  Temporary listing_{temporary_};
  std::unique_ptr<File> file_;
  std::string pending_;
  uint64_t appended_ = 0;
};

/// Removes what killed processes have left beside `path`: those of this machine, and any that wrote the same result.
void remove_abandoned(const std::filesystem::path& path);

/// Writes a small file that only Spillway writes, whole or not at all.
void write_own_file(const std::filesystem::path& path, std::string_view text);

/// The same in the user's cache, for what can be worked out again. It does nothing where that cannot be written.
void write_to_cache(const std::filesystem::path& name, std::string_view text);
/// Empty if there is no such file.
std::string read_from_cache(const std::filesystem::path& name);

/// A result of several files. A new folder appears in one step. In one that exists by then, the files are replaced only
/// once all are durable, are put back if one cannot be, and other files are left alone.
class OutputFolder {
 public:
  OutputFolder(const std::filesystem::path& path, Traffic& traffic);
  ~OutputFolder();

  /// It may take the place of a file that was there when the folder was begun.
  OutputFile& add(const std::string& name);
  /// Has `commit` remove that file, if it is present and has not been added. Of a link, only the link goes.
  void retire(const std::string& name) { retired_.insert(name); }
  void commit();

 private:
  void require_free_names();
  void replace_files() const;
  void remove_retired() const;

  std::filesystem::path path_;
  std::set<std::string> earlier_names_;
  std::set<std::string> retired_;
  std::filesystem::path temporary_;  // Empty where the folder exists already.
  Temporary listing_{temporary_};
  Traffic& traffic_;
  std::vector<std::unique_ptr<OutputFile>> files_;
};

/// A hidden name on the file system of `path`. What killed processes have left under such names is removed.
std::filesystem::path temporary_for(const std::filesystem::path& path);

}  // namespace spillway::sys

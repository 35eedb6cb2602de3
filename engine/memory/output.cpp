#include "engine/memory/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <random>

#include "engine/core/error.h"
#include "engine/core/units.h"
#include "engine/memory/system_files.h"

namespace spillway {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPartial = ".spillway-partial-";
constexpr const char* kAdvice = "free some space or choose another place for it";

/// How the temporary names of all processes begin whose process numbers mean the same as this one's.
std::string temporary_prefix() {
  std::error_code ignored;
  const std::string machine = read_line("/proc/sys/kernel/hostname") + read_line("/etc/machine-id") +
                              fs::read_symlink("/proc/self/ns/pid", ignored).string();
  return fmt::format("{}{:x}-", kPartial, std::hash<std::string>()(machine));
}

/// How the temporary names for `path` end, on any machine.
std::string temporary_ending(const fs::path& path, const fs::path& folder) {
  return fmt::format("-{:x}", std::hash<std::string>()(fs::absolute(path).lexically_relative(folder)));
}

/// Removes what killed processes have left beside `path`: those of this machine, and any that wrote the same result.
void remove_abandoned(const fs::path& path) {
  const fs::path folder = nearest_existing_parent(path);
  const std::string prefix = temporary_prefix();
  const std::string ending = temporary_ending(path, folder);
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, ignored); entry != fs::directory_iterator(); entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    const size_t owner = name.starts_with(prefix) ? leading_number(name.substr(prefix.size())).value_or(0) : 0;
    const bool has_died = owner > 0 && kill(static_cast<pid_t>(owner), 0) != 0 && errno == ESRCH;
    if (has_died || (name.starts_with(kPartial) && name.ends_with(ending))) fs::remove_all(entry->path(), ignored);
  }
}

/// A hidden name on the file system of `path`. Missing parents are made only when the result is whole.
fs::path temporary_for(const fs::path& path) {
  remove_abandoned(path);
  const fs::path folder = nearest_existing_parent(path);
  return folder / fmt::format("{}{}-{:08x}{}", temporary_prefix(), getpid(), std::random_device()(),
                              temporary_ending(path, folder));
}

void sync_folder(const fs::path& path) {
  if (const int folder = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); folder >= 0) {
    fsync(folder);  // Not every file system can sync a folder, and the result is in place either way.
    close(folder);
  }
}

[[noreturn]] void fail_to_create(const fs::path& path, const std::string& cause) {
  throw Error(fmt::format("cannot create {}: {}; {}", path.string(), cause, kAdvice));
}

}  // namespace

fs::path nearest_existing_parent(const fs::path& path) {
  fs::path parent = fs::absolute(path).parent_path();
  for (std::error_code ignored; !fs::exists(parent, ignored);) parent = parent.parent_path();
  return parent;
}

void publish(const fs::path& file, const fs::path& path) {
  const fs::path parent = fs::absolute(path).parent_path();
  std::error_code failure;
  fs::create_directories(parent, failure);
  if (!failure) fs::rename(file, path, failure);
  if (failure) fail_to_create(path, failure.message());
  sync_folder(parent);
}

void require_writable(const fs::path& path) {
  const fs::path parent = nearest_existing_parent(path);
  const bool is_folder = fs::is_directory(parent);
  if (!is_folder || access(parent.c_str(), W_OK | X_OK) != 0) {
    throw InputError(fmt::format("cannot write in {}: {}; choose another place for {}", parent.string(),
                                 system_message(is_folder ? errno : ENOTDIR), path.string()));
  }
}

OutputFile::OutputFile(fs::path path, Traffic& traffic) : path_(std::move(path)), temporary_(temporary_for(path_)) {
  const int descriptor = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_to_create(path_, system_message(errno));
  file_ = std::make_unique<File>(descriptor, path_.filename(), kAdvice, traffic);
}

OutputFile::~OutputFile() { unlink(temporary_.c_str()); }

void OutputFile::append(std::string_view text) {
  pending_ += text;
  if (pending_.size() >= 64 * kKiB) flush();
}

void OutputFile::flush() {
  file_->write(appended_, std::as_bytes(std::span(pending_)));
  appended_ += pending_.size();
  pending_.clear();
}

void OutputFile::make_durable() {
  flush();
  file_->sync_and_close();
}

void OutputFile::commit_as(const fs::path& path) {
  make_durable();
  publish(temporary_, path);
}

OutputFolder::OutputFolder(const fs::path& path, Traffic& traffic)
    : path_(path.has_filename() ? path : path.parent_path()),
      temporary_(fs::exists(path_) ? fs::path() : temporary_for(path_)),
      traffic_(traffic) {
  if (temporary_.empty()) {
    remove_abandoned(path_);
  } else if (std::error_code failure; !fs::create_directory(temporary_, failure)) {
    fail_to_create(path_, failure.message());
  }
}

OutputFolder::~OutputFolder() {
  files_.clear();
  if (std::error_code ignored; !temporary_.empty()) fs::remove_all(temporary_, ignored);
}

OutputFile& OutputFolder::add(const std::string& name) {
  return *files_.emplace_back(std::make_unique<OutputFile>((temporary_.empty() ? path_ : temporary_) / name, traffic_));
}

void OutputFolder::commit() {
  for (const auto& file : files_) file->make_durable();
  if (temporary_.empty() || fs::exists(path_)) return replace_files();
  for (const auto& file : files_) publish(file->temporary_, file->path_);
  publish(temporary_, path_);
}

void OutputFolder::replace_files() const {
  struct Move {
    fs::path from;
    fs::path to;
    fs::path earlier;  // A second name for what it replaces, where the file system has those.
    bool is_new = false;
  };
  std::vector<Move> moves;
  moves.reserve(files_.size());
  for (const auto& file : files_)
    moves.push_back({file->temporary_, path_ / file->path_.filename(), file->temporary_.string() + "-earlier"});

  // Nothing allocates until the folder is whole again.
  for (Move& move : moves) move.is_new = link(move.to.c_str(), move.earlier.c_str()) != 0 && errno == ENOENT;
  auto failed = moves.begin();
  while (failed != moves.end() && std::rename(failed->from.c_str(), failed->to.c_str()) == 0) ++failed;
  const int cause = errno;
  for (auto move = moves.begin(); failed != moves.end() && move != failed; ++move)
    std::ignore = move->is_new ? unlink(move->to.c_str()) : std::rename(move->earlier.c_str(), move->to.c_str());
  for (const Move& move : moves) unlink(move.earlier.c_str());

  if (failed != moves.end()) fail_to_create(failed->to, system_message(cause));
  sync_folder(path_);
}

}  // namespace spillway

#include "engine/system/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <random>

#include "engine/core/error.h"
#include "engine/core/units.h"
#include "engine/system/scratch.h"
#include "engine/system/system_files.h"

namespace spillway::sys {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPartial = ".spillway-partial-";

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

}  // namespace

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

/// Missing parents are made only when the result is whole.
fs::path temporary_for(const fs::path& path) {
  remove_abandoned(path);
  const fs::path folder = nearest_existing_parent(path);
  return folder / fmt::format("{}{}-{:08x}{}", temporary_prefix(), getpid(), std::random_device()(),
                              temporary_ending(path, folder));
}

OutputFile::OutputFile(fs::path path, Traffic& traffic, Replaces replaces)
    : path_(std::move(path)),
      replaces_(replaces),
      earlier_(FileStamp::of(path_)),
      temporary_(temporary_for(follow_links(path_))) {
  // What replaces a private file is private from the start.
  const bool has_earlier = earlier_ != FileStamp();
  const int descriptor = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_earlier ? 0600 : 0666);
  if (descriptor < 0) fail_to_create(path_, system_message(errno));
  file_ = std::make_unique<File>(descriptor, path_.filename(), kAdviceOnWriting, traffic);
  if (!has_earlier) return;
  inherit_permissions(temporary_, path_);
  std::error_code ignored;
  fs::permissions(temporary_, fs::perms::owner_read | fs::perms::owner_write, fs::perm_options::add, ignored);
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

void OutputFile::commit() {
  make_durable();
  publish(temporary_, path_,
          replaces_ == Replaces::any_file || (earlier_ != FileStamp() && FileStamp::of(path_) == earlier_));
}

std::shared_ptr<File> OutputFile::commit_and_keep_open() {
  const int descriptor = fcntl(file_->descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) fail_to_create(path_, system_message(errno));
  auto kept = std::make_shared<File>(descriptor, path_, kAdviceOnWriting, file_->traffic());
  commit();
  return kept;
}

void OutputFile::commit_as(const fs::path& path, bool may_replace) {
  make_durable();
  publish(temporary_, path, may_replace);
}

void write_own_file(const fs::path& path, std::string_view text) {
  Traffic uncounted;
  OutputFile file(path, uncounted, Replaces::any_file);
  file.append(text);
  file.commit();
}

void write_to_cache(const fs::path& name, std::string_view text) try {
  if (!cache_folder().empty()) write_own_file(cache_folder() / name, text);
} catch (const Error&) {
  return;
}

std::string read_from_cache(const fs::path& name) {
  return cache_folder().empty() ? "" : read_line(cache_folder() / name);
}

OutputFolder::OutputFolder(const fs::path& path, Traffic& traffic)
    : path_(follow_links(path.has_filename() ? path : path.parent_path())),
      temporary_(fs::exists(path_) ? fs::path() : temporary_for(path_)),
      traffic_(traffic) {
  if (temporary_.empty()) {
    remove_abandoned(path_);
    for (const fs::directory_entry& entry : fs::directory_iterator(path_))
      earlier_names_.insert(entry.path().filename());
  } else if (std::error_code failure; !fs::create_directory(temporary_, failure)) {
    fail_to_create(path_, failure.message());
  }
}

OutputFolder::~OutputFolder() {
  files_.clear();
  if (std::error_code ignored; !temporary_.empty()) fs::remove_all(temporary_, ignored);
}

OutputFile& OutputFolder::add(const std::string& name) {
  const fs::path path = (temporary_.empty() ? path_ : temporary_) / name;
  return *files_.emplace_back(std::make_unique<OutputFile>(path, traffic_));
}

void OutputFolder::commit() {
  for (const auto& file : files_) file->make_durable();
  if (temporary_.empty() || fs::exists(path_)) {
    require_free_names();
    replace_files();
    remove_retired();
    sync_folder(path_);
    return;
  }
  for (const auto& file : files_) publish(file->temporary_, file->path_, true);
  publish(temporary_, path_, false);
}

/// The files belong together, so if one name is taken, all go to a folder of their own.
void OutputFolder::require_free_names() {
  const auto taken = std::ranges::find_if(files_, [&](const auto& file) {
    const fs::path name = file->path_.filename();
    return !earlier_names_.contains(name) && fs::exists(path_ / name);
  });
  if (taken == files_.end() && fs::is_directory(path_)) return;
  const fs::path spare = spare_name(taken == files_.end() ? path_ : path_ / "result");
  for (const auto& file : files_) publish(file->temporary_, spare / file->path_.filename(), false);
  throw OutputTaken(taken == files_.end() ? path_ : path_ / (*taken)->path_.filename(), spare);
}

void OutputFolder::remove_retired() const {
  for (const std::string& name : retired_) {
    if (std::ranges::any_of(files_, [&](const auto& file) { return file->path_.filename() == name; })) continue;
    if (unlink((path_ / name).c_str()) == 0 || errno == ENOENT) continue;
    throw Error(fmt::format("cannot remove {}: {}; it is from an earlier result, so remove it yourself",
                            (path_ / name).string(), system_message(errno)));
  }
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
  for (const auto& file : files_) {
    moves.push_back(
        {file->temporary_, follow_links(path_ / file->path_.filename()), file->temporary_.string() + "-earlier"});
    inherit_permissions(moves.back().from, moves.back().to);
  }

  // Nothing allocates until the folder is whole again.
  for (Move& move : moves) move.is_new = link(move.to.c_str(), move.earlier.c_str()) != 0 && errno == ENOENT;
  auto failed = moves.begin();
  while (failed != moves.end() && std::rename(failed->from.c_str(), failed->to.c_str()) == 0) ++failed;
  const int cause = errno;
  for (auto move = moves.begin(); failed != moves.end() && move != failed; ++move)
    std::ignore = move->is_new ? unlink(move->to.c_str()) : std::rename(move->earlier.c_str(), move->to.c_str());
  for (const Move& move : moves) unlink(move.earlier.c_str());

  if (failed != moves.end()) fail_to_create(failed->to, system_message(cause));
}

}  // namespace spillway::sys

#pragma once

#include <filesystem>
#include <optional>

namespace spillway::sys {

/// Whether files in `directory` live in memory, so that spilling there frees nothing.
bool is_ram_backed(const std::filesystem::path& directory);

/// What this user may still write on the disk of `directory`, if that can be told.
std::optional<size_t> free_space(const std::filesystem::path& directory);

bool on_same_disk(const std::filesystem::path& one, const std::filesystem::path& other);

/// Where a program keeps what it can work out again. It is empty for a user without a home.
std::filesystem::path cache_folder(const std::string& program = "spillway");

/// `asked`, once checked; if that is empty, the first usable of $SLURM_TMPDIR, $TMPDIR, /var/tmp, /tmp and the
/// working folder that is not RAM-backed.
std::filesystem::path choose_scratch(const std::filesystem::path& asked);

}  // namespace spillway::sys

#pragma once

#include <filesystem>

namespace spillway {

/// Whether files in `directory` live in memory, so that spilling there frees nothing.
bool is_ram_backed(const std::filesystem::path& directory);

/// `asked`, once checked; if that is empty, the first usable of $SLURM_TMPDIR, $TMPDIR, /var/tmp, /tmp and the
/// working folder that is not RAM-backed.
std::filesystem::path choose_scratch(const std::filesystem::path& asked);

}  // namespace spillway

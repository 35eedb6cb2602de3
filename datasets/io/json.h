#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "engine/core/units.h"

namespace spillway::io {

using Json = nlohmann::ordered_json;

/// On one line. Names of files need not be UTF-8, which JSON must be.
inline std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// JSON from users' files is held to limits before it is parsed, since the library copies and prints by recursion.

inline constexpr size_t kLongestJson = 32 * kMiB;

/// Throws `InputError` for text that is nested too deeply.
void require_shallow_json(std::string_view text, const std::string& label);

/// Nothing if there is no such file. Throws `InputError` for one that is too long or too deep.
std::optional<std::string> read_json_text(const std::filesystem::path& path);

}  // namespace spillway::io

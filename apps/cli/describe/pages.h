#pragma once

#include "apps/cli/commands.h"

namespace spillway::describe {

std::string man_page(const std::vector<cli::Command>& commands);

std::string bash_completion(const std::vector<cli::Command>& commands);

std::string zsh_completion(const std::vector<cli::Command>& commands);

/// The Markdown of docs/reference.md.
std::string reference_page(const std::vector<cli::Command>& commands);

}  // namespace spillway::describe

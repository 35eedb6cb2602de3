#pragma once

#include "apps/api/cpp/array_recipe.h"
#include "spillway/kernels.hpp"

namespace spillway {

/// How a checkpoint tells a kernel that the program compiled from any other.
detail::ArrayRecipe::RuleNotes notes_of_kernel(const std::optional<detail::RuleIdentity>& kernel);

}  // namespace spillway

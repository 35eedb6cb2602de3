#pragma once

#include <fmt/format.h>

#include "engine/core/error.h"

namespace spillway {

/// Throws the `InputError` with this message, which gives the subject, the numbers and a way forward.
[[noreturn]] inline void refuse(const std::string& message) { throw InputError(message); }

template <class First, class... Others>
[[noreturn]] void refuse(fmt::format_string<First, Others...> form, First&& first, Others&&... others) {
  refuse(fmt::format(form, std::forward<First>(first), std::forward<Others>(others)...));
}

}  // namespace spillway

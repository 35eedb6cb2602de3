// What the functions of the C interface share.
#pragma once

#include "engine/core/refusal.h"
#include "spillway/array.hpp"
#include "spillway/spillway.h"

struct spillway_options {
  spillway::Options options;
};

struct spillway_array {
  explicit spillway_array(spillway::Array lazy) : array(std::move(lazy)), type(array.type()) {}

  spillway::Array array;
  std::string type;
  mutable std::string labels;
};

namespace spillway::capi {

/// A function of a program's rule has returned `code`.
struct RuleFailed : Error {
  explicit RuleFailed(int returned)
      : Error(fmt::format("the rule failed, and returned {}", returned)), code(returned) {}

  int code;
};

/// Call it in a handler. It keeps the present exception's message for this thread.
spillway_status record_failure() noexcept;

/// Lets no exception out. `body` returns a status, or nothing.
template <class Body>
spillway_status guarded(Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return SPILLWAY_OK;
    } else {
      return body();
    }
  } catch (...) {
    return record_failure();
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (!pointer) refuse(std::string("the argument '") + name + "' is NULL; give one");
  return pointer;
}

/// Sets `*out` to a new handle of what `make` returns, or to NULL if that fails.
template <class Handle, class Make>
spillway_status create(Handle** out, Make make) {
  return guarded([&] {
    *given(out, "for the result") = nullptr;
    *out = new Handle{make()};
  });
}

inline Options options_of(const spillway_options* options) { return options ? options->options : Options(); }

inline std::vector<Array> arrays_of(int count, const spillway_array* const* arrays) {
  std::vector<Array> all;
  all.reserve(std::max(count, 0));
  for (int i = 0; i < count; ++i) all.push_back(given(given(arrays, "arrays")[i], "arrays[i]")->array);
  return all;
}

inline double patience(double seconds) { return seconds < 0 ? 1e9 : seconds; }

}  // namespace spillway::capi

#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace spillway {

/// A failure whose message is written for the user: the subject, the numbers and a way forward.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Wrong usage or unusable input: the same command would fail again.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A budget is too small.
class TooLittleMemory : public InputError {
 public:
  TooLittleMemory(const std::string& message, size_t least_bytes) : InputError(message), least(least_bytes) {}

  size_t least;  ///< Would get past this obstacle.
};

/// The work was stopped on request.
class Stopped : public Error {
 public:
  explicit Stopped(const std::string& cause = "on request") : Error("stopped " + cause + "; no result was written") {}
};

/// The work was stopped, and can go on from where it was.
class Suspended : public Error {
 public:
  using Error::Error;
};

/// The system's text for an `errno` value.
std::string system_message(int code);

/// "a, b and c", cut short after `most` names.
std::string list_names(const std::vector<std::string>& names, size_t most = 12);

/// `known` must not be empty.
const std::string& nearest_name(std::string_view word, const std::vector<std::string>& known);

/// "did you mean 'relu'? " if one of `known` is a near miss for `word`, and otherwise nothing.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

}  // namespace spillway

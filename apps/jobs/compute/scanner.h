#pragma once

#include <charconv>
#include <optional>

#include "datasets/io/json.h"
#include "engine/core/error.h"

namespace spillway::jobs {

/// Reads the words, numbers and settings of an expression. Its `InputError`s point at a place in the text.
class Scanner {
 public:
  explicit Scanner(const std::string& text) : text_(text) {}
  virtual ~Scanner() = default;

 protected:
  static bool is_word_letter(char letter);

  virtual bool is_array(const std::string& name) const = 0;

  [[noreturn]] void fail(size_t position, const std::string& problem) const;

  /// Gives the complaint of an operation its position.
  template <class Action>
  std::invoke_result_t<Action> at(size_t position, const Action& action) const {
    try {
      return action();
    } catch (const InputError& error) {
      fail(position, error.message());
    }
  }

  size_t place() { return at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }
  bool sees(std::string_view symbol) { return std::string_view(text_).substr(place()).starts_with(symbol); }
  bool takes(std::string_view symbol);
  void expect(std::string_view symbol);
  std::string word();
  bool begins_line() const;

  /// It takes a name and '=' if they come next.
  std::string assigned_name();

  template <class Number>
  std::optional<Number> number(auto... base) {
    Number value = 0;
    const auto [end, failure] = std::from_chars(&text_[place()], text_.data() + text_.size(), value, base...);
    if (failure != std::errc()) return std::nullopt;
    at_ = end - text_.data();
    return value;
  }

  /// Calls `item` for each of a list, which may end in a comma.
  template <class Item>
  void list_until(const char* closing, Item item) {
    while (!takes(closing)) {
      item();
      if (!takes(",") && !sees(closing)) expect(closing);
    }
  }

  /// One of Python's literals. A word without quotes is a text, so that axes need none.
  io::Json setting(int depth = 0);

  const std::string& text_;
  size_t at_ = 0;

 private:
  /// Null if no number comes next.
  io::Json number_setting();
  io::Json meaning_of(const std::string& name, size_t position);
};

}  // namespace spillway::jobs

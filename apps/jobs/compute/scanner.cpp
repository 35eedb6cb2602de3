#include "apps/jobs/compute/scanner.h"

#include <utility>

#include "apps/jobs/compute/arguments.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

bool Scanner::is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

void Scanner::fail(size_t position, const std::string& problem) const {
  refuse("in the expression, at position {}: {}\n  {}\n  {:>{}}", position + 1, problem, text_, '^', position + 1);
}

bool Scanner::takes(std::string_view symbol) {
  const bool found = sees(symbol);
  if (found) at_ += symbol.size();
  return found;
}

void Scanner::expect(std::string_view symbol) {
  if (!takes(symbol)) fail(place(), fmt::format("'{}' should come here", symbol));
}

std::string Scanner::word() {
  const size_t start = place();
  while (at_ < text_.size() && is_word_letter(text_[at_])) ++at_;
  return text_.substr(start, at_ - start);
}

bool Scanner::begins_line() const {
  const size_t before = text_.find_last_not_of(" \t", at_ - 1);
  return before != std::string::npos && text_[before] == '\n';
}

std::string Scanner::assigned_name() {
  const size_t position = place();
  std::string name = word();
  if (!name.empty() && !std::isdigit(static_cast<unsigned char>(name[0])) && !sees("==") && takes("=")) return name;
  at_ = position;
  return "";
}

io::Json Scanner::setting(int depth) {
  constexpr int kDeepest = 8;
  const size_t position = place();
  if (depth > kDeepest) fail(position, "it is nested too deeply");
  io::Json items = sees("{") ? io::Json::object() : io::Json::array();
  const auto add_item = [&] { items.push_back(setting(depth + 1)); };
  if (takes("(") || takes("[")) {
    list_until(text_[position] == '(' ? ")" : "]", add_item);
    return items;
  }
  if (takes("{")) {
    list_until("}", [&] {
      const std::string key = at(place(), [key = setting(depth + 1)] { return text_of(key, "a key"); });
      expect(":");
      items[key] = setting(depth + 1);
    });
    return items;
  }
  if (takes("'") || takes("\"")) {
    at_ = text_.find(text_[position], at_);
    if (at_ == std::string::npos) fail(position, "this quote is never closed");
    return text_.substr(position + 1, at_++ - position - 1);
  }
  if (io::Json value = number_setting(); !value.is_null()) return value;
  if (!is_array("np")) takes("np.");
  const std::string name = word();
  if (name.empty()) fail(position, "an axis or a plain value should come here");
  if (name != "slice" && sees("(")) fail(position, "a plain value should come here; write a list out, as in [6, 7, 8]");
  if (name == "slice" && takes("(")) {
    list_until(")", add_item);
    return {{"slice", items}};
  }
  return meaning_of(name, position);
}

io::Json Scanner::meaning_of(const std::string& name, size_t position) {
  if (is_array(name) && (sees(".") || sees("[")))
    fail(position,
         "an axis or a plain value should come here; to select by a condition use where, and to group by a part of "
         "the dates name it, as in 'time.month'");
  if (name == "None") return nullptr;
  if (name == "True" || name == "true" || name == "False" || name == "false") return name.size() == 4;
  return name;
}

io::Json Scanner::number_setting() {
  const size_t position = place();
  if (std::isalpha(static_cast<unsigned char>(text_[position]))) return nullptr;
  io::Json whole;
  if (const std::optional<int64_t> narrow = number<int64_t>()) {
    whole = *narrow;
  } else if (const std::optional<uint64_t> wide = number<uint64_t>()) {
    whole = *wide;
  }
  const size_t end_of_whole = std::exchange(at_, position);
  const std::optional<double> value = number<double>();
  return value && at_ != end_of_whole ? io::Json(*value) : whole;
}

}  // namespace spillway::jobs

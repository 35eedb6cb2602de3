#include "apps/jobs/compute/parser.h"

#include <charconv>
#include <cmath>
#include <numbers>
#include <utility>

#include "apps/jobs/compute/functions.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

struct Infix {
  std::string_view symbol;
  int binding;
  expression::Operator op;
  bool swaps = false;
};

constexpr int kComparing = 0;
constexpr int kTightest = 6;

/// Longer symbols first. '@' has no operator.
constexpr std::array<Infix, 18> kInfixes{{{"<=", kComparing, expression::Operator::less_equal},
                                          {">=", kComparing, expression::Operator::less_equal, true},
                                          {"==", kComparing, expression::Operator::equal},
                                          {"!=", kComparing, expression::Operator::not_equal},
                                          {"<", kComparing, expression::Operator::less},
                                          {">", kComparing, expression::Operator::less, true},
                                          {"|", 1, expression::Operator::bitwise_or},
                                          {"^", 2, expression::Operator::bitwise_xor},
                                          {"&", 3, expression::Operator::bitwise_and},
                                          {"<<", 4, expression::Operator::left_shift},
                                          {">>", 4, expression::Operator::right_shift},
                                          {"+", 5, expression::Operator::add},
                                          {"-", 5, expression::Operator::subtract},
                                          {"//", kTightest, expression::Operator::floor_divide},
                                          {"*", kTightest, expression::Operator::multiply},
                                          {"/", kTightest, expression::Operator::divide},
                                          {"%", kTightest, expression::Operator::remainder},
                                          {"@", kTightest, expression::Operator::multiply}}};

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

class Parser {
 public:
  Parser(const std::string& text, const std::map<std::string, Labelled>& inputs, Reducer& reducer)
      : text_(text), inputs_(inputs), reducer_(reducer) {}

  Labelled parse() {
    Labelled result = binary(kComparing);
    if (place() < text_.size())
      fail(place(), text_[at_] == '=' ? "to compare, write '=='" : "an operator or the end should come here");
    return result;
  }

 private:
  [[noreturn]] void fail(size_t position, const std::string& problem) const {
    refuse("in the expression, at position {}: {}\n  {}\n  {:>{}}", position + 1, problem, text_, '^', position + 1);
  }

  /// Gives the complaint of an operation its position.
  template <class Action>
  std::invoke_result_t<Action> at(size_t position, Action action) const {
    try {
      return action();
    } catch (const InputError& error) {
      fail(position, error.message());
    }
  }

  size_t place() { return at_ = std::min(text_.find_first_not_of(" \t\n", at_), text_.size()); }
  bool sees(std::string_view symbol) { return std::string_view(text_).substr(place()).starts_with(symbol); }

  bool takes(std::string_view symbol) {
    const bool found = sees(symbol);
    if (found) at_ += symbol.size();
    return found;
  }

  void expect(std::string_view symbol) {
    if (!takes(symbol)) fail(place(), fmt::format("'{}' should come here", symbol));
  }

  std::string word() {
    const size_t start = place();
    while (at_ < text_.size() && is_word_letter(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  template <class Number>
  std::optional<Number> number(auto... base) {
    Number value = 0;
    const auto [end, failure] = std::from_chars(&text_[place()], text_.data() + text_.size(), value, base...);
    if (failure != std::errc()) return std::nullopt;
    at_ = end - text_.data();
    return value;
  }

  Labelled binary(int binding) {
    if (binding > kTightest) return unary();
    Labelled left = binary(binding + 1);
    for (int count = 0;; ++count) {
      const size_t position = place();
      const auto* infix =
          std::ranges::find_if(kInfixes, [&](const Infix& one) { return one.binding == binding && takes(one.symbol); });
      if (infix == kInfixes.end()) return left;
      if (binding == kComparing && count > 0) fail(position, "comparisons cannot be chained; write (a < b) & (b < c)");
      const Labelled right = binary(binding + 1);
      left = at(position, [&] { return join(*infix, left, right); });
    }
  }

  static Labelled join(const Infix& infix, const Labelled& left, const Labelled& right) {
    if (infix.symbol == "@") return matrix_product(left, right);

    return combine(infix.op, infix.swaps ? std::vector{right, left} : std::vector{left, right});
  }

  Labelled unary() {
    constexpr int kDeepest = 200;
    const size_t position = place();
    if (++depth_ > kDeepest) fail(position, "it is nested too deeply; split the work into several jobs");
    const char sign = takes("-") || takes("+") || takes("~") ? text_[position] : ' ';
    Labelled result = sign == ' ' ? postfix() : unary();
    if (sign == '-') result = combine(expression::Operator::negate, {result});
    if (sign == '~') {
      result = at(position, [&] { return invert(result); });
    }
    if (const size_t power = place(); sign == ' ' && takes("**")) {
      const Labelled exponent = unary();
      const bool squares =
          exponent.constant && exponent.constant->value == 2 && exponent.constant->is_whole && exponent.shape().empty();
      result = at(power, [&] {
        return squares ? combine(expression::Operator::multiply, {result, result})
                       : combine(expression::Operator::power, {result, exponent});
      });
    }
    --depth_;
    return result;
  }

  Labelled postfix() {
    Labelled result = atom();
    while (true) {
      const size_t position = place();
      if (takes("[")) {
        const std::vector<Subscript> all = subscripts();
        result = at(position, [&] { return subscript(result, all); });
      } else if (!takes(".")) {
        return result;
      } else if (const std::string name = word(); name == "T") {
        result = ArrayFunction::named("transpose")({{result}, {}}, reducer_);
      } else if (name == "values") {
        result = unlabelled(result);
      } else {
        result = call(name, position + 1, {result});
      }
    }
  }

  Labelled atom() {
    const size_t position = place();
    if (takes("(")) {
      Labelled inner = binary(kComparing);
      expect(")");
      return inner;
    }
    for (const auto& [prefix, base] : {std::pair("0x", 16), {"0b", 2}}) {
      if (!takes(prefix)) continue;
      const std::optional<uint64_t> bits = number<uint64_t>(base);
      return bits ? literal(*bits, true) : (fail(position, "digits should come here"), Labelled());
    }
    if (std::isdigit(static_cast<unsigned char>(text_[position])) || text_[position] == '.') {
      const std::optional<uint64_t> whole = number<uint64_t>();
      const size_t end_of_whole = std::exchange(at_, position);
      if (const std::optional<double> value = number<double>())
        return whole && at_ == end_of_whole ? literal(*whole, true) : literal(*value);
    }
    if (!inputs_.contains("np")) takes("np.");
    const std::string name = word();
    if (name.empty()) fail(position, "a name, a number or '(' should come here");
    if (sees("(")) return call(name, position, {});
    if (const auto input = inputs_.find(name); input != inputs_.end()) return input->second;
    const std::map<std::string, double> constants{
        {"pi", std::numbers::pi}, {"e", std::numbers::e}, {"nan", NAN}, {"inf", INFINITY}};
    if (constants.contains(name)) return literal(constants.at(name));
    const auto names = keys_of(inputs_);
    fail(position,
         fmt::format("'{0}' is not known; {1}name an input with {0}=FILE[:NAME]", name, suggest(name, names)));
  }

  std::vector<Subscript> subscripts() {
    std::vector<Subscript> all;
    do {
      const size_t position = place();
      Subscript& one = all.emplace_back();
      if (takes("...") || takes("None")) {
        one.kind = text_[position] == '.' ? Subscript::Kind::ellipsis : Subscript::Kind::new_axis;
        continue;
      }
      one.start = number<int64_t>();
      if (!takes(":")) {
        if (!one.start)
          fail(position,
               "a whole number or a slice should come here; to select by a coordinate use ``sel``, and by a condition "
               "use where");
        one.kind = Subscript::Kind::index;
        continue;
      }
      one.stop = number<int64_t>();
      if (takes(":")) one.step = std::clamp<int64_t>(number<int64_t>().value_or(1), -INT32_MAX, INT32_MAX);
      if (one.step == 0) fail(position, "a slice's step cannot be 0");
    } while (takes(","));
    expect("]");
    return all;
  }

  void read_axes(std::vector<AxisWord>& axes) {
    if (takes("(") || takes("[")) {
      const char* closing = text_[at_ - 1] == '(' ? ")" : "]";
      do {
        if (!sees(closing)) read_axes(axes);
      } while (takes(","));
      return expect(closing);
    }
    if (const std::optional<int64_t> index = number<int64_t>()) {
      axes.emplace_back(*index);
      return;
    }
    const size_t position = place();
    const bool quoted = takes("'") || takes("\"");
    const std::string name = word();
    if (name.empty()) fail(position, "an axis should come here, by number or by name");
    if (quoted) expect(text_.substr(position, 1));
    axes.emplace_back(name);
  }

  void read_setting(Arguments& arguments) {
    const size_t position = place();
    std::string key = word();
    if (!takes("=")) {
      at_ = position;
      key = "axis";
    }
    if (key == "keepdims") {
      arguments.keeps_axes = takes("True") || takes("true") || takes("1");
      if (!arguments.keeps_axes && !takes("false")) expect("False");
    } else if (key == "ddof") {
      arguments.lost_degrees = number<double>().value_or(0);
    } else if (key != "axis" && key != "dim") {
      fail(position, fmt::format("there is no setting '{}'; the settings are axis, keepdims and ddof", key));
    } else if (!takes("None")) {
      read_axes(arguments.axes ? *arguments.axes : arguments.axes.emplace());
    }
  }

  Labelled call(const std::string& name, size_t position, std::vector<Labelled> given) {
    const ArrayFunction& function = *at(position, [&] { return &ArrayFunction::named(name); });
    Arguments arguments{std::move(given), {}};
    expect("(");
    while (!takes(")")) {
      function.takes_axes && !arguments.arrays.empty() ? read_setting(arguments)
                                                       : arguments.arrays.push_back(binary(kComparing));
      if (!takes(",") && !sees(")")) expect(")");
    }
    return at(position, [&] { return function(arguments, reducer_); });
  }

  const std::string& text_;
  const std::map<std::string, Labelled>& inputs_;
  Reducer& reducer_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Labelled parse_expression(const std::string& text, const std::map<std::string, Labelled>& inputs, Reducer& reducer) {
  constexpr size_t kLongest = 4096;  // A chain of operators is evaluated by recursion.
  if (text.size() > kLongest)
    refuse("the expression is longer than {} characters; split the work into several jobs", kLongest);
  return Parser(text, inputs, reducer).parse();
}

}  // namespace spillway::jobs

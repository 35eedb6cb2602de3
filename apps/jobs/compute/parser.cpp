#include "apps/jobs/compute/parser.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/scanner.h"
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

class Parser final : Scanner {
 public:
  Parser(const std::string& text, std::map<std::string, Labelled> inputs, Reducer& reducer)
      : Scanner(text), inputs_(std::move(inputs)), reducer_(reducer) {}

  /// One expression, or named ones between semicolons. Those whose names begin with '_' are only for later ones.
  Labelled parse() {
    std::vector<std::pair<std::string, Labelled>> results;
    do {
      const size_t position = place();
      if (position == text_.size() && !results.empty()) break;
      const std::string name = assigned_name();
      if (inputs_.contains(name))
        fail(at_ - 1, fmt::format("to compare, write '=='; to name a result, choose another name than '{}'", name));
      const Labelled value = binary(kComparing);
      if (place() < text_.size() && !sees(";") && (name.empty() || !begins_line()))
        fail(place(), text_[at_] == '=' ? "to compare, write '=='" : "an operator or the end should come here");
      if (!name.starts_with('_')) at(position, [&] { return finished(value); });
      if (name.empty() && results.empty() && text_.find_first_not_of(" \t\r\n;", at_) == std::string::npos)
        return value;
      if (name.empty()) fail(position, "each of several results needs a name, as in low = a.min(); high = a.max()");
      inputs_.emplace(name, value);
      if (!name.starts_with('_')) results.emplace_back(name, value);
    } while (takes(";") || place() < text_.size());
    if (results.empty()) fail(text_.size(), "every name begins with '_', so there is no result");
    return several(std::move(results));
  }

 private:
  Labelled binary(int binding) {
    if (binding > kTightest) return unary();
    const size_t outer = binding == kComparing ? std::exchange(comparison_, place()) : comparison_;
    Labelled left = binary(binding + 1);
    comparison_ = outer;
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
    if (sign == '-') result = at(position, [&] { return combine(expression::Operator::negate, {result}); });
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
    const bool leads = place() == comparison_;
    Labelled result = atom();
    while (true) {
      const size_t position = place();
      if (sees("['") || sees("[\"")) {
        const io::Json key = setting()[0];
        result = coordinate(position, result, at(position, [&] { return text_of(key, "a coordinate's name"); }), leads);
      } else if (takes("[")) {
        const std::vector<Subscript> all = subscripts();
        result = at(position, [&] { return subscript(result, all); });
      } else if (!takes(".")) {
        return result;
      } else if (const std::string name = word(); name == "T") {
        result = ArrayFunction::named("transpose")({{finished(result)}}, reducer_);
      } else if (name == "values") {
        result = unlabelled(result);
      } else if (name == "polyfit_coefficients") {
        continue;
      } else if (!sees("(") && (result.notes.find(name) || result.notes.find_axis(name))) {
        result = coordinate(position, result, name, leads);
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
    if (!inputs_.contains("xr")) takes("xr.");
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

  Labelled call(const std::string& name, size_t position, std::vector<Labelled> given) {
    if (name == "clip") return clip(position, given);
    const ArrayFunction& function = *at(position, [&] { return &ArrayFunction::named(name); });
    const bool is_method = !given.empty();
    Arguments arguments{std::move(given)};
    const bool has_settings = !function.settings.empty() || function.takes_axis_names;
    const auto add_array = [&] { arguments.arrays.push_back(binary(kComparing)); };
    expect("(");
    list_until(")", [&] {
      if (function.arrays == ArrayFunction::kList && arguments.arrays.empty()) {
        const size_t opening = place();
        return takes("[") || takes("(") ? list_until(text_[opening] == '[' ? "]" : ")", add_array) : add_array();
      }
      const size_t start = place();
      const std::string key = assigned_name();
      const bool names_array = key == "other" || key == "weights";
      if ((key.empty() || names_array) && (!has_settings || arguments.arrays.size() < function.arrays))
        return add_array();
      if (key.empty()) return arguments.positional.push_back(setting());
      if (arguments.named.contains(key)) fail(start, fmt::format("'{}' is given twice; give it once", key));
      arguments.named[key] = setting();
    });
    if (is_method && name == "where") put_condition_first(position, arguments.arrays);
    return at(position, [&] { return function(arguments, reducer_); });
  }

  /// Either limit may be named, left out or None.
  Labelled clip(size_t position, const std::vector<Labelled>& given) {
    const std::array<std::string, 3> names{"a", "min", "max"};
    std::map<size_t, std::optional<Labelled>> operands;
    if (!given.empty()) operands[0] = given[0];
    expect("(");
    list_until(")", [&] {
      const size_t start = place();
      const std::string key = assigned_name();
      const size_t index = key.empty()
                               ? operands.size()
                               : std::ranges::find(names, key.substr(key.starts_with("a_") ? 2 : 0)) - names.begin();
      if (index >= names.size() || operands.contains(index)) fail(start, "clip takes an array, min and max, once each");
      const size_t value = place();
      if (word() != "None") at_ = value;
      operands[index] = at_ == value ? std::optional(binary(kComparing)) : std::nullopt;
    });
    const std::optional<Labelled> array = operands[0];
    if (!array) fail(position, "clip takes an array first, as in clip(a, 0, 1)");
    Labelled result = at(position, [&] { return finished(array.value()); });
    for (const auto& limit : {std::pair("maximum", operands[1]), std::pair("minimum", operands[2])}) {
      if (!limit.second) continue;
      result = at(position, [&] { return ArrayFunction::named(limit.first)({{result, *limit.second}}, reducer_); });
    }
    return result;
  }

  /// What follows `a.time.dt.season`. `leads` says that no operator stands before that.
  Labelled season_test(const Labelled& array, const std::string& dates, bool leads) {
    const size_t position = place();
    const bool differs = sees("!=");
    const bool compares = takes("==") || takes("!=");
    if (compares ? !sees("'") && !sees("\"") : !(takes(".isin") && sees("(")))
      fail(position, "a season is a text; write a.time.dt.season == 'DJF', or a.time.dt.season.isin(['DJF', 'JJA'])");
    io::Json seasons = setting();
    if (seasons.is_array() && seasons.size() == 1) seasons = io::Json(seasons[0]);
    if (compares && (!leads || !(place() == text_.size() || contains(std::string(",;)]"), text_[at_]) ||
                                 is_word_letter(text_[at_]))))
      fail(position, "a comparison binds less tightly than other operators; put brackets round it");
    return at(position, [&] {
      const Labelled found = ArrayFunction::named("in_season")({{array}, io::Json::array({dates, seasons})}, reducer_);
      return differs ? invert(found) : found;
    });
  }

  /// xarray's `a.where(condition, other)` is NumPy's `where(condition, a, other)`.
  void put_condition_first(size_t position, std::vector<Labelled>& arrays) const {
    if (arrays.size() < 2 || !arrays[1].is_boolean)
      fail(position, "a.where takes truth values first, as in a.where(a > 0); NumPy's is written where(mask, x, y)");
    if (arrays.size() == 2) arrays.push_back(literal(NAN));
    std::swap(arrays[0], arrays[1]);
  }

  /// With the part of its dates that may follow.
  Labelled coordinate(size_t position, const Labelled& array, const std::string& name, bool leads) {
    const std::string part = takes(".dt.") ? "." + word() : "";
    if (part == ".season") return season_test(array, name, leads);
    return at(position, [&] {
      return ArrayFunction::named("coordinate")({{array}, io::Json::array({name + part})}, reducer_);
    });
  }

  bool is_array(const std::string& name) const override { return inputs_.contains(name); }

  std::map<std::string, Labelled> inputs_;  // And the results so far.
  Reducer& reducer_;
  size_t comparison_ = 0;  // Where the left side of the innermost one would begin.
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

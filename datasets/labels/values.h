#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "datasets/labels/attributes.h"
#include "engine/core/box.h"
#include "engine/core/picks.h"

namespace spillway::labels {

/// The numbers or texts of a coordinate, in C order. They may be as long as the array, so they are fetched one by one,
/// and a slice of them copies nothing. Any thread may read them.
class Values {
 public:
  using Numbers = std::function<Number(int64_t)>;
  using Texts = std::function<std::string(int64_t)>;

  Values() = default;
  /// Give one of the two functions.
  Values(Shape lengths, ElementType stored, Numbers numbers, Texts texts = {});

  static Values of(std::vector<double> numbers);
  static Values of_texts(Shape lengths, std::vector<std::string> texts);
  /// `load` is called when the first is asked for.
  static Values deferred(Shape lengths, ElementType stored, bool is_text, std::function<Values()> load);
  /// The parts have one shape, but for their lengths along `axis`.
  static Values joined(std::vector<Values> parts, size_t axis, ElementType stored);

  int64_t size() const { return element_count(shape); }
  bool is_text() const { return static_cast<bool>(source_->texts); }
  bool is_same_as(const Values& other) const { return source_ == other.source_; }
  Number operator[](int64_t index) const { return source_->numbers(index); }
  /// A number is spelt with the fewest digits that give it back.
  std::string text(int64_t index) const;
  std::vector<double> all() const;

  Values picked(size_t axis, const Picks& picks) const;
  Values changed(ElementType stored, std::function<Number(Number)> change) const;
  /// Calls `sink` with the numbers as `type`, a modest box at a time.
  void for_each_box(const std::function<void(const Box&, const std::byte*)>& sink) const;

  Shape shape;
  ElementType type = ElementType::f64;  ///< Never a 16-bit float.

 private:
  struct Source {
    Numbers numbers;
    Texts texts;
  };

  std::shared_ptr<const Source> source_;
};

}  // namespace spillway::labels

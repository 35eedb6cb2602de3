#include "datasets/labels/values.h"

#include <fmt/format.h>
#include <atomic>
#include <mutex>

#include "engine/core/lists.h"

namespace spillway::labels {

Values::Values(Shape lengths, ElementType stored, Numbers numbers, Texts texts)
    : shape(std::move(lengths)),
      type(stored == ElementType::f16 || stored == ElementType::bf16 ? ElementType::f32 : stored),
      source_(std::make_shared<Source>(Source{std::move(numbers), std::move(texts)})) {}

Values Values::of(std::vector<double> numbers) {
  const Shape lengths{std::ssize(numbers)};
  return {lengths, ElementType::f64, [held = std::move(numbers)](int64_t index) { return held[index]; }};
}

Values Values::of_texts(Shape lengths, std::vector<std::string> texts) {
  return {std::move(lengths), ElementType::u8, {}, [held = std::move(texts)](int64_t index) { return held[index]; }};
}

Values Values::deferred(Shape lengths, ElementType stored, bool is_text, std::function<Values()> load) {
  struct Later {
    const Values& get() {
      if (is_loaded) return values;
      const std::lock_guard lock(mutex);
      if (!is_loaded) values = load();
      load = nullptr;  // It may hold a file open.
      is_loaded = true;
      return values;
    }

    std::function<Values()> load;
    std::mutex mutex;
    std::atomic<bool> is_loaded = false;
    Values values;
  };
  const auto later = std::make_shared<Later>();
  later->load = std::move(load);
  if (is_text) return {std::move(lengths), stored, {}, [later](int64_t index) { return later->get().text(index); }};
  return {std::move(lengths), stored, [later](int64_t index) { return later->get()[index]; }};
}

Values Values::joined(std::vector<Values> parts, size_t axis, ElementType stored) {
  Shape lengths = parts[0].shape;
  lengths[axis] = 0;
  const Shape ends = collect(parts, [&](const Values& part) { return lengths[axis] += part.shape[axis]; });
  const bool are_texts = parts[0].is_text();
  const auto locate = [all = std::move(parts), ends, inner = strides_of(lengths)[axis]](int64_t index) {
    const int64_t place = index / inner % ends.back();
    const size_t part = std::ranges::upper_bound(ends, place) - ends.begin();
    const int64_t first = part == 0 ? 0 : ends[part - 1];
    return std::pair(&all[part],
                     (index / inner / ends.back() * (ends[part] - first) + place - first) * inner + index % inner);
  };
  if (are_texts)
    return {lengths, stored, {}, [locate](int64_t index) { return std::apply(&Values::text, locate(index)); }};
  return {lengths, stored, [locate](int64_t index) { return std::apply(&Values::operator[], locate(index)); }};
}

std::string Values::text(int64_t index) const {
  if (is_text()) return source_->texts(index);
  const Number value = (*this)[index];
  if (type == ElementType::f32) return fmt::format("{}", static_cast<float>(value));
  return type == ElementType::f64 ? fmt::format("{}", static_cast<double>(value)) : fmt::format("{:.0f}", value);
}

std::vector<double> Values::all() const {
  std::vector<double> numbers(size());
  for (int64_t index = 0; index < size(); ++index) numbers[index] = static_cast<double>((*this)[index]);
  return numbers;
}

Values Values::picked(size_t axis, const Picks& picks) const {
  Shape lengths = shape;
  lengths[axis] = picks.size();
  const auto place = [picks, inner = strides_of(shape)[axis], before = shape[axis],
                      after = picks.size()](int64_t index) {
    return (index / inner / after * before + picks[index / inner % after]) * inner + index % inner;
  };
  if (is_text())
    return {lengths, type, {}, [base = source_, place](int64_t index) { return base->texts(place(index)); }};
  return {lengths, type, [base = source_, place](int64_t index) { return base->numbers(place(index)); }};
}

Values Values::changed(ElementType stored, std::function<Number(Number)> change) const {
  return {shape, stored,
          [base = source_, change = std::move(change)](int64_t index) { return change(base->numbers(index)); }};
}

void Values::for_each_box(const std::function<void(const Box&, const std::byte*)>& sink) const {
  constexpr int64_t kMostAtOnce = 32768;
  std::vector<std::byte> stored;
  int64_t next = 0;
  for_each_cell(whole_box(shape), grown_cell(Shape(shape.size(), 1), shape, kMostAtOnce), [&](const Box& box) {
    stored.resize(volume_of(box) * size_of(type));
    for (size_t at = 0; at < stored.size(); at += size_of(type)) store_number(type, (*this)[next++], &stored[at]);
    sink(box, stored.data());
  });
}

}  // namespace spillway::labels

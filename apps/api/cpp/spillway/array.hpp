#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "spillway/job.hpp"

namespace spillway {

namespace detail {

struct ArrayRecipe;

template <class T>
std::string type_name() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "arrays hold integers, floats or doubles");
  const char* const whole = std::is_signed_v<T> ? "int" : "uint";
  return (std::is_floating_point_v<T> ? "float" : whole) + std::to_string(8 * sizeof(T));
}

}  // namespace detail

/// An array of any size. It holds only how to get its values, so copies are cheap, and each `read`, `value` or
/// `save` is a job of its own.
class Array {
 public:
  /// `FILE[:NAME]`. The options are "sel", "nearest", "decimal" and "dates".
  static Array open(const std::string& name, const Options& options = {});

  /// Values in C order, which are not copied. They must outlive whatever is made from the array.
  template <class T>
  static Array borrow(const T* values, const std::vector<int64_t>& shape) {
    return borrow(values, std::is_same_v<T, bool> ? "bool" : detail::type_name<T>(), shape);
  }
  /// `type` is NumPy's name. Values of "bool" are read as uint8, but training does not scale them as pixels.
  static Array borrow(const void* values, const std::string& type, const std::vector<int64_t>& shape);

  /// Each element's index along `axis`, in double.
  static Array indices(const std::vector<int64_t>& shape, int axis = 0);

  /// In the syntax of `spillway compute`.
  static Array compute(const std::string& expression, const std::map<std::string, Array>& inputs);

  const std::vector<int64_t>& shape() const;
  int64_t size() const;
  /// NumPy's name for it.
  std::string type() const;

  /// All values in C order, as their own type, float or double. `out` is not counted against "ram".
  template <class T>
  Summary read(std::vector<T>& out, const Options& options = {}) const {
    out.resize(size());
    return read(out.data(), out.size() * sizeof(T), detail::type_name<T>(), options);
  }
  Summary read(void* out, size_t bytes, const std::string& type, const Options& options = {}) const;

  /// Of an array with one element.
  double value(const Options& options = {}) const;

  /// To a .npy, .csv, .h5[:NAME] or .nc[:NAME] file.
  Summary save(const std::string& file, const Options& options = {}) const;

 private:
  friend struct detail::ArrayRecipe;
  explicit Array(std::shared_ptr<const detail::ArrayRecipe> recipe) : recipe_(std::move(recipe)) {}

  std::shared_ptr<const detail::ArrayRecipe> recipe_;
};

/// Several arrays under their names, into one .nc or .h5 file and in one job, in which they share their work.
Summary save(const std::vector<std::pair<std::string, Array>>& arrays, const std::string& file,
             const Options& options = {});

}  // namespace spillway

#pragma once

#include <set>

#include "datasets/io/read_options.h"
#include "datasets/labels/stored_array.h"

namespace spillway::labels {

struct Variable {
  std::string name;  ///< After those of its groups, as in "model/surface/t".
  /// Empty where an axis has no name. One that begins with a slash is the whole path of the axis's coordinate.
  std::vector<std::string> dimensions;
  Shape shape;
  ElementType type = ElementType::f32;
  bool is_text = false;
  Attributes attributes{};
  std::optional<Number> unwritten{};  ///< What the format gives for a place that was never written.
};

/// A file of variables with attributes and named dimensions, as they are stored: NetCDF or HDF5.
class VariableFile {
 public:
  virtual ~VariableFile() = default;

  /// Of all its variables, whatever they hold.
  virtual std::vector<std::string> names() = 0;
  /// Whether one of them is listed as an array. Opening it may still say what is wrong with it.
  virtual bool offers(const std::string& name) = 0;
  /// Nothing unless it holds numbers or text.
  virtual std::optional<Variable> describe(const std::string& name) = 0;
  /// Null if there is no such variable. It throws `InputError` for one that does not hold numbers.
  virtual std::shared_ptr<StoredArray> open_stored(const std::string& name) = 0;
  virtual std::vector<std::string> read_texts(const Variable& variable) = 0;
  /// `group` is empty for the file itself, and otherwise ends in a slash.
  virtual Attributes group_attributes(const std::string& group) = 0;

  /// Whether any variable names it in its attribute `coordinates`.
  bool is_listed(const std::string& name);

 private:
  std::optional<std::set<std::string>> listed_;
};

/// "model/" and "t" for "model/t".
inline std::string group_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }
inline std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// The values of a variable, which are read when they are first needed.
Values values_of(const std::shared_ptr<VariableFile>& file, const Variable& variable, memory::Host& host);

/// The paths of the variables that describe one: its coordinates with their bounds, its grid mapping and so on.
std::vector<std::string> companions_of(VariableFile& file, const Variable& variable);

/// Its variables, decoded and labelled by the CF conventions. `label` is what messages call the file.
std::unique_ptr<ArrayFile> labelled_arrays(std::shared_ptr<VariableFile> file, std::string label, memory::Host& host,
                                           io::Wholes wholes);

}  // namespace spillway::labels

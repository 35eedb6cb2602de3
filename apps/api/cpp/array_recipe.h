#pragma once

#include "apps/jobs/compute/array_job.h"
#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/selection.h"
#include "datasets/io/byte_source.h"
#include "spillway/array.hpp"

namespace spillway {

/// What the nodes of one job share.
struct Workspace {
  jobs::Job& job;
  jobs::ArrayJob& work;
  jobs::Reducer reducer{};
};

namespace detail {

/// How an `Array` gets its values. Nodes belong to one job, so each job makes them afresh.
struct ArrayRecipe {
  using Maker = std::function<jobs::Labelled(const std::vector<jobs::Labelled>& inputs, Workspace&)>;

  /// What a job must know of a user's rule.
  struct RuleNotes {
    /// Adds what tells it from any other rule, under `name`.
    std::function<void(jobs::RunIdentity&, const std::string& name)> describe;
    /// Where jobs run that leave the choice open. Arrays that are made from its results have this too.
    jobs::DeviceChoice::Kind device;
  };

  /// One that is computed. `like` has its shape, type and notes.
  static Array derive(std::vector<Array> inputs, const jobs::Labelled& like, Maker make,
                      std::optional<io::Json> operation = {}, RuleNotes rule = {});
  /// One that is read.
  static Array stored(catalog::ArraySource source, const io::ArrayInfo& info, labels::ArrayNotes notes,
                      io::ReadOptions reading = {});
  static const ArrayRecipe& of(const Array& array) { return *array.recipe_; }

  jobs::Labelled outline;         ///< Its node cannot be evaluated.
  catalog::ArraySource source{};  ///< Empty if it is computed.
  std::function<std::shared_ptr<labels::StoredArray>(memory::Host&, io::Wholes)> open{};
  std::vector<Array> inputs{};
  Maker make{};
  /// Tells `open` or `make` from any other, for a checkpoint. A kernel that cannot be described has none.
  std::optional<io::Json> operation{};
  RuleNotes rule{};
  int depth = 0;
};

}  // namespace detail

/// A number that leaves the type of a result to the arrays beside it.
Array number_array(double value);
/// `settings` has no arrays of its own.
Array call_function(const std::string& name, const std::vector<Array>& inputs, const jobs::Arguments& settings);
Array select_array(const Array& array, const jobs::Selection& selection);
/// The same values with other labels.
Array label_array(const Array& array, const std::string& json);
Array subscript_array(const Array& array, const std::vector<jobs::Subscript>& subscripts);

/// An array of which only the shape, the type and the notes are known.
jobs::Labelled outline_of(Shape shape, ElementType type, labels::ArrayNotes notes = {});
std::vector<jobs::Labelled> outlines_of(const std::vector<Array>& arrays);
std::vector<expression::NodePtr> nodes_of(const std::vector<jobs::Labelled>& arrays);

/// Throws `InputError` unless they have one shape. `user` is what takes them.
void require_one_shape(const std::vector<Array>& arrays, const char* user);

/// Throws `InputError` for a name that NumPy gives no type of ours.
ElementType parse_element_type(const std::string& name);

}  // namespace spillway

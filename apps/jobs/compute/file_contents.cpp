#include "apps/jobs/compute/file_contents.h"

#include "datasets/catalog/file_copy.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// Has a shape and labels, which a selection can cut, and is never read.
class LabelCarrier final : public labels::StoredArray {
 public:
  using StoredArray::StoredArray;

  size_t box_workspace_bytes(int64_t /*elements*/) const override { return 0; }
  void read_box(const Box& /*box*/, Bytes out, Bytes /*workspace*/) override { std::ranges::fill(out, std::byte{}); }
};

class ContentsOpener {
 public:
  ContentsOpener(const catalog::ArrayName& name, const formats::Inventory& first, memory::Host& host,
                 const io::ReadOptions& options)
      : label_(name.path),
        paths_(name.files()),
        inventory_(first),
        host_(host),
        options_(options),
        first_(open_one(paths_[0])),
        all_(paths_.size() > 1 ? catalog::open_array_file(name, host, options) : nullptr) {}

  FileContents open() {
    const std::vector<std::string> names = names_in_order();
    if (inventory_.file) contents_.groups[""] = inventory_.file->group_attributes("");
    for (const std::string& group : inventory_.groups)
      contents_.groups[group] = inventory_.file->group_attributes(group);
    if (all_) compare_files(names);
    for (const std::string& name : names) {
      if (!carried_.contains(name)) add(name);
    }
    std::erase_if(contents_.arrays, [&](const auto& entry) {
      return carried_.contains(entry.first) && !contents_.carriers.contains(entry.first);
    });
    return std::move(contents_);
  }

 private:
  std::unique_ptr<labels::ArrayFile> open_one(const std::string& path) const {
    return catalog::open_array_file(catalog::ArrayName(path), host_, options_);
  }

  static std::set<std::string> names_of(labels::ArrayFile& file) {
    std::set<std::string> names;
    for (const std::vector<std::string>& some : {file.names(), file.other_names()})
      names.insert(some.begin(), some.end());
    return names;
  }

  /// The fields come first, from the largest on. Coordinates come before their bounds, and texts last.
  std::vector<std::string> names_in_order() {
    const std::vector<std::string> fields = first_->fields();
    std::multimap<std::tuple<bool, bool, int64_t>, std::string> ordered;
    for (const std::string& name : names_of(*first_)) {
      const std::optional<labels::Variable> variable =
          inventory_.file ? inventory_.file->describe(name) : labels::Variable();
      if (!variable) {
        refuse(
            "{0} holds '{1}', which is neither numbers nor text and would be lost; name each other variable, as in "
            "{0}:NAME, or copy one file within its format and without options",
            label_, name);
      }
      const bool is_field = contains(fields, name);
      const int64_t size = element_count(variable->shape);
      ordered.emplace(std::tuple(variable->is_text, !is_field, is_field ? -size : size), name);
      variables_[name] = *variable;
    }
    return collect(ordered, &decltype(ordered)::value_type::second);
  }

  /// Finds the variables that do not lie along the axes where the files join, and that all of them have alike.
  void compare_files(const std::vector<std::string>& names) {
    if (inventory_.file && !names.empty() && !variables_.at(names[0]).is_text) note_unjoined(names);
    const std::set<std::string> own(names.begin(), names.end());
    for (const std::string& path : std::span(paths_).subspan(1)) {
      host_.stop.throw_if_requested();
      std::vector<std::string> odd;
      std::ranges::set_symmetric_difference(own, names_of(*open_one(path)), std::back_inserter(odd));
      if (!odd.empty()) {
        refuse("only one of {} and {} holds '{}'; name a variable, as in {}:{}, or narrow the pattern", paths_[0], path,
               odd[0], label_, names.empty() ? odd[0] : names[0]);
      }
      if (alike_.empty()) continue;
      const std::shared_ptr<labels::VariableFile> file = catalog::take_inventory(path, host_).file;
      std::erase_if(alike_, [&](const auto& entry) {
        const std::optional<labels::Variable> theirs = file ? file->describe(entry.first) : std::nullopt;
        return !theirs || theirs->attributes.text("units") != variables_.at(entry.first).attributes.text("units") ||
               !formats::are_equal(entry.second, labels::values_of(file, *theirs, host_));
      });
    }
  }

  /// The largest field shows where the files join.
  void note_unjoined(const std::vector<std::string>& names) {
    const labels::Variable& largest = variables_.at(names[0]);
    const std::shared_ptr<labels::StoredArray> joined = contents_.arrays[names[0]] = all_->open(names[0]);
    for (const auto& [group, attributes] : joined->notes.groups) contents_.groups[group] = attributes;
    const size_t added = joined->info().shape.size() - largest.shape.size();
    if (added == 0 && !largest.shape.empty())
      std::tie(joined_files_, joined_dimension_) = std::pair(joined->notes.shards, largest.dimensions[0]);
    std::set<std::string> grown;
    for (size_t axis = 0; axis < largest.shape.size(); ++axis) {
      if (joined->info().shape[added + axis] != largest.shape[axis]) grown.insert(largest.dimensions[axis]);
    }
    for (const auto& [name, variable] : variables_) {
      const bool is_stacked = added > 0 && variable.dimensions == largest.dimensions;
      const bool grows =
          std::ranges::any_of(variable.dimensions, [&](const std::string& own) { return grown.contains(own); });
      if (!is_stacked && !grows) alike_[name] = labels::values_of(inventory_.file, variable, host_);
    }
  }

  void add(const std::string& name) {
    const labels::Variable& variable = variables_.at(name);
    const bool is_joined = all_ && !alike_.contains(name);

    std::shared_ptr<labels::StoredArray>& array = contents_.arrays[name];
    if (variable.is_text) {
      array = carrier_of(variable,
                         is_joined ? joined_texts(variable) : labels::values_of(inventory_.file, variable, host_));
      contents_.carriers.insert(name);
      return;
    }
    if (!array) array = (is_joined ? all_ : first_)->open(name);
    if (!array) refuse("{}:{} is no array and would be lost; name each other one, as in {}:NAME", label_, name, label_);
    labels::Labels& notes = array->notes;
    // Mappings, measures and terms are copied as arrays, and the attributes go on naming them.
    std::erase_if(notes.coordinates,
                  [](const labels::Coordinate& one) { return one.kind != labels::Coordinate::Kind::place; });
    for (const char* key : {"bounds", "climatology"}) notes.attributes.set_text(key, variable.attributes.text(key));
    if (notes.find(labels::base_name(name))) contents_.carriers.insert(name);
    for (const labels::Coordinate& coordinate : notes.coordinates) {
      const std::string path = inventory_.resolve(coordinate.name, labels::group_of(name)).value_or("");
      carried_.insert(path);
      if (coordinate.bounds)
        carried_.insert(inventory_.resolve(coordinate.bounds->name, labels::group_of(path)).value_or(""));
    }
  }

  /// Texts such as WRF's `Times` are joined along the first axis of the largest field.
  labels::Values joined_texts(const labels::Variable& text) const {
    const auto require = [&](bool holds) {
      if (!holds)
        refuse("the texts '{}' of {} cannot be joined; name a variable, or convert each file by itself", text.name,
               label_);
    };
    require(!joined_files_.empty() && text.dimensions == std::vector{joined_dimension_});
    std::vector<std::string> all;
    for (const labels::ShardNote& shard : joined_files_) {
      const std::shared_ptr<labels::VariableFile> file = catalog::take_inventory(shard.path, host_).file;
      const labels::Variable own = file ? file->describe(text.name).value_or(labels::Variable()) : labels::Variable();
      require(own.is_text && own.shape == Shape{shard.rows});
      std::ranges::move(file->read_texts(own), std::back_inserter(all));
    }
    const Shape lengths{std::ssize(all)};
    return labels::Values::of_texts(lengths, std::move(all));
  }

  std::shared_ptr<labels::StoredArray> carrier_of(const labels::Variable& text, const labels::Values& values) const {
    auto carrier = std::make_shared<LabelCarrier>(io::ArrayInfo{label_ + ":" + text.name, values.shape});
    labels::Labels& notes = carrier->notes;
    labels::Coordinate own{labels::base_name(text.name), {}, values, text.attributes};
    own.attributes.erase({"_FillValue", "_Encoding"});
    for (size_t axis = 0; axis < text.shape.size(); ++axis) {
      notes.axes.push_back({labels::base_name(text.dimensions[axis])});
      own.axes.push_back(axis);
      std::optional<labels::Coordinate> index = index_along(notes.axes[axis].name, text);
      if (!index) continue;
      index->axes = {axis};
      notes.coordinates.push_back(std::move(*index));
    }
    notes.coordinates.push_back(std::move(own));
    return carrier;
  }

  /// What another array has to select by, along a dimension of `user`.
  std::optional<labels::Coordinate> index_along(const std::string& dimension, const labels::Variable& user) const {
    const std::optional<std::string> path = inventory_.resolve(dimension, labels::group_of(user.name));
    for (const auto& [name, array] : contents_.arrays) {
      if (!array || dimension.empty() || inventory_.resolve(dimension, labels::group_of(name)) != path) continue;
      const labels::Axis* const axis = find_by(array->notes.axes, dimension, &labels::Axis::name);
      const labels::Coordinate* const index = axis ? array->notes.index_of(axis - array->notes.axes.data()) : nullptr;
      if (index) return *index;
    }
    return std::nullopt;
  }

  std::string label_;
  std::vector<std::string> paths_;
  const formats::Inventory& inventory_;
  memory::Host& host_;
  const io::ReadOptions& options_;
  std::unique_ptr<labels::ArrayFile> first_;
  std::unique_ptr<labels::ArrayFile> all_;  // Null unless there are several files.
  std::map<std::string, labels::Variable> variables_;
  std::map<std::string, labels::Values> alike_;
  std::vector<labels::ShardNote> joined_files_;  // In order, if they follow each other along a first axis.
  std::string joined_dimension_;
  std::set<std::string> carried_;  // As the coordinates of an array.
  FileContents contents_;
};

}  // namespace

FileContents open_contents(const catalog::ArrayName& name, const formats::Inventory& first, memory::Host& host,
                           const io::ReadOptions& options) {
  return ContentsOpener(name, first, host, options).open();
}

}  // namespace spillway::jobs

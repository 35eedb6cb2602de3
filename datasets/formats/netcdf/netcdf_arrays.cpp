#include "datasets/formats/netcdf/netcdf_arrays.h"

#include <cmath>

#include "datasets/formats/netcdf/netcdf_file.h"
#include "engine/core/lists.h"

namespace spillway::formats {
namespace {

/// Reads what is stored, and then unpacks it.
class NetcdfArray final : public labels::StoredArray {
 public:
  /// Without `direct`, the library reads.
  NetcdfArray(const std::string& label, std::shared_ptr<const NetcdfFile> file, const NetcdfVariable& variable,
              std::shared_ptr<labels::StoredArray> direct)
      : labels::StoredArray({label, variable.shape, unpacked_type(variable), is_boolean(variable, direct.get())},
                            direct ? direct->costs() : io::ReadCosts()),
        file_(std::move(file)),
        variable_(variable),
        direct_(std::move(direct)) {
    if (direct_) notes = direct_->notes;
    notes.attributes.texts = variable.attributes.texts;
    for (const char* stored_only : {"_Unsigned", "coordinates", "bounds", "grid_mapping"})
      notes.attributes.texts.erase(stored_only);
    for (const std::string& dimension : variable.dimensions) notes.axes.push_back(label_of(dimension));
  }

  size_t box_workspace_bytes(int64_t elements) const override {
    return direct_ ? direct_->box_workspace_bytes(elements) : kPageBytes;
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    const size_t count = out.size() / size_of(info().type);
    const Bytes stored = out.first(count * size_of(variable_.type));
    direct_ ? direct_->read_box(box, stored, workspace) : file_->read_stored(variable_, box, stored.data());
    if (is_floating(info().type))
      labels::widen_in_place(out, count, variable_.type, info().type,
                             [&](std::span<double> values) { unpack(variable_, values); });
  }

 private:
  /// NetCDF has no such type, so xarray notes it in an attribute.
  static bool is_boolean(const NetcdfVariable& variable, const labels::StoredArray* direct) {
    return variable.attributes.text("dtype") == "bool" || (direct && direct->info().is_boolean);
  }

  static ElementType unpacked_type(const NetcdfVariable& variable) {
    const auto has = [&](const char* name) { return !std::isnan(variable.attributes.number(name).value_or(NAN)); };
    if (has("scale_factor") || has("add_offset")) return ElementType::f64;
    const bool may_change = has("_FillValue") || has("missing_value") || has("valid_range") || has("valid_min") ||
                            has("valid_max") || !variable.attributes.text("_Unsigned").empty();
    if (is_floating(variable.type) || !may_change) return variable.type;
    return size_of(variable.type) <= 2 ? ElementType::f32 : ElementType::f64;
  }

  /// A dimension's coordinate may be in any group above the variable.
  labels::AxisLabel label_of(const std::string& dimension) const {
    constexpr int64_t kLongestCoordinate = 1 << 20;
    for (std::string group = variable_.name;; group.pop_back()) {
      group.erase(group.rfind('/') + 1);
      const NetcdfVariable* own = file_->find(group + dimension);
      if (own && own->dimensions == std::vector{dimension} && own->shape[0] <= kLongestCoordinate) {
        labels::AxisLabel axis{dimension, file_->read_all(*own), {own->attributes.texts, {}}};
        axis.attributes.texts.erase("bounds");
        return axis;
      }
      if (group.empty()) return {dimension.starts_with("phony_dim") ? "" : dimension};
    }
  }

  std::shared_ptr<const NetcdfFile> file_;
  const NetcdfVariable& variable_;
  std::shared_ptr<labels::StoredArray> direct_;
};

class NetcdfArrays final : public labels::ArrayFile {
 public:
  NetcdfArrays(const std::shared_ptr<sys::File>& file, std::string label, memory::Host& host)
      : label_(std::move(label)),
        file_(std::make_shared<NetcdfFile>(file->label(), host)),
        as_hdf5_(file_->as_hdf5()) {}

  std::vector<std::string> names() override { return collect(file_->variables(), &NetcdfVariable::name); }

  std::shared_ptr<labels::StoredArray> open(const std::string& name) override {
    const NetcdfVariable* variable = file_->find(name.substr(name.starts_with('/') ? 1 : 0));
    if (!variable) return nullptr;
    std::shared_ptr<labels::StoredArray> direct =
        as_hdf5_ ? as_hdf5_->open(variable->name) : file_->open_classic(*variable);
    // A variable may be stored shorter than its dimensions, or under another name where a dimension has its own.
    const bool is_same =
        direct && direct->info().shape == variable->shape && direct->info().type == variable->type &&
        (variable->dimensions.size() != 1 || !as_hdf5_ || !as_hdf5_->open("_nc4_non_coord_" + variable->name));
    return std::make_shared<NetcdfArray>(label_ + ":" + variable->name, file_, *variable,
                                         is_same ? std::move(direct) : nullptr);
  }

  /// Its one variable that is no coordinate.
  std::shared_ptr<labels::StoredArray> open_unnamed() override {
    std::vector<std::string> fields;
    for (const NetcdfVariable& variable : file_->variables()) {
      if (!variable.shape.empty() && variable.dimensions != std::vector{variable.name}) fields.push_back(variable.name);
    }
    return fields.size() == 1 ? open(fields[0]) : nullptr;
  }

 private:
  std::string label_;
  std::shared_ptr<const NetcdfFile> file_;
  labels::ArrayFile* as_hdf5_;
};

}  // namespace

std::unique_ptr<labels::ArrayFile> open_netcdf(const std::shared_ptr<sys::File>& file, const std::string& label,
                                               memory::Host& host) {
  return std::make_unique<NetcdfArrays>(file, label, host);
}

}  // namespace spillway::formats

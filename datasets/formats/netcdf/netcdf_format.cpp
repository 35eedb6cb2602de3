#include <netcdf.h>
#include <netcdf_filter.h>

#include <algorithm>

#include "datasets/formats/format.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_filters.h"
#include "datasets/formats/hdf5/hdf5_output.h"
#include "datasets/formats/hdf5/library_writer.h"
#include "datasets/formats/netcdf/netcdf_arrays.h"
#include "datasets/formats/netcdf/netcdf_copy.h"
#include "datasets/formats/netcdf/netcdf_output.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

class NetcdfDefiner {
 public:
  explicit NetcdfDefiner(sys::OutputFile& output) : output_(output) { check(file_.create(output.temporary_path())); }

  FileChanges define(const FilePlan& plan, memory::Host& host) {
    std::optional<NetcdfCopy> earlier;
    if (plan.adds) earlier.emplace(output_.label(), host);
    const Inventory inventory = earlier ? earlier->inventory() : Inventory();
    FileChanges changes = place(plan, inventory, true, output_.label(), host);
    if (earlier) earlier->copy_to(file_.id(), changes, output_.file(), [this](int status) { check(status); });
    dimensions_ = inventory.dimensions;

    for (const auto& [path, attributes] : changes.groups) check(put_attributes(group(path), NC_GLOBAL, attributes));
    for (const auto& [path, dimension] : changes.dimensions) {
      int id = 0;
      dimensions_[path] = dimension;
      check_name(path, nc_def_dim(group(labels::group_of(path)), labels::base_name(path).c_str(),
                                  dimension.is_unlimited ? NC_UNLIMITED : dimension.length, &id));
    }
    for (PlacedVariable& variable : changes.variables) define_variable(variable);
    check(file_.close());
    return changes;
  }

 private:
  void check(int status) const {
    if (status != NC_NOERR) hdf5::fail_to_write(output_.label(), nc_strerror(status));
  }

  void check_name(const std::string& path, int status) const {
    if (status == NC_EBADNAME || status == NC_ENAMEINUSE || status == NC_EMAXNAME) {
      refuse("{} cannot have the name '{}' in it ({}); choose another name, or write a .h5 file", output_.label(), path,
             nc_strerror(status));
    }
    check(status);
  }

  /// Makes it if need be.
  int group(const std::string& path) {
    if (path.empty()) return file_.id();
    const std::string own = path.substr(0, path.size() - 1);
    const int parent = group(labels::group_of(own));
    const std::string name = labels::base_name(own);
    int id = 0;
    if (nc_inq_grp_ncid(parent, name.c_str(), &id) != NC_NOERR) check_name(own, nc_def_grp(parent, name.c_str(), &id));
    return id;
  }

  void define_variable(PlacedVariable& variable) {
    bool is_unlimited = false;
    const std::vector<int> dimensions = collect(variable.dimensions, [&](const std::string& path) {
      int id = 0;
      check(nc_inq_dimid(group(labels::group_of(path)), labels::base_name(path).c_str(), &id));
      is_unlimited = is_unlimited || dimensions_.at(path).is_unlimited || dimensions_.at(path).length == 0;
      return id;
    });
    if (is_unlimited && variable.chunk.empty()) variable.chunk = default_chunk(variable.shape, variable.type);
    if (variable.is_boolean) {  // As xarray writes it.
      variable.type = ElementType::i8;
      variable.attributes.set_text("dtype", "bool");
    }
    settle_fill_value(variable);

    const int parent = group(labels::group_of(variable.path));
    int id = 0;
    check_name(variable.path, nc_def_var(parent, labels::base_name(variable.path).c_str(),
                                         variable.is_text() ? NC_STRING : netcdf_type_of(variable.type),
                                         static_cast<int>(dimensions.size()), dimensions.data(), &id));
    if (!variable.is_text()) check(nc_def_var_fill(parent, id, NC_NOFILL, nullptr));
    const std::vector<size_t> chunk(variable.chunk.begin(), variable.chunk.end());
    if (!chunk.empty()) check(nc_def_var_chunking(parent, id, NC_CHUNKED, chunk.data()));
    if (variable.compression.shuffles) check(nc_def_var_deflate(parent, id, 1, 0, 0));
    if (variable.compression) {
      const hdf5::Filter filter =
          hdf5::filter_for(variable.compression, size_of(variable.type), variable.chunk_bytes());
      check(nc_def_var_filter(parent, id, filter.id, filter.parameters.size(), filter.parameters.data()));
    }
    check(put_attributes(parent, id, variable.attributes));
  }

  sys::OutputFile& output_;
  NetcdfOutput file_;
  std::map<std::string, Dimension> dimensions_;
};

FileChanges define_netcdf(sys::OutputFile& output, const FilePlan& plan, memory::Host& host) {
  const auto held = hdf5::lock();
  return NetcdfDefiner(output).define(plan, host);
}

const Registered<Format> netcdf_format({
    .name = "NetCDF",
    .doubt = 2,
    .recognises =
        [](const InputFile& input) {
          return is_classic_netcdf(input.start) ||
                 (looks_like_hdf5(*input.file) && follows_netcdf(input.file->label()));
        },
    .open =
        [](const InputFile& input) { return open_netcdf(input.file, input.label, input.host, input.options.wholes); },
    .endings = {"nc", "nc4"},
    .has_names = true,
    .holds_several = true,
    .define = define_netcdf,
});

}  // namespace
}  // namespace spillway::formats

#include <netcdf.h>

#include <algorithm>
#include <cmath>

#include "datasets/formats/format.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/formats/hdf5/library_writer.h"
#include "datasets/formats/netcdf/netcdf_arrays.h"
#include "datasets/formats/netcdf/netcdf_copy.h"
#include "datasets/formats/netcdf/netcdf_output.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

labels::AxisLabel axis_of(const ArrayPlan& plan, size_t index) {
  labels::AxisLabel axis = plan.notes.axes.empty() ? labels::AxisLabel() : plan.notes.axes[index];
  if (axis.name.empty()) axis.name = fmt::format("dim_{}", index);
  return axis;
}

bool has_variable(int file, const std::string& name) {
  int variable = 0;
  return nc_inq_varid(file, name.c_str(), &variable) == NC_NOERR;
}

/// Empty if there is none.
std::string attribute_text(int file, int variable, const char* name) {
  if (size_t length = 0; nc_inq_attlen(file, variable, name, &length) == NC_NOERR) {
    std::vector<char> letters(length + 1);
    if (nc_get_att_text(file, variable, name, letters.data()) == NC_NOERR) return letters.data();
    char* text = nullptr;
    if (length != 1 || nc_get_att_string(file, variable, name, &text) != NC_NOERR) return "";
    std::string copy = text ? text : "";
    nc_free_string(1, &text);
    return copy;
  }
  return "";
}

/// Whether a dimension has the length and the coordinates of an axis.
bool describes(int file, const std::string& name, const labels::AxisLabel& axis, int64_t length) {
  int dimension = 0;
  size_t stored_length = 0;
  if (nc_inq_dimid(file, name.c_str(), &dimension) != NC_NOERR ||
      nc_inq_dimlen(file, dimension, &stored_length) != NC_NOERR || std::cmp_not_equal(stored_length, length))
    return false;
  int variable = 0;
  if (nc_inq_varid(file, name.c_str(), &variable) != NC_NOERR) return axis.values.empty();
  int rank = 0;
  int own_dimension = 0;
  if (axis.values.empty() || nc_inq_varndims(file, variable, &rank) != NC_NOERR || rank != 1 ||
      nc_inq_vardimid(file, variable, &own_dimension) != NC_NOERR || own_dimension != dimension)
    return false;
  std::vector<double> values(length);
  const auto agrees = [&](const char* key) { return attribute_text(file, variable, key) == axis.attributes.text(key); };
  return nc_get_var_double(file, variable, values.data()) == NC_NOERR && values == axis.values && agrees("units") &&
         agrees("calendar");
}

class NetcdfArrayWriter final : public LibraryWriter {
 public:
  NetcdfArrayWriter(const std::string& path, const ArrayPlan& plan, sys::Traffic& traffic)
      : LibraryWriter(path, plan, traffic) {
    check(file_.create(output_.temporary_path()));
  }

  /// Copies all of the file at its path but the variable `name`, and what only that needed.
  void keep_others(const std::string& name, const ArrayPlan& plan, memory::Host& host) {
    const auto held = hdf5::lock();
    NetcdfCopy earlier(output_.label(), host, [this](int status) { check(status); });
    std::set<std::string> dimensions = earlier.dimensions_only_of(name);
    // Coordinates are arrays too, so they go only where the new ones take their names.
    std::erase_if(dimensions, [&](const std::string& dimension) {
      for (size_t index = 0; index < plan.shape.size(); ++index) {
        if (const labels::AxisLabel axis = axis_of(plan, index); axis.name == dimension)
          return describes(earlier.id(), dimension, axis, plan.shape[index]);
      }
      return dimension != name && has_variable(earlier.id(), dimension);
    });
    earlier.copy_to(file_.id(), name, dimensions, output_.file());
  }

  void define(const std::string& name, const ArrayPlan& plan) {
    const auto held = hdf5::lock();
    std::vector<int> dimensions;
    dimensions.reserve(plan.shape.size());
    for (size_t index = 0; index < plan.shape.size(); ++index)
      dimensions.push_back(find_or_define_dimension(name, plan, index, dimensions));
    if (int own = 0; nc_inq_dimid(file_.id(), name.c_str(), &own) == NC_NOERR && !contains(dimensions, own))
      refuse("'{}' is a dimension of {} that the result does not have; choose another name", name, output_.label());
    constexpr std::array kTypes{NC_UBYTE,  NC_BYTE,  NC_USHORT, NC_SHORT, NC_UINT,  NC_INT,
                                NC_UINT64, NC_INT64, NC_NAT,    NC_NAT,   NC_FLOAT, NC_DOUBLE};
    const int type = kTypes[static_cast<size_t>(type_)];
    labels::Attributes attributes = plan.notes.attributes;
    attributes.texts.erase("dtype");
    if (plan.is_boolean) attributes.texts["dtype"] = "bool";  // As xarray writes it.
    variable_ = define_variable(name, type, dimensions, attributes);
    check(nc_def_var_fill(file_.id(), variable_, NC_NOFILL, nullptr));
    if (const double missing = NAN; is_floating(type_))
      check(nc_put_att_double(file_.id(), variable_, "_FillValue", type, 1, &missing));
    if (!chunk_.empty())
      check(nc_def_var_chunking(file_.id(), variable_, NC_CHUNKED,
                                std::vector<size_t>(chunk_.begin(), chunk_.end()).data()));
    if (plan.gzip_level > 0) check(nc_def_var_deflate(file_.id(), variable_, 1, 1, plan.gzip_level));
    // A variable along an unlimited dimension is always in chunks.
    int storage = NC_CONTIGUOUS;
    check(nc_inq_var_chunking(file_.id(), variable_, &storage, nullptr));
    if (storage != NC_CHUNKED) return;
    check(nc_sync(file_.id()));
    check(nc_set_var_chunk_cache(file_.id(), variable_, 1, 1, 1));
  }

  void write(const Box& box, ConstBytes values) override {
    const auto [starts, counts] = hdf5::Hyperslab<size_t>(box);
    {
      const auto held = hdf5::lock();
      check(nc_put_vara(file_.id(), variable_, starts.data(), counts.data(), values.data()));
    }
    output_.file().count_cached_write(values.size());
  }

  void commit() override {
    check(file_.close());
    output_.commit();
  }

 private:
  void check(int status) const {
    if (status != NC_NOERR) fail(nc_strerror(status));
  }

  /// Shares a dimension of the file's other variables only if it has the same length and coordinates.
  int find_or_define_dimension(const std::string& name, const ArrayPlan& plan, size_t index,
                               const std::vector<int>& taken) {
    const labels::AxisLabel axis = axis_of(plan, index);
    const int64_t length = plan.shape[index];
    int dimension = 0;
    const auto is_there = [&](const std::string& text) {
      return nc_inq_dimid(file_.id(), text.c_str(), &dimension) == NC_NOERR;
    };
    if (plan.shape.size() == 1 && is_there(name) && describes(file_.id(), name, {}, length)) return dimension;
    const bool is_repeated = is_there(axis.name) && contains(taken, dimension);
    const std::string stem = is_repeated ? fmt::format("dim_{}", index) : axis.name;
    std::string free = stem;
    for (int number = 2; is_there(free) || has_variable(file_.id(), free);
         free = fmt::format("{}_{}", stem, number++)) {
      if (describes(file_.id(), free, axis, length) && !contains(taken, dimension)) return dimension;
    }
    check(nc_def_dim(file_.id(), free.c_str(), length, &dimension));
    if (!axis.values.empty() && free != name) {
      check(nc_put_var_double(file_.id(), define_variable(free, NC_DOUBLE, {dimension}, axis.attributes),
                              axis.values.data()));
    }
    return dimension;
  }

  int define_variable(const std::string& name, int type, const std::vector<int>& dimensions,
                      const labels::Attributes& attributes) {
    int variable = 0;
    const int status =
        nc_def_var(file_.id(), name.c_str(), type, static_cast<int>(dimensions.size()), dimensions.data(), &variable);
    if (status == NC_EBADNAME || status == NC_ENAMEINUSE)
      refuse("{} cannot have a variable '{}' ({}); choose another name", output_.label(), name, nc_strerror(status));
    check(status);
    for (const auto& [key, text] : attributes.texts) {
      if (!key.starts_with('_')) check(nc_put_att_text(file_.id(), variable, key.c_str(), text.size(), text.data()));
    }
    return variable;
  }

  NetcdfOutput file_;
  int variable_ = -1;
};

std::unique_ptr<ArrayWriter> create_netcdf(const Destination& target, const ArrayPlan& plan, bool adds,
                                           memory::Host& host) {
  if (target.name.find('/') != std::string::npos)
    refuse("a NetCDF variable cannot be called '{}'; leave out the group, or write a .h5 file", target.name);
  auto writer = std::make_unique<NetcdfArrayWriter>(target.path, plan, host.traffic);
  if (adds) writer->keep_others(target.name, plan, host);
  writer->define(target.name, plan);
  return writer;
}

bool is_netcdf(const InputFile& input) {
  if (is_classic_netcdf(input.start)) return true;
  if (!looks_like_hdf5(*input.file)) return false;
  if (follows_netcdf(input.file->label(), input.wanted)) return true;
  const std::vector<std::string> names =
      input.wanted.empty() ? open_hdf5(input.file)->names() : std::vector<std::string>();
  return names.size() == 1 && follows_netcdf(input.file->label(), names[0]);
}

const Registered<Format> netcdf_format({
    .name = "NetCDF",
    .doubt = 2,
    .recognises = is_netcdf,
    .open = [](const InputFile& input) { return open_netcdf(input.file, input.label, input.host); },
    .endings = {"nc", "nc4"},
    .has_names = true,
    .holds_several = true,
    .create = create_netcdf,
});

}  // namespace
}  // namespace spillway::formats

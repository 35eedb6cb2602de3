// HDF5 and NetCDF-4, through their libraries and without their caches.

#include <fmt/format.h>
#include <netcdf.h>
#include <cerrno>
#include <cmath>

#include "datasets/formats/hdf5_library.h"
#include "datasets/formats/hyperslab.h"
#include "datasets/formats/netcdf_output.h"
#include "datasets/writers/array_writer.h"
#include "engine/core/error.h"

namespace spillway {
namespace {

class LibraryWriter : public ArrayWriter {
 public:
  Shape unit() const final { return chunk_; }
  /// A chunk before and after each filter.
  size_t workspace_bytes() const final { return chunk_.empty() ? 0 : 3 * element_count(chunk_) * size_of(type_); }

 protected:
  LibraryWriter(const std::string& path, const ArrayPlan& plan, Traffic& traffic)
      : output_(path, traffic), chunk_(plan.notes.chunk), type_(plan.type) {
    errno = 0;
  }

  [[noreturn]] void fail(const std::string& reason) const {
    const bool out_of_room = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    throw Error(fmt::format("cannot write {}: {}; free some space, or choose another name", output_.label(),
                            out_of_room ? system_message(errno) : reason));
  }

  OutputFile output_;
  Shape chunk_;
  ElementType type_;
};

class Hdf5Writer final : public LibraryWriter {
 public:
  Hdf5Writer(const ArrayTarget& target, const ArrayPlan& plan, Traffic& traffic)
      : LibraryWriter(target.path, plan, traffic) {
    const auto held = hdf5::lock();
    const hdf5::Handle access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_cache(*access, 0, 1, 0, 0);
    H5Pset_sieve_buf_size(*access, 0);  // HDF5 2 crashes after it has failed to empty that buffer on closing.
    H5Pset_file_locking(*access, false, true);
    file_ = hdf5::Handle(check(H5Fcreate(output_.temporary_path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, *access)));
    const hdf5::Handle links(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(*links, 1);
    const hdf5::Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(*creation, false);
    if (!chunk_.empty())
      H5Pset_chunk(*creation, static_cast<int>(chunk_.size()),
                   std::vector<hsize_t>(chunk_.begin(), chunk_.end()).data());
    if (plan.gzip_level > 0) {
      H5Pset_shuffle(*creation);
      H5Pset_deflate(*creation, plan.gzip_level);
    }
    dataset_ = hdf5::Handle(check(
        H5Dcreate2(*file_, target.name.c_str(), native_type(), *space_of(plan.shape), *links, *creation, H5P_DEFAULT)));
    for (const auto& [name, text] : plan.notes.attributes.texts) {
      const hdf5::Handle type(H5Tcopy(H5T_C_S1));
      H5Tset_size(*type, H5T_VARIABLE);
      H5Tset_cset(*type, H5T_CSET_UTF8);
      const char* const letters = text.c_str();
      check(H5Awrite(*hdf5::Handle(H5Acreate2(*dataset_, name.c_str(), *type, *space_of({}), H5P_DEFAULT, H5P_DEFAULT)),
                     *type, static_cast<const void*>(&letters)));
    }
  }

  void write(const Box& box, ConstBytes values) override {
    const auto [starts, counts] = Hyperslab<hsize_t>(box);
    {
      const auto held = hdf5::lock();
      const hdf5::Handle in_file(H5Dget_space(*dataset_));
      if (!box.empty()) H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, starts.data(), nullptr, counts.data(), nullptr);
      check(H5Dwrite(*dataset_, native_type(), *space_of(shape_of(box)), *in_file, H5P_DEFAULT, values.data()));
    }
    output_.file().count_cached_write(values.size());
  }

  void commit() override {
    const auto held = hdf5::lock();
    check(H5Dclose(dataset_.release()));  // A failed write may show only now.
    check(H5Fclose(file_.release()));
    output_.commit();
  }

 private:
  hid_t check(hid_t result) const {
    if (result < 0) fail(hdf5::last_error());
    return result;
  }

  static hdf5::Handle space_of(const Shape& shape) {
    return hdf5::Handle(H5Screate_simple(static_cast<int>(shape.size()),
                                         std::vector<hsize_t>(shape.begin(), shape.end()).data(), nullptr));
  }

  hid_t native_type() const {
    if (is_floating(type_)) return type_ == ElementType::f64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
    return std::array{
        H5T_NATIVE_UINT8,  H5T_NATIVE_INT8,  H5T_NATIVE_UINT16, H5T_NATIVE_INT16,
        H5T_NATIVE_UINT32, H5T_NATIVE_INT32, H5T_NATIVE_UINT64, H5T_NATIVE_INT64}[static_cast<size_t>(type_)];
  }

  hdf5::Handle file_;
  hdf5::Handle dataset_;
};

class NetcdfArrayWriter final : public LibraryWriter {
 public:
  NetcdfArrayWriter(const std::string& path, const ArrayPlan& plan, Traffic& traffic)
      : LibraryWriter(path, plan, traffic) {
    check(file_.create(output_.temporary_path()));
  }

  void define(const std::string& name, const ArrayPlan& plan) {
    const auto held = hdf5::lock();
    std::vector<int> dimensions(plan.shape.size());
    for (size_t index = 0; index < dimensions.size(); ++index) {
      const AxisLabel axis = plan.notes.axes.empty() ? AxisLabel() : plan.notes.axes[index];
      const bool is_usable =
          !axis.name.empty() && nc_inq_dimid(file_.id(), axis.name.c_str(), &dimensions[index]) != NC_NOERR;
      const std::string dimension = is_usable ? axis.name : fmt::format("dim_{}", index);
      check(nc_def_dim(file_.id(), dimension.c_str(), plan.shape[index], &dimensions[index]));
      if (axis.values.empty() || dimension == name) continue;
      check(nc_put_var_double(file_.id(), define_variable(dimension, NC_DOUBLE, {dimensions[index]}, axis.attributes),
                              axis.values.data()));
    }
    constexpr std::array kTypes{NC_UBYTE,  NC_BYTE,  NC_USHORT, NC_SHORT, NC_UINT,  NC_INT,
                                NC_UINT64, NC_INT64, NC_NAT,    NC_NAT,   NC_FLOAT, NC_DOUBLE};
    const int type = kTypes[static_cast<size_t>(type_)];
    variable_ = define_variable(name, type, dimensions, plan.notes.attributes);
    check(nc_def_var_fill(file_.id(), variable_, NC_NOFILL, nullptr));
    if (const double missing = NAN; is_floating(type_))
      check(nc_put_att_double(file_.id(), variable_, "_FillValue", type, 1, &missing));
    if (chunk_.empty()) return;
    check(nc_def_var_chunking(file_.id(), variable_, NC_CHUNKED,
                              std::vector<size_t>(chunk_.begin(), chunk_.end()).data()));
    if (plan.gzip_level > 0) check(nc_def_var_deflate(file_.id(), variable_, 1, 1, plan.gzip_level));
    check(nc_sync(file_.id()));
    check(nc_set_var_chunk_cache(file_.id(), variable_, 1, 1, 1));
  }

  void write(const Box& box, ConstBytes values) override {
    const auto [starts, counts] = Hyperslab<size_t>(box);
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

  int define_variable(const std::string& name, int type, const std::vector<int>& dimensions,
                      const Attributes& attributes) {
    int variable = 0;
    check(
        nc_def_var(file_.id(), name.c_str(), type, static_cast<int>(dimensions.size()), dimensions.data(), &variable));
    for (const auto& [key, text] : attributes.texts) {
      if (!key.starts_with('_')) check(nc_put_att_text(file_.id(), variable, key.c_str(), text.size(), text.data()));
    }
    return variable;
  }

  NetcdfOutput file_;
  int variable_ = -1;
};

}  // namespace

std::unique_ptr<ArrayWriter> create_hdf5(const ArrayTarget& target, const ArrayPlan& plan, Traffic& traffic) {
  return std::make_unique<Hdf5Writer>(target, plan, traffic);
}

std::unique_ptr<ArrayWriter> create_netcdf(const ArrayTarget& target, const ArrayPlan& plan, Traffic& traffic) {
  auto writer = std::make_unique<NetcdfArrayWriter>(target.path, plan, traffic);
  writer->define(target.name, plan);
  return writer;
}

}  // namespace spillway

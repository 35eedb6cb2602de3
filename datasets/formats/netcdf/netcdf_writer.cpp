#include "datasets/formats/netcdf/netcdf_writer.h"

#include <fmt/format.h>
#include <netcdf.h>

#include <cerrno>

#include "datasets/formats/hdf5/hdf5_library.h"
#include "engine/core/error.h"

namespace spillway::formats {

Shape FrameLayout::shape_of(size_t field) const {
  Shape shape{1};
  for (size_t axis = fields[field].first_axis; axis < coordinates.size(); ++axis)
    shape.push_back(std::ssize(coordinates[axis].values));
  return shape;
}

Shape FrameLayout::chunk_of(size_t field) const {
  Shape lengths{1};
  for (size_t axis = fields[field].first_axis; axis < coordinates.size(); ++axis) lengths.push_back(chunk[axis]);
  return lengths;
}

NetcdfWriter::NetcdfWriter(const std::filesystem::path& path, const FrameLayout& layout, sys::Traffic& traffic)
    : output_(path, traffic) {
  const auto held = hdf5::lock();
  check(file_.create(output_.temporary_path()));
  define_all(layout);
}

void NetcdfWriter::check(int status) const {
  if (status == NC_NOERR) return;
  const bool out_of_room = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw Error(
      fmt::format("cannot write {}: {}; free some space, write fewer ``variables`` or frames, or choose another place",
                  output_.label(), out_of_room ? system_message(errno) : nc_strerror(status)));
}

void NetcdfWriter::put_text(int variable, const std::string& name, const std::string& text) {
  if (!text.empty()) check(nc_put_att_text(file_.id(), variable, name.c_str(), text.size(), text.data()));
}

int NetcdfWriter::define(const Quantity& quantity, int type, const std::vector<int>& dimensions) {
  int variable = 0;
  check(nc_def_var(file_.id(), quantity.name.c_str(), type, static_cast<int>(dimensions.size()), dimensions.data(),
                   &variable));
  put_text(variable, "units", quantity.units);
  put_text(variable, "long_name", quantity.long_name);
  put_text(variable, "standard_name", quantity.standard_name);
  return variable;
}

void NetcdfWriter::define_all(const FrameLayout& layout) {
  int earlier_mode = 0;
  check(nc_set_fill(file_.id(), NC_NOFILL, &earlier_mode));
  put_text(NC_GLOBAL, "Conventions", "CF-1.8");
  labels::Attributes attributes = layout.attributes;
  std::erase_if(attributes.texts, [](const auto& entry) { return entry.second.empty(); });
  check(put_attributes(file_.id(), NC_GLOBAL, attributes));
  check(
      nc_put_att_int(file_.id(), NC_GLOBAL, labels::kFormatVersionAttribute, NC_INT, 1, &labels::kFrameFormatVersion));

  std::vector<int> dimensions(1);
  check(nc_def_dim(file_.id(), "time", NC_UNLIMITED, dimensions.data()));
  time_id_ = define({timed_names_.emplace_back("time"), layout.time_units, "time", "time"}, NC_DOUBLE, dimensions);
  put_text(time_id_, "calendar", "proleptic_gregorian");
  put_text(time_id_, "axis", "T");
  for (const auto& [quantity, axis, values] : layout.coordinates) {
    check(nc_def_dim(file_.id(), quantity.name.c_str(), values.size(), &dimensions.emplace_back()));
    const int variable = define(quantity, NC_DOUBLE, {dimensions.back()});
    put_text(variable, "axis", {axis});
    put_text(variable, "positive", axis == 'Z' ? "up" : "");
    check(nc_put_var_double(file_.id(), variable, values.data()));
  }

  for (const auto& [quantity, values] : layout.profiles)
    check(nc_put_var_double(file_.id(), define(quantity, NC_DOUBLE, {dimensions[1]}), values.data()));

  for (size_t number = 0; number < layout.fields.size(); ++number) {
    constexpr size_t kSingleValuesInChunk = 512;
    const Quantity& field = layout.fields[number].quantity;
    const Shape lengths = layout.chunk_of(number);
    std::vector<size_t> chunk(lengths.begin(), lengths.end());
    if (chunk.size() == 1) chunk[0] = kSingleValuesInChunk;
    std::vector<int> own(dimensions.end() - std::ssize(chunk), dimensions.end());
    own[0] = dimensions[0];
    const int variable = define(field, layout.type == ElementType::f64 ? NC_DOUBLE : NC_FLOAT, own);
    check(nc_def_var_chunking(file_.id(), variable, NC_CHUNKED, chunk.data()));
    check(nc_def_var_fill(file_.id(), variable, NC_NOFILL, nullptr));
    field_ids_.push_back(variable);
    timed_names_.push_back(field.name);
  }
  check(nc_sync(file_.id()));
  for (const int variable : field_ids_) check(nc_set_var_chunk_cache(file_.id(), variable, 1, 1, 1));
}

void NetcdfWriter::write_time(int64_t frame, double time) {
  const auto held = hdf5::lock();
  const size_t index = frame;
  check(nc_put_var1_double(file_.id(), time_id_, &index, &time));
  frames_begun_ = std::max(frames_begun_, frame + 1);
}

void NetcdfWriter::write(size_t field, const Box& box, ConstBytes values) {
  const auto [starts, counts] = hdf5::Hyperslab<size_t>(box);
  {
    const auto held = hdf5::lock();
    check(nc_put_vara(file_.id(), field_ids_[field], starts.data(), counts.data(), values.data()));
  }
  frames_begun_ = std::max(frames_begun_, box[0].end());
  output_.file().count_cached_write(values.size());
}

/// NetCDF cannot shorten a dimension, but takes its length from the data sets, which HDF5 can shorten.
void NetcdfWriter::cut_to(int64_t frames) {
  const hdf5::Handle file(H5Fopen(output_.temporary_path().c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
  for (const std::string& name : timed_names_) {
    const hdf5::Handle dataset(H5Dopen2(*file, name.c_str(), H5P_DEFAULT));
    std::array<hsize_t, H5S_MAX_RANK> shape{};
    H5Sget_simple_extent_dims(*hdf5::Handle(H5Dget_space(*dataset)), shape.data(), nullptr);
    shape[0] = frames;
    if (H5Dset_extent(*dataset, shape.data()) < 0) check(NC_EHDFERR);
  }
  if (H5Fflush(*file, H5F_SCOPE_GLOBAL) < 0) check(NC_EHDFERR);
}

void NetcdfWriter::commit(int64_t frames, const std::filesystem::path& path, bool may_replace) {
  const auto held = hdf5::lock();
  check(file_.close());
  if (frames < frames_begun_) cut_to(frames);
  output_.commit_as(path, may_replace);
}

}  // namespace spillway::formats

#include "datasets/formats/netcdf/netcdf_frame_reader.h"

#include <netcdf.h>

#include "datasets/formats/hdf5/hdf5_cache.h"
#include "engine/core/refusal.h"

namespace spillway::formats {

NetcdfFrameReader::NetcdfFrameReader(const std::filesystem::path& path, const FrameLayout& layout,
                                     sys::Traffic& traffic)
    : layout_(layout), file_(sys::File::open_input(path, traffic)) {
  const auto held = hdf5::lock();
  hdf5::open_through_netcdf([&] { check(nc_open(std::filesystem::absolute(path).c_str(), NC_NOWRITE, &id_)); });
  for (const FrameLayout::Field& field : layout.fields) {
    if (int variable = 0; nc_inq_varid(id_, field.quantity.name.c_str(), &variable) == NC_NOERR)
      nc_set_var_chunk_cache(id_, variable, 1, 1, 1);
  }
}

NetcdfFrameReader::~NetcdfFrameReader() {
  const auto held = hdf5::lock();
  nc_close(id_);
}

void NetcdfFrameReader::check(int status) const {
  if (status != NC_NOERR)
    refuse("{} cannot be read ({}); check the disk, or restore it from a copy", file_->label(), nc_strerror(status));
}

int NetcdfFrameReader::find(const std::string& name, int rank) const {
  int variable = 0;
  int axes = 0;
  check(nc_inq_varid(id_, name.c_str(), &variable));
  check(nc_inq_varndims(id_, variable, &axes));
  check(axes == rank ? NC_NOERR : NC_EBADDIM);
  return variable;
}

bool NetcdfFrameReader::has_other_arrays() const {
  const auto held = hdf5::lock();
  int variables = 0;
  int groups = 0;
  check(nc_inq_nvars(id_, &variables));
  check(nc_inq_grps(id_, &groups, nullptr));
  return groups > 0 ||
         std::cmp_greater(variables, 1 + layout_.coordinates.size() + layout_.profiles.size() + layout_.fields.size());
}

double NetcdfFrameReader::time(int64_t frame) const {
  const auto held = hdf5::lock();
  const size_t index = frame;
  double value = 0;
  check(nc_get_var1_double(id_, find("time", 1), &index, &value));
  return value;
}

void NetcdfFrameReader::read(size_t field, const Box& box, Bytes values) const {
  const auto held = hdf5::lock();
  const int variable = find(layout_.fields[field].quantity.name, static_cast<int>(box.size()));
  const auto [starts, counts] = hdf5::Hyperslab<size_t>(box);
  check(layout_.type == ElementType::f64
            ? nc_get_vara_double(id_, variable, starts.data(), counts.data(), reinterpret_cast<double*>(values.data()))
            : nc_get_vara_float(id_, variable, starts.data(), counts.data(), reinterpret_cast<float*>(values.data())));
  file_->count_cached_read(values.size());
}

}  // namespace spillway::formats

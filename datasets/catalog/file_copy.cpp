#include "datasets/catalog/file_copy.h"

#include <netcdf.h>

#include "datasets/catalog/open_array.h"
#include "datasets/formats/grib/grib_file.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_inventory.h"
#include "datasets/formats/hdf5/hdf5_output.h"
#include "datasets/formats/netcdf/netcdf_copy.h"
#include "datasets/formats/netcdf/netcdf_output.h"
#include "datasets/formats/zarr/zarr_store.h"

namespace spillway::catalog {
namespace {

enum class LibraryFile : uint8_t { none, netcdf3, netcdf4, hdf5 };

LibraryFile library_file_at(const std::string& path, sys::Traffic& traffic) {
  if (sys::is_folder(path)) return LibraryFile::none;
  const std::shared_ptr<sys::File> file = sys::File::open_input(path, traffic);
  if (formats::is_classic_netcdf(io::file_bytes(file)->read_start(4))) return LibraryFile::netcdf3;
  if (!formats::looks_like_hdf5(*file)) return LibraryFile::none;
  return formats::follows_netcdf(path) ? LibraryFile::netcdf4 : LibraryFile::hdf5;
}

/// The library moves the values if the header outgrows its room.
void change_classic_attributes(const sys::OutputFile& output, const labels::Attributes& changed) {
  constexpr size_t kBytesMovedAtOnce = kMiB;
  size_t buffer_bytes = kBytesMovedAtOnce;
  int id = -1;
  int status = nc__open(output.temporary_path().c_str(), NC_WRITE, &buffer_bytes, &id);
  if (status == NC_NOERR) {
    status = nc_redef(id);
    if (status == NC_NOERR) status = formats::put_attributes(id, NC_GLOBAL, changed);
    if (const int closing = nc_close(id); status == NC_NOERR) status = closing;
  }
  if (status != NC_NOERR) formats::hdf5::fail_to_write(output.label(), nc_strerror(status));
}

}  // namespace

bool is_library_file(const std::string& path, sys::Traffic& traffic) {
  return library_file_at(path, traffic) != LibraryFile::none;
}

formats::Inventory take_inventory(const std::string& path, memory::Host& host) {
  const LibraryFile kind = library_file_at(path, host.traffic);
  if (formats::is_zarr(path)) return formats::inventory_by_names(formats::open_zarr_variables(path, host.traffic));
  if (kind == LibraryFile::none && format_name(path, host) != formats::kGribFormat) return {};
  if (kind == LibraryFile::none)
    return formats::inventory_by_names(
        formats::open_grib_variables(sys::File::open_input(path, host.traffic), path, host));
  const auto held = formats::hdf5::lock();
  if (kind == LibraryFile::hdf5) return formats::hdf5::take_inventory(path, host.traffic);
  return formats::NetcdfCopy(path, host).inventory();
}

bool can_copy_bytes(const std::string& path, const ArrayTarget& target, sys::Traffic& traffic) {
  const LibraryFile kind = library_file_at(path, traffic);
  return kind != LibraryFile::none && target.format->define &&
         (kind == LibraryFile::hdf5) == (target.format->name == "HDF5") && formats::files_behind(path, "").empty();
}

void copy_file(const std::string& path, const ArrayTarget& target, const labels::Attributes& changed,
               memory::Host& host) {
  const LibraryFile kind = library_file_at(path, host.traffic);
  sys::OutputFile output(target.path, host.traffic);
  formats::hdf5::copy_bytes(path, output, host);
  const auto held = formats::hdf5::lock();
  errno = 0;
  if (kind == LibraryFile::netcdf3) {
    change_classic_attributes(output, changed);
  } else {
    formats::hdf5::Output file(output, formats::hdf5::Output::Mode::change);
    file.put_attributes(file.id(), changed, kind == LibraryFile::netcdf4);
    file.close();
  }
  output.commit();
}

}  // namespace spillway::catalog

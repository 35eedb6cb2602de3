#include "datasets/formats/hdf5/library_writer.h"

#include <cerrno>

#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/io/byte_source.h"
#include "engine/core/refusal.h"

namespace spillway::formats {

LibraryWriter::LibraryWriter(const std::string& path, const ArrayPlan& plan, sys::Traffic& traffic)
    : output_(path, traffic), chunk_(plan.notes.chunk), type_(plan.type) {
  errno = 0;
}

void LibraryWriter::fail(const std::string& reason) const {
  const bool out_of_room = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw Error(fmt::format("cannot write {}: {}; free some space, or choose another name", output_.label(),
                          out_of_room ? system_message(errno) : reason));
}

std::optional<std::string> library_format_of(const std::string& path, sys::Traffic& traffic) {
  if (!sys::is_there(path)) return std::nullopt;
  const std::shared_ptr<sys::File> file = sys::File::open_input(path, traffic);
  if (is_classic_netcdf(io::file_bytes(file)->read_start(4))) return "NetCDF";
  if (!looks_like_hdf5(*file)) return std::nullopt;
  const auto held = hdf5::lock();
  try {
    return H5Aexists(*hdf5::open_file(path), "_NCProperties") > 0 ? "NetCDF" : "";
  } catch (const InputError& error) {
    refuse("{}, or remove it, since its other arrays cannot be kept", error.message());
  }
}

}  // namespace spillway::formats

#include "datasets/formats/netcdf/netcdf_arrays.h"

#include "datasets/formats/netcdf/netcdf_file.h"

namespace spillway::formats {

std::unique_ptr<labels::ArrayFile> open_netcdf(const std::shared_ptr<sys::File>& file, const std::string& label,
                                               memory::Host& host, io::Wholes wholes) {
  return labels::labelled_arrays(std::make_shared<NetcdfFile>(file, label), label, host, wholes);
}

}  // namespace spillway::formats

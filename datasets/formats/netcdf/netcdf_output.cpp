#include "datasets/formats/netcdf/netcdf_output.h"

#include <netcdf.h>

#include <vector>

#include "datasets/formats/hdf5/hdf5_cache.h"
#include "datasets/formats/hdf5/hdf5_output.h"

namespace spillway::formats {
namespace {

std::string allowed_name(std::string name) {
  if (name.size() >= NC_MAX_NAME) name.resize(NC_MAX_NAME - 1);
  const std::string given = name;
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter == '/' || std::iscntrl(letter) != 0; }, '_');
  if (const auto first = static_cast<unsigned char>(name[0]); first < 0x80 && std::isalnum(first) == 0 && first != '_')
    name.insert(0, "_");
  return name == given || name.ends_with(' ') ? name + '_' : name;
}

}  // namespace

int netcdf_type_of(ElementType type) {
  constexpr std::array kTypes{NC_UBYTE,  NC_BYTE,  NC_USHORT, NC_SHORT, NC_UINT,  NC_INT,
                              NC_UINT64, NC_INT64, NC_NAT,    NC_NAT,   NC_FLOAT, NC_DOUBLE};
  return kTypes[static_cast<size_t>(type)];
}

int put_attributes(int group, int variable, const labels::Attributes& attributes) {
  int status = NC_NOERR;
  const auto put = [&](const std::string& name, int type, size_t count, const void* values) {
    if (status != NC_NOERR) return;
    status = nc_put_att(group, variable, name.c_str(), type, count, values);
    if (status == NC_EBADNAME || status == NC_ENAMEINUSE || status == NC_EMAXNAME)
      status = nc_put_att(group, variable, allowed_name(name).c_str(), type, count, values);
  };
  for (const auto& [name, text] : attributes.texts) put(name, NC_CHAR, text.size(), text.data());
  for (const auto& [name, texts] : attributes.lists)
    put(name, NC_STRING, texts.size(), static_cast<const void*>(collect(texts, &std::string::c_str).data()));
  for (auto [name, numbers] : attributes.numbers) {
    const std::vector<std::byte> stored = hdf5::stored_numbers(numbers);
    put(name, netcdf_type_of(numbers.type), numbers.values.size(), stored.data());
  }
  return status;
}

int NetcdfOutput::create(const std::filesystem::path& path) {
  const auto held = hdf5::lock();
  int status = NC_NOERR;
  const hid_t file =
      hdf5::open_through_netcdf([&] { status = nc_create(path.c_str(), NC_NETCDF4 | NC_CLOBBER, &id_); });
  if (status != NC_NOERR) {
    id_ = -1;
    return status;
  }
  if (file >= 0 && H5Iinc_ref(file) > 0) hdf5_file_ = file;
  return NC_NOERR;
}

int NetcdfOutput::close() {
  if (id_ < 0) return NC_NOERR;
  const auto held = hdf5::lock();
  const int status = nc_close(std::exchange(id_, -1));
  const bool has_failed = hdf5_file_ >= 0 && H5Fclose(std::exchange(hdf5_file_, -1)) < 0;
  return status == NC_NOERR && has_failed ? NC_EHDFERR : status;
}

}  // namespace spillway::formats

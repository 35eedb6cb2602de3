#include "datasets/formats/netcdf/netcdf_copy.h"

#include <netcdf.h>
#include <netcdf_filter.h>

#include <array>
#include <utility>

#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/formats/netcdf/netcdf_file.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

using NetcdfName = std::array<char, NC_MAX_NAME + 1>;

/// What a call such as `nc_inq_grps` lists. It is empty where the format has no such things.
template <class Inquiry>
std::vector<int> inquire_ids(Inquiry inquire) {
  int count = 0;
  if (inquire(&count, nullptr) != NC_NOERR) return {};
  std::vector<int> ids(count);
  inquire(&count, ids.data());
  return ids;
}

std::vector<int> own_dimensions(int group) {
  return inquire_ids([&](int* count, int* ids) { return nc_inq_dimids(group, count, ids, 0); });
}

/// As many whole chunks as have about `most_elements`, and at least one.
Shape cell_of_chunks(const Shape& shape, Shape cell, int64_t most_elements) {
  for (size_t axis = cell.size(); axis-- > 0;) {
    const int64_t needed = std::max<int64_t>(1, ceil_div(shape[axis], cell[axis]));
    cell[axis] *= std::clamp<int64_t>(most_elements / element_count(cell), 1, needed);
  }
  return cell;
}

}  // namespace

NetcdfCopy::NetcdfCopy(const std::string& path, memory::Host& host)
    : host_(host), file_(sys::File::open_input(path, host.traffic)) {
  // HDF5 crashes on a variable of strings once the first to open its file has closed it, so the longer lived is first.
  inventory_.file = std::make_shared<NetcdfFile>(path, host);
  check_read(nc_open(std::filesystem::canonical(path).c_str(), NC_NOWRITE, &id_));
  try {
    list_group(id_, "");
    for (const Variable& variable : variables_)
      inventory_.variables[variable.path] = collect(variable.dimensions, [&](int id) { return dimension_paths_[id]; });
  } catch (...) {
    nc_close(id_);
    throw;
  }
}

NetcdfCopy::~NetcdfCopy() { nc_close(id_); }

void NetcdfCopy::check_read(int status) const {
  if (status == NC_NOERR) return;
  refuse("the other arrays of {} cannot be read ({}); remove it, or choose another name", file_->label(),
         nc_strerror(status));
}

void NetcdfCopy::list_group(int group, const std::string& prefix) {
  NetcdfName name{};
  const std::vector<int> unlimited = inquire_ids(std::bind_front(nc_inq_unlimdims, group));
  for (const int dimension : own_dimensions(group)) {
    size_t length = 0;
    check_read(nc_inq_dim(group, dimension, name.data(), &length));
    dimension_paths_[dimension] = prefix + name.data();
    inventory_.dimensions[prefix + name.data()] = {static_cast<int64_t>(length), contains(unlimited, dimension)};
  }
  for (const int id : inquire_ids(std::bind_front(nc_inq_varids, group))) {
    std::array<int, NC_MAX_VAR_DIMS> dimensions{};
    int type = NC_NAT;
    int rank = 0;
    check_read(nc_inq_var(group, id, name.data(), &type, &rank, dimensions.data(), nullptr));
    variables_.push_back(
        {group, id, prefix + name.data(), name.data(), type, {dimensions.begin(), dimensions.begin() + rank}});
  }
  for (const int child : inquire_ids(std::bind_front(nc_inq_grps, group))) {
    check_read(nc_inq_grpname(child, name.data()));
    inventory_.groups.insert(prefix + name.data() + "/");
    list_group(child, prefix + name.data() + "/");
  }
}

/// NetCDF passes over the data sets that it does not understand, and would copy a virtual one as plain values.
void NetcdfCopy::require_all_listed() const {
  if (!looks_like_hdf5(*file_)) return;
  const std::unique_ptr<Hdf5Arrays> arrays = open_hdf5(file_);
  for (const std::string& name : arrays->names()) {
    const bool is_listed = inventory_.has(name) || labels::base_name(name).starts_with("_nc4_non_coord_");
    if (is_listed && !arrays->is_virtual(name)) continue;
    refuse("{} holds '{}', which NetCDF cannot copy and so would be lost; choose another file", file_->label(), name);
  }
}

void NetcdfCopy::copy_to(int to, const FileChanges& changes, sys::File& written, std::function<void(int)> check_write) {
  require_all_listed();
  check_write_ = std::move(check_write);
  define_group(id_, to, changes.removed_dimensions);
  for (const auto& [from, copy] : groups_) copy_attributes(from, NC_GLOBAL, copy, NC_GLOBAL);
  for (const Variable& variable : variables_) {
    if (!changes.removed_variables.contains(variable.path)) copy_variable(variable, written);
  }
}

void NetcdfCopy::define_group(int from, int to, const std::set<std::string>& left_out) {
  groups_[from] = to;
  for (const int type : inquire_ids(std::bind_front(nc_inq_typeids, from))) define_type(from, type, to);
  for (const int id : own_dimensions(from)) {
    const std::string& path = dimension_paths_.at(id);
    if (left_out.contains(path)) continue;
    const Dimension dimension = inventory_.dimensions.at(path);
    check_write_(nc_def_dim(to, labels::base_name(path).c_str(),
                            dimension.is_unlimited ? NC_UNLIMITED : dimension.length, &dimensions_[id]));
  }
  NetcdfName name{};
  for (const int child : inquire_ids(std::bind_front(nc_inq_grps, from))) {
    int copy = 0;
    check_read(nc_inq_grpname(child, name.data()));
    check_write_(nc_def_grp(to, name.data(), &copy));
    define_group(child, copy, left_out);
  }
}

void NetcdfCopy::define_type(int from, int type, int to) {
  NetcdfName name{};
  size_t bytes = 0;
  size_t members = 0;
  int base = NC_NAT;
  int kind = 0;
  int& copy = types_[type];
  check_read(nc_inq_user_type(from, type, name.data(), &bytes, &base, &members, &kind));
  if (kind == NC_OPAQUE) return check_write_(nc_def_opaque(to, bytes, name.data(), &copy));
  if (kind == NC_VLEN) return check_write_(nc_def_vlen(to, name.data(), new_type(base), &copy));
  check_write_(kind == NC_ENUM ? nc_def_enum(to, base, name.data(), &copy)
                               : nc_def_compound(to, bytes, name.data(), &copy));
  for (int member = 0; std::cmp_less(member, members); ++member) {
    if (uint64_t value = 0; kind == NC_ENUM) {
      check_read(nc_inq_enum_member(from, type, member, name.data(), &value));
      check_write_(nc_insert_enum(to, copy, name.data(), &value));
      continue;
    }
    std::array<int, NC_MAX_VAR_DIMS> lengths{};
    size_t offset = 0;
    int rank = 0;
    check_read(nc_inq_compound_field(from, type, member, name.data(), &offset, &base, &rank, lengths.data()));
    check_write_(nc_insert_array_compound(to, copy, name.data(), offset, new_type(base), rank, lengths.data()));
  }
}

void NetcdfCopy::copy_attributes(int from, int variable, int to, int copy) const {
  int count = 0;
  check_read(nc_inq_varnatts(from, variable, &count));
  for (int index = 0; index < count; ++index) {
    NetcdfName name{};
    check_read(nc_inq_attname(from, variable, index, name.data()));
    check_write_(nc_copy_att(from, variable, name.data(), to, copy));
  }
}

/// Returns the shape of a chunk, which is one element where there are none.
Shape NetcdfCopy::copy_storage(const Variable& variable, int to, int copy) const {
  const int from = variable.group;
  std::vector<size_t> chunk(variable.dimensions.size(), 1);
  int storage = NC_CONTIGUOUS;
  if (nc_inq_var_chunking(from, variable.id, &storage, chunk.data()) != NC_NOERR || storage != NC_CHUNKED) {
    Shape ones(chunk.size(), 1);
    return ones;
  }
  check_read(nc_set_var_chunk_cache(from, variable.id, 1, 1, 1));
  check_write_(nc_def_var_chunking(to, copy, NC_CHUNKED, chunk.data()));
  int has_checksum = 0;
  int shuffles = 0;
  int deflates = 0;
  int level = 0;
  size_t filters = 0;
  check_read(nc_inq_var_fletcher32(from, variable.id, &has_checksum));
  check_read(nc_inq_var_deflate(from, variable.id, &shuffles, &deflates, &level));
  check_read(nc_inq_var_filter_ids(from, variable.id, &filters, nullptr));
  if (has_checksum) check_write_(nc_def_var_fletcher32(to, copy, NC_FLETCHER32));
  // Other kinds of compression need plugins that may only be able to read, so gzip takes their place.
  constexpr int kUsualLevel = 4;
  const bool is_otherwise_compressed = !deflates && std::cmp_greater(filters, has_checksum + shuffles);
  if (shuffles || deflates || is_otherwise_compressed) {
    check_write_(nc_def_var_deflate(to, copy, shuffles, deflates || is_otherwise_compressed,
                                    is_otherwise_compressed ? kUsualLevel : level));
  }
  return {chunk.begin(), chunk.end()};
}

void NetcdfCopy::copy_variable(const Variable& variable, sys::File& written) {
  const int to = groups_.at(variable.group);
  Shape shape;
  std::vector<int> dimensions;
  for (const int dimension : variable.dimensions) {
    size_t length = 0;
    check_read(nc_inq_dimlen(variable.group, dimension, &length));
    shape.push_back(static_cast<int64_t>(length));
    dimensions.push_back(dimensions_.at(dimension));
  }
  int copy = 0;
  check_write_(nc_def_var(to, variable.name.c_str(), new_type(variable.type), static_cast<int>(dimensions.size()),
                          dimensions.data(), &copy));
  const Shape chunk = copy_storage(variable, to, copy);
  if (int no_fill = 0; nc_inq_var_fill(variable.group, variable.id, &no_fill, nullptr) == NC_NOERR && no_fill)
    nc_def_var_fill(to, copy, NC_NOFILL, nullptr);
  copy_attributes(variable.group, variable.id, to, copy);
  check_write_(nc_sync(to));
  check_write_(nc_set_var_chunk_cache(to, copy, 1, 1, 1));

  size_t element_bytes = 0;
  int kind = variable.type;
  check_read(nc_inq_type(variable.group, variable.type, nullptr, &element_bytes));
  if (kind > NC_STRING) nc_inq_user_type(variable.group, variable.type, nullptr, nullptr, nullptr, nullptr, &kind);
  // The library takes a few kilobytes for each chunk of a transfer.
  constexpr int64_t kMostChunks = 1024;
  const auto fitting = static_cast<int64_t>(std::min(host_.ram.available() / 4, kMiB) / element_bytes);
  const Shape cell = cell_of_chunks(
      shape, chunk, element_count(chunk) > 1 ? std::min(fitting, kMostChunks * element_count(chunk)) : fitting);
  const memory::Reservation filtering(host_.ram, 3 * element_count(chunk) * element_bytes, "copying the other arrays");
  const memory::HostBuffer buffer(host_.ram, element_count(cell) * element_bytes, "copying the other arrays");
  void* const values = buffer.bytes().data();
  for_each_cell(whole_box(shape), cell, [&](const Box& box) {
    host_.stop.throw_if_requested();
    const auto [starts, counts] = hdf5::Hyperslab<size_t>(box);
    const size_t count = volume_of(box);
    check_read(nc_get_vara(variable.group, variable.id, starts.data(), counts.data(), values));
    const int status = nc_put_vara(to, copy, starts.data(), counts.data(), values);
    if (kind == NC_STRING) nc_free_string(count, static_cast<char**>(values));
    if (kind == NC_VLEN) nc_free_vlens(count, static_cast<nc_vlen_t*>(values));
    check_write_(status);
    file_->count_cached_read(count * element_bytes);
    written.count_cached_write(count * element_bytes);
  });
}

}  // namespace spillway::formats

#include "datasets/formats/netcdf/netcdf_file.h"

#include <netcdf.h>

#include <cmath>

#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/io/byte_source.h"
#include "datasets/io/lookalikes.h"
#include "engine/core/lists.h"
#include "engine/core/units.h"

namespace spillway::formats {
namespace {

struct StoredType {
  nc_type code;
  ElementType type;
  double default_fill;  // Bytes have none.
};

const StoredType* find_stored_type(nc_type code) {
  static constexpr std::array<StoredType, 10> kTypes{{
      {NC_UBYTE, ElementType::u8, NAN},
      {NC_BYTE, ElementType::i8, NAN},
      {NC_USHORT, ElementType::u16, NC_FILL_USHORT},
      {NC_SHORT, ElementType::i16, NC_FILL_SHORT},
      {NC_UINT, ElementType::u32, NC_FILL_UINT},
      {NC_INT, ElementType::i32, NC_FILL_INT},
      {NC_UINT64, ElementType::u64, static_cast<double>(NC_FILL_UINT64)},
      {NC_INT64, ElementType::i64, static_cast<double>(NC_FILL_INT64)},
      {NC_FLOAT, ElementType::f32, NC_FILL_FLOAT},
      {NC_DOUBLE, ElementType::f64, NC_FILL_DOUBLE},
  }};
  const auto* const found = std::ranges::find_if(kTypes, [&](const StoredType& type) { return type.code == code; });
  return found == kTypes.end() ? nullptr : found;
}

}  // namespace

void unpack(const NetcdfVariable& variable, std::span<double> values) {
  const labels::Attributes& attributes = variable.attributes;
  const bool is_unsigned = attributes.text("_Unsigned") == "true" && !is_floating(variable.type);
  const double wrap = is_unsigned ? std::ldexp(1, 8 * static_cast<int>(size_of(variable.type))) : 0;
  const auto stored = [&](double value) {
    if (variable.type == ElementType::f32) return double{static_cast<float>(value)};
    return value < 0 ? value + wrap : value;
  };
  const double fill = stored(attributes.number("_FillValue").value_or(NAN));
  std::vector<double> markers =
      attributes.numbers.contains("missing_value") ? attributes.numbers.at("missing_value") : std::vector<double>();
  for (double& marker : markers) marker = stored(marker);
  const auto bound = [&](const char* name, size_t index) {
    const double in_range = attributes.number("valid_range", index).value_or(NAN);
    return stored(attributes.number(name).value_or(in_range));
  };
  const double least = bound("valid_min", 0);
  const double greatest = bound("valid_max", 1);
  const double scale = attributes.number("scale_factor").value_or(1);
  const double offset = attributes.number("add_offset").value_or(0);
  for (double& value : values) {
    if (value < 0) value += wrap;
    const bool is_marker = value == fill || contains(markers, value);
    value = is_marker || value < least || value > greatest ? NAN : value * scale + offset;
  }
}

NetcdfFile::NetcdfFile(const std::string& path, memory::Host& host)
    : host_(host), file_(sys::File::open_input(path, host.traffic)) {
  const bool is_classic = file_->size() > 3 && io::file_bytes(file_)->read_text(0, 3) == "CDF";
  if (!is_classic && !looks_like_hdf5(*file_)) io::refuse_format(file_, "NetCDF");
  const auto held = hdf5::lock();
  // The library would take some relative names for URLs.
  check(nc_open(std::filesystem::canonical(path).c_str(), NC_NOWRITE, &id_));
  try {
    if (!is_classic) as_hdf5_ = open_hdf5(file_);
    attributes_ = read_attributes(id_, NC_GLOBAL);
    read_group(id_, "");
    if (is_classic) classic_layouts_ = read_classic_layouts(file_);
    for (size_t index = 0; is_classic && index < variables_.size(); ++index)
      open_classic(variables_[index]);  // Refuses a truncated one.
  } catch (...) {
    as_hdf5_.reset();
    nc_close(id_);
    throw;
  }
}

NetcdfFile::~NetcdfFile() {
  const auto held = hdf5::lock();
  virtual_arrays_.clear();
  as_hdf5_.reset();
  nc_close(id_);
}

void NetcdfFile::check(int status) const {
  if (status != NC_NOERR) io::refuse_damaged(path(), nc_strerror(status));
}

labels::Attributes NetcdfFile::read_attributes(int group, int variable) const {
  labels::Attributes attributes;
  int count = 0;
  check(nc_inq_varnatts(group, variable, &count));
  for (int index = 0; index < count; ++index) {
    std::array<char, NC_MAX_NAME + 1> name{};
    nc_type type = NC_NAT;
    size_t length = 0;
    check(nc_inq_attname(group, variable, index, name.data()));
    check(nc_inq_att(group, variable, name.data(), &type, &length));
    if (type == NC_CHAR) {
      std::vector<char> text(length + 1);
      check(nc_get_att_text(group, variable, name.data(), text.data()));
      attributes.texts[name.data()] = text.data();
    } else if (type == NC_STRING && length == 1) {
      char* text = nullptr;
      check(nc_get_att_string(group, variable, name.data(), &text));
      attributes.texts[name.data()] = text ? text : "";
      nc_free_string(1, &text);
    } else if (find_stored_type(type)) {
      std::vector<double>& numbers = attributes.numbers[name.data()] = std::vector<double>(length);
      check(nc_get_att_double(group, variable, name.data(), numbers.data()));
    }
  }
  return attributes;
}

void NetcdfFile::read_group(int group, const std::string& prefix) {
  int count = 0;
  check(nc_inq_nvars(group, &count));
  for (int id = 0; id < count; ++id) read_variable(group, id, prefix);
  check(nc_inq_grps(group, &count, nullptr));
  std::vector<int> children(count);
  check(nc_inq_grps(group, &count, children.data()));
  for (const int child : children) {
    std::array<char, NC_MAX_NAME + 1> name{};
    check(nc_inq_grpname(child, name.data()));
    read_group(child, prefix + name.data() + "/");
  }
}

void NetcdfFile::read_variable(int group, int id, const std::string& prefix) {
  std::array<char, NC_MAX_NAME + 1> name{};
  std::array<int, NC_MAX_VAR_DIMS> dimensions{};
  nc_type code = NC_NAT;
  int rank = 0;
  check(nc_inq_var(group, id, name.data(), &code, &rank, dimensions.data(), nullptr));
  const StoredType* const stored = find_stored_type(code);
  if (!stored) return;
  NetcdfVariable& variable = variables_.emplace_back(
      NetcdfVariable{group, id, prefix + name.data(), {}, {}, stored->type, read_attributes(group, id)});
  variable.attributes.numbers.try_emplace("_FillValue", 1, stored->default_fill);
  for (int axis = 0; axis < rank; ++axis) {
    size_t length = 0;
    check(nc_inq_dim(group, dimensions[axis], name.data(), &length));
    variable.dimensions.emplace_back(name.data());
    variable.shape.push_back(static_cast<int64_t>(length));
  }
  io::require_possible_shape({path() + ":" + variable.name, variable.shape, variable.type});

  // The library's cache of chunks would be outside the budget.
  std::vector<size_t> chunk(rank);
  int storage = NC_CONTIGUOUS;
  unsigned filter = 0;
  if (nc_inq_var_chunking(group, id, &storage, chunk.data()) != NC_NOERR || storage != NC_CHUNKED) return;
  check(nc_set_var_chunk_cache(group, id, 1, 1, 1));
  if (nc_inq_var_filter(group, id, &filter, nullptr, nullptr) != NC_NOERR || filter == 0) return;
  const size_t to_decode = 2 * element_count(Shape(chunk.begin(), chunk.end())) * size_of(variable.type);
  variable.decoding_bytes = to_decode > 16 * kMiB ? to_decode : 0;
}

std::shared_ptr<labels::StoredArray> NetcdfFile::open_classic(const NetcdfVariable& variable) const {
  return open_raw_array({path() + ":" + variable.name, variable.shape, variable.type}, io::file_bytes(file_),
                        classic_layouts_.at(variable.id));
}

const NetcdfVariable* NetcdfFile::find(const std::string& name) const {
  const auto found = std::ranges::find_if(variables_, [&](const auto& variable) { return variable.name == name; });
  return found == variables_.end() ? nullptr : &*found;
}

labels::StoredArray* NetcdfFile::virtual_array(const NetcdfVariable& variable) const {
  if (!as_hdf5_) return nullptr;
  if (!virtual_arrays_.contains(variable.name)) {
    std::shared_ptr<labels::StoredArray> array =
        as_hdf5_->is_virtual(variable.name) ? as_hdf5_->open(variable.name) : nullptr;
    const bool is_same = array && array->info().shape == variable.shape && array->info().type == variable.type;
    virtual_arrays_[variable.name] = is_same ? std::move(array) : nullptr;
  }
  return virtual_arrays_.at(variable.name).get();
}

void NetcdfFile::read_stored(const NetcdfVariable& variable, const Box& box, void* out) const {
  const auto [starts, counts] = hdf5::Hyperslab<size_t>(box);
  const auto held = hdf5::lock();
  if (labels::StoredArray* array = virtual_array(variable))
    return array->read_box(box, {static_cast<std::byte*>(out), element_count(shape_of(box)) * size_of(variable.type)},
                           {});
  const memory::Reservation decoding(host_.ram, variable.decoding_bytes, "decoding a chunk");
  check(nc_get_vara(variable.group, variable.id, starts.data(), counts.data(), out));
  file_->count_cached_read(element_count(shape_of(box)) * size_of(variable.type));
}

void NetcdfFile::read(const NetcdfVariable& variable, const std::vector<Range>& box, std::span<double> out) const {
  if (out.empty()) return;
  read_stored(variable, box, out.data());  // The library would convert through a copy of its own.
  labels::widen_in_place(std::as_writable_bytes(out), out.size(), variable.type, ElementType::f64);
  unpack(variable, out);
}

std::vector<double> NetcdfFile::read_all(const NetcdfVariable& variable) const {
  std::vector<double> values(element_count(variable.shape));
  read(variable, whole_box(variable.shape), values);
  return values;
}

std::vector<double> NetcdfFile::coordinate(const NetcdfVariable& variable, const std::string& dimension) const {
  if (const NetcdfVariable* own = find(dimension); own && own->dimensions == std::vector{dimension})
    return read_all(*own);
  const auto axis =
      std::find(variable.dimensions.begin(), variable.dimensions.end(), dimension) - variable.dimensions.begin();
  std::vector<double> indices(variable.shape.at(axis));
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void NetcdfFile::require_format_version(int newest) const {
  io::require_known_version(path(), attributes_.number(labels::kFormatVersionAttribute).value_or(0), newest);
}

}  // namespace spillway::formats

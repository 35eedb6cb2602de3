#include "datasets/formats/netcdf/netcdf_file.h"

#include <netcdf.h>

#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/formats/raw_variable.h"
#include "datasets/io/lookalikes.h"
#include "engine/core/lists.h"

namespace spillway::formats {
namespace {

using NameBuffer = std::array<char, NC_MAX_NAME + 1>;

struct StoredType {
  nc_type code;
  ElementType type;
  std::optional<labels::Number> default_fill;  // Bytes have none.
};

const StoredType* find_stored_type(nc_type code) {
  static constexpr std::array<StoredType, 10> kTypes{{
      {NC_UBYTE, ElementType::u8, std::nullopt},
      {NC_BYTE, ElementType::i8, std::nullopt},
      {NC_USHORT, ElementType::u16, NC_FILL_USHORT},
      {NC_SHORT, ElementType::i16, NC_FILL_SHORT},
      {NC_UINT, ElementType::u32, NC_FILL_UINT},
      {NC_INT, ElementType::i32, NC_FILL_INT},
      {NC_UINT64, ElementType::u64, NC_FILL_UINT64},
      {NC_INT64, ElementType::i64, NC_FILL_INT64},
      {NC_FLOAT, ElementType::f32, NC_FILL_FLOAT},
      {NC_DOUBLE, ElementType::f64, NC_FILL_DOUBLE},
  }};
  return find_by(kTypes, code, &StoredType::code);
}

/// Copies the strings that the library has allocated, and frees them.
std::vector<std::string> take_strings(std::vector<char*>& pointers) {
  std::vector<std::string> texts = collect(pointers, [](const char* text) { return std::string(text ? text : ""); });
  nc_free_string(pointers.size(), pointers.data());
  return texts;
}

}  // namespace

/// For the few variables that HDF5 holds in another form, such as those that end before their unlimited dimension.
class NetcdfFile::LibraryArray final : public labels::StoredArray {
 public:
  LibraryArray(io::ArrayInfo info, std::shared_ptr<const NetcdfFile> file, Entry entry)
      : labels::StoredArray(std::move(info)), owner_(std::move(file)), entry_(std::move(entry)) {
    std::vector<size_t> chunk(entry_.shape.size());
    int storage = NC_CONTIGUOUS;
    if (nc_inq_var_chunking(entry_.group, entry_.id, &storage, chunk.data()) != NC_NOERR || storage != NC_CHUNKED)
      return;
    notes.chunk.assign(chunk.begin(), chunk.end());
    // The library's cache of chunks would be outside the budget.
    owner_->check(nc_set_var_chunk_cache(entry_.group, entry_.id, 1, 1, 1));
  }

  /// It stands for the two buffers in which the library decodes a chunk.
  size_t box_workspace_bytes(int64_t /*elements*/) const override {
    return round_up(2 * element_count(notes.chunk) * size_of(info().type), kPageBytes);
  }

  void read_box(const Box& box, Bytes out, Bytes /*workspace*/) override {
    const auto [starts, counts] = hdf5::Hyperslab<size_t>(box);
    const auto held = hdf5::lock();
    owner_->check(nc_get_vara(entry_.group, entry_.id, starts.data(), counts.data(), out.data()));
    owner_->file_->count_cached_read(out.size());
  }

 private:
  std::shared_ptr<const NetcdfFile> owner_;
  Entry entry_;
};

NetcdfFile::NetcdfFile(std::shared_ptr<sys::File> file, std::string label)
    : file_(std::move(file)), label_(std::move(label)) {
  const bool is_classic = file_->size() > 3 && io::file_bytes(file_)->read_text(0, 3) == "CDF";
  if (!is_classic && !looks_like_hdf5(*file_)) io::refuse_format(file_, "NetCDF");
  const auto held = hdf5::lock();
  // The library would take some relative names for URLs.
  check(nc_open(std::filesystem::canonical(file_->label()).c_str(), NC_NOWRITE, &id_));
  try {
    if (!is_classic) {
      as_hdf5_ = open_hdf5(file_, label_);
      return;
    }
    classic_layouts_ = read_classic_layouts(file_);
    for (const std::string& name : names()) {
      if (offers(name)) open_stored(name);  // Refuses a truncated one.
    }
  } catch (...) {
    nc_close(id_);
    throw;
  }
}

NetcdfFile::~NetcdfFile() {
  const auto held = hdf5::lock();
  as_hdf5_.reset();
  nc_close(id_);
}

void NetcdfFile::check(int status) const {
  if (status != NC_NOERR) io::refuse_damaged(label_, nc_strerror(status));
}

std::optional<int> NetcdfFile::find_group(const std::string& group) const {
  int id = id_;
  for (size_t first = 0, end = 0; (end = group.find('/', first)) != std::string::npos; first = end + 1) {
    if (nc_inq_grp_ncid(id, group.substr(first, end - first).c_str(), &id) != NC_NOERR) return std::nullopt;
  }
  return id;
}

std::optional<NetcdfFile::Entry> NetcdfFile::find(const std::string& name) const {
  const std::optional<int> group = find_group(labels::group_of(name));
  Entry entry{group.value_or(0)};
  if (!group || nc_inq_varid(*group, labels::base_name(name).c_str(), &entry.id) != NC_NOERR) return std::nullopt;
  int rank = 0;
  check(nc_inq_varndims(*group, entry.id, &rank));
  std::vector<int> dimensions(rank);
  check(nc_inq_var(*group, entry.id, nullptr, &entry.type, nullptr, dimensions.data(), nullptr));
  for (const int dimension : dimensions) {
    NameBuffer own{};
    size_t length = 0;
    check(nc_inq_dim(*group, dimension, own.data(), &length));
    // The library invents names for the axes of plain HDF5.
    entry.dimensions.emplace_back(std::string_view(own.data()).starts_with("phony_dim") ? "" : own.data());
    entry.shape.push_back(static_cast<int64_t>(length));
  }
  io::require_possible_shape({label_ + ":" + name, entry.shape, ElementType::f64});
  return entry;
}

void NetcdfFile::list_group(int group, const std::string& prefix, std::vector<std::string>& found) const {
  NameBuffer name{};
  int count = 0;
  check(nc_inq_nvars(group, &count));
  for (int id = 0; id < count; ++id) {
    check(nc_inq_varname(group, id, name.data()));
    found.push_back(prefix + name.data());
  }
  check(nc_inq_grps(group, &count, nullptr));
  std::vector<int> children(count);
  check(nc_inq_grps(group, &count, children.data()));
  for (const int child : children) {
    check(nc_inq_grpname(child, name.data()));
    list_group(child, prefix + name.data() + "/", found);
  }
}

labels::Attributes NetcdfFile::read_attributes(int group, int variable) const {
  labels::Attributes attributes;
  int count = 0;
  check(nc_inq_varnatts(group, variable, &count));
  for (int index = 0; index < count; ++index) {
    NameBuffer name{};
    nc_type type = NC_NAT;
    size_t length = 0;
    check(nc_inq_attname(group, variable, index, name.data()));
    check(nc_inq_att(group, variable, name.data(), &type, &length));
    if (type == NC_CHAR) {
      std::vector<char> text(length + 1);
      check(nc_get_att_text(group, variable, name.data(), text.data()));
      attributes.texts[name.data()] = text.data();
    } else if (type == NC_STRING && length > 0) {
      std::vector<char*> pointers(length);
      check(nc_get_att_string(group, variable, name.data(), pointers.data()));
      std::vector<std::string> texts = take_strings(pointers);
      if (length == 1) attributes.texts[name.data()] = texts[0];
      if (length > 1) attributes.lists[name.data()] = std::move(texts);
    } else if (const StoredType* const stored = find_stored_type(type); stored && length > 0) {
      std::vector<std::byte> bytes(length * size_of(stored->type));
      check(nc_get_att(group, variable, name.data(), bytes.data()));
      labels::Attributes::Numbers& numbers = attributes.numbers[name.data()] = {{}, stored->type};
      for (size_t at = 0; at < bytes.size(); at += size_of(stored->type))
        numbers.values.push_back(labels::load_number(stored->type, &bytes[at]));
    }
  }
  return attributes;
}

std::vector<std::string> NetcdfFile::names() {
  const auto held = hdf5::lock();
  std::vector<std::string> found;
  list_group(id_, "", found);
  return found;
}

bool NetcdfFile::offers(const std::string& name) {
  const auto held = hdf5::lock();
  const std::optional<Entry> entry = find(name);
  return entry && find_stored_type(entry->type);
}

std::optional<labels::Variable> NetcdfFile::describe(const std::string& name) {
  const auto held = hdf5::lock();
  const std::optional<Entry> entry = find(name);
  const StoredType* const stored = entry ? find_stored_type(entry->type) : nullptr;
  if (!entry || (!stored && entry->type != NC_CHAR && entry->type != NC_STRING)) return std::nullopt;
  labels::Variable variable{name, entry->dimensions, entry->shape, stored ? stored->type : ElementType::u8, !stored};
  variable.attributes = read_attributes(entry->group, entry->id);
  if (entry->type == NC_CHAR && !variable.shape.empty()) {
    variable.dimensions.pop_back();
    variable.shape.pop_back();
  }
  if (!stored) return variable;
  // The default fill of an unsigned type is the top of its range, which is a value where the file is not filled.
  int is_unfilled = 0;
  if (entry->type == NC_USHORT || entry->type == NC_UINT || entry->type == NC_UINT64)
    check(nc_inq_var_fill(entry->group, entry->id, &is_unfilled, nullptr));
  if (is_unfilled == 0 || variable.attributes.has("scale_factor")) variable.unwritten = stored->default_fill;
  return variable;
}

std::shared_ptr<labels::StoredArray> NetcdfFile::open_stored(const std::string& name) {
  const auto held = hdf5::lock();
  const std::optional<Entry> entry = find(name);
  if (!entry) return nullptr;
  const std::string label = label_ + ":" + name;
  const StoredType* const stored = find_stored_type(entry->type);
  if (!stored) io::refuse_elements(label, entry->type <= NC_STRING ? "strings" : "elements that are not plain numbers");
  const io::ArrayInfo info{label, entry->shape, stored->type};
  if (!as_hdf5_) return open_raw_variable(info, file_, classic_layouts_.at(entry->id));
  // Where a dimension has a variable's name but is not its own, HDF5 has the variable under another.
  std::shared_ptr<labels::StoredArray> direct = as_hdf5_->open_stored(name);
  if (direct && direct->info().shape == info.shape && direct->info().type == info.type) return direct;
  return std::make_shared<LibraryArray>(info, shared_from_this(), *entry);
}

std::vector<std::string> NetcdfFile::read_texts(const labels::Variable& variable) {
  const auto held = hdf5::lock();
  const Entry entry = find(variable.name).value();
  const size_t count = element_count(variable.shape);
  if (count == 0) return {};
  if (entry.type == NC_STRING) {
    std::vector<char*> pointers(count);
    check(nc_get_var_string(entry.group, entry.id, pointers.data()));
    return take_strings(pointers);
  }
  std::string letters(element_count(entry.shape), '\0');
  check(nc_get_var_text(entry.group, entry.id, letters.data()));
  const size_t width = letters.size() / count;
  std::vector<std::string> texts;
  for (size_t index = 0; index < count; ++index) {
    std::string& text = texts.emplace_back(letters, index * width, width);
    text.resize(std::min(text.find('\0'), width));
    text.erase(text.find_last_not_of(' ') + 1);  // Fortran pads with spaces.
  }
  return texts;
}

labels::Attributes NetcdfFile::group_attributes(const std::string& group) {
  const auto held = hdf5::lock();
  const std::optional<int> id = find_group(group);
  return id ? read_attributes(*id, NC_GLOBAL) : labels::Attributes();
}

}  // namespace spillway::formats

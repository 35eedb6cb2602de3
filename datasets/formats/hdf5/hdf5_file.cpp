#include "datasets/formats/hdf5/hdf5_file.h"

#include <array>
#include <set>

#include "datasets/formats/hdf5/hdf5_dataset.h"
#include "datasets/formats/hdf5/hdf5_filters.h"
#include "datasets/formats/hdf5/hdf5_mappings.h"
#include "datasets/formats/hdf5/hdf5_metadata.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/formats/raw_variable.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::formats {
namespace hdf5 {
namespace {

ElementType element_type_of(hid_t type, const std::string& label) {
  if (const std::optional<ElementType> found = number_type_of(type)) return *found;
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_STRING) io::refuse_elements(label, "strings");
  if (kind == H5T_COMPOUND) io::refuse_elements(label, "a compound type (records or complex numbers)");
  io::refuse_elements(label, "elements that are not plain numbers");
}

/// h5py stores truth values as an enumeration, and MATLAB as bytes with an attribute.
bool holds_booleans(hid_t dataset, hid_t type) {
  if (H5Tget_class(type) == H5T_ENUM) {
    return H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "FALSE") >= 0 &&
           H5Tget_member_index(type, "TRUE") >= 0;
  }
  return text_attribute(dataset, "MATLAB_class") == "logical";
}

/// Returns whether the stored bytes are the numbers themselves, in one byte order or the other.
bool examine_type(Dataset& dataset) {
  Handle stored(H5Dget_type(*dataset.id));
  const Handle number = underlying_type(*stored);
  dataset.info.type = element_type_of(*number, dataset.info.label);
  dataset.info.is_boolean = holds_booleans(*dataset.id, *stored);
  const bool plain = H5Tget_precision(*number) == 8 * H5Tget_size(*number);
  dataset.big_endian = plain && H5Tget_order(*number) == H5T_ORDER_BE;
  dataset.memory_type = plain ? std::move(stored) : Handle(H5Tget_native_type(*stored, H5T_DIR_ASCEND));
  if (!plain) dataset.info.type = element_type_of(*dataset.memory_type, dataset.info.label);
  return plain;
}

void examine_shape(Dataset& dataset) {
  dataset.space = Handle(H5Dget_space(*dataset.id));
  if (!dataset.space) io::refuse_damaged(dataset.info.label, "HDF5 reports: " + last_error());
  dataset.info.shape = shape_of_space(*dataset.space);
}

void examine_chunks(Dataset& dataset, hid_t creation, bool plain) {
  std::array<hsize_t, H5S_MAX_RANK> edges{};
  const int rank = H5Pget_chunk(creation, edges.size(), edges.data());
  dataset.chunk.assign(edges.begin(), edges.begin() + std::max(rank, 0));
  unsigned options = 0;
  H5Pget_chunk_opts(creation, &options);
  dataset.decode_here = plain && (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    int filter = 0;
    const std::string name = fetch_text([&](char* text, size_t room) {
      size_t no_values = 0;
      filter = H5Pget_filter2(creation, i, nullptr, &no_values, nullptr, std::min<size_t>(room, 64), text, nullptr);
    });
    dataset.filters.push_back(filter);
    dataset.filter_names +=
        (i > 0 ? ", " : "") + (codec_name(filter).empty() ? name.substr(0, name.find(';')) : codec_name(filter));
    dataset.decode_here = dataset.decode_here && can_undo(filter);
    if (can_undo(filter) || H5Zfilter_avail(filter) > 0) continue;
    refuse(
        "{} needs the HDF5 filter {} ({}); set HDF5_PLUGIN_PATH to a folder with its plugin, "
        "or save the array with gzip, zstd or blosc",
        dataset.info.label, filter, name.substr(0, name.find(';')));
  }
}

/// Those of a data set whose numbers lie in plain files.
void add_raw_files(hid_t dataset, std::vector<std::string>& files) {
  const Handle creation(H5Dget_create_plist(dataset));
  const Handle access(H5Dget_access_plist(dataset));
  const std::filesystem::path prefix =
      fetch_text([&](char* text, size_t room) { H5Pget_efile_prefix(*access, text, room); });
  for (int i = 0; i < H5Pget_external_count(*creation); ++i) {
    files.push_back(prefix / fetch_text([&](char* text, size_t room) {
                      H5Pget_external(*creation, i, room, text, nullptr, nullptr);
                    }));
  }
}

/// The library would give zeros for what a plain file lacks.
void require_whole_raw_files(const Dataset& dataset, hid_t creation) {
  std::vector<std::string> files;
  add_raw_files(*dataset.id, files);
  hsize_t left = element_count(dataset.info.shape) * H5Tget_size(*Handle(H5Dget_type(*dataset.id)));
  for (unsigned i = 0; i < files.size() && left > 0; ++i) {
    off_t offset = 0;
    hsize_t bytes = 0;
    H5Pget_external(creation, i, 0, nullptr, &offset, &bytes);
    bytes = std::min(bytes, left);
    left -= bytes;
    if (std::cmp_less(sys::FileStamp::of(files[i]).bytes, offset + bytes))
      refuse("{} keeps its values in {}, which is missing or cut short; put that back", dataset.info.label, files[i]);
  }
}

std::shared_ptr<labels::StoredArray> choose_reader(Dataset dataset) {
  examine_shape(dataset);
  const bool plain = examine_type(dataset);

  const Handle creation(H5Dget_create_plist(*dataset.id));
  const H5D_layout_t layout = H5Pget_layout(*creation);
  require_whole_raw_files(dataset, *creation);
  if (layout == H5D_CHUNKED) examine_chunks(dataset, *creation, plain);
  if (layout == H5D_VIRTUAL)
    dataset.sources = std::make_unique<VirtualDataset>(std::move(dataset.id), *dataset.memory_type, dataset.info.label);

  H5D_space_status_t status = H5D_SPACE_STATUS_ERROR;
  if (layout == H5D_CONTIGUOUS && plain && H5Pget_external_count(*creation) == 0)
    H5Dget_space_status(*dataset.id, &status);
  if (status != H5D_SPACE_STATUS_ALLOCATED) return read_with_library(std::move(dataset));
  return open_raw_variable(dataset.info, dataset.file,
                           {.offset = H5Dget_offset(*dataset.id), .big_endian = dataset.big_endian});
}

std::string link_target(hid_t file, const std::string& name) {
  H5L_info_t link{};
  H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT);
  // The value of an external link is a byte of flags, and then the file's name.
  std::array<char, 4096> value{};
  H5Lget_val(file, name.c_str(), value.data(), value.size() - 1, H5P_DEFAULT);
  return link.type == H5L_TYPE_EXTERNAL ? std::string("the file ") + &value[1] : value.data();
}

/// NetCDF stores a dimension without a coordinate as a data set that holds nothing.
bool is_bare_dimension(hid_t dataset) {
  return text_attribute(dataset, "NAME").starts_with("This is a netCDF dimension but not a netCDF variable");
}

class Hdf5File final : public Hdf5Arrays {
 public:
  Hdf5File(std::shared_ptr<sys::File> file, std::string label) : file_(std::move(file)), label_(std::move(label)) {
    const auto held = lock();
    id_ = open_file(file_->label());
  }

  std::vector<std::string> names() override {
    const auto held = lock();
    std::vector<std::string> all = dataset_names(*id_);
    std::erase_if(all, [&](const std::string& name) { return !open_dataset(name); });
    return all;
  }

  bool offers(const std::string& name) override {
    const auto held = lock();
    return static_cast<bool>(open_dataset(name));
  }

  bool is_virtual(const std::string& name) override {
    const auto held = lock();
    return hdf5::is_virtual(*Handle(H5Dopen2(*id_, name.c_str(), H5P_DEFAULT)));
  }

  std::optional<labels::Variable> describe(const std::string& name) override {
    const auto held = lock();
    const Handle dataset = open_dataset(name);
    if (!dataset) return std::nullopt;
    const Handle type(H5Dget_type(*dataset));
    const Handle space(H5Dget_space(*dataset));
    const std::optional<ElementType> number = number_type_of(*underlying_type(*type));
    if (!space || (!number && H5Tget_class(*type) != H5T_STRING)) return std::nullopt;
    const Shape shape = shape_of_space(*space);
    const ElementType stored = number.value_or(ElementType::u8);
    io::require_possible_shape({label_ + ":" + name, shape, stored});
    return labels::Variable{
        name, dimensions_.of(*dataset, name, shape.size()), shape, stored, !number, read_attributes(*dataset)};
  }

  std::shared_ptr<labels::StoredArray> open_stored(const std::string& name) override {
    const auto held = lock();
    Dataset dataset;
    dataset.info.label = label_ + ":" + name;
    dataset.id = open_dataset(name);
    if (!dataset.id) {
      if (H5Lexists(*id_, name.c_str(), H5P_DEFAULT) > 0 && !Handle(H5Oopen(*id_, name.c_str(), H5P_DEFAULT)))
        refuse("{} is a link to {}, which was not found; put that back", dataset.info.label, link_target(*id_, name));
      return nullptr;
    }
    const std::string holder = file_name_of(*dataset.id);
    dataset.file = holder == file_->label() ? file_ : sys::File::open_input(holder, file_->traffic());
    std::shared_ptr<labels::StoredArray> array = choose_reader(std::move(dataset));
    if (array->shortcut.path == file_->label()) return array;
    array->shortcut = {file_->label(), [path = file_->label(), &traffic = file_->traffic(), label = label_, name] {
                         auto again = Hdf5File(sys::File::open_input(path, traffic), label).open_stored(name);
                         if (!again) sys::refuse_changed_input(label, "changed");
                         return again;
                       }};
    return array;
  }

  std::vector<std::string> read_texts(const labels::Variable& variable) override {
    const auto held = lock();
    const Handle dataset = open_dataset(variable.name);
    std::vector<std::string> texts = read_dataset_texts(*dataset);
    if (std::ssize(texts) != element_count(variable.shape))
      io::refuse_damaged(label_ + ":" + variable.name, "its texts cannot be read");
    return texts;
  }

  labels::Attributes group_attributes(const std::string& group) override {
    const auto held = lock();
    if (!groups_.contains(group))
      groups_[group] = read_attributes(*Handle(H5Oopen(*id_, ("/" + group).c_str(), H5P_DEFAULT)));
    return groups_[group];
  }

 private:
  Handle open_dataset(const std::string& name) const {
    Handle object(H5Oopen(*id_, name.c_str(), H5P_DEFAULT));
    return object && H5Iget_type(*object) == H5I_DATASET && !is_bare_dimension(*object) ? std::move(object) : Handle();
  }

  std::shared_ptr<sys::File> file_;
  std::string label_;
  Handle id_;
  DimensionNames dimensions_;
  std::map<std::string, labels::Attributes> groups_;
};

void add_files_of_array(hid_t file, const std::string& name, std::vector<std::string>& files) {
  Handle dataset = open_object(file, name, files);
  if (!dataset || H5Iget_type(*dataset) != H5I_DATASET) return;
  if (!is_virtual(*dataset)) return add_raw_files(*dataset, files);
  const Handle type(H5Dget_type(*dataset));
  const std::vector<std::string> sources = VirtualDataset(std::move(dataset), *type, name).files();
  files.insert(files.end(), sources.begin(), sources.end());
}

}  // namespace
}  // namespace hdf5

bool looks_like_hdf5(const sys::File& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  std::array<char, kSignature.size()> found{};
  for (uint64_t offset = 0; offset + found.size() <= file.size(); offset = std::max<uint64_t>(512, 2 * offset)) {
    file.read(offset, std::as_writable_bytes(std::span(found)));
    if (std::string_view(found.data(), found.size()) != kSignature) continue;
    hdf5::do_without_missing_locks(file.label());
    return true;
  }
  return false;
}

std::vector<std::string> files_behind(const std::string& path, const std::string& array) {
  std::vector<std::string> files;
  try {
    sys::Traffic uncounted;
    if (!looks_like_hdf5(*sys::File::open_input(path, uncounted))) return {};
    const auto held = hdf5::lock();
    const hdf5::Handle file = hdf5::open_file(path);
    for (const std::string& name : array.empty() ? hdf5::dataset_names(*file) : std::vector{array})
      hdf5::add_files_of_array(*file, name, files);
  } catch (const InputError&) {
    return {};  // Whoever reads the array says what is wrong with it.
  }
  std::set<std::string> seen{path};
  std::erase_if(files, [&](const std::string& file) { return !seen.insert(file).second; });
  return files;
}

bool follows_netcdf(const std::string& path) {
  if (std::filesystem::path(path).extension().string().starts_with(".nc")) return true;
  const auto held = hdf5::lock();
  const hdf5::Handle file = hdf5::open_file(path);
  return H5Aexists(*file, "_NCProperties") > 0 || H5Aexists(*file, "_nc3_strict") > 0;
}

std::unique_ptr<Hdf5Arrays> open_hdf5(std::shared_ptr<sys::File> file, const std::string& label) {
  const std::string called = label.empty() ? file->label() : label;
  return std::make_unique<hdf5::Hdf5File>(std::move(file), called);
}

std::unique_ptr<labels::ArrayFile> open_hdf5(const std::shared_ptr<sys::File>& file, const std::string& label,
                                             memory::Host& host, io::Wholes wholes) {
  return labels::labelled_arrays(open_hdf5(file, label), label, host, wholes);
}

void prepare_to_write_in(const std::string& folder) { hdf5::do_without_missing_locks(folder); }

}  // namespace spillway::formats

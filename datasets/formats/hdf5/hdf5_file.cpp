#include "datasets/formats/hdf5/hdf5_file.h"

#include <array>
#include <set>

#include "datasets/formats/hdf5/hdf5_dataset.h"
#include "datasets/formats/hdf5/hdf5_filters.h"
#include "datasets/formats/hdf5/hdf5_mappings.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/formats/raw_array.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::formats {
namespace hdf5 {
namespace {

ElementType element_type_of(hid_t type, const std::string& label) {
  const size_t bytes = H5Tget_size(type);
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_STRING) io::refuse_elements(label, "strings");
  if (kind == H5T_COMPOUND) io::refuse_elements(label, "a compound type (records or complex numbers)");
  using enum ElementType;
  for (const auto& [with_sign, without] : {std::pair(i8, u8), {i16, u16}, {i32, u32}, {i64, u64}}) {
    if (kind == H5T_INTEGER && bytes == size_of(without)) return H5Tget_sign(type) == H5T_SGN_2 ? with_sign : without;
  }
  if (kind == H5T_FLOAT) {
    if (bytes == 2) return H5Tget_ebias(type) == 15 ? f16 : bf16;
    if (bytes == 4) return f32;
    if (bytes == 8) return f64;
  }
  io::refuse_elements(label, "elements that are not plain numbers");
}

/// h5py stores truth values as an enumeration, and MATLAB as bytes with an attribute.
bool holds_booleans(hid_t dataset, hid_t type) {
  if (H5Tget_class(type) == H5T_ENUM) {
    return H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "FALSE") >= 0 &&
           H5Tget_member_index(type, "TRUE") >= 0;
  }
  if (H5Aexists(dataset, "MATLAB_class") <= 0) return false;
  const Handle attribute(H5Aopen(dataset, "MATLAB_class", H5P_DEFAULT));
  const Handle text_type(H5Aget_type(*attribute));
  return fetch_text([&](char* text, size_t room) {
           if (H5Tis_variable_str(*text_type) == 0 && H5Aget_storage_size(*attribute) <= room)
             H5Aread(*attribute, *text_type, text);
         }) == "logical";
}

/// Returns whether the stored bytes are the numbers themselves, in one byte order or the other.
bool examine_type(Dataset& dataset) {
  Handle stored(H5Dget_type(*dataset.id));
  const Handle number(H5Tget_class(*stored) == H5T_ENUM ? H5Tget_super(*stored) : H5Tcopy(*stored));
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
  dataset.info.shape = H5Sget_simple_extent_type(*dataset.space) == H5S_NULL ? Shape{0} : extent_of(*dataset.space);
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
        (i > 0 ? ", " : "") + (filter == H5Z_FILTER_DEFLATE ? "gzip" : name.substr(0, name.find(';')));
    dataset.decode_here = dataset.decode_here && can_undo(filter);
    if (can_undo(filter) || H5Zfilter_avail(filter) > 0) continue;
    refuse(
        "{} needs the HDF5 filter {} ({}); set HDF5_PLUGIN_PATH to a folder with its plugin, "
        "or save the array with gzip",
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
  return open_raw_array(dataset.info, io::file_bytes(dataset.file, H5Dget_offset(*dataset.id)),
                        {.big_endian = dataset.big_endian});
}

std::string link_target(hid_t file, const std::string& name) {
  H5L_info_t link{};
  H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT);
  // The value of an external link is a byte of flags, and then the file's name.
  std::array<char, 4096> value{};
  H5Lget_val(file, name.c_str(), value.data(), value.size() - 1, H5P_DEFAULT);
  return link.type == H5L_TYPE_EXTERNAL ? std::string("the file ") + &value[1] : value.data();
}

class Hdf5File final : public Hdf5Arrays {
 public:
  explicit Hdf5File(std::shared_ptr<sys::File> file) : file_(std::move(file)) {
    const auto held = lock();
    id_ = open_file(file_->label());
  }

  std::vector<std::string> names() override {
    const auto held = lock();
    return dataset_names(*id_);
  }

  bool is_virtual(const std::string& name) override {
    const auto held = lock();
    return hdf5::is_virtual(*Handle(H5Dopen2(*id_, name.c_str(), H5P_DEFAULT)));
  }

  std::shared_ptr<labels::StoredArray> open(const std::string& name) override {
    const auto held = lock();
    Dataset dataset;
    dataset.info.label = file_->label() + ":" + name;
    dataset.id = Handle(H5Oopen(*id_, name.c_str(), H5P_DEFAULT));
    if (!dataset.id && H5Lexists(*id_, name.c_str(), H5P_DEFAULT) > 0)
      refuse("{} is a link to {}, which was not found; put that back", dataset.info.label, link_target(*id_, name));
    if (!dataset.id || H5Iget_type(*dataset.id) != H5I_DATASET) return nullptr;
    const std::string holder = file_name_of(*dataset.id);
    dataset.file = holder == file_->label() ? file_ : sys::File::open_input(holder, file_->traffic());
    return choose_reader(std::move(dataset));
  }

 private:
  std::shared_ptr<sys::File> file_;
  Handle id_;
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

bool follows_netcdf(const std::string& path, const std::string& array) {
  if (std::filesystem::path(path).extension().string().starts_with(".nc")) return true;
  const auto held = hdf5::lock();
  const hdf5::Handle file = hdf5::open_file(path);
  const auto has = [&](const std::string& object, const char* attribute) {
    return H5Aexists_by_name(*file, object.c_str(), attribute, H5P_DEFAULT) > 0;
  };
  return has(".", "_NCProperties") || has(".", "_nc3_strict") || has(array, "scale_factor") ||
         has(array, "add_offset") || (has(array, "DIMENSION_LIST") && has(array, "_FillValue"));
}

std::unique_ptr<Hdf5Arrays> open_hdf5(std::shared_ptr<sys::File> file) {
  return std::make_unique<hdf5::Hdf5File>(std::move(file));
}

void prepare_to_write_in(const std::string& folder) { hdf5::do_without_missing_locks(folder); }

}  // namespace spillway::formats

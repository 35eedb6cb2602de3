
#include <algorithm>

#include "datasets/formats/format.h"
#include "datasets/formats/hdf5/chunk_compressor.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/formats/hdf5/library_writer.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

/// Throws `InputError` if writing the array would take others away, or change another file.
void require_own_place(hid_t file, const Destination& target) {
  const std::filesystem::path name = target.name;
  for (std::filesystem::path group = name.parent_path(); group.has_filename(); group = group.parent_path()) {
    std::vector<std::string> files;
    const hdf5::Handle object = hdf5::open_object(file, group, files);
    if (files.size() > (object ? 1 : 0)) {
      refuse("{}:{} is a link to another file; write to that file, or choose another name", target.path,
             group.string());
    }
    if (object && H5Iget_type(*object) != H5I_GROUP)
      refuse("{}:{} is no group; choose another name", target.path, group.string());
  }
  const hdf5::Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
  if (object && H5Iget_type(*object) == H5I_GROUP) {
    refuse("{0}:{1} is a group, whose arrays would be lost; name one in it, as in {0}:{1}/data", target.path,
           target.name);
  }
}

/// Whether the file at the target's path holds anything but the array that is replaced.
bool has_more_to_keep(const Destination& target) {
  const auto held = hdf5::lock();
  const hdf5::Handle file = hdf5::open_file(target.path);
  require_own_place(*file, target);
  H5G_info_t root{};
  hsize_t user_block = 0;
  H5Pget_userblock(*hdf5::Handle(H5Fget_create_plist(*file)), &user_block);
  const H5A_operator2_t stop_at_first = [](hid_t, const char*, const H5A_info_t*, void*) -> herr_t { return 1; };
  return H5Gget_info(*file, &root) < 0 || root.nlinks > 1 || user_block > 0 ||
         target.name.find('/', 1) != std::string::npos || H5Lexists(*file, target.name.c_str(), H5P_DEFAULT) <= 0 ||
         H5Aiterate2(*file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, stop_at_first, nullptr) != 0;
}

class Hdf5Writer final : public LibraryWriter {
 public:
  Hdf5Writer(const Destination& target, const ArrayPlan& plan, bool adds, memory::Host& host)
      : LibraryWriter(target.path, plan, host.traffic) {
    const bool copies = adds && has_more_to_keep(target);
    if (copies) copy_earlier_file(host);
    const auto held = hdf5::lock();
    stored_type_ = plan.is_boolean ? boolean_type() : hdf5::Handle(H5Tcopy(native_type()));
    const hdf5::Handle access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_cache(*access, 0, 1, 0, 0);
    H5Pset_sieve_buf_size(*access, 0);  // HDF5 2 crashes after it has failed to empty that buffer on closing.
    H5Pset_file_locking(*access, false, true);
    const char* const path = output_.temporary_path().c_str();
    file_ = hdf5::Handle(
        check(copies ? H5Fopen(path, H5F_ACC_RDWR, *access) : H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, *access)));
    // The new array gets the space of the one that it replaces.
    if (H5Lexists(*file_, target.name.c_str(), H5P_DEFAULT) > 0)
      check(H5Ldelete(*file_, target.name.c_str(), H5P_DEFAULT));
    const hdf5::Handle links(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(*links, 1);
    const hdf5::Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(*creation, false);
    if (!chunk_.empty())
      H5Pset_chunk(*creation, static_cast<int>(chunk_.size()),
                   std::vector<hsize_t>(chunk_.begin(), chunk_.end()).data());
    if (plan.gzip_level > 0) {
      H5Pset_shuffle(*creation);
      H5Pset_deflate(*creation, plan.gzip_level);
    }
    dataset_ = hdf5::Handle(check(
        H5Dcreate2(*file_, target.name.c_str(), *stored_type_, *space_of(plan.shape), *links, *creation, H5P_DEFAULT)));
    compressor_ = hdf5::ChunkCompressor::within(host, plan, [this](const Box& place, ConstBytes stored) {
      const auto writing = hdf5::lock();
      check(H5Dwrite_chunk(*dataset_, H5P_DEFAULT, 0, hdf5::Hyperslab<hsize_t>(place).starts.data(), stored.size(),
                           stored.data()));
    });
    for (const auto& [name, text] : plan.notes.attributes.texts) {
      const hdf5::Handle type(H5Tcopy(H5T_C_S1));
      H5Tset_size(*type, H5T_VARIABLE);
      H5Tset_cset(*type, H5T_CSET_UTF8);
      const char* const letters = text.c_str();
      check(H5Awrite(*hdf5::Handle(H5Acreate2(*dataset_, name.c_str(), *type, *space_of({}), H5P_DEFAULT, H5P_DEFAULT)),
                     *type, static_cast<const void*>(&letters)));
    }
  }

  void write(const Box& box, ConstBytes values) override {
    if (!compressor_ || !compressor_->take(box, values)) {
      const auto [starts, counts] = hdf5::Hyperslab<hsize_t>(box);
      const auto held = hdf5::lock();
      const hdf5::Handle in_file(H5Dget_space(*dataset_));
      if (!box.empty()) H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, starts.data(), nullptr, counts.data(), nullptr);
      check(H5Dwrite(*dataset_, *stored_type_, *space_of(shape_of(box)), *in_file, H5P_DEFAULT, values.data()));
    }
    output_.file().count_cached_write(values.size());
  }

  void commit() override {
    if (compressor_) compressor_->flush();
    const auto held = hdf5::lock();
    check(H5Dclose(dataset_.release()));  // A failed write may show only now.
    check(H5Fclose(file_.release()));
    output_.commit();
  }

 private:
  void copy_earlier_file(memory::Host& host) {
    const std::shared_ptr<sys::File> earlier = sys::File::open_input(output_.label(), host.traffic);
    const memory::HostBuffer buffer(host.ram, std::clamp(host.ram.available(), kPageBytes, kMiB),
                                    "copying the other arrays");
    const uint64_t bytes = earlier->size();
    for (uint64_t done = 0; done < bytes; done += buffer.bytes().size()) {
      host.stop.throw_if_requested();
      const Bytes part = buffer.bytes().first(std::min<uint64_t>(buffer.bytes().size(), bytes - done));
      earlier->read_through(done, part);
      output_.file().write(done, part);
    }
  }

  hid_t check(hid_t result) const {
    if (result < 0) fail(hdf5::last_error());
    return result;
  }

  static hdf5::Handle space_of(const Shape& shape) {
    return hdf5::Handle(H5Screate_simple(static_cast<int>(shape.size()),
                                         std::vector<hsize_t>(shape.begin(), shape.end()).data(), nullptr));
  }

  /// As h5py writes it.
  static hdf5::Handle boolean_type() {
    hdf5::Handle type(H5Tenum_create(H5T_NATIVE_INT8));
    for (const int8_t value : {0, 1}) H5Tenum_insert(*type, value == 0 ? "FALSE" : "TRUE", &value);
    return type;
  }

  hid_t native_type() const {
    if (is_floating(type_)) return type_ == ElementType::f64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
    return std::array{
        H5T_NATIVE_UINT8,  H5T_NATIVE_INT8,  H5T_NATIVE_UINT16, H5T_NATIVE_INT16,
        H5T_NATIVE_UINT32, H5T_NATIVE_INT32, H5T_NATIVE_UINT64, H5T_NATIVE_INT64}[static_cast<size_t>(type_)];
  }

  std::unique_ptr<hdf5::ChunkCompressor> compressor_;
  hdf5::Handle stored_type_;
  hdf5::Handle file_;
  hdf5::Handle dataset_;
};

const Registered<Format> hdf5_format({
    .name = "HDF5",
    .doubt = 3,  // NetCDF-4 is HDF5 too.
    .recognises = [](const InputFile& input) { return looks_like_hdf5(*input.file); },
    .open = [](const InputFile& input) -> std::unique_ptr<labels::ArrayFile> { return open_hdf5(input.file); },
    .endings = {"h5", "hdf5"},
    .has_names = true,
    .holds_several = true,
    .create = [](const Destination& to, const ArrayPlan& plan, bool adds, memory::Host& host)
        -> std::unique_ptr<ArrayWriter> { return std::make_unique<Hdf5Writer>(to, plan, adds, host); },
});

}  // namespace
}  // namespace spillway::formats

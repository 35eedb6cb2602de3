#include "datasets/formats/hdf5/hdf5_output.h"

#include <cerrno>
#include "datasets/formats/hdf5/hdf5_cache.h"

#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/memory/host_buffer.h"

namespace spillway::formats::hdf5 {

Output::Output(const sys::OutputFile& output, Mode mode) : label_(output.label()) {
  const auto held = lock();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_cache(*access, 0, 1, 0, 0);
  // HDF5 2 crashes after it has failed to empty that buffer on closing. It would also undo writes past the library.
  H5Pset_sieve_buf_size(*access, 0);
  H5Pset_file_locking(*access, false, true);
  limit_metadata_cache(access);
  const char* const path = output.temporary_path().c_str();
  file_ = Handle(check(mode == Mode::change ? H5Fopen(path, H5F_ACC_RDWR, *access)
                                            : H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, *access)));
}

hid_t Output::check(hid_t result) const {
  if (result < 0) fail_to_write(label_, last_error());
  return result;
}

void Output::put_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape,
                           const void* values) const {
  if (H5Aexists(object, name.c_str()) > 0) check(H5Adelete(object, name.c_str()));
  const Handle attribute(check(H5Acreate2(object, name.c_str(), type, *space_of(shape), H5P_DEFAULT, H5P_DEFAULT)));
  if (element_count(shape) > 0) check(H5Awrite(*attribute, type, values));
}

void Output::put_attributes(hid_t object, const labels::Attributes& attributes, bool as_characters) const {
  const auto held = lock();
  for (const auto& [name, text] : attributes.texts) {
    const char* const letters = text.c_str();
    const Handle type = as_characters ? Handle(H5Tcopy(H5T_C_S1)) : text_type();
    if (as_characters) H5Tset_size(*type, std::max<size_t>(1, text.size()));
    put_attribute(object, name, *type, {}, as_characters ? letters : static_cast<const void*>(&letters));
  }
  for (const auto& [name, texts] : attributes.lists) {
    put_attribute(object, name, *text_type(), {std::ssize(texts)},
                  static_cast<const void*>(collect(texts, &std::string::c_str).data()));
  }
  for (auto [name, numbers] : attributes.numbers) {
    const std::vector<std::byte> stored = stored_numbers(numbers);
    const Shape shape = numbers.values.size() == 1 ? Shape() : Shape{std::ssize(numbers.values)};
    put_attribute(object, name, native_type_of(numbers.type), shape, stored.data());
  }
}

void Output::close() {
  const auto held = lock();
  check(H5Fclose(file_.release()));
}

Handle space_of(const Shape& shape) {
  const std::vector<hsize_t> lengths(shape.begin(), shape.end());
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), lengths.data(), nullptr));
}

hid_t native_type_of(ElementType type) {
  if (is_floating(type)) return type == ElementType::f64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
  return std::array{
      H5T_NATIVE_UINT8,  H5T_NATIVE_INT8,  H5T_NATIVE_UINT16, H5T_NATIVE_INT16,
      H5T_NATIVE_UINT32, H5T_NATIVE_INT32, H5T_NATIVE_UINT64, H5T_NATIVE_INT64}[static_cast<size_t>(type)];
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(*type, H5T_VARIABLE);
  H5Tset_cset(*type, H5T_CSET_UTF8);
  return type;
}

std::vector<std::byte> stored_numbers(labels::Attributes::Numbers& numbers) {
  if (is_floating(numbers.type) && numbers.type != ElementType::f64) numbers.type = ElementType::f32;
  std::vector<std::byte> stored(numbers.values.size() * size_of(numbers.type));
  for (size_t index = 0; index < numbers.values.size(); ++index)
    labels::store_number(numbers.type, numbers.values[index], &stored[index * size_of(numbers.type)]);
  return stored;
}

void fail_to_write(const std::string& label, const std::string& reason) {
  const bool out_of_room = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw Error(fmt::format("cannot write {}: {}; free some space, or choose another name", label,
                          out_of_room ? system_message(errno) : reason));
}

void copy_bytes(const std::string& path, sys::OutputFile& output, memory::Host& host) {
  const std::shared_ptr<sys::File> source = sys::File::open_input(path, host.traffic);
  const memory::HostBuffer buffer(host.ram, std::clamp(host.ram.available(), kPageBytes, kMiB), "copying a file");
  const uint64_t bytes = source->size();
  for (uint64_t done = 0; done < bytes; done += buffer.bytes().size()) {
    host.stop.throw_if_requested();
    const Bytes part = buffer.bytes().first(std::min<uint64_t>(buffer.bytes().size(), bytes - done));
    source->read_through(done, part);
    output.file().write(done, part);
  }
}

}  // namespace spillway::formats::hdf5

#pragma once

#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/labels/attributes.h"
#include "engine/memory/host.h"
#include "engine/system/output.h"

namespace spillway::formats::hdf5 {

/// A result that is open in the HDF5 library. Its calls throw `Error`.
class Output {
 public:
  enum class Mode : uint8_t { create, change };

  Output(const sys::OutputFile& output, Mode mode);

  hid_t id() const { return *file_; }
  /// Passes on what a call of the library has returned, unless it has failed.
  hid_t check(hid_t result) const;
  /// Replaces those of the same names. Texts are as h5py writes them, or with `as_characters` as NetCDF does.
  void put_attributes(hid_t object, const labels::Attributes& attributes, bool as_characters = false) const;
  void close();

 private:
  void put_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape, const void* values) const;

  std::string label_;
  Handle file_;
};

Handle space_of(const Shape& shape);
hid_t native_type_of(ElementType type);
/// UTF-8 of any length.
Handle text_type();

/// An attribute's numbers in its own type, which is changed if neither format has it.
std::vector<std::byte> stored_numbers(labels::Attributes::Numbers& numbers);

/// Throws the `Error` for a result that a library has failed to write.
[[noreturn]] void fail_to_write(const std::string& label, const std::string& reason);

/// Begins a result with all the bytes of another file.
void copy_bytes(const std::string& path, sys::OutputFile& output, memory::Host& host);

}  // namespace spillway::formats::hdf5

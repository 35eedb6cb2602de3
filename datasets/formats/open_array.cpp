#include "datasets/formats/open_array.h"

#include <fmt/format.h>

#include <algorithm>

#include "datasets/formats/hdf5_file.h"
#include "datasets/formats/idx.h"
#include "datasets/formats/npy.h"
#include "datasets/formats/npz.h"
#include "engine/core/error.h"

namespace spillway {
namespace {

constexpr std::string_view kZipMagic = "PK";

bool is_present(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

std::string first_bytes(const std::shared_ptr<File>& file) {
  return file_bytes(file)->read_text(0, std::min<uint64_t>(file->size(), 256));
}

std::string shell_word(const std::string& text) {
  if (text.find_first_of(" \t'\"\\$`&|;<>()*?[]{}#~!") == std::string::npos) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string_view(R"('\'')") : std::string_view(&letter, 1);
  return quoted + "'";
}

/// Returns if the file is none of the things that are often mistaken for data.
void refuse_lookalike(const std::string& path, std::string_view start) {
  const auto refuse = [&](std::string_view what) { throw InputError(fmt::format("{} {}", path, what)); };
  if (start.empty()) refuse("is empty; copy, download or save it again");
  if (start.starts_with("version https://git-lfs")) refuse("is a Git LFS pointer; fetch the data with 'git lfs pull'");
  if (start.find("<html") != std::string_view::npos || start.find("<!DOCTYPE") != std::string_view::npos) {
    refuse("is a web page (HTML), probably from a failed download; download the data again");
  }
  if (start.starts_with("MATLAB 5.0")) refuse("is an older MAT-file; save it in MATLAB with save(..., '-v7.3')");
  if (start.starts_with('\x80'))
    refuse("is a Python pickle; load it in Python and save the arrays as npy or safetensors");
  if (start.starts_with("GRIB")) {
    refuse(
        fmt::format("is GRIB; convert it with ecCodes (Debian's libeccodes-tools): grib_to_netcdf -D NC_FLOAT -o {} {}",
                    shell_word(std::filesystem::path(path).stem().string() + ".nc"), shell_word(path)));
  }
}

std::shared_ptr<ArrayReader> pick(ArrayFile& file, const ArrayName& wanted) {
  if (!wanted.name.empty()) {
    if (std::shared_ptr<ArrayReader> array = file.open(wanted.name)) return array;
  }
  const std::vector<std::string> names = file.names();
  if (names.empty()) throw InputError(wanted.path + " holds no arrays; name a file that does");
  if (!wanted.name.empty()) {
    throw InputError(fmt::format("{} has no array '{}'; {}it holds {}", wanted.path, wanted.name,
                                 suggest(wanted.name, names), list_names(names)));
  }
  if (names.size() > 1) {
    throw InputError(
        fmt::format("{} holds {}; name one, as in {}:{}", wanted.path, list_names(names), wanted.path, names[0]));
  }
  return file.open(names[0]);
}

/// Null unless the file is of a format that has no names.
std::shared_ptr<ArrayReader> open_single(const std::shared_ptr<File>& file, std::string start) {
  const bool gzipped = start.starts_with("\x1f\x8b");
  std::unique_ptr<ByteSource> source = gzipped ? gzip_bytes(file) : file_bytes(file);
  if (gzipped) start = source->read_text(0, kNpyMagic.size());
  if (start.starts_with(kNpyMagic)) return open_npy(file->label(), std::move(source));
  if (looks_like_idx(start)) return open_idx(file->label(), std::move(source));
  if (gzipped) throw InputError(file->label() + " is gzip, but not of IDX or npy; unpack it first");
  return nullptr;
}

}  // namespace

ArrayName::ArrayName(const std::string& text) : path(text) {
  if (is_present(text)) return;
  for (size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    path = text.substr(0, colon);
    name = text.substr(colon + 1);
    if (is_present(path)) return;
  }
}

std::shared_ptr<ArrayReader> open_array(const std::string& text, Traffic& traffic) {
  const ArrayName wanted(text);
  const std::shared_ptr<File> file = File::open_input(wanted.path, traffic);
  const std::string start = first_bytes(file);
  if (looks_like_safetensors(start)) {
    SafetensorsFile tensors(file);
    return pick(tensors, wanted);
  }
  if (std::shared_ptr<ArrayReader> only = open_single(file, start)) {
    if (wanted.name.empty()) return only;
    throw InputError(fmt::format("{} holds one array, without a name; leave out ':{}'", wanted.path, wanted.name));
  }
  if (start.starts_with(kZipMagic)) return pick(*open_npz(file), wanted);
  if (looks_like_hdf5(*file)) return pick(*open_hdf5(file), wanted);
  refuse_format(file, "HDF5, npy, npz, IDX or safetensors");
}

void refuse_format(const std::shared_ptr<File>& file, std::string_view wanted_formats) {
  refuse_lookalike(file->label(), first_bytes(file));
  throw InputError(fmt::format("{} is not {}; save the data in such a file", file->label(), wanted_formats));
}

SafetensorsFile open_weights(const std::string& path, Traffic& traffic) {
  const std::shared_ptr<File> file = File::open_input(path, traffic);
  const std::string start = first_bytes(file);
  if (looks_like_safetensors(start)) return SafetensorsFile(file);
  if (start.starts_with(kZipMagic) || start.starts_with('\x80')) {
    throw InputError(
        fmt::format("{0} is not safetensors; if PyTorch saved it, convert it with: python -c \"import torch, "
                    "safetensors.torch as s; s.save_file(torch.load('{0}'), 'weights.safetensors')\"",
                    path));
  }
  refuse_lookalike(path, start);
  throw InputError(path + " is not safetensors; save the weights with safetensors.torch.save_file");
}

}  // namespace spillway

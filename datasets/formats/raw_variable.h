#pragma once

#include "datasets/formats/raw_array.h"

namespace spillway::formats {

/// A variable that lies in one run of a file, which was opened by its path. Its shortcut needs no library.
inline std::shared_ptr<labels::StoredArray> open_raw_variable(const io::ArrayInfo& info,
                                                              const std::shared_ptr<sys::File>& file,
                                                              const RawLayout& layout) {
  std::shared_ptr<labels::StoredArray> array = open_raw_array(info, io::file_bytes(file), layout);
  array->shortcut = {file->label(), [info, path = file->label(), &traffic = file->traffic(), layout] {
                       return open_raw_array(info, io::file_bytes(sys::File::open_input(path, traffic)), layout);
                     }};
  return array;
}

}  // namespace spillway::formats

#pragma once

#include "datasets/formats/array_reader.h"
#include "datasets/formats/byte_source.h"

namespace spillway {

/// How numbers lie one after another.
struct RawLayout {
  uint64_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;
};

/// Refuses a source that is known to be too short.
std::shared_ptr<ArrayReader> open_raw_array(ArrayInfo info, std::unique_ptr<ByteSource> source, RawLayout layout = {});

}  // namespace spillway

#pragma once

#include "datasets/formats/grib/hypercube.h"
#include "engine/system/file.h"

namespace spillway::formats::grib {

/// A coordinate whose values are known already.
std::shared_ptr<labels::StoredArray> open_known(io::ArrayInfo info, labels::Values values);

/// Each field is a chunk. Where a position has no field, its values are missing. It keeps `charges` alive.
std::shared_ptr<labels::StoredArray> open_fields(const io::ArrayInfo& info, std::shared_ptr<const Fields> fields,
                                                 std::shared_ptr<sys::File> file, std::shared_ptr<void> charges);

}  // namespace spillway::formats::grib

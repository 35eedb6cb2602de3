#pragma once

#include "datasets/formats/grib/hypercube.h"

namespace spillway::formats::grib {

/// A single field, with the axes and the coordinates of its grid. The message has been read with its values.
Hypercube field_on_grid(const Message& message, FieldPlace place, size_t bytes);

}  // namespace spillway::formats::grib

// Zarr's data types. Version 2 spells them as NumPy does, as in "<f4", and those of version 3 are turned into that.
#pragma once

#include "datasets/formats/zarr/zarr_layout.h"

namespace spillway::formats::zarr {

/// Little-endian. A type that is not known keeps its own name.
std::string dtype_of_version_3(const io::Json& data_type);
std::string dtype_of(ElementType type);

/// Sets what the array holds, with the units of NumPy's dates, or else its obstacle.
void read_dtype(const std::string& dtype, Layout& layout);

/// The `fill_value` of an array of numbers, in its type. Returns false if it is no such number.
bool read_fill(const io::Json& value, Layout& layout);

}  // namespace spillway::formats::zarr

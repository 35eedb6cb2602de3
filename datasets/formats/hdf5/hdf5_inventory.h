// The caller holds the library's lock.
#pragma once

#include "datasets/formats/hdf5/hdf5_library.h"
#include "datasets/formats/inventory.h"

namespace spillway::formats::hdf5 {

Inventory take_inventory(const std::string& path, sys::Traffic& traffic);

/// The dimension scales of a data set, each with its axis.
std::vector<std::pair<unsigned, std::string>> scales_of(hid_t dataset);

}  // namespace spillway::formats::hdf5

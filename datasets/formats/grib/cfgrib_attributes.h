// The names and attributes that cfgrib gives, so that a GRIB file looks here as it does in xarray.
#pragma once

#include "datasets/formats/grib/message.h"

namespace spillway::formats::grib {

std::string variable_name(const Message& message);
labels::Attributes variable_attributes(const Message& message);
labels::Attributes file_attributes(const Message& message);

/// `key` is the one of ecCodes that its values come from.
labels::Attributes coordinate_attributes(const std::string& name, const std::string& key);

}  // namespace spillway::formats::grib

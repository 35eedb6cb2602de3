// Zarr's metadata are JSON as Python writes it, which may have NaN and Infinity for numbers.
#pragma once

#include "datasets/io/json.h"
#include "datasets/labels/attributes.h"

namespace spillway::formats::zarr {

/// An object, or null if there is no such file. Throws `InputError`.
io::Json read_document(const std::filesystem::path& path);
std::string document_text(const io::Json& document);

/// What is neither text nor numbers becomes its JSON, as text.
labels::Attributes attributes_from(const io::Json& object);
io::Json json_of(const labels::Attributes& attributes);

/// Nothing unless it is a number, one that is not finite included.
std::optional<labels::Number> number_in(const io::Json& value);
io::Json json_of(labels::Number number, ElementType type);

/// In version 3, xarray writes the `_FillValue` of floats as the base64 of a double.
std::optional<double> double_in_base64(std::string_view text);
std::string base64_of(double value);

}  // namespace spillway::formats::zarr

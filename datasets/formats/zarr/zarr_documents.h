// The metadata of a result, as xarray would write them.
#pragma once

#include "datasets/formats/placement.h"
#include "datasets/io/json.h"
#include "engine/system/output_tree.h"

namespace spillway::formats::zarr {

/// As `parse_layout` takes it. A shard's index comes first, so that its chunks can follow in any order.
io::Json array_document(const PlacedVariable& variable, int version);

/// `document` is as in `Node`.
void write_node(sys::OutputTree& tree, const std::string& name, io::Json document, bool is_array);

/// Writes the root, with a copy of the metadata of all other nodes. Without those, xarray warns and is slow to open it.
void write_consolidated_root(sys::OutputTree& tree, io::Json root);

}  // namespace spillway::formats::zarr

#include "datasets/formats/hdf5/hdf5_mappings.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "datasets/formats/hdf5/hdf5_opening.h"
#include "engine/system/file.h"
#include "engine/system/machine.h"

namespace spillway::formats::hdf5 {
namespace {

namespace fs = std::filesystem;

using Extents = std::array<hsize_t, H5S_MAX_RANK>;

/// A regular selection that goes on without end along one axis.
struct UnlimitedSlab {
  static std::optional<UnlimitedSlab> of(hid_t selection) {
    if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(selection) <= 0)
      return std::nullopt;
    UnlimitedSlab slab{.rank = H5Sget_simple_extent_ndims(selection)};
    H5Sget_regular_hyperslab(selection, slab.start.data(), slab.stride.data(), slab.count.data(), slab.block.data());
    for (; slab.axis < slab.rank; ++slab.axis) {
      if (slab.count[slab.axis] == H5S_UNLIMITED || slab.block[slab.axis] == H5S_UNLIMITED) return slab;
    }
    return std::nullopt;
  }

  /// The elements in one step along that axis.
  hsize_t slice_elements() const {
    hsize_t elements = 1;
    for (int other = 0; other < rank; ++other) elements *= other == axis ? 1 : count[other] * block[other];
    return elements;
  }

  /// How many such steps lie before `end`.
  hsize_t slices_before(hsize_t end) const {
    const hsize_t reach = end - std::min(end, start[axis]);
    if (block[axis] == H5S_UNLIMITED) return reach;
    return reach / stride[axis] * block[axis] + std::min(reach % stride[axis], block[axis]);
  }

  /// Selects so many steps in a copy of `space`, from the block with that number on.
  Handle select(hid_t space, hsize_t slices, hsize_t first_block = 0) const {
    Handle selection(H5Scopy(space));
    H5Sselect_none(*selection);
    const auto add = [&](hsize_t from_block, hsize_t blocks, hsize_t length) {
      UnlimitedSlab part = *this;
      part.start[axis] += from_block * stride[axis];
      part.count[axis] = blocks;
      part.block[axis] = length;
      if (blocks == 0 || length == 0) return;
      H5Sselect_hyperslab(*selection, H5S_SELECT_OR, part.start.data(), part.stride.data(), part.count.data(),
                          part.block.data());
    };
    const hsize_t whole_blocks = slices / block[axis];
    add(first_block, whole_blocks, block[axis]);
    add(first_block + whole_blocks, 1, slices % block[axis]);
    return selection;
  }

  int rank = 0;
  int axis = 0;
  Extents start{};
  Extents stride{};
  Extents count{};
  Extents block{};
};

/// In a stored name, %b stands for the number of a block and %% for a percent sign.
std::string name_for_block(const std::string& form, hsize_t number) {
  std::string name;
  for (size_t at = 0; at < form.size(); ++at) {
    const bool is_escape = form[at] == '%' && at + 1 < form.size();
    if (is_escape) ++at;
    name += is_escape && form[at] == 'b' ? std::to_string(number) : form.substr(at, 1);
  }
  return name;
}

bool is_numbered(const std::string& form) { return name_for_block(form, 0) != name_for_block(form, 1); }

/// Whether a series has the source with that number, or one soon after it.
bool goes_on(const VirtualMapping& series, hsize_t number, const std::string& holder) {
  constexpr hsize_t kLongestGap = 100;
  Handle file;
  for (hsize_t later = number; later <= number + kLongestGap; ++later) {
    const std::optional<std::string> path = locate_source(name_for_block(series.file, later), holder);
    if (!path) continue;
    if (is_numbered(series.file)) return true;
    if (!file) file = open_file(*path);
    if (H5Lexists(*file, name_for_block(series.dataset, later).c_str(), H5P_DEFAULT) > 0) return true;
  }
  return false;
}

void add_series(const VirtualMapping& series, const UnlimitedSlab& slab, hid_t space, const std::string& holder,
                std::vector<VirtualMapping>& mappings) {
  const hsize_t length = slab.block[slab.axis];
  hsize_t blocks = ceil_div(slab.slices_before(extent_of(space)[slab.axis]), length);
  if (goes_on(series, blocks, holder)) ++blocks;
  for (hsize_t number = 0; number < blocks; ++number) {
    mappings.push_back({name_for_block(series.file, number), name_for_block(series.dataset, number),
                        Handle(H5Scopy(*series.in_source)), slab.select(space, length, number)});
  }
}

/// A stored selection does not know the extent of its data set.
Handle select_in(hid_t space, hid_t selection) {
  Handle placed(H5Scopy(space));
  if (H5Sget_select_type(selection) == H5S_SEL_ALL) return placed;
  const bool fits = H5Sget_simple_extent_ndims(selection) == H5Sget_simple_extent_ndims(space) &&
                    H5Sselect_copy(*placed, selection) >= 0;
  return fits ? std::move(placed) : Handle();
}

/// A source that is mapped whole may have had rows added since.
void leave_out_later_rows(const VirtualMapping& mapping) {
  const Shape stored = extent_of(*mapping.in_source);
  const Shape mapped = shape_of(bounds_of(*mapping.in_virtual));
  if (stored.empty() || stored.size() > mapped.size() ||
      !std::equal(stored.rbegin(), stored.rend() - 1, mapped.rbegin()))
    return;
  std::vector<hsize_t> counts(stored.begin(), stored.end());
  counts[0] = H5Sget_select_npoints(*mapping.in_virtual) / element_count(std::span(stored).subspan(1));
  H5Sselect_hyperslab(*mapping.in_source, H5S_SELECT_SET, Extents().data(), nullptr, counts.data(), nullptr);
}

}  // namespace

bool is_virtual(hid_t dataset) { return H5Pget_layout(*Handle(H5Dget_create_plist(dataset))) == H5D_VIRTUAL; }

Shape extent_of(hid_t space) {
  Extents lengths{};
  const int rank = H5Sget_simple_extent_dims(space, lengths.data(), nullptr);
  return {lengths.begin(), lengths.begin() + std::max(rank, 0)};
}

Box bounds_of(hid_t selection) {
  Box box = whole_box(extent_of(selection));
  Extents first{};
  Extents last{};
  if (H5Sget_select_bounds(selection, first.data(), last.data()) < 0) return box;
  for (size_t axis = 0; axis < box.size(); ++axis)
    box[axis] = {static_cast<int64_t>(first[axis]), static_cast<int64_t>(last[axis] - first[axis] + 1)};
  return box;
}

std::optional<std::string> locate_source(const std::string& file, const std::string& holder) {
  if (file == ".") return holder;
  std::error_code ignored;
  if (file.starts_with('/') && sys::is_there(file)) return file;
  const fs::path name = file.starts_with('/') ? fs::path(file).filename() : fs::path(file);
  const fs::path beside = fs::path(holder).parent_path();
  std::vector<fs::path> folders;
  std::istringstream prefixes(sys::environment_variable("HDF5_VDS_PREFIX"));
  for (std::string prefix; std::getline(prefixes, prefix, ':');) {
    constexpr std::string_view kOrigin = "${ORIGIN}";
    folders.emplace_back(prefix.starts_with(kOrigin) ? (beside / ".").string() + prefix.substr(kOrigin.size())
                                                     : prefix);
  }
  folders.insert(folders.end(), {beside, fs::path(), fs::canonical(holder, ignored).parent_path()});
  for (const fs::path& folder : folders) {
    if (sys::is_there(folder / name)) return folder / name;
  }
  return std::nullopt;
}

std::vector<VirtualMapping> list_mappings(hid_t dataset, hid_t space) {
  const Handle creation(H5Dget_create_plist(dataset));
  size_t count = 0;
  H5Pget_virtual_count(*creation, &count);
  std::vector<VirtualMapping> mappings;
  for (size_t i = 0; i < count; ++i) {
    VirtualMapping mapping{
        fetch_text([&](char* text, size_t room) { H5Pget_virtual_filename(*creation, i, text, room); }),
        fetch_text([&](char* text, size_t room) { H5Pget_virtual_dsetname(*creation, i, text, room); }),
        Handle(H5Pget_virtual_srcspace(*creation, i)), Handle(H5Pget_virtual_vspace(*creation, i))};
    if (H5Sget_select_type(*mapping.in_virtual) == H5S_SEL_NONE) continue;
    const std::optional<UnlimitedSlab> slab = UnlimitedSlab::of(*mapping.in_virtual);
    if (slab && (is_numbered(mapping.file) || is_numbered(mapping.dataset))) {
      add_series(mapping, *slab, space, file_name_of(dataset), mappings);
      continue;
    }
    mapping.file = name_for_block(mapping.file, 0);
    mapping.dataset = name_for_block(mapping.dataset, 0);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

bool fit_mapping(VirtualMapping& mapping, hid_t source_space, hid_t virtual_space) {
  const std::optional<UnlimitedSlab> from = UnlimitedSlab::of(*mapping.in_source);
  const std::optional<UnlimitedSlab> to = UnlimitedSlab::of(*mapping.in_virtual);
  if (from && to) {
    if (from->rank != H5Sget_simple_extent_ndims(source_space)) return false;
    const hsize_t slices = from->slices_before(extent_of(source_space)[from->axis]);
    mapping.in_source = from->select(source_space, slices);
    mapping.in_virtual = to->select(virtual_space, slices * from->slice_elements() / to->slice_elements());
  } else {
    mapping.in_source = select_in(source_space, *mapping.in_source);
    mapping.in_virtual = select_in(virtual_space, *mapping.in_virtual);
  }
  if (!mapping.in_source || !mapping.in_virtual) return false;
  const hssize_t mapped = H5Sget_select_npoints(*mapping.in_virtual);
  if (H5Sget_select_type(*mapping.in_source) == H5S_SEL_ALL && H5Sget_select_npoints(*mapping.in_source) > mapped)
    leave_out_later_rows(mapping);
  return H5Sget_select_npoints(*mapping.in_source) == mapped && H5Sselect_valid(*mapping.in_source) > 0 &&
         H5Sselect_valid(*mapping.in_virtual) > 0;
}

}  // namespace spillway::formats::hdf5

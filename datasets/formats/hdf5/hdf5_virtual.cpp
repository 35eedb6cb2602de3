#include "datasets/formats/hdf5/hdf5_virtual.h"

#include <algorithm>

#include "datasets/formats/hdf5/hdf5_mappings.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/io/array_reader.h"
#include "engine/core/refusal.h"
#include "engine/system/file.h"

namespace spillway::formats::hdf5 {

struct VirtualDataset::Source {
  void require_unchanged() const {
    for (const auto& [file, stamp] : stamps) stamp.require_unchanged(sys::FileStamp::of(file), file);
  }

  VirtualMapping mapping;
  std::string path{};
  Box bounds{};  ///< In the virtual data set.
  std::vector<std::pair<std::string, sys::FileStamp>> stamps{};
  std::unique_ptr<Level> level{};  ///< Null unless the source is virtual too.
};

struct VirtualDataset::Level {
  std::vector<std::byte> fill_value;  ///< For the elements that no mapping names.
  std::vector<Source> sources;
};

VirtualDataset::VirtualDataset(Handle dataset, hid_t memory_type, std::string label)
    : label_(std::move(label)),
      memory_type_(memory_type),
      own_path_(file_name_of(*dataset)),
      own_file_(H5Iget_file_id(*dataset)) {
  top_ = examine(std::move(dataset), 0);
}

VirtualDataset::~VirtualDataset() = default;

void VirtualDataset::refuse_source(const Source& source, const std::string& fault) const {
  const std::string& file = source.path.empty() ? source.mapping.file : source.path;
  refuse("{} is made from {}:{}, {}", label_, file, source.mapping.dataset, fault);
}

std::unique_ptr<VirtualDataset::Level> VirtualDataset::examine(Handle dataset, int depth) {
  constexpr int kDeepest = 16;
  auto level = std::make_unique<Level>();
  level->fill_value.resize(H5Tget_size(memory_type_));
  H5Pget_fill_value(*Handle(H5Dget_create_plist(*dataset)), memory_type_, level->fill_value.data());
  const Handle space(H5Dget_space(*dataset));
  const std::string holder = file_name_of(*dataset);
  std::vector<VirtualMapping> mappings = list_mappings(*dataset, *space);
  dataset = Handle();  // The library may have opened sources to find its extent.

  for (VirtualMapping& mapping : mappings) {
    Source source{std::move(mapping)};
    source.path = locate_source(source.mapping.file, holder).value_or("");
    if (source.path.empty()) refuse_source(source, "whose file is missing; put it back");
    std::vector<std::string> files;
    Handle stored = open_source(source, files);
    std::erase(files, own_path_);  // Its reader watches that.
    for (const std::string& file : files) source.stamps.emplace_back(file, sys::FileStamp::of(file));
    files_.insert(files_.end(), files.begin(), files.end());

    const Handle stored_space(H5Dget_space(*stored));
    if (!fit_mapping(source.mapping, *stored_space, *space)) {
      refuse_source(source, fmt::format("whose shape {} does not fit its place; put back the one that it was made with",
                                        format_shape(extent_of(*stored_space))));
    }
    if (H5Sget_select_npoints(*source.mapping.in_virtual) == 0) continue;
    source.bounds = bounds_of(*source.mapping.in_virtual);
    if (is_virtual(*stored)) {
      if (depth == kDeepest)
        refuse_source(source, "which is made from itself; make it again from the files with the values");
      source.level = examine(std::move(stored), depth + 1);
    }
    level->sources.push_back(std::move(source));
  }
  return level;
}

Handle VirtualDataset::open_source(const Source& source, std::vector<std::string>& files) const {
  Handle file;
  try {
    if (source.path != own_path_) file = open_file(source.path);
  } catch (const InputError& error) {
    refuse_source(source, std::string("but ") + error.message());
  }
  Handle dataset = open_object(file ? *file : *own_file_, source.mapping.dataset, files);
  if (!dataset || H5Iget_type(*dataset) != H5I_DATASET)
    refuse_source(source, "but that file has no such data set which can be opened; put it back");
  return dataset;
}

hid_t VirtualDataset::opened(const Source& source) {
  constexpr size_t kMostOpen = 8;
  for (const auto& [other, dataset] : recent_) {
    if (other->path == source.path && other->mapping.dataset == source.mapping.dataset) return *dataset;
  }
  source.require_unchanged();
  if (recent_.size() == kMostOpen) recent_.pop_front();
  std::vector<std::string> known_files;
  recent_.push_back({&source, open_source(source, known_files)});
  return *recent_.back().dataset;
}

void VirtualDataset::read(hid_t in_file, hid_t in_memory, void* out) { read(*top_, in_file, in_memory, out); }

void VirtualDataset::read(const Level& level, hid_t in_file, hid_t in_memory, void* out) {
  if (H5Dfill(level.fill_value.data(), memory_type_, out, memory_type_, in_memory) < 0)
    io::refuse_damaged(label_, "HDF5 reports: " + last_error());
  const Box wanted = bounds_of(in_file);
  for (const Source& source : level.sources) {
    if (!std::ranges::equal(wanted, source.bounds, [](Range a, Range b) { return a.overlap(b).count > 0; })) continue;
    const VirtualMapping& mapping = source.mapping;
    const Handle from(H5Sselect_project_intersection(*mapping.in_virtual, *mapping.in_source, in_file));
    const Handle to(H5Sselect_project_intersection(in_file, in_memory, *mapping.in_virtual));
    if (!from || !to) io::refuse_damaged(label_, "HDF5 reports: " + last_error());
    if (H5Sget_select_npoints(*to) == 0) continue;
    if (source.level) read(*source.level, *from, *to, out);
    const bool has_failed = !source.level && H5Dread(opened(source), memory_type_, *to, *from, H5P_DEFAULT, out) < 0;
    source.require_unchanged();
    if (has_failed)
      refuse_source(source, fmt::format("which cannot be read ({}); copy or save it again", last_error()));
  }
}

}  // namespace spillway::formats::hdf5

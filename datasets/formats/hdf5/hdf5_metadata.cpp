#include "datasets/formats/hdf5/hdf5_metadata.h"

#include "datasets/formats/hdf5/hdf5_mappings.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/labels/variables.h"
#include "engine/core/lists.h"

namespace spillway::formats::hdf5 {
namespace {

size_t points_in(const Handle& space) { return std::max<hssize_t>(0, H5Sget_simple_extent_npoints(*space)); }

/// `read(buffer)` fetches them in their own type. Empty if that fails, or they are no texts.
template <class Reader>
std::vector<std::string> read_strings(hid_t type, size_t count, Reader read) {
  std::vector<std::string> texts;
  if (H5Tget_class(type) != H5T_STRING || count == 0) return texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    if (read(static_cast<void*>(pointers.data())) < 0) return texts;
    for (char* text : pointers) {
      texts.emplace_back(text ? text : "");
      H5free_memory(text);
    }
    return texts;
  }
  const size_t width = H5Tget_size(type);
  std::string letters(count * width, '\0');
  if (read(letters.data()) < 0) return texts;
  for (size_t index = 0; index < count; ++index) {
    std::string& text = texts.emplace_back(letters, index * width, width);
    text.resize(std::min(text.find('\0'), width));
    if (H5Tget_strpad(type) == H5T_STR_SPACEPAD) text.erase(text.find_last_not_of(' ') + 1);
  }
  return texts;
}

Handle open_attribute(hid_t object, const char* name) {
  return H5Aexists(object, name) > 0 ? Handle(H5Aopen(object, name, H5P_DEFAULT)) : Handle();
}

std::vector<std::string> texts_in(const Handle& attribute) {
  if (!attribute) return {};
  const Handle type(H5Aget_type(*attribute));
  return read_strings(*type, points_in(Handle(H5Aget_space(*attribute))),
                      [&](void* buffer) { return H5Aread(*attribute, *type, buffer); });
}

bool is_bookkeeping(std::string_view name) {
  constexpr std::array<std::string_view, 7> kNames{"DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST", "CLASS",
                                                   "NAME",           "_NCProperties",    "_nc3_strict"};
  return contains(kNames, name) || name.starts_with("_Netcdf4") || name.starts_with("MATLAB_");
}

void add_attribute(hid_t object, const std::string& name, labels::Attributes& attributes) {
  const Handle attribute = open_attribute(object, name.c_str());
  if (const std::optional<ElementType> type = number_type_of(*underlying_type(*Handle(H5Aget_type(*attribute))))) {
    std::vector<labels::Number> values(points_in(Handle(H5Aget_space(*attribute))));
    if (values.empty() || H5Aread(*attribute, H5T_NATIVE_LDOUBLE, values.data()) < 0) return;
    attributes.numbers[name] = {std::move(values), is_floating(*type) ? std::max(*type, ElementType::f32) : *type};
  } else if (std::vector<std::string> texts = texts_in(attribute); texts.size() == 1) {
    attributes.texts[name] = texts[0];
  } else if (!texts.empty()) {
    attributes.lists[name] = std::move(texts);
  }
}

}  // namespace

Handle underlying_type(hid_t type) {
  return Handle(H5Tget_class(type) == H5T_ENUM ? H5Tget_super(type) : H5Tcopy(type));
}

std::optional<ElementType> number_type_of(hid_t type) {
  const size_t bytes = H5Tget_size(type);
  const H5T_class_t kind = H5Tget_class(type);
  using enum ElementType;
  for (const auto& [with_sign, without] : {std::pair(i8, u8), {i16, u16}, {i32, u32}, {i64, u64}}) {
    if (kind == H5T_INTEGER && bytes == size_of(without)) return H5Tget_sign(type) == H5T_SGN_2 ? with_sign : without;
  }
  if (kind == H5T_FLOAT) {
    if (bytes == 2) return H5Tget_ebias(type) == 15 ? f16 : bf16;
    if (bytes == 4) return f32;
    if (bytes == 8) return f64;
  }
  return std::nullopt;
}

Shape shape_of_space(hid_t space) { return H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0} : extent_of(space); }

labels::Attributes read_attributes(hid_t object) {
  std::vector<std::string> names;
  const H5A_operator2_t add_name = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
    if (!is_bookkeeping(name)) static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add_name, &names);
  labels::Attributes attributes;
  for (const std::string& name : names) add_attribute(object, name, attributes);
  return attributes;
}

std::string text_attribute(hid_t object, const char* name) {
  const std::vector<std::string> texts = texts_in(open_attribute(object, name));
  return texts.empty() ? "" : texts[0];
}

std::vector<std::string> read_dataset_texts(hid_t dataset) {
  const Handle type(H5Dget_type(dataset));
  return read_strings(*type, points_in(Handle(H5Dget_space(dataset))),
                      [&](void* buffer) { return H5Dread(dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer); });
}

// The library's own H5DS calls trust the list to have the data set's rank, and overrun their buffer otherwise.
std::vector<std::vector<std::string>> DimensionNames::scales_of(hid_t dataset, size_t rank) {
  std::vector<std::vector<std::string>> scales(rank);
  const Handle list = open_attribute(dataset, "DIMENSION_LIST");
  std::vector<hvl_t> references(rank);
  if (!list || points_in(Handle(H5Aget_space(*list))) != rank ||
      H5Aread(*list, *Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), references.data()) < 0)
    return scales;
  const std::string holder = file_name_of(dataset);
  for (size_t axis = 0; axis < rank; ++axis) {
    for (const hobj_ref_t& reference : std::span(static_cast<hobj_ref_t*>(references[axis].p), references[axis].len)) {
      const auto [known, is_new] = paths_.try_emplace({holder, reference});
      if (is_new)
        known->second =
            fetch_text([&](char* text, size_t room) { H5Rget_name(dataset, H5R_OBJECT, &reference, text, room); });
      if (!known->second.empty()) scales[axis].push_back(known->second);
    }
    H5free_memory(references[axis].p);
  }
  return scales;
}

std::vector<std::string> DimensionNames::of(hid_t dataset, const std::string& path, size_t rank) {
  if (rank == 1 && text_attribute(dataset, "CLASS") == "DIMENSION_SCALE") return {"/" + path};
  std::vector<std::string> names = texts_in(open_attribute(dataset, "DIMENSION_LABELS"));
  names.resize(rank);
  const std::vector<std::vector<std::string>> scales = scales_of(dataset, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    std::ranges::replace(names[axis], '/', '_');
    if (scales[axis].empty()) continue;
    const std::string* const labelled = find_by(scales[axis], names[axis], labels::base_name);
    names[axis] = labelled ? *labelled : scales[axis][0];
  }
  return names;
}

}  // namespace spillway::formats::hdf5

#include "datasets/formats/grib/grib_index.h"

#include <cmath>
#include <cstring>
#include <ctime>
#include <utility>

#include "datasets/formats/grib/cfgrib_attributes.h"
#include "datasets/formats/grib/framing.h"
#include "datasets/formats/grib/grid.h"
#include "datasets/formats/placement.h"
#include "engine/core/refusal.h"

namespace spillway::formats::grib {
namespace {

using Group = std::map<std::string, GribVariable>;

constexpr size_t kMostHypercubes = 4096;

/// What the fields of a hypercube have in common.
std::string kind_of_field(const Message& message, const FieldRecord& record) {
  std::string kind;
  for (const char* key : {"typeOfLevel", "stepType", "dataType", "paramId", "md5GridSection"})
    kind += message.text(key) + ' ';
  if (message.whole("paramId") == 0) {  // The tables do not have it.
    for (const char* key :
         {"discipline", "parameterCategory", "parameterNumber", "table2Version", "indicatorOfParameter"})
      kind += message.text(key) + ' ';
  }
  if (message.text("typeOfLevel") == "unknown") kind += std::to_string(message.whole("levelType").value_or(0));
  for (const double value : record.keys) kind += std::isnan(value) ? '-' : '+';
  return kind;
}

bool are_alike(const GribVariable& first, const GribVariable& second) {
  if (first.dimensions != second.dimensions || first.shape != second.shape) return false;
  if (first.values && second.values) return are_equal(*first.values, *second.values);
  return first.fields && second.fields && first.fields->grid_checksum == second.fields->grid_checksum;
}

/// Returns false, and adds nothing, if the group has one of its names for something else.
bool add_to(Group& group, const Hypercube& cube) {
  if (group.contains(cube.data.name)) return false;
  for (const GribVariable& coordinate : cube.coordinates) {
    if (group.contains(coordinate.name) && !are_alike(group.at(coordinate.name), coordinate)) return false;
  }
  // An axis of points may have no coordinate to compare.
  for (const auto& [name, other] : group) {
    if (!other.shape.empty() && other.dimensions.back() == cube.data.dimensions.back() &&
        other.shape.back() != cube.data.shape.back())
      return false;
  }
  for (const GribVariable& coordinate : cube.coordinates) group.emplace(coordinate.name, coordinate);
  return group.emplace(cube.data.name, cube.data).second;
}

/// "isobaricInhPa", "surface_accum" or "isobaricInhPa_pf"
std::string group_stem(const Hypercube& cube, bool names_data_type) {
  const labels::Attributes& attributes = cube.data.attributes;
  std::string stem = attributes.has("GRIB_typeOfLevel") ? attributes.text("GRIB_typeOfLevel") : "unknown";
  if (const std::string step = attributes.text("GRIB_stepType"); !step.empty() && step != "instant") stem += "_" + step;
  return names_data_type && attributes.has("GRIB_dataType") ? stem + "_" + attributes.text("GRIB_dataType") : stem;
}

void arrange(const std::vector<Hypercube>& cubes, Index& index) {
  std::map<std::string, Group> groups;
  const bool fit_together =
      std::ranges::all_of(cubes, [&](const Hypercube& cube) { return cube.repeat > 0 || add_to(groups[""], cube); });
  if (!fit_together) groups.clear();
  std::map<std::string, std::set<std::string>> data_types;
  for (const Hypercube& cube : cubes)
    data_types[group_stem(cube, false)].insert(cube.data.attributes.text("GRIB_dataType"));
  for (const Hypercube& cube : cubes) {
    if (fit_together && cube.repeat == 0) continue;
    const std::string stem = cube.repeat > 0 ? fmt::format("repeat{}", cube.repeat)
                                             : group_stem(cube, data_types[group_stem(cube, false)].size() > 1);
    std::string group = stem + "/";
    for (int number = 2; !add_to(groups[group], cube); ++number) group = fmt::format("{}_{}/", stem, number);
    if (cube.repeat == 0) index.paths_by_name.emplace(cube.data.name, group + cube.data.name);
  }
  for (auto& [group, variables] : groups) {
    for (auto& [name, variable] : variables) {
      variable.name = group + name;
      index.variables.emplace(group + name, std::move(variable));
    }
  }
}

class Indexer {
 public:
  Indexer(const std::string& label, LibraryCharge& library, memory::Host& host)
      : label_(label), library_(library), host_(host) {}

  Index index(const sys::File& file) {
    for (auto frame = Frame::find(file, label_, 0); frame; frame = Frame::find(file, label_, frame->end())) {
      host_.stop.throw_if_requested();
      for (uint32_t field = 0; field < frame->field_count(); ++field) add(*frame, field);
    }
    std::vector<Hypercube> cubes;
    for (auto& [name, kind] : kinds_) {
      auto fields = std::make_shared<Fields>(*kind.first.data.fields);
      fields->longest_bytes = kind.longest_bytes;
      kind.first.data.fields = std::move(fields);
      std::ranges::move(stack_fields(kind.first, std::exchange(kind.records, {}), label_), std::back_inserter(cubes));
      require_few(cubes.size());
    }
    arrange(cubes, index_);
    return std::move(index_);
  }

 private:
  struct Kind {
    Hypercube first;
    std::vector<FieldRecord> records{};
    size_t longest_bytes = 0;
  };

  void require_few(size_t cubes) const {
    if (cubes > kMostHypercubes)
      refuse("{} holds more than {} variables; split it, as ecCodes' grib_copy can", label_, kMostHypercubes);
  }

  void add(const Frame& frame, uint32_t field) {
    constexpr size_t kBytesForRecord = 3 * sizeof(FieldRecord);  // While their lists grow and are sorted.
    const size_t bytes = frame.field_bytes(field);
    const FieldPlace place{frame.offset(), field};
    library_.cover(frame.edition(), 0);
    charge_.resize(++count_ * kBytesForRecord);
    const labels::SideBuffer buffer(host_, bytes);
    frame.read(field, false, buffer.bytes());
    const Message keys(buffer.bytes(), label_, frame.offset());
    const FieldRecord record(keys, place);
    const std::string name = kind_of_field(keys, record);
    if (!kinds_.contains(name)) {
      require_few(kinds_.size() + 1);
      const int64_t points = keys.whole("numberOfPoints").value_or(0);
      if (points <= 0 || points > INT32_MAX) keys.refuse_damaged(fmt::format("has a grid of {} points", points));
      index_.most_points[frame.edition()] = std::max(index_.most_points[frame.edition()], points);
      index_.charge(library_);
      if (kinds_.empty()) index_.attributes = file_attributes(keys);
      index_.attributes.drop_conflicts(file_attributes(keys), false);
      frame.read(field, true, buffer.bytes());
      kinds_.emplace(name, Kind{field_on_grid(Message(buffer.bytes(), label_, frame.offset()), place, bytes)});
    }
    Kind& kind = kinds_.at(name);
    kind.records.push_back(record);
    kind.longest_bytes = std::max(kind.longest_bytes, bytes);
  }

  const std::string& label_;
  LibraryCharge& library_;
  memory::Host& host_;
  memory::Reservation charge_{host_.ram, 0, "listing the messages of a GRIB file"};
  size_t count_ = 0;
  std::map<std::string, Kind> kinds_;
  Index index_;
};

}  // namespace

void Index::charge(LibraryCharge& library) const {
  for (const auto& [edition, points] : most_points) library.cover(edition, points);
}

std::shared_ptr<const Index> index_file(const sys::File& file, const std::string& label, LibraryCharge& library,
                                        memory::Host& host) {
  // A job may open its file several times, and a program may run several jobs on it.
  constexpr int64_t kCoarsestTick = 2;  // Within so many seconds, a file may change again under the same version.
  static std::mutex mutex;
  static sys::FileVersion last_version;
  static std::string last_path;
  static std::shared_ptr<const Index> last;
  const sys::FileVersion version = sys::FileVersion::of(file.label());
  const std::lock_guard lock(mutex);
  if (last && last_path == file.label() && std::memcmp(&version, &last_version, sizeof version) == 0) {
    last->charge(library);
    return last;
  }
  last.reset();
  const bool is_settled = std::time(nullptr) > version.change_seconds + kCoarsestTick;
  std::shared_ptr<const Index> index = std::make_shared<Index>(Indexer(label, library, host).index(file));
  if (is_settled) std::tie(last, last_version, last_path) = std::tuple(index, version, file.label());
  return index;
}

}  // namespace spillway::formats::grib

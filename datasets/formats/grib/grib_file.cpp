#include "datasets/formats/grib/grib_file.h"

#include "datasets/formats/format.h"
#include "datasets/formats/grib/framing.h"
#include "datasets/formats/grib/grib_arrays.h"
#include "datasets/formats/grib/grib_index.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace grib {
namespace {

class GribFile final : public labels::VariableFile {
 public:
  GribFile(std::shared_ptr<sys::File> file, std::string label, memory::Host& host)
      : file_(std::move(file)),
        label_(std::move(label)),
        host_(host),
        library_(LibraryCharge::of(host)),
        index_(index_file(*file_, label_, *library_, host)) {}

  /// Coordinates come last, since a message lists only the first few names.
  std::vector<std::string> names() override {
    std::vector<std::string> all = keys_of(index_->variables);
    std::stable_partition(all.begin(), all.end(), [&](const std::string& name) {
      return index_->variables.at(name).attributes.has("coordinates");
    });
    return all;
  }

  bool offers(const std::string& name) override { return find(name) != nullptr; }

  std::optional<labels::Variable> describe(const std::string& name) override {
    const GribVariable* const variable = find(name);
    return variable ? std::optional<labels::Variable>(*variable) : std::nullopt;
  }

  std::shared_ptr<labels::StoredArray> open_stored(const std::string& name) override {
    const GribVariable* const variable = find(name);
    if (!variable) require_unambiguous(name);
    if (!variable) return nullptr;
    const io::ArrayInfo info{label_ + ":" + variable->name, variable->shape, variable->type};
    if (variable->values) return open_known(info, *variable->values);
    const std::shared_ptr<const Fields> fields = variable->fields;
    const auto charges = std::make_shared<Charges>(
        Charges{library_,
                {host_.ram, fields->places.size() * sizeof(fields->places[0]), "listing the messages of a GRIB file"}});
    std::shared_ptr<labels::StoredArray> array = open_fields(info, fields, file_, charges);
    array->shortcut = {file_->label(), [info, fields, charges, path = file_->label(), &traffic = host_.traffic] {
                         return open_fields(info, fields, sys::File::open_input(path, traffic), charges);
                       }};
    return array;
  }

  /// None of its variables holds text.
  std::vector<std::string> read_texts(const labels::Variable& /*variable*/) override { return {}; }

  labels::Attributes group_attributes(const std::string& group) override {
    return group.empty() ? index_->attributes : labels::Attributes();
  }

 private:
  struct Charges {
    std::shared_ptr<LibraryCharge> library;
    memory::Reservation places;
  };

  /// A name that only one group has needs no path.
  const GribVariable* find(const std::string& name) const {
    const bool is_short = index_->paths_by_name.count(name) == 1;
    const auto found = index_->variables.find(is_short ? index_->paths_by_name.find(name)->second : name);
    return found == index_->variables.end() ? nullptr : &found->second;
  }

  void require_unambiguous(const std::string& name) const {
    std::vector<std::string> paths;
    for (auto [entry, end] = index_->paths_by_name.equal_range(name); entry != end; ++entry)
      paths.push_back(entry->second);
    if (!paths.empty())
      refuse("{0} has '{1}' as {2}; name one, as in {0}:{3}", label_, name, list_names(paths), paths[0]);
  }

  std::shared_ptr<sys::File> file_;
  std::string label_;
  memory::Host& host_;
  std::shared_ptr<LibraryCharge> library_;
  std::shared_ptr<const Index> index_;
};

const Registered<Format> grib_format({
    .name = std::string(kGribFormat),
    .doubt = 4,  // Its signature need not come first, and an attribute of a NetCDF file may spell it.
    .recognises = [](const InputFile& input) { return find_signature(input.start) != std::string::npos; },
    .open =
        [](const InputFile& input) {
          return labels::labelled_arrays(open_grib_variables(input.file, input.label, input.host), input.label,
                                         input.host, input.options.wholes);
        },
});

}  // namespace
}  // namespace grib

std::shared_ptr<labels::VariableFile> open_grib_variables(std::shared_ptr<sys::File> file, std::string label,
                                                          memory::Host& host) {
  return std::make_shared<grib::GribFile>(std::move(file), std::move(label), host);
}

}  // namespace spillway::formats

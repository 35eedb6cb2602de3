#include "apps/jobs/compute/commands.h"
#include "apps/jobs/compute/file_contents.h"
#include "datasets/catalog/file_copy.h"
#include "datasets/formats/grib/framing.h"
#include "datasets/formats/zarr/zarr_store.h"
#include "datasets/io/lookalikes.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// Has no tasks. It lets a job check the disk and price the copy that follows.
class ByteCopy final : public Workload {
 public:
  explicit ByteCopy(size_t bytes) : bytes_(bytes) {}

  void rehearse(schedule::TaskQueue& /*queue*/) override {}
  void submit(schedule::TaskQueue& /*queue*/) override {}
  size_t output_bytes() const override { return bytes_; }
  size_t bytes_copied_at_end(double /*seconds*/) const override { return bytes_; }

 private:
  size_t bytes_;
};

/// Whether the source is a file of named arrays, or a pattern of such files, of which none has been named.
bool names_whole_file(const catalog::ArraySource& source) {
  if (source.held) return false;
  const catalog::ArrayName name(source.name);
  const std::string first = name.files()[0];
  if (!name.name.empty()) return false;
  sys::Traffic uncounted;
  if (formats::is_zarr(first)) return !contains(formats::open_zarr_variables(first, uncounted)->names(), "");
  if (!sys::is_plain_file(first)) return false;
  const std::string start = io::file_bytes(sys::File::open_input(first, uncounted))->read_start(io::kTellingBytes);
  const bool is_npz = start.starts_with("PK") && start.find(".npy") != std::string::npos;
  const bool is_grib = !start.starts_with("PK") && formats::grib::find_signature(start) != std::string::npos;
  return is_npz || is_grib || formats::looks_like_safetensors(start) || catalog::is_library_file(first, uncounted);
}

/// Copies all the variables of a file or a pattern. Its result describes the largest.
class FileConversion {
 public:
  FileConversion(const ConvertOptions& options, Listener& listener, const StopFlag& stop)
      : options_(options),
        job_(options.job, listener, stop),
        source_(options.inputs.begin()->second.name),
        first_(source_.files()[0]),
        target_(claim_target(job_, options).value()),
        inventory_(catalog::take_inventory(first_, job_.host())) {}

  Outcome<ComputeResult> run() {
    const bool keeps_others = target_holds_others();
    const bool changes_nothing = options_.selection.entries.empty() && options_.storage.empty();
    if (changes_nothing && !keeps_others && source_.files().size() == 1 &&
        catalog::can_copy_bytes(first_, target_, job_.host().traffic))
      return copy_bytes();
    return copy_arrays(keeps_others);
  }

 private:
  bool target_holds_others() {
    if (options_.job.is_dry()) return false;
    if (!formats::is_zarr(target_.path) &&
        (sys::is_folder(target_.path) || !formats::library_format_of(target_.path, job_.host().traffic)))
      return false;
    const formats::Inventory earlier = catalog::take_inventory(target_.path, job_.host());
    return !std::ranges::includes(keys_of(inventory_.variables), keys_of(earlier.variables)) ||
           !std::ranges::includes(inventory_.groups, earlier.groups);
  }

  Outcome<ComputeResult> copy_bytes() {
    labels::Labels file{.groups = {{"", inventory_.file->group_attributes("")}}};
    add_history(file, describe_command(options_));
    labels::Attributes changed = std::move(file.groups[""]);
    const auto is_other = [](const auto& entry) { return entry.first != "history"; };
    std::erase_if(changed.texts, is_other);
    std::erase_if(changed.lists, is_other);
    changed.numbers.clear();

    job_.keep_checkpoints(false);
    ByteCopy work(sys::FileStamp::of(first_).bytes);
    if (std::optional<Estimate> estimate = job_.run(work)) return *estimate;
    target_.path = job_.place_to_write(target_.path);
    if (job_.leads()) catalog::copy_file(first_, target_, changed, job_.host());
    for (const auto& [name, dimensions] : inventory_.variables) {
      const std::optional<labels::Variable> variable = inventory_.file->describe(name);
      if (variable && !variable->is_text)
        note(name, {variable->shape, variable->type, variable->attributes.text("units"), {}, false});
    }
    return result(job_.summary());
  }

  Outcome<ComputeResult> copy_arrays(bool keeps_others) {
    const FileContents contents = open_contents(source_, inventory_, job_.host(), options_.job.text);
    ArrayJob::Arrays filled = contents.arrays;
    std::erase_if(filled, [](const auto& entry) { return entry.second->info().bytes() == 0; });
    job_.require_same_inputs({options_.inputs.begin()->second.name});
    ArrayJob work(job_, filled, 0);
    std::map<std::string, Labelled> arrays = work.inputs();
    select_by_coordinates(options_.selection, arrays);
    const formats::FilePlan plan = plan_for(contents, arrays);

    work.allow_checkpoints(target_, std::bind_front(&ComputeOptions::describe, &options_));
    target_.path = job_.place_to_write(target_.path);
    const std::unique_ptr<formats::FileWriter> writer =
        job_.leads() ? target_.create(plan, keeps_others, job_.host()) : std::make_unique<AbsentWriter>();
    size_t bytes = 0;
    for (const formats::PlannedArray& array : plan.arrays) {
      if (!array.has_values) continue;
      if (element_count(array.shape) > 0) work.write(arrays.at(array.path).node, array.type, writer->array(array.path));
      bytes += target_.least_bytes(array);
      note(array.path, {array.shape, array.type, array.notes.attributes.text("units"), {}, array.is_boolean});
    }
    work.expect_output(bytes);
    if (std::optional<Estimate> estimate = work.run(*writer)) return *estimate;
    return result(work.summary());
  }

  /// `arrays` are those that have values, after the selection.
  formats::FilePlan plan_for(const FileContents& contents, const std::map<std::string, Labelled>& arrays) const {
    labels::Labels file{.groups = contents.groups};
    add_history(file, describe_command(options_));
    formats::FilePlan plan{{}, std::move(file.groups), inventory_};
    for (const auto& [path, stored] : contents.arrays) {
      const io::ArrayInfo& info = stored->info();
      formats::PlannedArray& planned = plan.arrays.emplace_back(
          formats::PlannedArray{{info.shape, target_.storable(info.type), stored->notes, info.is_boolean},
                                path,
                                !contents.carriers.contains(path)});
      if (arrays.contains(path))
        std::tie(planned.shape, planned.notes) = std::pair(arrays.at(path).shape(), arrays.at(path).notes);
    }
    options_.storage.apply(plan);
    return plan;
  }

  void note(const std::string& path, const ArrayResult& array) {
    if (element_count(array.shape) >= element_count(largest_.shape)) largest_ = array;
    const bool is_coordinate = inventory_.dimensions.contains(path);
    if (!is_coordinate) copied_.emplace_back(path, array);
  }

  ComputeResult result(const JobSummary& summary) const {
    ComputeResult all{largest_, summary};
    if (copied_.size() > 1) all.named = copied_;
    return all;
  }

  const ConvertOptions& options_;
  Job job_;
  catalog::ArrayName source_;
  std::string first_;
  catalog::ArrayTarget target_;
  formats::Inventory inventory_;  // Of the first file.
  ArrayResult largest_{{0}, ElementType::f32, "", {}};
  std::vector<std::pair<std::string, ArrayResult>> copied_;
};

}  // namespace

Outcome<ComputeResult> convert(const ConvertOptions& options, Listener& listener, const StopFlag& stop) {
  if (options.job.out.empty()) refuse("convert needs a file to write, as in: spillway convert table.csv:price out.npy");
  const catalog::ArrayTarget target(options.job.out);
  if (!target.format->holds_several) return compute(options, listener, stop);
  const bool is_whole = target.name.empty() && names_whole_file(options.inputs.begin()->second);
  // The files of a pattern may mark missing integers in different ways, and only floats can then hold them all.
  return run_array_command(options.job, [&](io::Wholes wholes) {
    ConvertOptions attempt = options;
    attempt.job.text.wholes = wholes == io::Wholes::checked ? io::Wholes::as_stored : wholes;
    return is_whole ? FileConversion(attempt, listener, stop).run() : compute(attempt, listener, stop);
  });
}

}  // namespace spillway::jobs

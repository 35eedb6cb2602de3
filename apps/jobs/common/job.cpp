#include "apps/jobs/common/job.h"

#include <unistd.h>

#include "apps/jobs/common/gpu_choice.h"
#include "datasets/catalog/open_array.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/zarr/zarr_store.h"
#include "datasets/labels/dates.h"
#include "engine/core/refusal.h"
#include "engine/device/cpu/threads.h"
#include "engine/system/output.h"
#include "engine/system/scratch.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

fs::path real_place(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(sys::follow_links(path)), ignored);
}

int threads_for(const JobOptions& options, const sys::Machine& machine) {
  const auto wanted = static_cast<int>(options.threads.value_or(machine.threads));
  return options.only_reads ? wanted : device::cpu::granted_threads(wanted);
}

}  // namespace

size_t ram_budget(const sys::Machine& machine, std::optional<Size> asked) {
  const size_t usable = machine.usable_memory();
  return asked && asked->of(usable) <= usable ? asked->of(usable) : machine.default_ram_budget();
}

Job::Job(const JobOptions& options, Listener& listener, const StopFlag& stop, bool keeps_checkpoints)
    : options_(options),
      reporter_(listener, options.quiet),
      stop_(stop, std::nullopt),
      // A dry run may be for a larger machine.
      host_(options.is_dry() && options.ram && options.ram->bytes > 0 ? options.ram->bytes
                                                                      : ram_budget(machine_, options.ram),
            sys::choose_scratch(options.scratch), threads_for(options, machine_), stop_) {
  reporter_.watch(host_);
  keep_checkpoints(keeps_checkpoints);
  if (options.is_dry()) host_.omitted.emplace();
  if (options.assumed.any() && !options.is_dry())
    refuse("the ``assume`` options are for planning; add ``dry-run=true``, or leave them out");
  if (options.assumed.ranks && !options.is_dry())
    refuse("``ranks`` is for planning; add ``dry-run=true``, or leave it out and begin with 'mpirun -n {}'",
           *options.assumed.ranks);
  if (options.assumed.are_of_a_gpu() && options.device.kind == DeviceChoice::Kind::cpu)
    refuse("``device=cpu`` would not use the assumed card; leave it out");
  host_.ram.allow_overdraft(24 * kMiB);  // It fits in the program's own allowance.
  if (managed_memory_is_barred() && options.gpu_memory == GpuMemoryMode::managed)
    refuse("SPILLWAY_GPU_MEMORY=explicit rules managed memory out here; leave out ``gpu-memory=managed``");
  if (options.ram && options.ram->bytes > host_.ram.limit()) {
    reporter_.note(fmt::format("``ram={}`` is more than this process can have ({}: {}); keeping to {}",
                               format_size(options.ram->bytes), machine_.memory_limits.front().source,
                               format_size(machine_.usable_memory()), format_size(host_.ram.limit())));
  }
  if (sys::is_ram_backed(host_.scratch)) {
    reporter_.note(fmt::format("{} is held in memory, so spilling there frees none; a disk is better for ``scratch``",
                               host_.scratch.string()));
  }
}

void Job::keep_checkpoints(bool keeps) {
  keeps_checkpoints_ = keeps;
  const bool has_deadline = options_.max_time && !keeps && !options_.is_dry();
  stop_.set_deadline(has_deadline ? std::optional(seconds_after(began_, *options_.max_time)) : std::nullopt);
}

void Job::require_same_inputs(const std::vector<std::string>& inputs) const {
  if (!team().messenger()) return;
  for (const std::string& input : inputs) {
    sys::FileStamp all;
    const auto add = [&](const std::string& file) {
      const sys::FileStamp stamp = sys::is_plain_file(file) ? sys::FileStamp::of(file) : sys::FileStamp();
      all = {all.bytes + stamp.bytes, std::max(all.seconds, stamp.seconds)};
    };
    const catalog::ArrayName array(input);
    for (const std::string& file : array.files())
      formats::is_zarr(file) ? formats::for_each_zarr_file(file, array.name, add) : add(file);
    team().require_alike(
        fmt::format("{} bytes of {} from {}", all.bytes, input, labels::format_date(static_cast<double>(all.seconds))));
  }
}

void Job::claim_output(const fs::path& path) {
  if (!options_.trace.empty() && real_place(options_.trace) == real_place(path))
    refuse("``trace`` and ``out`` name the same file; give each its own");
  if (!leads()) return;
  const fs::path file = sys::is_folder(path) ? path / "result" : path;
  sys::require_writable(file);
  disk_needs_.output = sys::nearest_existing_parent(sys::follow_links(file));
  formats::prepare_to_write_in(disk_needs_.output);
  if (!options_.is_dry()) output_lock_ = sys::OutputLock::take(path);
}

fs::path Job::place_to_write(const fs::path& path) const {
  if (options_.is_dry()) return host_.scratch / fmt::format("spillway-dry-run-{}", getpid()) / path.filename();
  // From here on, the result itself watches for a file that appears.
  std::erase_if(free_names_, [&](const fs::path& name) {
    if (name != path && name != path / name.filename()) return false;
    if (!sys::is_there(name)) return true;
    refuse(
        "another program wrote {} while this job was starting; choose another name, or start "
        "again with ``force=true`` to replace it",
        name.string());
  });
  return path;
}

void Job::require_free(const fs::path& path, const std::vector<std::string>& inputs, bool may_replace) const {
  if (!leads()) return;
  if (!sys::is_there(path)) free_names_.push_back(path);
  require_free_output(path, inputs, may_replace || options_.force || options_.is_dry());
}

std::optional<Estimate> Job::run(Workload& workload) {
  if (!options_.trace.empty() && !options_.is_dry() && leads())
    trace_.emplace(place_to_write(options_.trace), host_.traffic);
  const bool tries_gpu = options_.device.kind != DeviceChoice::Kind::cpu;
  team().require_alike(tries_gpu ? "a GPU if there is one" : "``device=cpu``");
  std::string reason;
  try {
    if (tries_gpu) start_on_gpu(workload);
  } catch (const device::GpuUnusable& error) {
    if (options_.device.kind == DeviceChoice::Kind::cuda)
      throw device::GpuUnusable(std::string("``device=cuda``: ") + error.message());
    if (device_ && team().messenger()) throw;  // The other ranks have gone on with their cards.
    reason = error.message();
  }
  if (!engine_ && !estimate_) start_on_cpu(workload, reason);
  if (estimate_) return estimate_;

  try {
    reporter_.begin_progress();
    workload.submit(*engine_);
    engine_->finish();
  } catch (...) {
    engine_.reset();  // Its threads must stop before the workload goes.
    throw;
  }
  stall_seconds_ = engine_->stall_seconds();
  engine_.reset();
  reporter_.end_progress();
  try {
    if (trace_) trace_->commit();
  } catch (const sys::OutputTaken& taken) {
    reporter_.note(taken.message());  // The job's own result is still to be published.
  }
  return std::nullopt;
}

std::string Job::describe_memory() const {
  return "RAM " + format_size(host_.ram.peak()) + (vram_ ? "  VRAM " + format_size(vram_->peak()) : "");
}

JobSummary Job::summary() const {
  JobSummary summary = JobSummary::of(host_, device_->id(), began_);
  summary.stall_seconds = stall_seconds_;
  if (!vram_) return summary;
  summary.gpu_memory = placement_ == schedule::Placement::managed_pool ? "managed" : "explicit";
  summary.vram_budget = vram_->limit();
  summary.vram_peak = vram_->peak();
  return summary;
}

JobSummary Job::summary_of_ranks(const char* work_unit, int64_t work_done) const {
  JobSummary all = summary();
  all.work_unit = work_unit;
  all.work_done = work_done;
  all.gather(team());
  return all;
}

}  // namespace spillway::jobs

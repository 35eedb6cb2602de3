#include "apps/jobs/common/job_options.h"

#include "engine/core/refusal.h"
#include "engine/system/machine.h"

namespace spillway::jobs {
namespace {

DeviceChoice parse_device(const std::string& text) {
  constexpr std::string_view kNumbered = "cuda:";
  if (text.starts_with(kNumbered)) {
    const int64_t index = parse_whole(text.substr(kNumbered.size()), {"the index of a GPU", 0, 1023});
    return {DeviceChoice::Kind::cuda, static_cast<int>(index)};
  }
  return {static_cast<DeviceChoice::Kind>(parse_choice(text == "gpu" ? "cuda" : text, {"auto", "cpu", "cuda"})), {}};
}

size_t parse_tile(const std::string& text) {
  const Size size = parse_size(text);
  if (size.share > 0 || size.bytes > kGiB) refuse("give a size of at most 1GiB, such as 4MiB");
  return size.bytes;
}

CheckpointInterval parse_interval(const std::string& text) {
  if (text == "never") return {};
  if (text.find_first_not_of("0123456789") == std::string::npos)
    return {.steps = parse_whole(text, {"0 or more", 0, kAtLeastOne.most})};
  return {.seconds = parse_duration(text)};
}

/// A size, or as "16GB/s" a size for each second.
size_t parse_amount(const std::string& text) {
  const Size size = parse_size(text.ends_with("/s") ? text.substr(0, text.size() - 2) : text);
  if (size.bytes < kMiB) refuse("give at least 1M, with a unit, as in 16G");
  return size.bytes;
}

}  // namespace

void JobOptions::declare_reading(OptionTable& table) {
  table.choice<io::DecimalMark>("decimal", text.decimal, {"point", "comma"},
                                "For a table whose numbers could be read either way");
  table.choice<io::DateOrder>("dates", text.dates, {"day-first", "month-first"},
                              "For a table whose dates could be read either way");
  table.add("na-values", "LIST",
            "What means a missing value in a table, as in 'NA,?,-999' (default: the usual markers, but None and NA "
            "may be classes)",
            [this](const std::string& list) { text.na_values = split_list(list); });
}

void JobOptions::declare_resources(OptionTable& table) {
  table.begin_group("Device and memory", Bearing::local);
  table.add("device", "auto|cpu|cuda|cuda:N", "Where to compute (default: auto, a usable GPU or else the CPU)",
            [this](const std::string& name) { device = parse_device(name); });
  table.size("ram", ram, "Host memory for all data, such as 512M or 50% (default: 3/4 of what is usable)");
  table.size("vram", vram, "GPU memory (default: most of what is free)");
  table.choice<GpuMemoryMode>("gpu-memory", gpu_memory, {"auto", "managed", "explicit"},
                              "Unified Memory with prefetching, or plain buffers (default: auto)");
  table.text("scratch", "DIR", scratch, "Where to spill (default: $SLURM_TMPDIR, $TMPDIR or /var/tmp)");
  table.whole("threads", threads, {"from 1 to 1024", 1, 1024}, "CPU threads (default: all that may be used)");
}

void JobOptions::declare_seed(OptionTable& table) {
  table.whole("seed", seed, kNotNegative, "Decides all random numbers (default: 0)").bearing = Bearing::course;
}

void JobOptions::declare_reporting(OptionTable& table) {
  table.flag("force", force, "Replace an existing result").bearing = Bearing::none;
  table.flag("json", json, "Print the summary as JSON").bearing = Bearing::none;
  table.flag("quiet,q", quiet, "Show no progress").bearing = Bearing::none;
}

void JobOptions::declare(OptionTable& table, const std::string& out_help, Resumable resumable) {
  declare_resources(table);
  table
      .add("tile", "SIZE", "The size of a tile (default: from the device and the model)",
           [this](const std::string& size) { tile = parse_tile(size); })
      .bearing = Bearing::indirect;
  declare_seed(table);
  table.begin_group("Output", Bearing::none);
  if (!out_help.empty()) table.text("out,o,output", "PATH", out, out_help).bearing = Bearing::extent;
  declare_reporting(table);
  table.text("trace", "FILE", trace, "Write a timeline that Perfetto opens");
  declare_stopping(table, resumable);
  declare_planning(table);
}

void JobOptions::declare_stopping(OptionTable& table, Resumable resumable) {
  const auto help = [resumable](const char* usual) {
    return resumable == Resumable::yes ? usual
                                       : "Accepted as in every job; this one keeps no checkpoints, and starts again";
  };
  table.begin_group(resumable == Resumable::yes ? "Stopping and resuming, with ``out``" : "Stopping", Bearing::none);
  table.add("checkpoint-every", "N|DURATION", help("Steps or time between checkpoints, or 'never' (default: 30min)"),
            [this](const std::string& value) { checkpoint_every = parse_interval(value); });
  table.flag("resume", resume, help("Go on from the checkpoint, if there is one"));
  table.duration("max-time", max_time, "Stop within this time, such as 6h (default: what Slurm allows)");
}

void JobOptions::declare_planning(OptionTable& table) {
  const auto amount = [&](const char* name, const char* value_name, std::optional<size_t>& target, const char* help) {
    table.add(name, value_name, help, [&target](const std::string& value) { target = parse_amount(value); });
  };
  table.begin_group("Planning", Bearing::none);
  table.add("dry-run", "", "Print the memory, traffic and time that the job would take, and do not run it",
            [this](const std::string&) { mode = RunMode::estimate; });
  amount("assume-gpu", "SIZE", assumed.gpu_bytes, "Plan for a card with this much memory, such as 24G");
  table.real("assume-tflops", assumed.gpu_teraflops, {"from 0.001 to 100000", 1e-3, 1e5},
             "That card's matmul rate (default: 20)");
  amount("assume-gpu-bandwidth", "RATE", assumed.gpu_memory_rate, "The rate of its memory (default: 500G/s)");
  amount("assume-link", "RATE", assumed.link_rate,
         "The rate to and from the card (default: as measured, or else 12G/s)");
  amount("assume-disk", "RATE", assumed.disk_rate, "The rate of reading and writing (default: as measured)");
}

void JobOptions::declare_ranks(OptionTable& table) {
  table.whole("ranks", assumed.ranks, {"from 1 to 1024", 1, 1024},
              "Plan for so many MPI ranks on this machine, and compare with one");
  table.add("assume-network", "RATE",
            "Plan for a machine like this one for each rank, joined at this rate, such as 1G/s",
            [this](const std::string& value) { assumed.network_rate = parse_amount(value); });
}

bool managed_memory_is_barred() {
  const std::string setting = sys::environment_variable("SPILLWAY_GPU_MEMORY");
  if (setting.empty() || setting == "auto") return false;
  if (setting == "explicit") return true;
  refuse("SPILLWAY_GPU_MEMORY is '" + setting + "'; set it to explicit or auto, or unset it");
}

}  // namespace spillway::jobs

#include "apps/api/cpp/batch_loader.h"

#include "apps/api/cpp/array_recipe.h"
#include "apps/api/cpp/given_options.h"
#include "datasets/loader/pairing.h"
#include "engine/core/refusal.h"

namespace spillway {
namespace {

constexpr int kPositionVersion = 1;

struct NoteKeeper final : jobs::Listener {
  explicit NoteKeeper(std::vector<std::string>& kept) : notes(kept) {}
  void on_note(const std::string& text) override { notes.push_back(spell_for_program(text)); }

  std::vector<std::string>& notes;
};

/// A whole table beside one of its own columns would give the model its answers.
void refuse_target_among_inputs(const detail::ArrayRecipe& inputs, const detail::ArrayRecipe& targets) {
  if (inputs.source.name.empty() || targets.source.name.empty() || !catalog::ArrayName(inputs.source.name).name.empty())
    return;
  const std::vector<std::string>& all = inputs.outline.notes.columns;
  const std::vector<std::string>& own = targets.outline.notes.columns;
  if (own.empty() || own.size() >= all.size() || !contains(all, own[0])) return;
  refuse("{} has the target '{}' among its columns; name the others, or give ``x`` and ``y``", inputs.source.name,
         own[0]);
}

}  // namespace

BatchLoader::BatchLoader(std::vector<Array> arrays, Options options)
    : arrays_(std::move(arrays)), given_(std::move(options)) {
  jobs::OptionTable table;
  parsed_.declare(table);
  apply_options("a loader", given_, table);
  parsed_.job.device = {jobs::DeviceChoice::Kind::cpu, {}};  // The program moves batches to its own device.
  parsed_.job.only_reads = true;
  if (arrays_.empty() == parsed_.samples.data.x.empty())
    refuse("a loader needs an array, or else ``x``; give it the inputs and the targets in one way");
  const LoaderSamples& samples = parsed_.samples;
  if (!arrays_.empty() && (!samples.data.empty() || samples.sizes.image_size || samples.sizes.resize ||
                           samples.normalize || !samples.like.empty()))
    refuse("arrays are loaded as they are; leave out the options for tables and image files");
  if (!samples.like.empty() && (samples.normalize || samples.sizes.image_size || samples.sizes.resize))
    refuse("``like`` decides the sizes and the scaling; leave out the options for those");
  if (arrays_.empty()) {
    NoteKeeper keeper(notes_);
    jobs::Job job(parsed_.job, keeper, stop_);
    for (const auto& array : parsed_.samples.open(job)) infos_.push_back(array->info());
  }
  for (const Array& array : arrays_) {
    const std::string& name = detail::ArrayRecipe::of(array).source.name;
    const bool is_file = name.starts_with('/');
    infos_.push_back({is_file ? name : fmt::format("array {} of the loader", infos_.size() + 1), array.shape(),
                      detail::ArrayRecipe::of(array).outline.node->type});
  }
  jobs::require_a_row_each(infos_);
  for (size_t index = 1; index < arrays_.size(); ++index)
    refuse_target_among_inputs(detail::ArrayRecipe::of(arrays_[0]), detail::ArrayRecipe::of(arrays_[index]));
  if (batches() == 0) {
    refuse("``drop-last=true`` leaves no batch of {} from {} rows; lower ``batch-size``", parsed_.batch_size,
           infos_[0].rows());
  }
}

BatchLoader::~BatchLoader() {
  stop_.request();
  queue_.close();
}

void BatchLoader::read() {
  jobs::Listener silent;
  int number = 0;
  const auto sources = collect(arrays_, [&](const Array& array) {
    return source_of(array, fmt::format("array {} of the loader", ++number), given_, silent, stop_);
  });
  jobs::Job job(parsed_.job, silent, stop_);
  const auto open = [&](size_t index) {
    return sources[index].held ? catalog::open_array(sources[index], job.host())
                               : detail::ArrayRecipe::of(arrays_[index]).open(job.host(), io::Wholes::checked);
  };
  jobs::Samples readers;
  if (arrays_.empty()) {
    readers = LoaderSamples(parsed_.samples).open(job);
  } else {
    const std::shared_ptr<labels::StoredArray> inputs = open(0);
    readers = {inputs};
    for (size_t index = 1; index < sources.size(); ++index) readers.push_back(loader::pair_files(*inputs, open(index)));
  }
  for (size_t index = 0; index < readers.size(); ++index) {
    if (readers[index]->info().bytes() != infos_.at(index).bytes())
      sys::refuse_changed_input(infos_[index].label, "changed");
  }
  BatchReading reading(job, parsed_, readers, queue_);
  job.run(reading);
}

std::optional<HostBatch> BatchLoader::next(double seconds) {
  if (!reader_.valid()) {
    reader_ = start_apart([this] {
      try {
        read();
      } catch (...) {
        queue_.fail(std::current_exception());
      }
    });
  }
  std::optional<PendingBatch> pending;
  try {
    pending = queue_.take(seconds);
  } catch (...) {
    reader_ = {};  // The next call tries again.
    queue_.fail(nullptr);
    throw;
  }
  if (!pending) return std::nullopt;
  return *pending ? (*pending)() : HostBatch();
}

BatchPosition BatchLoader::position() const {
  const BatchPosition taken = queue_.position();
  return taken.batch < batches() ? taken : BatchPosition{taken.epoch + 1, 0};
}

void BatchLoader::start_epoch(int64_t epoch) {
  if (epoch < 0 || epoch > INT32_MAX) refuse("there is no epoch {}; they count from 0", epoch);
  queue_.seek({epoch, 0});
}

io::Json BatchLoader::describe_order() const {
  io::Json arrays = io::Json::array();
  for (const Array& array : arrays_) arrays.push_back(format_shape(array.shape()) + " of " + array.type());
  if (arrays_.empty()) arrays.push_back(format_shape(infos_[0].shape) + " of samples");
  const detail::ArrayRecipe* const first = arrays_.empty() ? nullptr : &detail::ArrayRecipe::of(arrays_[0]);
  const Size window = parsed_.shuffle_window.value_or(Size());
  return {{"arrays", arrays},
          {"chunks", first && first->open ? first->outline.notes.chunk : Shape()},
          {"batch_size", parsed_.batch_size},
          {"shuffle", parsed_.shuffle == jobs::Shuffle::blocks},
          {"shuffle_window", window.share > 0 ? io::Json(window.share) : io::Json(window.bytes)},
          {"seed", parsed_.job.seed}};
}

std::string BatchLoader::describe() const {
  io::Json description = arrays_.empty() ? parsed_.samples.describe() : io::Json::object();
  for (const io::ArrayInfo& info : infos_)
    description["arrays"].push_back({{"shape", info.shape}, {"type", name_of(info.type)}});
  description["notes"] = notes_;
  return io::json_text(description);
}

std::string BatchLoader::save() const {
  const auto [epoch, batch] = position();
  return io::json_text(
      {{"format_version", kPositionVersion}, {"epoch", epoch}, {"batch", batch}, {"order", describe_order()}});
}

void BatchLoader::restore(const std::string& saved) {
  try {
    const io::Json json = io::Json::parse(saved);
    io::require_known_version("the loader's position", json.at("format_version"), kPositionVersion);
    const io::Json now = describe_order();
    for (const auto& entry : now.items()) {
      const io::Json& before = json.at("order").at(entry.key());
      if (before == entry.value()) continue;
      refuse("the position was saved with the {} {}, and this loader has {}; make it as before", entry.key(),
             io::json_text(before), io::json_text(entry.value()));
    }
    const BatchPosition position{json.at("epoch"), json.at("batch")};
    if (position.epoch < 0 || position.epoch > INT32_MAX || position.batch < 0)
      refuse("the loader's position is out of range; give what the loader saved");
    queue_.seek(position);
  } catch (const io::Json::exception& error) {
    refuse("this is not a loader's position ({}); give what the loader saved", error.what());
  }
}

}  // namespace spillway

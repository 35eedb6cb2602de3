#include "apps/api/cpp/array_work.h"

#include "apps/api/cpp/given_options.h"
#include "datasets/formats/flat_writer.h"
#include "engine/core/refusal.h"

namespace spillway {
namespace {

using detail::ArrayRecipe;

/// A file that is opened twice may be read in two ways.
std::string source_key(const ArrayRecipe& recipe) { return fmt::format("{}", fmt::ptr(&recipe)); }

jobs::JobOptions on_device_for(const Array& array, jobs::JobOptions options) {
  if (options.device.kind == jobs::DeviceChoice::Kind::automatic)
    options.device.kind = ArrayRecipe::of(array).rule.device;
  return options;
}

/// Returns the names of the files that it has read.
std::vector<std::string> write_flat(jobs::Job& job, const Array& array, ElementType type,
                                    const formats::FlatWriter::Sink& sink, io::Wholes wholes) {
  ArrayGraph graph(job, {array}, wholes);
  formats::FlatWriter writer(array.shape(), type, sink);
  graph.work().write(jobs::finished(*graph.find(array)).node, type, writer);
  job.run(graph.work());
  return keys_of(graph.files());
}

}  // namespace

ArrayGraph::ArrayGraph(jobs::Job& job, const std::vector<Array>& results, io::Wholes wholes)
    : ArrayGraph(job, results, open_sources(job, results, wholes)) {}

ArrayGraph::ArrayGraph(jobs::Job& job, const std::vector<Array>& results, const Sources& sources)
    : work_(job, sources.arrays, sources.made_bytes), workspace_{job, work_} {
  for (const Array& result : results) make(result);
}

ArrayGraph::Sources ArrayGraph::open_sources(jobs::Job& job, const std::vector<Array>& results, io::Wholes wholes) {
  Sources sources;
  std::set<const ArrayRecipe*> seen;
  for (std::vector<Array> unseen = results; !unseen.empty();) {
    const Array array = std::move(unseen.back());
    unseen.pop_back();
    const ArrayRecipe& recipe = ArrayRecipe::of(array);
    if (!seen.insert(&recipe).second) continue;
    unseen.insert(unseen.end(), recipe.inputs.begin(), recipe.inputs.end());
    if (recipe.open) {
      sources.arrays[source_key(recipe)] = recipe.open(job.host(), wholes);
    } else if (recipe.inputs.empty()) {
      sources.made_bytes += array.size() * sizeof(float);
    }
  }
  return sources;
}

const jobs::Labelled& ArrayGraph::make(const Array& array) {
  if (const jobs::Labelled* known = find(array)) return *known;
  const ArrayRecipe& recipe = ArrayRecipe::of(array);
  const auto inputs = collect(recipe.inputs, [&](const Array& input) { return make(input); });
  in_order_.push_back(&recipe);
  return made_[&recipe] = recipe.open ? work_.inputs().at(source_key(recipe)) : recipe.make(inputs, workspace_);
}

void ArrayGraph::allow_checkpoints(const catalog::ArrayTarget& target) {
  for (const ArrayRecipe* recipe : in_order_) {
    if (!recipe->operation) return;
    if (recipe->rule.describe) work_.keep_checkpoints_only_if_asked();
  }
  work_.allow_checkpoints(target, std::bind_front(&ArrayGraph::describe, this));
}

void ArrayGraph::describe(jobs::RunIdentity& identity) const {
  std::map<const ArrayRecipe*, size_t> numbers;
  jobs::Checksum checksum;
  int files = 0;
  int rules = 0;
  for (const ArrayRecipe* recipe : in_order_) {
    const auto inputs =
        collect(recipe->inputs, [&](const Array& input) { return numbers.at(&ArrayRecipe::of(input)); });
    // As text, NaN and the infinities would be alike.
    const std::vector<uint8_t> bytes = io::Json::to_cbor(io::Json::array({recipe->operation.value(), inputs}));
    checksum.add(std::as_bytes(std::span(bytes)));
    numbers.emplace(recipe, numbers.size());
    if (recipe->open) identity.add_array(fmt::format("input {}", ++files), recipe->source);
    if (recipe->rule.describe) recipe->rule.describe(identity, fmt::format("rule {}", ++rules));
  }
  identity.add("the checksum of the operations", fmt::format("{:016x}", checksum.value()));
}

const jobs::Labelled* ArrayGraph::find(const Array& array) const {
  const auto found = made_.find(&ArrayRecipe::of(array));
  return found == made_.end() ? nullptr : &found->second;
}

std::map<std::string, catalog::ArraySource> ArrayGraph::files() const {
  std::map<std::string, catalog::ArraySource> names;
  for (const auto& [recipe, made] : made_) {
    if (recipe->open) names[recipe->source.name] = recipe->source;
  }
  return names;
}

jobs::ComputeOptions parse_array_options(const char* subject, const Options& given, bool has_file) {
  jobs::ComputeOptions options;
  jobs::OptionTable table;
  if (has_file) options.storage.declare(table);
  options.job.declare(table, "");
  apply_options(subject, given, table);
  require_real_run(options.job);
  return options;
}

Work read_work(const Array& array, Bytes out, const std::string& type, const Options& options) {
  const ElementType wanted = parse_element_type(type);
  if (name_of(wanted) != array.type() && wanted < ElementType::f32)
    refuse("an array of {0} cannot be read as {1}; ask for {0}, float32 or float64", array.type(), type);
  if (const size_t bytes = array.size() * size_of(wanted); out.size() != bytes || (bytes > 0 && !out.data())) {
    refuse("{} of {} take {} bytes, and the buffer has {}; give one of that size", format_shape(array.shape()), type,
           bytes, out.data() ? out.size() : 0);
  }
  return [array, out, wanted, parsed = on_device_for(array, parse_array_options("read", options, false).job)](
             jobs::Listener& listener, const StopFlag& stop) {
    const auto run = [&](io::Wholes wholes) {
      jobs::Job job(parsed, listener, stop);
      write_flat(job, array, wanted, formats::FlatWriter::into(out), wholes);
      return make_summary(
          jobs::summary_json("compute", jobs::ComputeResult{{array.shape(), wanted, {}, {}}, job.summary()}, parsed));
    };
    return is_floating(wanted) || ArrayRecipe::of(array).outline.is_boolean ? jobs::keeping_integers(run)
                                                                            : run(io::Wholes::checked);
  };
}

Work save_work(const Array& array, const std::string& file, const Options& options) {
  if (file.empty()) refuse("the name is empty; give " + catalog::ArrayTarget::describe_endings());
  if (!ArrayRecipe::of(array).outline.members) jobs::finished(ArrayRecipe::of(array).outline);
  jobs::ComputeOptions parsed = parse_array_options("save", options, true);
  parsed.job = on_device_for(array, parsed.job);
  parsed.job.out = file;
  return [array, parsed](jobs::Listener& listener, const StopFlag& stop) mutable {
    return jobs::keeping_integers([&](io::Wholes wholes) {
      parsed.job.text.wholes = wholes;  // A checkpoint says how its integers were read.
      jobs::Job job(parsed.job, listener, stop);
      ArrayGraph graph(job, {array}, wholes);
      parsed.inputs = graph.files();
      const catalog::ArrayTarget target = jobs::claim_target(job, parsed).value();
      graph.allow_checkpoints(target);
      const jobs::Outcome<jobs::ComputeResult> written =
          jobs::write_result(job, graph.work(), *graph.find(array), parsed, target);
      return make_summary(jobs::summary_json("compute", std::get<jobs::ComputeResult>(written), parsed.job));
    });
  };
}

catalog::HeldArray copy_to_scratch(const Array& array, const jobs::JobOptions& options, jobs::Listener& listener,
                                   const StopFlag& stop) {
  struct Copy {
    sys::Traffic traffic;
    std::shared_ptr<sys::File> file;
  };
  jobs::Job job(on_device_for(array, options), listener, stop);
  const ElementType type = ArrayRecipe::of(array).outline.node->type;
  const size_t bytes = array.size() * size_of(type);
  job.reporter().note(
      fmt::format("computing an input once into {} of scratch in {}", format_size(bytes), job.host().scratch.string()));
  const auto copy = std::make_shared<Copy>();
  copy->file = sys::File::create_scratch(job.host().scratch, copy->traffic);
  copy->file->resize(bytes);
  const jobs::Labelled& outline = ArrayRecipe::of(array).outline;
  return {{"", array.shape(), type, outline.is_boolean},
          [copy] {
            return io::file_bytes({copy, copy->file.get()});
          },
          outline.notes,
          write_flat(job, array, type, formats::FlatWriter::into(*copy->file),
                     is_floating(type) ? io::Wholes::as_floats : io::Wholes::checked)};
}

}  // namespace spillway

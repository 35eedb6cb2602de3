// libFuzzer's target for the parsers. SPILLWAY_FUZZ names one, and its first inputs are written to the folder that is
// the last argument. An input may be refused with an `InputError`; anything else is a finding.
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include "apps/cli/cli.h"
#include "apps/jobs/batch/trials.h"
#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "apps/jobs/common/exit_status.h"
#include "apps/jobs/compute/array_job.h"
#include "apps/jobs/compute/parser.h"
#include "apps/jobs/train/saved_model.h"
#include "apps/models/networks/hub_model.h"
#include "apps/models/weather/storm/input_sounding.h"
#include "datasets/catalog/open_array.h"
#include "datasets/formats/grib/framing.h"
#include "datasets/formats/numpy/npy.h"
#include "datasets/labels/dates.h"
#include "tests/support/rooms.h"

namespace spillway {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Texts = std::vector<std::string>;

const StopFlag never;

Host& host() {
  static Host shared(256 * kMiB, ".", 1, never);
  return shared;
}

std::string put(const std::string& name, const std::string& contents) {
  std::ofstream(name, std::ios::binary) << contents;
  return name;
}

std::string contents_of(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

void run(const std::string& line) {
  Texts words = split_list(line + " --device cpu --threads 1 --quiet --scratch .", ' ');
  std::ostringstream said;
  if (run_cli(words, {said, said}, never) != kFailed) return;
  // Numbers that are nonsense may ruin a run.
  if (said.str().find("diverged") == std::string::npos && said.str().find("no longer finite") == std::string::npos)
    throw Error(said.str());
}

void read_file(const std::string& path) {
  constexpr int64_t kMostElements = 4096;
  const std::unique_ptr<ArrayFile> file = open_array_file(ArrayName(path), host());
  Texts names = file->names();
  names.resize(std::min<size_t>(names.size(), 8));
  for (const std::string& name : names) {
    const std::shared_ptr<StoredArray> array = file->open(name);
    if (!array || array->info().bytes() == 0 || array->box_workspace_bytes(1) > host().ram.limit()) continue;
    Box box = whole_box(array->info().shape);
    int64_t elements = 1;
    for (Range& range : box) elements *= range.count = std::min(range.count, kMostElements / elements);
    std::vector<std::byte> values(elements * size_of(array->info().type));
    const Mapping workspace(array->box_workspace_bytes(elements));
    array->read_box(box, values, workspace.bytes());
  }
}

void read_arrays(const std::string& input) {
  // These are other libraries' to read.
  if (input.starts_with("PK") || input.starts_with("CDF") || input.find("\x89HDF") != std::string::npos) return;
  read_file(put("input", input));
}

/// The first line is an array's metadata, and the rest its first chunk or shard.
void read_zarr(const std::string& input) {
  const size_t end = std::min(input.find('\n'), input.size());
  fs::remove_all("store");
  fs::create_directory("store");
  put(input.find("node_type") < end ? "store/zarr.json" : "store/.zarray", input.substr(0, end));
  put("store/0.0", input.substr(std::min(end + 1, input.size())));
  read_file("store");
}

/// Only its framing, since what lies within the sections is for ecCodes.
void read_grib(const std::string& input) {
  using formats::grib::Frame;
  const std::string path = put("input", input);
  const std::shared_ptr<sys::File> file = sys::File::open_input(path, host().traffic);
  for (auto frame = Frame::find(*file, path, 0); frame; frame = Frame::find(*file, path, frame->end())) {
    std::vector<std::byte> bytes(frame->field_bytes(frame->field_count() - 1));
    frame->read(frame->field_count() - 1, true, bytes);
  }
}

void read_expression(const std::string& input) {
  static Listener silent;
  static Job job({}, silent, never);
  static const ArrayJob arrays(job, {{"a", {"x.npy"}}, {"b", {"y.npy"}}}, {});
  Reducer reducer;
  parse_expression(input, arrays.inputs(), reducer);
}

void read_model(const std::string& input) {
  ModelCard card{parse_architecture(input), {3, 32, 32}, 10};
  card.survey();
  if (parse_architecture(card.describe())->describe(card.fit()) != card.describe())
    throw Error("it is saved as another");
}

void read_card(const std::string& input) {
  put(kCardFile, input);
  const SavedModel saved(".", host());
  saved.card().value().complete(saved.architecture());
}

void read_config(const std::string& input) {
  put(kHubConfigFile, input);
  ModelCard card{open_hub_model(HubConfig(".")), {8}};
  card.survey();
  card.architecture->companions();
}

void read_quantity(const std::string& input) {
  const auto attempt = [](auto read) {
    try {
      read();
    } catch (const InputError&) {
      return;
    }
  };
  attempt([&] { format_size(parse_size(input).of(kGiB)); });
  attempt([&] { format_duration(parse_duration(input)); });
  attempt([&] { parse_whole(input, kNotNegative); });
  attempt([&] { read_date(input); });
}

void read_sounding(const std::string& input) {
  models::storm::read_input_sounding(put("input_sounding", input), {.cells = 4, .spacing = 500}, host());
}

void read_observations(const std::string& input) {
  run("assimilate --ensemble x.npy --radius 2 --out analysis.npy --force --obs " + put("obs.csv", input));
}

void read_job_file(const std::string& input) { list_trials(JobFile(put("jobs.toml", input))); }

/// A job that is resumed with each input for the description of its checkpoint, under checksums that suit it.
struct Resumption {
  std::string job;
  std::string out;
  fs::path checkpoint;

  Texts start() const {
    run(job + " --steps 3 --out " + out);
    fs::create_directory("kept");
    for (const fs::path& made : {fs::path(out), checkpoint.parent_path()})
      fs::copy(made, "kept" / made, fs::copy_options::recursive | fs::copy_options::skip_existing);
    return {json_text(CheckpointReader(checkpoint, host()).description()), contents_of(checkpoint)};
  }

  void resume(const std::string& input) const {
    constexpr size_t kHeaderBytes = 56;
    const Json description = Json::parse(input, nullptr, false);
    if (!description.is_object() && !input.starts_with("SPILL")) return;
    fs::copy("kept", ".", fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    if (description.is_object()) {
      const std::string numbers = contents_of(checkpoint).substr(kHeaderBytes);
      CheckpointWriter writer(checkpoint, host().traffic);
      writer.append(std::as_bytes(std::span(numbers)));
      writer.commit(description);
    } else {
      put(checkpoint, input);
    }
    run(job + " --steps 5 --resume --out " + out);
  }
};

struct Parser {
  std::function<Texts()> first_inputs;
  std::function<void(const std::string&)> read;
};

Parser starting_from(const Texts& inputs, void (*read)(const std::string&)) {
  return {[inputs] { return inputs; }, read};
}

Parser resuming(const Resumption& run) {
  return {[run] { return run.start(); }, [run](const std::string& input) { run.resume(input); }};
}

std::string fortran_npy() {
  std::string header = npy_header({2, 3}, ElementType::i16);
  header.replace(header.find("False"), 5, "True ").replace(header.find('<'), 1, ">");
  return header + std::string(12, '\1');
}

std::string small_safetensors() {
  std::vector<TensorEntry> tensors{{"a", {2, 2}, "F32"}, {"b", {}, "I64"}};
  return lay_out_safetensors(tensors) + std::string(24, '\1');
}

Texts small_stores() {
  const std::string entry = std::string(8, '\0') + "\4" + std::string(7, '\0');
  return {R"({"zarr_format":2,"shape":[2,3],"chunks":[2,2],"dtype":">i2","fill_value":1,"order":"F","compressor":null,)"
          R"("filters":[{"id":"shuffle","elementsize":2}]})"
          "\nabcdefgh",
          R"({"zarr_format":3,"node_type":"array","shape":[2,2],"data_type":"float16","fill_value":"NaN",)"
          R"("chunk_grid":{"name":"regular","configuration":{"chunk_shape":[2,2]}},"chunk_key_encoding":"v2",)"
          R"("dimension_names":["a",null],"attributes":{"missing_value":[NaN,1]},"codecs":[{"name":"sharding_indexed",)"
          R"("configuration":{"chunk_shape":[1,2],"index_codecs":["bytes"],"codecs":[{"name":"transpose",)"
          R"("configuration":{"order":[1,0]}},"bytes"]}}]})"
          "\nabcd" +
              entry + entry};
}

Texts small_gribs() {
  std::string second = "GRIB\0\0\0\2\0\0\0\0\0\0\0\x50"s;
  for (const char number : {1, 3, 4, 5, 6, 7, 4, 5, 6, 7}) second += "\0\0\0\6"s + number + '\0';
  return {"GRIB\0\0\x20\1\0\0\x08\0\0\0\0\0\0\0\x0c"s + std::string(9, '\0') + "7777", second + "7777"};
}

std::map<std::string, Parser> parsers() {
  return {
      {"zarr", starting_from(small_stores(), read_zarr)},
      {"grib", starting_from(small_gribs(), read_grib)},
      {"npy", starting_from({contents_of("x.npy"), fortran_npy()}, read_arrays)},
      {"idx", starting_from({"\0\0\x08\x02\0\0\0\2\0\0\0\3abcdef"s, "\0\0\x0d\x01\0\0\0\1abcd"s}, read_arrays)},
      {"safetensors", starting_from({small_safetensors()}, read_arrays)},
      {"csv", starting_from({"# ,5;5%\r\r\n1,5;5%\r\n$%\r\n$1\n",
                             "a,b,c\n1,\"x,\"\"y\",2024-02-13T10:00:00+01:00\n(2.5),,13 Feb 2024\n",
                             "# t\r\nx;y\r\n1.234,5;5%\r\n$3;NA\r\n", "1 2\n3e4 5\n", "\xff\xfex\0\n\0"s + "1\0\n\0"s},
                            read_arrays)},
      {"expression",
       starting_from({"(a - mean(a, 0)) / std(a, axis=(0, 1), ddof=1)", "where(a > 1e3, -a ** 2, abs(b[:, None]))",
                      "a[1:-1:2, ::-1].T @ a[..., 0:4][1:-1:2]", "sum(~(a < 2) & (a != 3), -1, keepdims=True) % 2"},
                     read_expression)},
      {"model", starting_from({"mlp:128,64", "resnet18",
                               "conv 6 3 pad=same groups=3, batchnorm, relu, maxpool 2 stride=1, "
                               "flatten, dropout 0.2, layernorm, dense 10 bias=false"},
                              read_model)},
      {"card",
       {[] {
          run("train --x x.npy --y y.npy --model mlp:3 --epochs 1 --normalize standard --out run");
          return Texts{contents_of("run/"s + kCardFile)};
        },
        read_card}},
      {"config",
       starting_from(
           {R"({"model_type":"gpt2","n_embd":8,"n_layer":2,"n_head":2,"vocab_size":9,"n_positions":16})",
            R"({"model_type":"llama","hidden_size":8,"num_attention_heads":2,"num_key_value_heads":1,"head_dim":4,)"
            R"("num_hidden_layers":1,"rope_scaling":{"rope_type":"linear","factor":2.0}})"},
           read_config)},
      {"quantity",
       starting_from({"1.5GiB", "50%", "1-02:03:04", "15min", "1e3", "2024-02-13 10:00:00"}, read_quantity)},
      {"sounding", starting_from({"1000 300 14\n0 300 14 -5 0\n3000, 3.1D+02, +2, 9, 1 ! top\r\n"}, read_sounding)},
      {"observations",
       starting_from({"x,value,sd\n1.5,3,2\n9,,1\n", "X;Value;SD (m);variable\n0,5;1e3;0,5;data\n3;4;5;q\n"},
                     read_observations)},
      {"job-file",
       starting_from(
           {"version = 1\n[defaults]\nram = '1G'\n[jobs.a]\ncommand = 'train'\nx = 'x'\ny = 'y'\nmodel = 'mlp:{w}'\n"
            "out = 'o'\nsweep.w = [1, 2]\nsweep.lr = {min = 1e-4, max = 1e-2, log = true}\nsamples = 3\n"
            "[jobs.b]\ncommand = 'stats'\nneeds = ['a']\narray = '{a.out}'\n"},
           read_job_file)},
      {"train-checkpoint", resuming({"train --x x.npy --y y.npy --model mlp:3 --batch 3 --val-split 0.25 --patience 9",
                                     "run", "run/"s + kCheckpointFile})},
      {"simulate-checkpoint",
       resuming({"simulate thermal --grid 8x8", "run.nc", "run.nc.checkpoint/"s + kCheckpointFile})}};
}

Parser chosen;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  std::string numbers(32, '\0');
  std::iota(numbers.begin(), numbers.end(), 0);
  put("x.npy", npy_header({8, 4}, ElementType::u8) + numbers);
  put("y.npy", npy_header({8}, ElementType::u8) + "\0\1\2\0\1\2\0\1"s);
  const std::map<std::string, Parser> all = parsers();
  const auto found = all.find(environment_variable("SPILLWAY_FUZZ"));
  if (found == all.end()) {
    for (const auto& [name, parser] : all) std::cout << name << '\n' << std::flush;
    _exit(0);
  }
  chosen = found->second;
  const fs::path corpus = (*arguments)[*count - 1];
  int number = 0;
  for (const std::string& input : chosen.first_inputs()) put(corpus / std::to_string(number++), input);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    chosen.read({data, size});
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}

}  // namespace spillway

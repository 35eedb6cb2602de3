#include "datasets/catalog/open_array.h"

#include <algorithm>

#include "datasets/catalog/shards.h"
#include "datasets/formats/csv/csv_format.h"
#include "datasets/formats/csv/table_columns.h"
#include "datasets/formats/raw_array.h"
#include "datasets/formats/zarr/zarr_store.h"
#include "datasets/formats/zip/zipped_files.h"
#include "datasets/io/lookalikes.h"
#include "datasets/io/patterns.h"
#include "engine/core/refusal.h"

namespace spillway::catalog {
namespace {

bool is_present(const std::string& path) { return sys::is_there(path) || !io::expand_pattern(path).empty(); }

std::unique_ptr<labels::ArrayFile> open_one_file(const ArrayName& wanted, const std::string& label, memory::Host& host,
                                                 const io::ReadOptions& options);

formats::InputFile examine_file(const ArrayName& wanted, const std::string& label, memory::Host& host,
                                const io::ReadOptions& options) {
  const std::shared_ptr<sys::File> file = sys::File::open_input(wanted.path, host.traffic);
  const auto open_instead = [wanted, label, &host, options](const std::string& path) {
    ArrayName other = wanted;
    other.path = path;
    return open_one_file(other, label, host, options);
  };
  return {file, label,   wanted.name, io::unpacked_bytes(file)->read_start(io::kTellingBytes),
          host, options, open_instead};
}

const formats::Format& format_of(const formats::InputFile& input) {
  const bool is_gzipped = !io::unpacked_bytes(input.file)->seekable();
  std::vector<const formats::Format*> formats;
  for (const formats::Format& format : Registered<formats::Format>::all()) {
    if (format.may_be_gzipped || !is_gzipped) formats.push_back(&format);
  }
  std::ranges::stable_sort(formats, {}, &formats::Format::doubt);
  std::vector<std::string> names;
  for (const formats::Format* format : formats) {
    if (format->recognises(input)) return *format;
    names.push_back(format->name);
  }
  if (is_gzipped) refuse("{} is gzip, which is read only round {}; unpack it first", input.label, list_names(names));
  io::refuse_format(input.file, "any of " + list_names(names));
}

std::unique_ptr<labels::ArrayFile> open_one_file(const ArrayName& wanted, const std::string& label, memory::Host& host,
                                                 const io::ReadOptions& options) {
  if (sys::is_folder(wanted.path)) return formats::open_zarr(wanted.path, host, options.wholes);
  const formats::InputFile input = examine_file(wanted, label, host, options);
  return format_of(input).open(input);
}

/// The file itself if it is text, or the one data member of a ZIP archive if that is a table.
std::optional<formats::TableSource> find_table(const ArrayName& wanted, memory::Host& host) {
  if (sys::is_folder(wanted.path)) return std::nullopt;
  const formats::InputFile input = examine_file(wanted, wanted.path, host, {});
  const std::string& format = format_of(input).name;
  const std::string member = format == formats::kZipFormat ? formats::lone_table_member(input) : "";
  return format == formats::kCsvFormat || !member.empty()
             ? std::optional(formats::table_source(wanted.path, member, host))
             : std::nullopt;
}

/// The arrays of several files, each joined from its parts.
class ShardedFiles final : public labels::ArrayFile {
 public:
  ShardedFiles(ArrayName pattern, memory::Host& host, io::ReadOptions options)
      : pattern_(std::move(pattern)), host_(host), options_(std::move(options)) {}

  std::vector<std::string> names() override { return open_first()->names(); }
  std::vector<std::string> fields() override { return open_first()->fields(); }
  std::vector<std::string> other_names() override { return open_first()->other_names(); }

  std::shared_ptr<labels::StoredArray> open(const std::string& name) override {
    const auto open_shard = [name, &host = host_, usual = options_](const std::string& path, io::Wholes wholes) {
      ArrayName shard(path);
      shard.name = name;
      io::ReadOptions options = usual;
      options.wholes = wholes;
      return pick_array(*open_one_file(shard, path, host, options), shard);
    };
    return join_shards({pattern_.path, name, pattern_.files(), open_shard, options_.wholes, options_.files_are_members},
                       host_);
  }

  std::shared_ptr<labels::StoredArray> open_unnamed() override { return open(""); }

 private:
  std::unique_ptr<labels::ArrayFile> open_first() const {
    const std::string first = pattern_.files()[0];
    return open_one_file(ArrayName(first), first, host_, options_);
  }

  ArrayName pattern_;
  memory::Host& host_;
  io::ReadOptions options_;
};

}  // namespace

ArrayName::ArrayName(const std::string& text) : path(text) {
  if (is_present(text)) return;
  for (size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    path = text.substr(0, colon);
    name = text.substr(colon + 1);
    if (is_present(path)) return;
  }
}

std::vector<std::string> ArrayName::files() const {
  const std::vector<std::string> matches = sys::is_there(path) ? std::vector<std::string>() : io::expand_pattern(path);
  return matches.empty() ? std::vector{path} : matches;
}

std::string format_name(const std::string& path, memory::Host& host) {
  return format_of(examine_file(ArrayName(path), path, host, {})).name;
}

std::shared_ptr<labels::StoredArray> pick_array(labels::ArrayFile& file, const ArrayName& wanted) {
  if (std::shared_ptr<labels::StoredArray> array = wanted.name.empty() ? file.open_unnamed() : file.open(wanted.name))
    return array;
  const std::vector<std::string> names = file.names();
  if (names.empty()) refuse(wanted.path + " holds no arrays; name a file that does");
  if (!wanted.name.empty()) {
    refuse("{} has no array '{}'; {}it holds {}", wanted.path, wanted.name, suggest(wanted.name, names),
           list_names(names));
  }
  if (names.size() > 1)
    refuse("{} holds {}; name one, as in {}:{}", wanted.path, list_names(names), wanted.path, names[0]);
  return file.open(names[0]);
}

std::shared_ptr<const formats::Table> open_table(const ArrayName& name, memory::Host& host,
                                                 const io::ReadOptions& options) {
  std::vector<formats::TableSource> parts;
  for (const std::string& path : name.files()) {
    ArrayName one = name;
    one.path = path;
    std::optional<formats::TableSource> part = find_table(one, host);
    if (!part && parts.empty()) return nullptr;
    if (!part) refuse("{} is a table, but {} is not; narrow the pattern", parts[0].label, path);
    parts.push_back(std::move(*part));
  }
  return std::make_shared<formats::Table>(name.path, std::move(parts), host, options);
}

std::unique_ptr<labels::ArrayFile> open_array_file(const ArrayName& name, memory::Host& host,
                                                   const io::ReadOptions& options) {
  if (std::shared_ptr<const formats::Table> table = open_table(name, host, options))
    return formats::table_arrays(std::move(table));
  if (name.files()[0] != name.path) return std::make_unique<ShardedFiles>(name, host, options);
  return open_one_file(name, name.path, host, options);
}

std::shared_ptr<labels::StoredArray> open_array(const ArraySource& source, memory::Host& host,
                                                const io::ReadOptions& options) {
  if (source.held) {
    std::shared_ptr<labels::StoredArray> array = formats::open_raw_array(source.held->info, source.held->open_bytes());
    array->notes = source.held->notes;
    return array;
  }
  const ArrayName wanted(source.name);
  return pick_array(*open_array_file(wanted, host, options), wanted);
}

formats::SafetensorsFile open_weights(const std::string& path, sys::Traffic& traffic) {
  const std::shared_ptr<sys::File> file = sys::File::open_input(path, traffic);
  const std::string start = io::file_bytes(file)->read_start(io::kTellingBytes);
  if (formats::looks_like_safetensors(start)) return formats::SafetensorsFile(file);
  if (start.starts_with("PK") || start.starts_with('\x80')) {
    refuse(
        "{0} is not safetensors; if PyTorch saved it, convert it with: python -c \"import sys, torch, "
        "safetensors.torch as s; s.save_file(torch.load(sys.argv[1]), 'weights.safetensors')\" {1}",
        path, io::shell_word(path));
  }
  io::refuse_lookalike(path, start);
  refuse(path + " is not safetensors; save the weights with safetensors.torch.save_file");
}

}  // namespace spillway::catalog

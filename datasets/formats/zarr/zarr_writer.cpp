// A store is written beside the one that it replaces, whose other arrays it takes over by hard links.
#include <mutex>

#include "datasets/formats/chunk_compressor.h"
#include "datasets/formats/format.h"
#include "datasets/formats/zarr/chunk_files.h"
#include "datasets/formats/zarr/zarr_documents.h"
#include "datasets/formats/zarr/zarr_earlier.h"
#include "engine/core/box_copy.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats::zarr {
namespace {

/// What the arrays of a result share.
struct NewStore {
  NewStore(const std::string& path, const FilePlan& plan, memory::Host& host)
      : tree(path, host.traffic),
        earlier(path, plan, host),
        changes(settled(place(plan, earlier.inventory(), true, path, host), path)),
        compressor(changes.variables, host) {}

  FileChanges settled(FileChanges placed, const std::string& path) const {
    for (PlacedVariable& variable : placed.variables) {
      for (const std::filesystem::path& part : std::filesystem::path(variable.path)) {
        if (part.string().starts_with('.') || part == "zarr.json")
          refuse("{} cannot have the name '{}' in it; choose another name", path, variable.path);
      }
      if (!variable.shard.empty() && earlier.version() == 2)
        refuse("{} is Zarr 2, which has no shards; leave out ``shards``, or write a new store of version 3", path);
      if (variable.values) variable.chunk = coordinate_chunk(variable.shape);
      settle_fill_value(variable);
    }
    earlier.require_room_for(placed);
    return placed;
  }

  sys::OutputTree tree;
  EarlierStore earlier;
  FileChanges changes;
  ChunkCompressor compressor;
  std::mutex turn;
};

class ZarrArrayWriter final : public ArrayWriter {
 public:
  ZarrArrayWriter(NewStore& store, const PlacedVariable& variable, bool is_charged)
      : store_(store), variable_(variable), is_charged_(is_charged) {
    const io::Json document = array_document(variable, store.earlier.version());
    layout_ = parse_layout(document, variable.path, variable.path);
    write_node(store.tree, variable.path, document, true);
  }

  const std::string& path() const { return variable_.path; }
  Shape unit() const override { return variable_.chunk; }
  size_t workspace_bytes() const override { return is_charged_ ? store_.compressor.workspace_bytes() : 0; }

  void write(const Box& box, ConstBytes values) override {
    const std::lock_guard turn(store_.turn);
    if (box.empty()) return put_small(box, values);
    if (!store_.compressor.take(variable_, box, values, put_)) throw std::logic_error("a box cuts through a chunk");
  }

  /// The file's own `commit` finishes its arrays.
  void commit() override {}

  /// Gives each shard the checksum of its index, once the compressor has been flushed.
  void seal_shards() const {
    if (layout_.shard.empty()) return;
    const uint64_t entries = layout_.index_bytes() - sizeof(uint32_t);
    for_each_cell(whole_box(variable_.shape), layout_.shard, [&](const Box& place) {
      edit(place, [&](sys::File& file) {
        const uint32_t sum = checksum_of(file, 0, entries);
        file.write(entries, std::as_bytes(std::span(&sum, 1)));
      });
    });
  }

  void write_coordinate(const labels::Values& values, const StopFlag& stop) const {
    if (values.is_text()) return write_texts(values);
    std::vector<std::byte> whole;
    values.for_each_box([&](const Box& box, const std::byte* stored) {
      stop.throw_if_requested();
      Box place = box;
      for (size_t axis = 0; axis < box.size(); ++axis) place[axis].count = layout_.chunk[axis];
      whole.assign(layout_.chunk_bytes(), std::byte{});
      copy_overlap(stored, box, whole.data(), place, layout_.element_bytes);
      put_small(place, whole);
    });
  }

 private:
  void edit(const Box& place, const std::function<void(sys::File&)>& change) const {
    store_.tree.edit(variable_.path + "/" + layout_.key_of(place), change);
  }

  /// A chunk goes to the end of its shard, so no shard needs memory while it is unfinished.
  void put(const Box& place, ConstBytes stored) const {
    edit(place, [&](sys::File& file) {
      if (layout_.shard.empty()) return file.write(0, stored);
      if (file.size() == 0) write_empty_index(file);
      const ShardEntry entry{file.size(), stored.size()};
      file.write(entry.offset, stored);
      file.write(layout_.entry_of(place) * sizeof entry, std::as_bytes(std::span(&entry, 1)));
    });
  }

  void write_empty_index(sys::File& file) const {
    const size_t bytes = layout_.index_bytes();
    const std::vector absent(std::min(bytes, 64 * kKiB), std::byte{0xff});
    for (size_t done = 0; done < bytes; done += absent.size())
      file.write(done, ConstBytes(absent).first(std::min(absent.size(), bytes - done)));
  }

  void put_small(const Box& place, ConstBytes plain) const {
    if (!variable_.compression) return put(place, plain);
    std::vector<std::byte> packed(io::packed_bound(plain.size()));
    packed.resize(io::pack(variable_.compression, plain, packed, layout_.element_bytes));
    put(place, packed);
  }

  /// Only the slowest axis of a coordinate's chunk can pass its end, so the padding follows the texts.
  void write_texts(const labels::Values& values) const {
    int64_t next = 0;
    for_each_cell(whole_box(values.shape), layout_.chunk, [&](const Box& place) {
      std::string plain;
      const auto add_number = [&](uint32_t number) {
        plain.append(reinterpret_cast<const char*>(&number), sizeof number);
      };
      add_number(element_count(layout_.chunk));
      for (int64_t index = 0; index < element_count(layout_.chunk); ++index) {
        // Python cannot open a store with text that is not UTF-8, and writing JSON mends that.
        const std::string text = index < volume_of(place) ? io::Json::parse(io::json_text(values.text(next++))) : "";
        add_number(text.size());
        plain += text;
      }
      put_small(place, std::as_bytes(std::span(plain)));
    });
  }

  NewStore& store_;
  const PlacedVariable& variable_;
  bool is_charged_;  // For the buffers that all share.
  Layout layout_;
  ChunkCompressor::Store put_ = [this](const Box& place, ConstBytes stored) { put(place, stored); };
};

class ZarrWriter final : public FileWriter {
 public:
  ZarrWriter(const std::string& path, const FilePlan& plan, memory::Host& host) : store_(path, plan, host) {
    for (const PlacedVariable& variable : store_.changes.variables) {
      auto writer = std::make_unique<ZarrArrayWriter>(store_, variable, arrays_.empty());
      if (!variable.values) {
        arrays_.push_back(std::move(writer));
      } else if (!host.omitted) {
        writer->write_coordinate(*variable.values, host.stop);
      }
    }
  }

  ArrayWriter& array(const std::string& path) override { return **find_by(arrays_, path, &ZarrArrayWriter::path); }
  Shape unit() const override { return arrays_[0]->unit(); }
  size_t workspace_bytes() const override { return arrays_[0]->workspace_bytes(); }
  void write(const Box& box, ConstBytes values) override { arrays_[0]->write(box, values); }

  void commit() override {
    store_.compressor.flush();
    for (const std::unique_ptr<ZarrArrayWriter>& array : arrays_) array->seal_shards();
    std::map<std::string, io::Json> groups = store_.earlier.changed_groups(store_.changes);
    store_.earlier.hand_over(store_.tree, store_.changes, keys_of(groups));
    for (const auto& [name, document] : groups) write_node(store_.tree, name, document, false);
    write_consolidated_root(store_.tree, groups.at(""));
    store_.tree.commit();
  }

 private:
  NewStore store_;
  std::vector<std::unique_ptr<ZarrArrayWriter>> arrays_;
};

const Registered<Format> zarr_format({
    .name = "Zarr",
    .doubt = 9,
    .recognises = [](const InputFile& /*input*/) { return false; },  // A store is a folder, and never a file.
    .endings = {"zarr"},
    .has_names = true,
    .holds_several = true,
    .has_float16 = true,
    .create_folder = [](const std::string& path, const FilePlan& plan, memory::Host& host)
        -> std::unique_ptr<FileWriter> { return std::make_unique<ZarrWriter>(path, plan, host); },
});

}  // namespace
}  // namespace spillway::formats::zarr

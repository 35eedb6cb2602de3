#include "datasets/formats/hdf5/library_writer.h"

#include <cerrno>
#include <mutex>

#include "datasets/formats/chunk_compressor.h"
#include "datasets/formats/flat_writer.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/hdf5/hdf5_opening.h"
#include "datasets/formats/hdf5/hdf5_output.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {

struct LibraryWriter::Shared {
  Shared(const Format& format, const std::string& path, const FilePlan& plan, memory::Host& host)
      : output(path, host.traffic),
        changes(format.define(output, plan, host)),
        compressor(changes.variables, host),
        file(output, hdf5::Output::Mode::change) {}

  sys::OutputFile output;
  FileChanges changes;
  ChunkCompressor compressor;
  hdf5::Output file;
  std::mutex turn;
};

/// Its data set is open only from its first box to its last, since a file may have thousands.
class LibraryWriter::VariableWriter final : public ArrayWriter {
 public:
  VariableWriter(Shared& shared, const PlacedVariable& variable, bool is_charged)
      : shared_(shared), variable_(variable), is_charged_(is_charged), unwritten_(element_count(variable.shape)) {}

  const std::string& path() const { return variable_.path; }
  Shape unit() const override { return variable_.chunk; }
  size_t workspace_bytes() const override { return is_charged_ ? shared_.compressor.workspace_bytes() : 0; }

  void write(const Box& box, ConstBytes values) override {
    const std::lock_guard turn(shared_.turn);
    if (!dataset_) open();
    if (flat_) {
      flat_->write(box, values);
    } else {
      if (!shared_.compressor.take(variable_, box, values, store_)) write_with_library(box, values.data());
      shared_.output.file().count_cached_write(values.size());
    }
    unwritten_ -= volume_of(box);
    if (unwritten_ == 0) commit();
  }

  void commit() override {
    if (!dataset_) return;
    if (flat_) flat_->commit();
    flat_.reset();
    shared_.compressor.flush();
    const auto held = hdf5::lock();
    check(H5Dclose(dataset_.release()));  // A failed write may show only now.
  }

  void write_coordinate(const labels::Values& values, const StopFlag& stop) {
    open();
    if (values.is_text()) {
      write_texts(values);
    } else {
      values.for_each_box([&](const Box& box, const std::byte* stored) {
        stop.throw_if_requested();
        write_with_library(box, stored);
        shared_.output.file().count_cached_write(volume_of(box) * size_of(values.type));
      });
    }
    commit();
  }

 private:
  hid_t check(hid_t result) const { return shared_.file.check(result); }

  void open() {
    const auto held = hdf5::lock();
    dataset_ = hdf5::Handle(check(H5Dopen2(shared_.file.id(), variable_.path.c_str(), H5P_DEFAULT)));
    const Shape& shape = variable_.shape;
    // A variable along an unlimited dimension begins empty.
    if (!variable_.chunk.empty())
      check(H5Dset_extent(*dataset_, std::vector<hsize_t>(shape.begin(), shape.end()).data()));
    if (variable_.values || !variable_.chunk.empty()) return;
    // The library gives a contiguous array its place in the file when its first element is written.
    const uint64_t zero = 0;
    write_with_library(whole_box(Shape(shape.size(), 1)), &zero);
    const haddr_t start = H5Dget_offset(*dataset_);
    check(start == HADDR_UNDEF ? -1 : 0);
    flat_.emplace(shape, variable_.type, [start, &file = shared_.output.file()](uint64_t offset, ConstBytes run) {
      file.write(start + offset, run);
    });
  }

  void write_with_library(const Box& box, const void* values) {
    const auto [starts, counts] = hdf5::Hyperslab<hsize_t>(box);
    const auto held = hdf5::lock();
    const hdf5::Handle in_file(H5Dget_space(*dataset_));
    if (!box.empty()) H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, starts.data(), nullptr, counts.data(), nullptr);
    check(H5Dwrite(*dataset_, *hdf5::Handle(H5Dget_type(*dataset_)), *hdf5::space_of(shape_of(box)), *in_file,
                   H5P_DEFAULT, values));
  }

  void write_texts(const labels::Values& values) {
    constexpr int64_t kMostTexts = 4096;
    int64_t next = 0;
    const Shape cell = grown_cell(Shape(values.shape.size(), 1), values.shape, kMostTexts);
    for_each_cell(whole_box(values.shape), cell, [&](const Box& box) {
      std::vector<std::string> texts(volume_of(box));
      for (std::string& text : texts) text = values.text(next++);
      write_with_library(box, static_cast<const void*>(collect(texts, &std::string::c_str).data()));
    });
  }

  Shared& shared_;
  const PlacedVariable& variable_;
  bool is_charged_;  // For the buffers that all share.
  int64_t unwritten_;
  hdf5::Handle dataset_;
  std::optional<FlatWriter> flat_;
  ChunkCompressor::Store store_ = [this](const Box& place, ConstBytes stored) {
    const auto held = hdf5::lock();
    check(H5Dwrite_chunk(*dataset_, H5P_DEFAULT, 0, hdf5::Hyperslab<hsize_t>(place).starts.data(), stored.size(),
                         stored.data()));
  };
};

LibraryWriter::LibraryWriter(const Format& format, const std::string& path, const FilePlan& plan, memory::Host& host) {
  errno = 0;
  shared_ = std::make_unique<Shared>(format, path, plan, host);
  for (const PlacedVariable& variable : shared_->changes.variables) {
    auto writer = std::make_unique<VariableWriter>(*shared_, variable, arrays_.empty());
    if (!variable.values) {
      arrays_.push_back(std::move(writer));
    } else if (!host.omitted) {
      writer->write_coordinate(*variable.values, host.stop);
    }
  }
}

LibraryWriter::~LibraryWriter() = default;

ArrayWriter& LibraryWriter::array(const std::string& path) { return **find_by(arrays_, path, &VariableWriter::path); }

Shape LibraryWriter::unit() const { return arrays_[0]->unit(); }

size_t LibraryWriter::workspace_bytes() const { return arrays_[0]->workspace_bytes(); }

void LibraryWriter::write(const Box& box, ConstBytes values) { arrays_[0]->write(box, values); }

void LibraryWriter::commit() {
  for (const std::unique_ptr<VariableWriter>& array : arrays_) array->commit();
  shared_->file.close();
  shared_->output.commit();
}

std::optional<std::string> library_format_of(const std::string& path, sys::Traffic& traffic) {
  if (!sys::is_there(path)) return std::nullopt;
  const std::shared_ptr<sys::File> file = sys::File::open_input(path, traffic);
  if (is_classic_netcdf(io::file_bytes(file)->read_start(4))) return "NetCDF";
  if (!looks_like_hdf5(*file)) return std::nullopt;
  const auto held = hdf5::lock();
  try {
    return H5Aexists(*hdf5::open_file(path), "_NCProperties") > 0 ? "NetCDF" : "";
  } catch (const InputError& error) {
    refuse("{}, or remove it, since its other arrays cannot be kept", error.message());
  }
}

}  // namespace spillway::formats

#include "apps/jobs/compute/array_input.h"

#include "datasets/formats/flat_writer.h"
#include "datasets/formats/raw_array.h"
#include "datasets/loader/scan.h"
#include "engine/core/refusal.h"
#include "engine/memory/set_up_pass.h"

namespace spillway::jobs {

ArrayInput::ArrayInput(std::shared_ptr<labels::StoredArray> array) : array_(std::move(array)) {
  if (info().bytes() == 0)
    refuse("{} has the shape {}, so it holds no values; name another array", info().label, format_shape(info().shape));
}

Labelled ArrayInput::labelled(int64_t most_elements) {
  labels::ArrayNotes notes = array_->notes;
  // Decoding a modest chunk again costs less than a copy of everything.
  constexpr int64_t kModestChunk = int64_t{1} << 18;
  needs_copy_ = !array_->costs().seekable ||
                (!notes.compression.empty() && element_count(notes.chunk) > std::max(most_elements, kModestChunk));
  const auto workspace = [this](int64_t elements) {
    return needs_copy_ ? sys::File::bounce_bytes(elements * size_of(info().type))
                       : array_->box_workspace_bytes(elements);
  };
  const auto read = [this](const Box& box, Bytes out, Bytes room) { array_->read_box(box, out, room); };
  expression::NodePtr node =
      expression::source_node({info().shape, info().type, needs_copy_ ? Shape() : notes.chunk, workspace, read});
  notes.axes.resize(info().shape.size());
  return {.node = std::move(node), .notes = std::move(notes), .is_boolean = info().is_boolean};
}

size_t ArrayInput::least_staging_bytes() const {
  if (!needs_copy_) return 0;
  if (!array_->costs().seekable) return loader::least_scan_bytes(*array_);
  const int64_t elements = element_count(array_->notes.chunk);
  return round_up(elements * size_of(info().type), kPageBytes) + array_->box_workspace_bytes(elements);
}

void ArrayInput::stage(memory::Host& host) {
  if (!needs_copy_) return;
  const std::shared_ptr<sys::File> copy = sys::File::create_scratch(host.scratch, host.traffic);
  copy->resize(info().bytes());
  const size_t element = size_of(info().type);
  if (array_->costs().seekable) {
    const memory::HostBuffer buffer(host.ram, least_staging_bytes(), "decoding a chunk");
    const Shape& chunk = array_->notes.chunk;
    memory::SetUpPass pass(host, element_count(info().shape));
    formats::FlatWriter writer(info().shape, info().type, formats::FlatWriter::into(*copy));
    int64_t done = 0;
    for_each_cell(whole_box(info().shape), chunk, [&](const Box& box) {
      if (!pass.goes_on_after(done)) return;
      done += element_count(shape_of(box));
      const Bytes values = buffer.bytes().first(element_count(shape_of(box)) * element);
      array_->read_box(box, values, buffer.bytes().last(array_->box_workspace_bytes(element_count(chunk))));
      writer.write(box, values);
    });
  } else {
    loader::scan(*array_, host,
                 [&](Range rows, ConstBytes values) { copy->write(rows.first * info().row_bytes(), values); });
  }
  array_ = formats::open_raw_array(info(), io::file_bytes(copy));
}

}  // namespace spillway::jobs

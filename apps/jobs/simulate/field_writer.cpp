// Whole fields, or slices of them. A piece is one field's part of a slab.
#include "apps/jobs/simulate/field_sampler.h"
#include "apps/jobs/simulate/series_writer.h"

namespace spillway::jobs {
namespace {

class FieldWriter final : public SeriesWriter {
 public:
  FieldWriter(Job& job, const models::Model& model, const Series& series)
      : SeriesWriter(job, model, series.name, layout_of_fields(model, series)),
        fields_(collect(series.outputs, [&](size_t output) { return FieldSampler(model, series, output); })) {}

 private:
  size_t piece_count() const override { return fields_.size(); }
  size_t piece_bytes(size_t field, Range slab) const override { return fields_[field].bytes_in(slab); }
  void sample(size_t field, const grid::Window& state, Bytes values) const override {
    fields_[field].sample(state, values);
  }
  void write(size_t field, int64_t frame, Range slab, ConstBytes values) override {
    files().write(field, fields_[field].box_in(slab, {{frame, 1}}), values);
  }

  std::vector<FieldSampler> fields_;
};

}  // namespace

std::unique_ptr<SeriesWriter> make_field_writer(Job& job, const models::Model& model, const Series& series) {
  return std::make_unique<FieldWriter>(job, model, series);
}

}  // namespace spillway::jobs

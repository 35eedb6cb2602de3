#include "apps/jobs/train/dataset.h"

#include "apps/jobs/train/card/target_scale.h"
#include "apps/jobs/train/card/targets.h"
#include "apps/jobs/train/token_samples.h"
#include "datasets/catalog/open_array.h"
#include "datasets/formats/images/decoder.h"
#include "datasets/formats/images/image_arrays.h"
#include "datasets/formats/zarr/zarr_store.h"
#include "datasets/io/unicode.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::jobs {
namespace {

Shape without_single_axes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

void require_right_options(const DataName& name, bool takes_tokens, bool names_images, bool needs_targets) {
  const auto refuse_if = [&](bool wrong, fmt::format_string<const std::string&> message) {
    if (wrong) refuse(message, name.role);
  };
  refuse_if(takes_tokens && (name.tokens.empty() || !name.x.empty() || !name.y.empty()),
            "a language model reads token ids; give ``{0}tokens=FILE`` in place of ``{0}x`` and ``{0}y``");
  if (takes_tokens) return;
  refuse_if(!name.labels.empty(), "``{0}labels`` is for language models; give the targets as ``{0}y``");
  refuse_if(!name.tokens.empty(),
            "``{0}tokens`` is for language models; name a Hugging Face folder as the model, or give ``{0}x``");
  refuse_if(name.x.empty(), "the job needs ``{0}x``, as in ``{0}x=data.npz:images`` or ``{0}x=FOLDER``");
  refuse_if(names_images && !name.y.empty(),
            "the classes of images are the names of their folders; leave out ``{0}y``");
  refuse_if(!names_images && needs_targets && name.y.empty(),
            "``{0}x`` and ``{0}y`` go together, so the job needs ``{0}y``; give both, or a folder of images");
}

bool suits(const Shape& sample, const ModelCard& card) {
  if (card.architecture->input() == models::InputKind::images) {
    if (!could_be_image(sample)) return false;
    const ImageShape given = StoredImage::of(sample).shape;
    const ImageShape wanted = card.input().shape;
    return given == wanted || (wanted.channels == 3 && given == ImageShape{1, wanted.height, wanted.width});
  }
  const Shape given = without_single_axes(sample);
  const Shape wanted = without_single_axes(card.sample_shape);
  const bool one_is_flat = given.size() == 1 || wanted.size() == 1;
  return given == wanted || (one_is_flat && element_count(given) == element_count(wanted));
}

bool suits_targets(const Shape& sample, const ModelCard& card) {
  return !card.target_image || sample.size() < 2 ||
         without_single_axes(sample) == without_single_axes(card.target_image->axes());
}

}  // namespace

std::optional<size_t> find_class(const std::vector<std::string>& classes, const std::string& folder) {
  auto place = std::ranges::find(classes, folder);
  if (place == classes.end()) place = std::ranges::find(classes, io::composed(folder), io::composed);
  return place == classes.end() ? std::nullopt : std::optional<size_t>(place - classes.begin());
}

void require_a_row_each(const std::vector<io::ArrayInfo>& arrays) {
  const io::ArrayInfo& inputs = arrays[0];
  for (const io::ArrayInfo& info : arrays) {
    if (info.shape.empty() || info.bytes() == 0) {
      refuse("{} has the shape {}, so it holds no samples; name an array with a row for each", info.label,
             format_shape(info.shape));
    }
    if (info.rows() == inputs.rows()) continue;
    refuse("{} has {} rows, but {} has {}; each sample needs one row of each, so check that they belong together",
           inputs.label, inputs.rows(), info.label, info.rows());
  }
}

void SampleSizes::declare(OptionTable& table) {
  table
      .whole("image-size", image_size, {"from 1 to 16384", 1, 16384},
             "Scale and crop image files to this square (default: that of the weights, 224 for a named model, or the "
             "size they share)")
      .bearing = Bearing::indirect;
  table.whole(
      "resize", resize, {"from 1 to 16384", 1, 16384},
      "Scale their shorter side to this before the crop (default: as the weights expect, or the square's side)");
  table
      .whole("context", context, models::kWidths,
             "Tokens in a sample (default: those of a row, or for a flat array the model's most, up to 1024)")
      .bearing = Bearing::indirect;
}

Dataset::Dataset(const DataName& name, const ModelCard& card, bool needs_targets, Job& job)
    : host_(job.host()), reporter_(job.reporter()), needs_targets_(needs_targets) {
  const bool names_images =
      (sys::is_folder(name.x.name) && !formats::is_zarr(name.x.name)) || formats::is_image_file(name.x.name);
  require_right_options(name, card.takes_tokens(), names_images, needs_targets);
  if (card.schema.lookback > 0 && (names_images || card.takes_tokens()))
    refuse("``lookback`` is for a table; leave it out");
  if (names_images && !card.schema.features.empty())
    refuse("the model takes the columns of a table, and {} holds images", name.x.name);
  if (names_images) {
    images_ = std::make_shared<formats::ImageFolder>(name.x.name, host_, needs_targets);
    if (const size_t count = images_->skipped().size(); count > 0) {
      job.reporter().note(
          fmt::format("skipped {} of {}: {}", counted(count, "file"), name.x.name, list_skipped(images_->skipped())));
    }
    return;
  }
  if (card.takes_tokens()) {
    arrays_ = open_tokens(name, job);
    require_a_row_each({stored_inputs()});
    return;
  }
  auto [x, y] = open_sides(name.x, name.y, card, needs_targets, job);
  arrays_ = {x.array};
  if (y.array) arrays_.push_back(y.array);
  require_a_row_each({stored_inputs(), arrays_.back()->info()});
  if (x.table || y.table || card.schema.lookback > 0)
    tables_.emplace(std::move(x), std::move(y), card.schema, needs_targets, job);
}

int64_t Dataset::stored_samples() const {
  if (images_) return std::ssize(images_->images());
  return tables_ ? tables_->count() : stored_inputs().rows();
}

AnswerKey Dataset::answer_key(const ModelCard& card) const {
  if (card.schema.lookback > 0 && tables_) return tables_->answer_key(card);
  AnswerKey key;
  if (!images_) return key;
  key.heading = "file";
  key.name = [folder = images_](int64_t row) {
    const std::string& name = folder->images()[row].name;
    return name.find_first_of("=+-@") == 0 ? "./" + name : name;  // Still the path, but no formula to a spreadsheet.
  };
  return key;
}

Samples Dataset::samples(const ModelCard& card) const {
  if (card.takes_tokens()) return token_samples(arrays_, card, host_, reporter_);
  Samples found = images_ ? image_samples(card) : (tables_ ? tables_->samples(card) : arrays_);
  if (const io::ArrayInfo& inputs = found[0]->info(); !suits(inputs.row_shape(), card)) {
    refuse("the samples of {} have the shape {}, but the model takes {}; give data like that which it is trained on",
           inputs.label, format_shape(inputs.row_shape()), format_shape(card.sample_shape));
  }
  if (found.size() == 1) return found;
  if (const io::ArrayInfo& targets = found[1]->info(); !suits_targets(targets.row_shape(), card)) {
    refuse("the targets of {} have the shape {}, but the model's have {}; store them alike", targets.label,
           format_shape(targets.row_shape()), format_shape(card.target_image.value().axes()));
  }
  found[1] = scale_targets(found[1], card.schema);
  return found;
}

Samples Dataset::image_samples(const ModelCard& card) const {
  StoredImage target =
      could_be_image(card.sample_shape) ? StoredImage::of(card.sample_shape) : StoredImage{images_->common_shape()};
  if (target.shape.pixels() == 0 || (target.shape.channels != 1 && target.shape.channels != 3)) {
    refuse(
        "the model takes samples of the shape {}, which image files cannot give; name an array like those "
        "that it is trained on",
        format_shape(card.sample_shape));
  }
  Samples found{formats::read_images(images_, target, card.images, card.version == 1)};
  // A model that was trained on arrays has numbers for names.
  std::vector<std::string> known = card.classes;
  for (int64_t number = 0; card.classes.empty() && number < card.outputs; ++number)
    known.push_back(std::to_string(number));
  std::vector<int32_t> numbers;
  for (const std::string& name : images_->classes()) {
    const std::optional<size_t> place = find_class(known, name);
    if (!place && !needs_targets_) return found;
    if (!place) {
      refuse("{} has the class '{}', which the training data lack; {}they have {}", images_->label(), name,
             suggest(name, known), list_names(known));
    }
    numbers.push_back(static_cast<int32_t>(*place));
  }
  if (images_->images().front().label != formats::ImageFolder::kNoClass)
    found.push_back(formats::read_labels(images_, std::move(numbers)));
  return found;
}

std::string list_skipped(const std::vector<formats::SkippedFile>& files) {
  const auto entries =
      collect(files, [&](const formats::SkippedFile& file) { return fmt::format("{} ({})", file.path, file.reason); });
  return list_names(entries);
}

void require_fitting_targets(const Samples& samples, const ModelCard& card, memory::Host& host) {
  if (samples.size() > 1 && !card.takes_tokens())
    require_fit(examine_targets(*samples[1], host), card.loss, card.outputs);
}

}  // namespace spillway::jobs

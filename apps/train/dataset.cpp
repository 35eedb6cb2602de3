#include "apps/train/dataset.h"

#include <fmt/format.h>

#include "apps/train/card/targets.h"
#include "datasets/formats/lent_array.h"
#include "datasets/images/decoder.h"
#include "datasets/images/image_arrays.h"
#include "datasets/loader/token_windows.h"
#include "datasets/opening/open_array.h"

namespace spillway {
namespace {

constexpr int64_t kPhotographSide = 224;
constexpr int64_t kUsualContext = 1024;

Shape without_single_axes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool could_be_image(const Shape& shape) { return shape.size() == 2 || shape.size() == 3; }

void require_right_options(const DataName& name, bool takes_tokens, bool names_images, bool needs_targets) {
  const auto refuse_if = [&](bool wrong, fmt::format_string<const std::string&> message) {
    if (wrong) throw InputError(fmt::format(message, name.role));
  };
  refuse_if(takes_tokens && (name.tokens.empty() || !name.x.empty() || !name.y.empty()),
            "a language model reads token ids; give {0}tokens FILE in place of {0}x and {0}y");
  if (takes_tokens) return;
  refuse_if(!name.tokens.empty(),
            "{0}tokens is for language models; name a Hugging Face folder as the model, or give {0}x");
  refuse_if(name.x.empty(), "the job needs {0}x, as in {0}x data.npz:images or {0}x FOLDER");
  refuse_if(names_images && !name.y.empty(), "the classes of images are the names of their folders; leave out {0}y");
  refuse_if(!names_images && needs_targets && name.y.empty(),
            "{0}x and {0}y go together, so the job needs {0}y; give both, or a folder of images");
}

/// Targets may be named by their columns alone, if the inputs are in the same table.
Side open_side(const std::string& text, const Side& inputs, Job& job) {
  if (text.empty()) return {};
  ArrayName name(text);
  std::error_code ignored;
  const bool is_bare = inputs.table && !std::filesystem::exists(name.files()[0], ignored) && name.name.empty() &&
                       !LentArray::open(text) && (inputs.table->find(text) || text.find('.') == std::string::npos);
  const bool is_shared =
      is_bare || (inputs.table && (name.path == inputs.table->label() ||
                                   std::filesystem::equivalent(name.path, inputs.table->label(), ignored)));
  Side side{nullptr, is_shared ? inputs.table : open_table(name, job.host(), job.options().text)};
  if (!side.table) return {open_array(text, job.host(), job.options().text)};
  if (is_bare || !name.name.empty()) side.columns = side.table->pick(is_bare ? text : name.name);
  if (side.columns.empty() && inputs.array) {
    side.columns = side.table->named_columns();
    if (side.columns.size() != 1) side.table->ask_for_column();
  }
  side.array = side.table->cells(side.columns.empty() ? side.table->named_columns() : side.columns);
  return side;
}

void require_matching_shards(const StoredArray& x, const StoredArray& y) {
  const Shape& mine = x.notes.shard_rows;
  const Shape& theirs = y.notes.shard_rows;
  if (mine.size() != theirs.size() || mine == theirs) return;
  const auto [first, second] = std::mismatch(mine.begin(), mine.end(), theirs.begin());
  throw InputError(
      fmt::format("file {} of {} has {} rows, but that of {} has {}; each sample needs one row of each, so mend or "
                  "remove that pair",
                  first - mine.begin() + 1, x.info().label, *first, y.info().label, *second));
}

bool suits(const Shape& sample, const ModelCard& card) {
  if (card.architecture->input() == InputKind::images) {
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

}  // namespace

void require_a_row_each(const std::vector<ArrayInfo>& arrays) {
  const ArrayInfo& inputs = arrays[0];
  for (const ArrayInfo& info : arrays) {
    if (info.shape.empty() || info.bytes() == 0) {
      throw InputError(fmt::format("{} has the shape {}, so it holds no samples; name an array with a row for each",
                                   info.label, format_shape(info.shape)));
    }
    if (info.rows() == inputs.rows()) continue;
    throw InputError(fmt::format(
        "{} has {} rows, but {} has {}; each sample needs one row of each, so check that they belong together",
        inputs.label, inputs.rows(), info.label, info.rows()));
  }
}

void SampleSizes::declare(OptionTable& table) {
  table.whole("--image-size", image_size, {"from 1 to 16384", 1, 16384},
              "Scale and crop image files to this square (default: 224 for a named model, else the size they share)");
  table.whole("--context", context, kWidths, "Tokens in a sample (default: the model's most, up to 1024)");
}

Dataset::Dataset(const DataName& name, const ModelCard& card, bool needs_targets, Job& job)
    : host_(job.host()), needs_targets_(needs_targets) {
  std::error_code ignored;
  const bool names_images = std::filesystem::is_directory(name.x, ignored) || is_image_file(name.x);
  require_right_options(name, card.takes_tokens(), names_images, needs_targets);
  if (card.schema.lookback > 0 && (names_images || card.takes_tokens()))
    throw InputError("--lookback is for a table; leave it out");
  if (names_images) {
    images_ = std::make_shared<ImageFolder>(name.x, host_, needs_targets);
    if (const size_t count = images_->skipped().size(); count > 0) {
      job.console().note(fmt::format("skipped {} file{} of {}: {}", count, count == 1 ? "" : "s", name.x,
                                     list_skipped(images_->skipped())));
    }
    return;
  }
  Side x = card.takes_tokens() ? Side{open_array(name.tokens, host_)} : open_side(name.x, {}, job);
  Side y = open_side(name.y, x, job);
  // A model that was trained on an array takes a table's numbers as they are.
  const bool takes_array = card.schema.features.empty() && (!needs_targets || !card.tensors.empty());
  if (x.table && takes_array) x = {pick_array(*table_arrays(x.table), ArrayName(name.x))};
  arrays_ = {x.array};
  if (y.array) {
    arrays_.push_back(y.array);
    require_matching_shards(*x.array, *y.array);
  }
  require_a_row_each({x.array->info(), arrays_.back()->info()});
  const bool needs_schema =
      card.schema.lookback > 0 || !card.schema.features.empty() || !card.schema.target_means.empty();
  if (!x.table && !y.table && !needs_schema) return;
  tables_.emplace(std::move(x), std::move(y), card.schema.lookback, needs_targets, job);
}

AnswerKey Dataset::answer_key(const ModelCard& card) const {
  if (card.schema.lookback > 0 && tables_) return tables_->answer_key(card);
  AnswerKey key;
  if (const Schema& schema = card.schema; !schema.target_means.empty()) {
    key.restore = [&schema](int64_t /*row*/, std::span<float> outputs) {
      for (size_t i = 0; i < outputs.size(); ++i)
        outputs[i] = static_cast<float>(schema.target_means[i] + outputs[i] * schema.target_spread);
    };
  }
  if (!images_) return key;
  key.heading = "file";
  key.name = [folder = images_](int64_t row) {
    const std::string& name = folder->images()[row].name;
    return name.find_first_of("=+-@") == 0 ? "./" + name : name;  // Still the path, but no formula to a spreadsheet.
  };
  return key;
}

Shape Dataset::sample_shape(const Architecture& architecture, const SampleSizes& sizes) const {
  const int64_t longest = architecture.longest_context();
  if (sizes.context && longest == 0) throw InputError("--context is for language models; leave it out");
  if (sizes.context > longest)
    throw InputError(fmt::format("--context {} is longer than the {} positions that the model has; use that or less",
                                 *sizes.context, longest));
  if (images_) return image_shape(architecture, sizes.image_size);
  const Shape stored = arrays_[0]->info().row_shape();
  if (const auto side = sizes.image_size) {
    const ImageShape image = could_be_image(stored) ? StoredImage::of(stored).shape : ImageShape();
    if (image.height != *side || image.width != *side)
      throw InputError("--image-size resizes image files, and arrays are used as they are; leave it out");
  }
  return longest > 0 ? Shape{sizes.context.value_or(std::min(longest, kUsualContext))} : stored;
}

Shape Dataset::image_shape(const Architecture& architecture, std::optional<int64_t> side) const {
  ImageShape shape = images_->common_shape();
  if (architecture.is_for_photographs()) shape = {3, kPhotographSide, kPhotographSide};
  if (side) shape.height = shape.width = *side;
  if (shape.pixels() == 0)
    throw InputError(
        fmt::format("the images of {} differ in size; choose one for all, as in --image-size 128", images_->label()));
  return StoredImage{shape}.axes();
}

Samples Dataset::samples(const ModelCard& card) const {
  if (card.takes_tokens()) {
    const int64_t context = card.sample_shape[0];
    require_tokens(*arrays_[0], context, card.outputs, host_);
    return {token_windows(arrays_[0], context, 0), token_windows(arrays_[0], context, 1)};
  }
  Samples found = images_ ? image_samples(card) : (tables_ ? tables_->samples(card) : arrays_);
  if (const ArrayInfo& inputs = found[0]->info(); !suits(inputs.row_shape(), card)) {
    throw InputError(fmt::format(
        "the samples of {} have the shape {}, but the model takes {}; give data like that which it is trained on",
        inputs.label, format_shape(inputs.row_shape()), format_shape(card.sample_shape)));
  }
  return found;
}

Samples Dataset::image_samples(const ModelCard& card) const {
  StoredImage target =
      could_be_image(card.sample_shape) ? StoredImage::of(card.sample_shape) : StoredImage{images_->common_shape()};
  if (target.shape.pixels() == 0 || (target.shape.channels != 1 && target.shape.channels != 3)) {
    throw InputError(
        fmt::format("the model takes samples of the shape {}, which image files cannot give; name an array like those "
                    "that it is trained on",
                    format_shape(card.sample_shape)));
  }
  Samples found{read_images(images_, target)};
  // A model that was trained on arrays has numbers for names.
  std::vector<std::string> known = card.classes;
  for (int64_t number = 0; card.classes.empty() && number < card.outputs; ++number)
    known.push_back(std::to_string(number));
  std::vector<int32_t> numbers;
  for (const std::string& name : images_->classes()) {
    const auto place = std::find(known.begin(), known.end(), name);
    if (place == known.end() && !needs_targets_) return found;
    if (place == known.end()) {
      throw InputError(fmt::format("{} has the class '{}', which the training data lack; {}they have {}",
                                   images_->label(), name, suggest(name, known), list_names(known)));
    }
    numbers.push_back(static_cast<int32_t>(place - known.begin()));
  }
  if (images_->images().front().label != ImageFolder::kNoClass)
    found.push_back(read_labels(images_, std::move(numbers)));
  return found;
}

std::string list_skipped(const std::vector<SkippedFile>& files) {
  std::vector<std::string> entries;
  entries.reserve(files.size());
  for (const SkippedFile& file : files) entries.push_back(fmt::format("{} ({})", file.path, file.reason));
  return list_names(entries);
}

void require_fitting_targets(const Samples& samples, const ModelCard& card, Host& host) {
  if (samples.size() > 1 && !card.takes_tokens())
    require_fit(examine_targets(*samples[1], host), card.loss, card.outputs);
}

}  // namespace spillway

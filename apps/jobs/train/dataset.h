#pragma once

#include "apps/jobs/train/tables/table_samples.h"
#include "datasets/formats/images/image_folder.h"

namespace spillway::jobs {

/// What the user named as one set of samples.
struct DataName {
  std::string role{};  ///< How its options begin: "", "val-" or "test-".
  catalog::ArraySource x{};
  catalog::ArraySource y{};
  catalog::ArraySource tokens{};
  catalog::ArraySource labels{};

  bool empty() const { return x.empty() && y.empty() && tokens.empty() && labels.empty(); }
  /// Adds what it is read from.
  void list_files(std::vector<std::string>& files) const {
    for (const catalog::ArraySource* source : {&x, &y, &tokens, &labels})
      std::ranges::copy(source->files(), std::back_inserter(files));
  }
};

/// How the user wants samples cut from images and from tokens.
struct SampleSizes {
  std::optional<int64_t> image_size;
  std::optional<int64_t> resize;
  std::optional<int64_t> context;

  void declare(OptionTable& table);
};

/// Arrays, tables, a folder of images, or token ids. Every failure is an `InputError`.
class Dataset {
 public:
  /// Tells the user of any files that are skipped. The card may be an outline that is yet to be designed.
  Dataset(const DataName& name, const ModelCard& card, bool needs_targets, Job& job);

  /// Null unless a table is among the data.
  const TableSamples* tables() const { return tables_ ? &*tables_ : nullptr; }
  AnswerKey answer_key(const ModelCard& card) const;

  /// Null unless the data are images in files.
  const formats::ImageFolder* images() const { return images_.get(); }
  std::vector<formats::SkippedFile> skipped() const {
    return images_ ? images_->skipped() : std::vector<formats::SkippedFile>();
  }

  /// Unless the data are images in files.
  const io::ArrayInfo& stored_inputs() const { return arrays_[0]->info(); }
  /// Unless the data are tokens.
  int64_t stored_samples() const;

  /// The samples as the model takes them. Its outputs need be known only if it is a language model.
  Samples samples(const ModelCard& card) const;

 private:
  Samples image_samples(const ModelCard& card) const;

  memory::Host& host_;
  Reporter& reporter_;
  bool needs_targets_;
  Samples arrays_;
  std::optional<TableSamples> tables_;
  std::shared_ptr<const formats::ImageFolder> images_;
};

inline bool could_be_image(const Shape& shape) { return shape.size() == 2 || shape.size() == 3; }

/// The place of a folder's name among classes. File systems differ in how they store accents.
std::optional<size_t> find_class(const std::vector<std::string>& classes, const std::string& folder);

/// Throws `InputError` unless the arrays have the same number of rows, and some.
void require_a_row_each(const std::vector<io::ArrayInfo>& arrays);

/// "a.jpg (it is truncated) and b.png (...)", cut short if they are many.
std::string list_skipped(const std::vector<formats::SkippedFile>& files);

/// Throws `InputError` unless all targets suit the model.
void require_fitting_targets(const Samples& samples, const ModelCard& card, memory::Host& host);

}  // namespace spillway::jobs

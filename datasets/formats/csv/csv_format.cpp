#include "datasets/formats/csv/csv_format.h"

#include <fmt/format.h>
#include <cmath>
#include <unordered_map>

#include "datasets/formats/csv/table_columns.h"
#include "datasets/io/lookalikes.h"
#include "datasets/io/zip.h"
#include "datasets/labels/stored_array.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

/// Spells numbers with the digits that give them back, or as dates where their attributes say that they are.
class CellSpelling {
 public:
  CellSpelling(const labels::Attributes& attributes, ElementType type)
      : type_(type), dates_(labels::TimeScale::of(attributes, type)) {}

  std::string operator()(const std::byte* stored) const {
    const auto date = dates_ ? dates_->date(labels::load_number(type_, stored)) : std::nullopt;
    if (date) return labels::format_date(*date);
    return visit_type(type_, [&]<class T>(T value) -> std::string {
      std::memcpy(&value, stored, sizeof value);
      const auto wide = static_cast<double>(value);
      if (std::isnan(wide)) return "NaN";
      if constexpr (std::is_arithmetic_v<T>) return fmt::format("{}", +value);
      return fmt::format("{}", wide);
    });
  }

  std::string operator()(const labels::Values& values, int64_t index) const {
    if (values.is_text()) return values.text(index);
    std::array<std::byte, sizeof(double)> stored{};
    labels::store_number(type_, values[index], stored.data());
    return (*this)(stored.data());
  }

 private:
  ElementType type_;
  std::optional<labels::TimeScale> dates_;
};

/// A row for each step along the first axis, after its coordinate if it has one.
class CsvWriter final : public ArrayWriter {
 public:
  CsvWriter(const Destination& target, const ArrayPlan& plan, sys::Traffic& traffic)
      : output_(target.path, traffic), shape_(plan.shape), type_(plan.type), cells_(plan.notes.attributes, plan.type) {
    const labels::Coordinate* const rows = shape_.empty() ? nullptr : plan.notes.index_of(0);
    if (rows) {
      rows_.emplace(rows->values, CellSpelling(rows->attributes, rows->values.type));
      // Loading them takes memory, which is the engine's once the job runs.
      if (shape_[0] > 0) rows->values.text(0);
    }
    write_headings(target.name, plan.notes, rows);
  }

  Shape unit() const override { return shape_.size() == 2 ? Shape{1, std::max<int64_t>(1, shape_[1])} : Shape(); }

  void write(const Box& box, ConstBytes values) override {
    const Range rows = box.empty() ? Range{0, 1} : box[0];
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      std::string line = rows_ ? row_label(row) + "," : "";
      for (int64_t column = 0; column < width(); ++column, values = values.subspan(size_of(type_)))
        line += cells_(values.data()) + ",";
      line.back() = '\n';
      output_.append(line);
    }
  }

  void commit() override { output_.commit(); }

 private:
  int64_t width() const { return shape_.size() == 2 ? shape_[1] : 1; }

  std::string row_label(int64_t row) const {
    const std::string label = rows_->second(rows_->first, row);
    return rows_->first.is_text() ? csv_text(label) : label;
  }

  void write_headings(const std::string& name, const labels::ArrayNotes& notes, const labels::Coordinate* rows) {
    std::unordered_map<size_t, int64_t> uses;  // By a heading's hash, since there may be millions.
    const auto add = [&](const std::string& stem) {
      output_.append(uses.empty() ? "" : ",");
      int64_t& count = uses[std::hash<std::string>()(stem)];
      std::string heading = stem;
      for (bool is_taken = count++ > 0; is_taken; count += is_taken ? 1 : 0) {
        heading = fmt::format("{}#{}", stem, count);
        is_taken = !uses.emplace(std::hash<std::string>()(heading), 1).second;
      }
      output_.append(csv_text(heading));
    };
    if (rows) add(rows->name);
    const labels::Coordinate* const across = shape_.size() == 2 ? notes.index_of(1) : nullptr;
    const CellSpelling spell(across ? across->attributes : labels::Attributes(), across ? across->values.type : type_);
    for (int64_t column = 0; column < width(); ++column) {
      if (std::ssize(notes.columns) == width()) {
        add(notes.columns[column]);
      } else if (across) {
        add(across->name + "=" + spell(across->values, column));
      } else {
        add(shape_.size() < 2 ? name : fmt::format("{}_{}", name, column));
      }
    }
    output_.append("\n");
  }

  sys::OutputFile output_;
  Shape shape_;
  ElementType type_;
  CellSpelling cells_;
  std::optional<std::pair<labels::Values, CellSpelling>> rows_;
};

/// A sign begins many labels, such as "+", "+/-", "-ve" and "-5 to 0". It makes a formula only where something follows
/// that a spreadsheet would compute, call or look up.
bool is_formula(const std::string& text) {
  const auto is_word_letter = [](unsigned char letter) { return letter >= 0x80 || std::isalnum(letter) != 0; };
  if (text.find_first_of("=+-@\t\r") != 0 || std::ranges::none_of(text, is_word_letter)) return false;
  if (parse_number(text, io::DecimalMark::point)) return false;
  const std::string rest = text.substr(text.find_first_not_of("+- "));
  if (text.find_first_of("+-") != 0 || rest.find_first_of("=+-*/^&<>(|!:@$'\"[{") != std::string::npos) return true;
  // The name of a cell has up to three letters, and then digits.
  const size_t digit = rest.find_first_of("0123456789");
  return digit >= 1 && digit <= 3 && rest.find_first_not_of("0123456789 ", digit) == std::string::npos;
}

std::unique_ptr<ArrayWriter> create_csv(const Destination& to, const ArrayPlan& plan, bool /*adds*/,
                                        memory::Host& host) {
  if (plan.shape.size() <= 2) return std::make_unique<CsvWriter>(to, plan, host.traffic);
  refuse("a table has two axes, and the result has the shape {}; select a part of it, or write .npy, .h5 or .nc",
         format_shape(plan.shape));
}

const Registered<Format> csv_format({
    .name = std::string(kCsvFormat),
    .doubt = 9,
    .may_be_gzipped = true,
    .recognises = [](const InputFile& input) { return looks_like_text(input.start); },
    .open = [](const InputFile& input) { return open_csv(input, ""); },
    .endings = {"csv"},
    .has_names = true,
    .is_text = true,
    .create = create_csv,
});

}  // namespace

TableSource table_source(const std::string& path, const std::string& member, memory::Host& host) {
  const auto open = [path, member, stamp = sys::FileStamp::of(path), &traffic = host.traffic] {
    const std::shared_ptr<sys::File> file = sys::File::open_input(path, traffic);
    stamp.require_unchanged(sys::FileStamp::of(path), path);
    return member.empty() ? io::unpacked_bytes(file) : io::ZipArchive(file).stream(member, path + ":" + member);
  };
  io::refuse_lookalike(path, open()->read_start(io::kTellingBytes));
  return {path, open, path, member};
}

std::unique_ptr<labels::ArrayFile> open_csv(const InputFile& input, const std::string& member) {
  return table_arrays(std::make_shared<Table>(
      input.label, std::vector{table_source(input.file->label(), member, input.host)}, input.host, input.options));
}

std::string csv_text(const std::string& text) {
  std::string harmless = is_formula(text) ? "'" + text : text;
  if (harmless.find_first_of(",;\"\t\r\n") == std::string::npos) return harmless;
  std::string quoted = "\"";
  for (const char letter : harmless) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace spillway::formats

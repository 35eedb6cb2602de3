#include "datasets/formats/csv/csv_format.h"

#include <fmt/ranges.h>
#include <cmath>

#include "datasets/formats/csv/table_columns.h"
#include "datasets/io/lookalikes.h"
#include "datasets/io/zip.h"
#include "datasets/labels/cf_conventions.h"
#include "datasets/labels/dates.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

/// A row for each step along the first axis, after its coordinate if it has one.
class CsvWriter final : public ArrayWriter {
 public:
  CsvWriter(const Destination& target, const ArrayPlan& plan, sys::Traffic& traffic)
      : output_(target.path, traffic),
        shape_(plan.shape),
        type_(plan.type),
        rows_(plan.notes.axes.empty() ? labels::AxisLabel() : plan.notes.axes[0]),
        dates_(labels::dates_of(rows_)),
        holds_dates_(plan.notes.attributes.text("units") == "seconds since 1970-01-01") {
    std::vector<std::string> names;
    if (!rows_.values.empty()) names.push_back(csv_text(rows_.name));
    const std::vector<double> across = plan.notes.axes.size() == 2 ? plan.notes.axes[1].values : std::vector<double>();
    for (int64_t column = 0; column < width(); ++column) {
      if (std::ssize(plan.notes.columns) == width()) {
        names.push_back(csv_text(plan.notes.columns[column]));
      } else {
        names.push_back(csv_text(
            shape_.size() < 2 ? target.name
                              : (across.empty() ? fmt::format("{}_{}", target.name, column)
                                                : fmt::format("{}={:g}", plan.notes.axes[1].name, across[column]))));
      }
    }
    output_.append(fmt::format("{}\n", fmt::join(names, ",")));
  }

  Shape unit() const override { return shape_.size() == 2 ? Shape{1, shape_[1]} : Shape(); }

  void write(const Box& box, ConstBytes values) override {
    const Range rows = box.empty() ? Range{0, 1} : box[0];
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      std::string line = rows_.values.empty() ? ""
                                              : (dates_.empty() ? fmt::format("{},", rows_.values[row])
                                                                : labels::format_date(dates_[row]) + ",");
      for (int64_t column = 0; column < width(); ++column, values = values.subspan(size_of(type_)))
        line += cell(values.data()) + ",";
      line.back() = '\n';
      output_.append(line);
    }
  }

  void commit() override { output_.commit(); }

 private:
  int64_t width() const { return shape_.size() == 2 ? shape_[1] : 1; }

  std::string cell(const std::byte* stored) const {
    return visit_type(type_, [&]<class T>(T value) -> std::string {
      std::memcpy(&value, stored, sizeof value);
      const auto wide = static_cast<double>(value);
      if (std::isnan(wide)) return "NaN";
      if (holds_dates_) return labels::format_date(wide);
      if constexpr (std::is_arithmetic_v<T>) return fmt::format("{}", +value);
      return fmt::format("{}", wide);
    });
  }

  sys::OutputFile output_;
  Shape shape_;
  ElementType type_;
  labels::AxisLabel rows_;
  std::vector<double> dates_;
  bool holds_dates_;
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

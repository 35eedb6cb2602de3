#include "datasets/tables/table.h"

#include <fmt/format.h>
#include <cmath>
#include <sstream>
#include <unordered_map>

#include "datasets/tables/cells.h"
#include "datasets/tables/table_form.h"
#include "engine/core/error.h"
#include "engine/core/text.h"

namespace spillway {
namespace {

using Kind = TableColumn::Kind;

constexpr size_t kPieceValues = 8192;

/// Calls `visitor(record, path)` for each row of data.
template <class Visitor>
void for_each_row(const std::vector<std::string>& paths, const std::vector<TableForm>& forms, Host& host,
                  Visitor visitor) {
  for (size_t index = 0; index < paths.size(); ++index) {
    const TableForm& form = forms[index];
    RecordReader reader(File::open_input(paths[index], host.traffic), form.separator);
    for (Record record; reader.next(record);) {
      host.stop.throw_if_requested();
      if (record.line < form.first_line) continue;
      while (record.cells.size() > form.names.size() && record.cells.back().empty()) record.cells.pop_back();
      if (record.cells.size() != form.names.size()) {
        throw InputError(fmt::format(
            "{}: line {} has {} field{} where the {} has {}; correct that line or the {}, and put quotes round text "
            "that holds the separator",
            paths[index], record.line, record.cells.size(), record.cells.size() == 1 ? "" : "s",
            form.has_header ? "header" : "first row", form.names.size(), form.has_header ? "header" : "first row"));
      }
      visitor(record, paths[index]);
    }
  }
}

std::vector<TableForm> find_forms(const std::vector<std::string>& paths, Host& host) {
  std::vector<TableForm> forms;
  for (const std::string& path : paths) {
    const std::vector<std::string>& names =
        forms.emplace_back(find_table_form(File::open_input(path, host.traffic))).names;
    const std::vector<std::string>& first = forms[0].names;
    if (std::equal(names.begin(), names.end(), first.begin(), first.end(),
                   [](const auto& a, const auto& b) { return lower_case(a) == lower_case(b); }))
      continue;
    throw InputError(fmt::format("{} has the columns {}, but {} has {}; narrow the pattern to tables that are alike",
                                 paths[0], list_names(first), path, list_names(names)));
  }
  return forms;
}

/// What the other columns prove, or failing that what goes with the separator.
std::optional<DecimalMark> likely_mark(const std::vector<ColumnSurvey>& surveys, char separator) {
  std::optional<DecimalMark> proven;
  for (const ColumnSurvey& survey : surveys) {
    const std::optional<DecimalMark> mark = survey.proven_mark();
    if (mark && proven && mark != proven) return std::nullopt;
    if (mark) proven = mark;
  }
  return proven || separator == ';' ? proven : DecimalMark::point;
}

/// Numbers the values of a text column. Those that differ only in letter case are one.
class CategoryBook {
 public:
  double place_of(const std::string& cell, TableColumn& column, Reservation& bytes) {
    constexpr size_t kBytesBesideText = 128;
    const std::string key = lower_case(cell);
    if (const auto known = places_.find(key); known != places_.end()) return known->second;
    if (places_.size() == kMostCategories) {
      column.kind = Kind::unusable;
      column.fault =
          fmt::format("the column '{}' holds more than {} different texts; leave it out", column.name, kMostCategories);
      return NAN;
    }
    bytes.resize(bytes.bytes() + 2 * cell.size() + kBytesBesideText);
    column.categories.push_back(cell);
    return places_[key] = static_cast<double>(places_.size());
  }

 private:
  std::unordered_map<std::string, double> places_;
};

class TableCells final : public StoredArray {
 public:
  TableCells(ArrayInfo info, std::shared_ptr<File> file, size_t width, std::vector<size_t> columns)
      : StoredArray(std::move(info)), file_(std::move(file)), width_(width), columns_(std::move(columns)) {}

  size_t box_workspace_bytes(int64_t /*elements*/) const override {
    return round_up(std::max(width_, kPieceValues) * sizeof(double), kPageBytes);
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    const Range wanted = box.size() > 1 ? box[1] : Range{0, 1};
    const auto* rows = reinterpret_cast<const double*>(workspace.data());
    auto* next = reinterpret_cast<double*>(out.data());
    for_each_cell({box[0]}, {static_cast<int64_t>(workspace.size() / sizeof(double) / width_)}, [&](const Box& part) {
      file_->read_through(part[0].first * width_ * sizeof(double),
                          workspace.first(part[0].count * width_ * sizeof(double)));
      for (int64_t row = 0; row < part[0].count; ++row) {
        for (int64_t column = wanted.first; column < wanted.end(); ++column)
          *next++ = rows[row * width_ + columns_[column]];
      }
    });
  }

 private:
  std::shared_ptr<File> file_;
  size_t width_;
  std::vector<size_t> columns_;
};

class TableArrays final : public ArrayFile {
 public:
  explicit TableArrays(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  std::vector<std::string> names() override { return table_->names(); }

  std::shared_ptr<StoredArray> open(const std::string& name) override {
    const std::vector<size_t> columns = table_->pick(name);
    for (const size_t index : columns) {
      if (const TableColumn& column = table_->columns()[index]; column.kind == Kind::text) {
        throw InputError(fmt::format("{}:{} holds text, such as '{:.40}'; name a column of numbers", table_->label(),
                                     column.name, column.categories.at(0)));
      }
    }
    return table_->cells(columns);
  }

  std::shared_ptr<StoredArray> open_unnamed() override {
    const std::vector<size_t> columns = table_->named_columns();
    const bool all_numbers = std::all_of(columns.begin(), columns.end(),
                                         [&](size_t index) { return table_->columns()[index].kind == Kind::number; });
    return all_numbers && !columns.empty() ? table_->cells(columns) : nullptr;
  }

 private:
  std::shared_ptr<const Table> table_;
};

}  // namespace

Table::Table(std::string label, const std::vector<std::string>& paths, Host& host, const TextOptions& options)
    : label_(std::move(label)),
      category_bytes_(host.ram, 0, "the texts of a table"),
      scratch_(File::create_scratch(host.scratch, host.traffic)) {
  // The last cell of a column can change what all the others mean, so the text is gone through twice.
  const std::vector<TableForm> forms = find_forms(paths, host);
  std::vector<ColumnSurvey> surveys(forms[0].names.size());
  for_each_row(paths, forms, host, [&](const Record& record, const std::string& path) {
    for (size_t column = 0; column < surveys.size(); ++column)
      surveys[column].add(record.cells[column], path, record.line);
    ++rows_;
  });
  if (rows_ == 0)
    throw InputError(
        label_ + " has no rows of data; name an HDF5, NetCDF, npy, npz, IDX or safetensors file, or a table with rows");
  const std::optional<DecimalMark> mark = options.decimal ? options.decimal : likely_mark(surveys, forms[0].separator);
  for (size_t column = 0; column < surveys.size(); ++column)
    columns_.push_back(surveys[column].conclude(forms[0].names[column], mark, options.dates));

  std::vector<CategoryBook> books(columns_.size());
  const auto value_of = [&](const std::string& cell, size_t index) -> double {
    TableColumn& column = columns_[index];
    if (column.kind == Kind::unusable || is_missing(cell)) return NAN;
    if (column.kind == Kind::text) return books[index].place_of(cell, column, category_bytes_);
    return (column.kind == Kind::date ? parse_cell_date(cell, column.order) : parse_number(cell, column.mark))
        .value_or(NAN);
  };
  std::vector<double> values;
  uint64_t written = 0;
  const auto flush = [&] {
    scratch_->write(written, std::as_bytes(std::span(values)));
    written += values.size() * sizeof(double);
    values.clear();
  };
  for_each_row(paths, forms, host, [&](const Record& record, const std::string& /*path*/) {
    for (size_t column = 0; column < columns_.size(); ++column)
      values.push_back(value_of(record.cells[column], column));
    if (values.size() >= kPieceValues) flush();
  });
  flush();
}

std::vector<size_t> Table::named_columns() const {
  std::vector<size_t> named;
  for (size_t index = 0; index < columns_.size(); ++index) {
    if (!columns_[index].name.empty() && !columns_[index].name.starts_with("Unnamed: ")) named.push_back(index);
  }
  return named;
}

std::vector<std::string> Table::names() const {
  std::vector<std::string> all;
  for (const size_t index : named_columns()) all.push_back(columns_[index].name);
  return all;
}

std::optional<size_t> Table::find(const std::string& name) const {
  for (const bool exactly : {true, false}) {
    const auto matches = [&](const TableColumn& column) {
      return exactly ? column.name == name : lower_case(column.name) == lower_case(name);
    };
    const auto count = std::count_if(columns_.begin(), columns_.end(), matches);
    if (count > 1)
      throw InputError(fmt::format("{} has {} columns called '{}'; rename all but one", label_, count, name));
    if (count == 1) return std::find_if(columns_.begin(), columns_.end(), matches) - columns_.begin();
  }
  return std::nullopt;
}

std::vector<size_t> Table::pick(const std::string& list) const {
  std::vector<size_t> picked;
  std::istringstream parts(list);
  for (std::string name; std::getline(parts >> std::ws, name, find(list) ? '\0' : ',');) {
    const std::optional<size_t> index = find(name);
    if (!index)
      throw InputError(
          fmt::format("{} has no column '{}'; {}it has {}", label_, name, suggest(name, names()), list_names(names())));
    if (columns_[*index].kind == Kind::unusable) throw InputError(columns_[*index].fault);
    picked.push_back(*index);
  }
  if (picked.empty()) ask_for_column();
  return picked;
}

void Table::ask_for_column() const {
  throw InputError(fmt::format("name a column of {}; it has {}", label_, list_names(names())));
}

std::shared_ptr<StoredArray> Table::cells(const std::vector<size_t>& columns) const {
  ArrayNotes notes;
  for (const size_t index : columns) notes.columns.push_back(columns_[index].name);
  ArrayInfo info{columns.size() == 1 ? label_ + ":" + notes.columns[0] : label_, {rows_}, ElementType::f64};
  if (columns.size() != 1) info.shape.push_back(std::ssize(columns));
  if (columns.size() == 1 && columns_[columns[0]].kind == Kind::date)
    notes.attributes.texts["units"] = "seconds since 1970-01-01";
  auto array = std::make_shared<TableCells>(std::move(info), scratch_, columns_.size(), columns);
  array->notes = std::move(notes);
  return array;
}

std::unique_ptr<ArrayFile> table_arrays(std::shared_ptr<const Table> table) {
  return std::make_unique<TableArrays>(std::move(table));
}

}  // namespace spillway

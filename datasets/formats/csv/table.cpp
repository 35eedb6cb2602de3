#include "datasets/formats/csv/table.h"

#include <sys/stat.h>

#include <set>
#include <sstream>

#include "datasets/formats/format.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"
#include "engine/memory/progress_meter.h"

namespace spillway::formats {
namespace {

std::vector<TableForm> find_forms(const std::vector<TableSource>& parts, const io::ReadOptions& options) {
  std::vector<TableForm> forms;
  for (const TableSource& part : parts) {
    const size_t units = forms.emplace_back(find_table_form(part, options)).units;
    if (units == 0 || forms[0].units == 0 || units == forms[0].units) continue;
    refuse("{} and {} have different rows of units; convert one, or narrow the pattern", parts[0].label, part.label);
  }
  return forms;
}

std::string list_columns(const TextRecord& names) {
  std::vector<std::string> all;
  all.reserve(names.size());
  for (size_t column = 0; column < names.size(); ++column) all.emplace_back(names[column]);
  return list_names(all);
}

/// Drops empty cells beyond the last column, and refuses a record that does not fit even then.
void fit_to_width(TextRecord& record, const TableForm& form, const std::string& file) {
  size_t fields = record.size();
  while (fields > form.width && record[fields - 1].empty()) --fields;
  record.truncate(fields);
  if (fields == form.width && (!form.has_row_names || record.is_quoted(0))) return;
  const char* const top = form.header_line > 0 ? "header" : "first row";
  if (form.has_row_names && fields + 1 == form.width)
    refuse("{}: line {} lacks a field, or the name that the other rows begin with; correct it", file, record.line);
  refuse(
      "{}: line {} has {} where the {} has {}; correct that line or the {}, and put quotes round "
      "text that holds the separator",
      file, record.line, counted(fields, "field"), top, form.width - (form.has_row_names ? 1 : 0), top);
}

}  // namespace

Table::Table(std::string label, std::vector<TableSource> parts, memory::Host& host, io::ReadOptions options)
    : label_(std::move(label)),
      parts_(std::move(parts)),
      host_(host),
      options_(std::move(options)),
      forms_(find_forms(parts_, options_)),
      names_(read_names(0)),
      header_bytes_(host.ram, names_.bytes(), "the header of a table") {}

TextRecord Table::read_names(size_t part) const {
  const TableForm& form = forms_[part];
  TextRecord header;
  RecordReader reader(parts_[part], form.separator);
  while (header.line < form.header_line && reader.next(header)) continue;
  if (header.line != form.header_line || (header.line > 0 && header.size() + (form.has_row_names ? 1 : 0) < form.width))
    sys::refuse_changed_input(parts_[part].label, "changed");
  return form.names_in(header);
}

std::vector<uint32_t> Table::places_in(size_t part) const {
  if (part == 0) return {};
  TextRecord names = read_names(part);
  if (names.has_same_cells(names_.record())) return {};
  const ColumnNames theirs(std::move(names));
  if (std::optional<std::vector<uint32_t>> places = names_.places_in(theirs)) return std::move(*places);
  refuse("{} has the columns {}, but {} has {}; narrow the pattern to tables that are alike", parts_[0].label,
         list_columns(names_.record()), parts_[part].label, list_columns(theirs.record()));
}

bool Table::is_same_as(const Table& other) const {
  const auto identities = [](const std::vector<TableSource>& sources) {
    std::multiset<std::tuple<dev_t, ino_t, std::string>> found;
    for (const TableSource& source : sources) {
      struct stat status {};
      if (stat(source.path.c_str(), &status) != 0) sys::refuse_changed_input(source.label, "vanished");
      found.emplace(status.st_dev, status.st_ino, source.member);
    }
    return found;
  };
  return identities(parts_) == identities(other.parts_);
}

std::vector<size_t> Table::named_columns() const {
  std::vector<size_t> named;
  for (size_t column = 0; column < width(); ++column) {
    if (!names_[column].empty() && !names_[column].starts_with("Unnamed: ")) named.push_back(column);
  }
  return named;
}

std::vector<std::string> Table::names() const {
  return collect(named_columns(), [&](size_t column) { return name(column); });
}

std::optional<size_t> Table::find(const std::string& name) const {
  const std::vector<size_t> found = names_.find(name);
  if (found.size() > 1) refuse("{} has {} columns called '{}'; rename all but one", label_, found.size(), name);
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::vector<size_t> Table::pick(const std::string& list) const {
  std::vector<size_t> picked;
  std::istringstream parts(list);
  const char separator = find(list) ? '\0' : ',';
  for (std::string name; std::getline(parts >> std::ws, name, separator);) {
    const std::optional<size_t> index = find(name);
    if (!index) refuse("{} has no column '{}'; {}it has {}", label_, name, suggest(name, names()), list_names(names()));
    picked.push_back(*index);
  }
  if (picked.empty()) ask_for_column();
  return picked;
}

void Table::ask_for_column() const { refuse("name a column of {}; it has {}", label_, list_names(names())); }

void Table::read_part(size_t part, const std::function<void(const TableRow&)>& visitor, int64_t most,
                      RowCounts& counts) const {
  const TableForm& form = forms_[part];
  const std::string& file = parts_[part].label;
  const std::vector<uint32_t> places = places_in(part);
  RecordReader reader(parts_[part], form.separator);
  std::vector<TextRecord> headings;
  TextRecord empty_row;
  int64_t waiting = 0;  // Rows of empty cells count only once a row of data follows them.
  counts.headings += form.second_headers;
  memory::ProgressMeter meter(host_, "reading the table", reader.size(), "bytes");
  int64_t metered = 0;
  for (TextRecord record; counts.total < most && reader.next(record);) {
    host_.stop.throw_if_requested();
    if (const int64_t read = reader.bytes_read(); read > metered) meter.advance(read - std::exchange(metered, read));
    if (record.line < form.first_line) {
      if (form.may_repeat_header && record.line >= form.header_line && !record.is_empty()) headings.push_back(record);
    } else if (record.is_empty()) {
      ++(form.has_spacers || record.size() < form.width ? counts.padding : waiting);
    } else if (std::ranges::any_of(headings,
                                   [&](const TextRecord& heading) { return heading.has_same_cells(record); })) {
      ++counts.headings;
    } else {
      fit_to_width(record, form, file);
      while (waiting > 0 && empty_row.size() < form.width) empty_row.add("");
      for (; waiting > 0; --waiting, ++counts.total) visitor({empty_row, places, file});
      visitor({record, places, file});
      ++counts.total;
    }
  }
  counts.padding += waiting;
}

RowCounts Table::for_each_row(const std::function<void(const TableRow&)>& visitor, int64_t most) const {
  RowCounts counts;
  memory::ProgressMeter meter(host_, "reading the table", std::ssize(parts_), "files");
  for (size_t part = 0; part < parts_.size() && counts.total < most; ++part) {
    const int64_t before = counts.total;
    read_part(part, visitor, most, counts);
    counts.of_parts.push_back(counts.total - before);
    meter.advance(1);
  }
  if (counts.total > 0) return counts;
  refuse(label_ +
         " has no rows of data; name an HDF5, NetCDF, npy, npz, IDX or safetensors file, or a table with rows");
}

}  // namespace spillway::formats

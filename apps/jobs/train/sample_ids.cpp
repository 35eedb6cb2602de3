#include "apps/jobs/train/sample_ids.h"

#include <cstring>

#include "datasets/loader/scan.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// Texts in scratch, each after its length. They are read once, in order.
class IdSpool {
 public:
  explicit IdSpool(memory::Host& host) : file_(sys::File::create_scratch(host.scratch, host.traffic)) {}

  int64_t count() const { return count_; }

  void add(std::string_view text) {
    const auto length = static_cast<uint32_t>(text.size());
    buffer_.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
    ++count_;
    if (buffer_.size() >= kBufferBytes) flush();
  }

  void flush() { file_->write(file_->size(), std::as_bytes(std::span<const char>(std::exchange(buffer_, {})))); }

  std::string next() {
    uint32_t length = 0;
    std::memcpy(&length, take(sizeof length).data(), sizeof length);
    return take(length);
  }

 private:
  static constexpr size_t kBufferBytes = 64 * kKiB;

  std::string take(size_t bytes) {
    if (taken_ + bytes > buffer_.size()) {
      start_ += std::exchange(taken_, 0);
      buffer_.resize(std::min<uint64_t>(std::max(bytes, kBufferBytes), file_->size() - start_));
      file_->read_through(start_, std::as_writable_bytes(std::span(buffer_)));
    }
    return buffer_.substr(std::exchange(taken_, taken_ + bytes), bytes);
  }

  std::shared_ptr<sys::File> file_;
  std::string buffer_;
  int64_t count_ = 0;
  uint64_t start_ = 0;  // Of the buffer in the file.
  size_t taken_ = 0;
};

void spool_numbers(io::ArrayReader& array, IdSpool& ids, memory::Host& host) {
  if (array.info().row_elements() != 1)
    refuse("{} has the shape {}; give ``id`` one value for each sample", array.info().label,
           format_shape(array.info().shape));
  loader::scan(array, host, [&](Range rows, ConstBytes numbers) {
    visit_type(array.info().type, [&]<class Number>(Number number) {
      using Shown = std::conditional_t<std::is_arithmetic_v<Number>, Number, float>;
      for (int64_t row = 0; row < rows.count; ++row) {
        std::memcpy(&number, &numbers[row * sizeof number], sizeof number);
        ids.add(fmt::to_string(+static_cast<Shown>(number)));
      }
    });
  });
}

}  // namespace

void name_samples(AnswerKey& key, const catalog::ArraySource& source, const DataName& data, const ModelCard& card,
                  int64_t samples, Job& job) {
  if (key.name || card.takes_tokens())
    refuse("``id`` is for rows of a table or an array, and these answers go by file, time or token; leave it out");
  io::ReadOptions reading = job.options().text;
  reading.as_version_1 = card.version == 1;
  const std::string& id = source.name;
  const catalog::ArrayName named(id);
  std::shared_ptr<const formats::Table> table;
  bool is_own_column = false;
  if (!source.held) {
    const bool names_file = sys::is_there(named.files().at(0));
    if (!data.x.held) table = catalog::open_table(catalog::ArrayName(data.x.name), job.host(), reading);
    is_own_column = table && (table->find(id) || !names_file);
    if (!is_own_column && !names_file)
      refuse("the inputs are no table, so they have no column '{}'; give ``id`` as FILE:NAME", id);
    if (!is_own_column) table = catalog::open_table(named, job.host(), reading);
  }

  const auto ids = std::make_shared<IdSpool>(job.host());
  if (table) {
    const std::string list = is_own_column ? id : named.name;
    const std::vector<size_t> columns = list.empty() ? table->named_columns() : table->pick(list);
    if (columns.size() != 1) refuse("``id`` is one column; name one of {}", list_names(table->names()));
    key.heading = table->name(columns[0]);
    table->for_each_row([&](const formats::TableRow& row) { ids->add(row[columns[0]]); });
  } else {
    key.heading = named.name.empty() ? "id" : named.name;
    spool_numbers(*catalog::open_array(source, job.host(), reading), *ids, job.host());
  }
  ids->flush();
  if (ids->count() != samples)
    refuse("``id`` has {} values, and there are {} samples; check that they belong together", ids->count(), samples);
  key.name = [ids](int64_t /*row*/) { return ids->next(); };
}

}  // namespace spillway::jobs

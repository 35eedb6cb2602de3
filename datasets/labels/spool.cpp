#include "datasets/labels/spool.h"

#include <utility>
#include "engine/core/lists.h"

namespace spillway::labels {
namespace {

constexpr int64_t kWordsInMemory = 1 << 17;
constexpr int64_t kWordsOfPage = 4096;

ElementType word_type(ElementType type) { return size_of(type) == 8 ? type : ElementType::f64; }

}  // namespace

Values Spool::reserve(const Shape& shape, ElementType type, int64_t& first) {
  const std::lock_guard lock(mutex_);
  first = std::exchange(count_, count_ + element_count(shape));
  head_.resize(std::min(count_, kWordsInMemory));
  if (count_ > kWordsInMemory) {
    if (!tail_) tail_ = sys::File::create_scratch(scratch_, uncounted_);
    tail_->resize(round_up(count_, kWordsOfPage) * sizeof(Word));
  }
  return {shape, type, [spool = shared_from_this(), start = first, type](int64_t index) {
            return load_number(word_type(type), spool->read(start + index).data());
          }};
}

void Spool::write(int64_t first, ElementType type, const std::byte* stored, int64_t count) {
  const std::lock_guard lock(mutex_);
  std::vector<Word> words;
  for (int64_t index = 0; index < count; ++index) {
    Word& word = first + index < kWordsInMemory ? head_[first + index] : words.emplace_back();
    store_number(word_type(type), load_number(type, stored + index * size_of(type)), word.data());
    if (std::ssize(words) < kWordsOfPage && (words.empty() || index + 1 < count)) continue;
    tail_->write((first + index + 1 - words.size()) * sizeof(Word), std::as_bytes(std::span(words)));
    words.clear();
  }
  for (Page& page : pages_) page.number = -1;
}

Spool::Word Spool::read(int64_t index) {
  const std::lock_guard lock(mutex_);
  if (index < kWordsInMemory) return head_[index];
  const int64_t number = index / kWordsOfPage;
  Page* page = find_by(pages_, number, &Page::number);
  if (!page) {
    std::rotate(pages_.begin(), pages_.end() - 1, pages_.end());
    page = pages_.data();
    page->number = -1;
    page->words.resize(kWordsOfPage);
    tail_->read_through(number * kWordsOfPage * sizeof(Word), std::as_writable_bytes(std::span(page->words)));
    page->number = number;
  }
  return page->words[index % kWordsOfPage];
}

Values Spool::keep(const Values& values) {
  if (values.is_text()) {
    std::vector<std::string> texts(values.size());
    for (int64_t index = 0; index < values.size(); ++index) texts[index] = values.text(index);
    return Values::of_texts(values.shape, std::move(texts));
  }
  int64_t next = 0;
  Values kept = reserve(values.shape, values.type, next);
  values.for_each_box([&](const Box& box, const std::byte* stored) {
    write(std::exchange(next, next + volume_of(box)), values.type, stored, volume_of(box));
  });
  return kept;
}

Values Spool::keep(StoredArray& array, memory::Host& host) {
  constexpr int64_t kUsualRead = 32768;
  const Shape& shape = array.info().shape;
  const ElementType type = array.info().type;
  int64_t first = 0;
  Values kept = reserve(shape, type, first);
  const Shape cell =
      grown_cell(array.notes.chunk.empty() ? Shape(shape.size(), 1) : array.notes.chunk, shape, kUsualRead);
  for_each_cell(whole_box(shape), cell, [&](const Box& box) {
    host.stop.throw_if_requested();
    const SideBuffer values(host, volume_of(box) * size_of(type));
    array.read_box(box, values.bytes(), SideBuffer(host, array.box_workspace_bytes(volume_of(box))).bytes());
    const std::byte* run = values.bytes().data();
    for_each_run(box, strides_of(shape), [&](int64_t offset, int64_t count) {
      write(first + offset, type, std::exchange(run, run + count * size_of(type)), count);
    });
  });
  return kept;
}

}  // namespace spillway::labels

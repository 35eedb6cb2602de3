#include "datasets/labels/stored_array.h"

#include <array>
#include <cstring>

namespace spillway::labels {

SideBuffer::SideBuffer(memory::Host& host, size_t bytes)
    : charge_(host.ram, bytes > 16 * kMiB ? bytes : 0, "decoding a chunk"),
      bytes_(bytes),
      memory_(static_cast<std::byte*>(std::aligned_alloc(kPageBytes, round_up(bytes + 1, kPageBytes))), std::free) {
  if (!memory_) throw std::bad_alloc();
}

void StoredArray::read_doubles(const Box& box, std::span<double> out, memory::Host& host) {
  if (out.empty()) return;
  const Bytes room = std::as_writable_bytes(out);
  read_box(box, room.first(out.size() * size_of(info().type)),
           SideBuffer(host, box_workspace_bytes(std::ssize(out))).bytes());
  if (info().type != ElementType::f64) widen_in_place(room, out.size(), info().type, ElementType::f64);
}

void widen_in_place(Bytes numbers, size_t count, ElementType from, ElementType to,
                    const std::function<void(std::span<double>)>& adjust) {
  std::array<double, 1024> values{};
  // From the end, so that nothing is overwritten before it is read.
  for (size_t end = count; end > 0;) {
    const std::span piece = std::span(values).first(std::min(values.size(), end));
    end -= piece.size();
    to_doubles(from, &numbers[end * size_of(from)], piece.size(), piece.data());
    if (adjust) adjust(piece);
    if (to == ElementType::f64) {
      std::memcpy(&numbers[end * sizeof(double)], piece.data(), piece.size_bytes());
    } else {
      std::ranges::copy(piece, reinterpret_cast<float*>(numbers.data()) + end);
    }
  }
}

}  // namespace spillway::labels

#include "apps/jobs/train/tensorboard.h"

#include <fmt/format.h>

#include <chrono>

namespace spillway::jobs {
namespace {

constexpr std::string_view kEventFileStart = "events.out.tfevents.";
constexpr std::string_view kEventFileEnd = ".spillway";

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

// The fields of a message, by their numbers in event.proto and summary.proto.
std::string proto_field(uint64_t number, int64_t value) { return varint(number << 3) + varint(value); }
std::string proto_field(uint64_t number, double value) { return varint(number << 3 | 1) + bytes_of(value); }
std::string proto_field(uint64_t number, const std::string& value) {
  return varint(number << 3 | 2) + varint(value.size()) + value;
}
std::string proto_field(uint64_t number, float value) { return varint(number << 3 | 5) + bytes_of(value); }

std::string with_masked_crc32c(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0x82f63b78U : 0);
  }
  return bytes + bytes_of<uint32_t>((~crc >> 15 | ~crc << 17) + 0xa282ead8U);
}

std::string event_record(int64_t step, const std::string& content) {
  const std::string event = proto_field(1, wall_time()) + proto_field(2, step) + content;
  return with_masked_crc32c(bytes_of<uint64_t>(event.size())) + with_masked_crc32c(event);
}

}  // namespace

std::string new_event_file_name() { return fmt::format("{}{:.6f}{}", kEventFileStart, wall_time(), kEventFileEnd); }

bool is_event_file_name(const std::string& name) {
  return name.starts_with(kEventFileStart) && name.ends_with(kEventFileEnd);
}

std::string format_start_events(int64_t first_step) {
  constexpr int64_t kSessionStarts = 1;
  return event_record(0, proto_field(3, std::string("brain.Event:2"))) +
         event_record(first_step, proto_field(7, proto_field(1, kSessionStarts)));
}

std::string format_scalar_event(int64_t step, const std::string& tag, double value) {
  return event_record(step,
                      proto_field(5, proto_field(1, proto_field(1, tag) + proto_field(2, static_cast<float>(value)))));
}

}  // namespace spillway::jobs

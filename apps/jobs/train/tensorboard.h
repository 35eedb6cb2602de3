// The records of TensorBoard's files of events: protocol buffers in TFRecord's frames.

#pragma once

#include <cstdint>
#include <string>

namespace spillway::jobs {

/// A name that sorts after those of earlier files.
std::string new_event_file_name();
bool is_event_file_name(const std::string& name);

/// What a file begins with. TensorBoard then forgets what earlier files say from `first_step` on.
std::string format_start_events(int64_t first_step);
std::string format_scalar_event(int64_t step, const std::string& tag, double value);

}  // namespace spillway::jobs

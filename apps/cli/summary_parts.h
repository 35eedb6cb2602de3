// What the summaries of all commands are made of.

#pragma once

#include <nlohmann/json.hpp>

#include "apps/job/job.h"

namespace spillway {

using Json = nlohmann::ordered_json;

std::string as_json(const char* command, const JobSummary& job, const Json& result);

std::string line(const char* topic, const std::string& text);

std::string resource_lines(const JobSummary& job);

}  // namespace spillway

// What each command prints when it is done, for people and as JSON.
#pragma once

#include "apps/batch/batch.h"
#include "apps/compute/commands.h"
#include "apps/compute/info.h"
#include "apps/doctor/doctor.h"
#include "apps/job/outlook.h"
#include "apps/render/render.h"
#include "apps/train/predict.h"
#include "apps/train/train.h"
#include "apps/weather/simulate.h"

namespace spillway {

std::string summarize(const TrainResult& result, const JobOptions& options);
std::string summarize(const PredictResult& result, const JobOptions& options);
std::string summarize(const SimulateResult& result, const JobOptions& options);
std::string summarize(const RenderResult& result, const JobOptions& options);
std::string summarize(const Diagnosis& diagnosis, const JobOptions& options);

std::string summarize(const InfoResult& result, const JobOptions& options);
std::string summarize(const StatsResult& result, const JobOptions& options);
std::string summarize(const char* command, const ComputeResult& result, const JobOptions& options);

std::string summarize(const BatchResult& result, const JobOptions& options);
std::string summarize(const char* command, const Outlook& outlook, const JobOptions& options);

}  // namespace spillway

// What each command prints when it is done for people, with its options not yet spelt.
#pragma once

#include "apps/jobs/batch/batch.h"
#include "apps/jobs/registry/summary.h"

namespace spillway::cli {

std::string line(const char* topic, const std::string& text);

std::string resource_lines(const jobs::JobSummary& job);
std::string frames_line(int64_t frames, const jobs::JobOptions& options);

std::string summarize(const jobs::TrainResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::PredictResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::ExportResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::SimulateResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::RenderResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::Diagnosis& diagnosis, const jobs::JobOptions& options);

std::string summarize(const jobs::EnsembleResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::AnalysisResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::LorenzResult& result, const jobs::JobOptions& options);

std::string summarize(const jobs::InfoResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::StatsResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::ComputeResult& result, const jobs::JobOptions& options);

std::string summarize(const jobs::BatchResult& result, const jobs::JobOptions& options);
std::string summarize(const jobs::Estimate& estimate, const jobs::JobOptions& options);

}  // namespace spillway::cli

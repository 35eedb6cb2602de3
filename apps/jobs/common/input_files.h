// The files that an input is read from, so that no result replaces one and no change to one goes unnoticed.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace spillway::jobs {

using FileVisitor = std::function<void(const std::string& path)>;

/// `input` is `FILE[:NAME]`, a pattern, a Zarr store or a folder of images. Each file is followed by those that its
/// array is read from. Files that do not exist are left out.
void for_each_data_file(const std::string& input, const FileVisitor& visit);

/// `input` is a file of weights, or a folder with a model.
void for_each_model_file(const std::string& input, const FileVisitor& visit);

/// Throws `InputError` if a result at `path` would be lost, or would replace a file that one of `inputs` is read from.
void require_free_output(const std::filesystem::path& path, const std::vector<std::string>& inputs, bool force);

}  // namespace spillway::jobs

#include "datasets/formats/replacement.h"

#include "engine/core/lists.h"
#include "engine/core/parsing.h"
#include "engine/core/text.h"

namespace spillway::formats {
namespace {

/// The variables that one needs beside it.
std::vector<std::string> needs_of(const Inventory& file, const std::string& path) {
  const std::optional<labels::Variable> variable = file.file->describe(path);
  std::vector<std::string> needs = variable ? labels::companions_of(*file.file, *variable) : std::vector<std::string>();
  std::ranges::copy(file.variables.at(path), std::back_inserter(needs));
  std::erase_if(needs, [&](const std::string& other) { return !file.variables.contains(other); });
  return needs;
}

/// Those that describe a replaced variable. A field in a formula, such as the surface pressure, stands by itself.
std::set<std::string> coordinates_of(const Inventory& file, const std::set<std::string>& replaced) {
  std::set<std::string> found;
  std::set<std::string> terms;
  for (const std::string& path : replaced) {
    for (const std::string& other : needs_of(file, path)) {
      const auto variable = found.insert(other).second ? file.file->describe(other) : std::nullopt;
      if (variable)
        std::ranges::copy(words_of(variable->attributes, "formula_terms"), std::inserter(terms, terms.end()));
    }
  }
  std::erase_if(found, [&](const std::string& path) {
    return replaced.contains(path) || (terms.contains(labels::base_name(path)) && file.variables.at(path).size() > 1);
  });
  return found;
}

std::set<std::string> coordinates_only_of(const Inventory& file, const std::set<std::string>& replaced) {
  std::set<std::string> unneeded = coordinates_of(file, replaced);
  std::vector<std::string> kept = keys_of(file.variables);
  std::erase_if(kept, [&](const std::string& path) { return replaced.contains(path) || unneeded.contains(path); });
  while (!kept.empty() && !unneeded.empty()) {
    const std::vector<std::string> needs = needs_of(file, kept.back());
    kept.pop_back();
    for (const std::string& other : needs) {
      if (unneeded.erase(other) > 0) kept.push_back(other);
    }
  }
  return unneeded;
}

}  // namespace

std::vector<std::string> words_of(const labels::Attributes& attributes, const std::string& name) {
  return split_list(attributes.text(name), ' ');
}

Replacement::Replacement(Inventory& file, const std::set<std::string>& replaced) {
  for (const std::string& path : replaced) {
    if (file.variables.contains(path)) replaced_.insert(path);
  }
  std::set<std::string> leaving = coordinates_only_of(file, replaced_);
  leaving.insert(replaced_.begin(), replaced_.end());
  std::set<std::string> unused;
  for (const std::string& path : leaving) {
    unused.insert(file.variables.at(path).begin(), file.variables.at(path).end());
    taken_out_.variables.insert(file.variables.extract(path));
  }
  for (const auto& [path, dimensions] : file.variables) {
    for (const std::string& dimension : dimensions) unused.erase(dimension);
  }
  for (const std::string& path : unused) taken_out_.dimensions.insert(file.dimensions.extract(path));
}

void Replacement::settle(const Inventory& file, FileChanges& changes) const {
  const auto is_free = [&](const std::string& dimension) {
    return taken_out_.dimensions.contains(dimension) && !file.has(dimension);
  };
  for (const auto& [path, dimension] : taken_out_.dimensions) changes.removed_dimensions.insert(path);
  for (const auto& [path, dimensions] : taken_out_.variables) {
    if (replaced_.contains(path) || file.has(path) || dimensions.empty() || !std::ranges::all_of(dimensions, is_free)) {
      changes.removed_variables.insert(path);
      continue;
    }
    for (const std::string& dimension : dimensions) changes.removed_dimensions.erase(dimension);
  }
  for (auto& [path, dimension] : changes.dimensions)
    dimension.is_unlimited |= taken_out_.dimensions.contains(path) && taken_out_.dimensions.at(path).is_unlimited;
}

}  // namespace spillway::formats

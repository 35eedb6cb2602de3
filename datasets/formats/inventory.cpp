#include "datasets/formats/inventory.h"

namespace spillway::formats {

Inventory inventory_by_names(std::shared_ptr<labels::VariableFile> file) {
  Inventory inventory{.file = std::move(file)};
  for (const std::string& path : inventory.file->names()) {
    inventory.variables[path];
    for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1))
      inventory.groups.insert(path.substr(0, slash + 1));
  }
  for (auto& [path, dimensions] : inventory.variables) {
    const labels::Variable variable = inventory.file->describe(path).value_or(labels::Variable());
    for (size_t axis = 0; axis < variable.dimensions.size(); ++axis) {
      const std::string& name = variable.dimensions[axis];
      if (name.empty()) continue;
      const std::string group = labels::group_of(path);
      const std::optional<std::string> seen = inventory.resolve(name, group);
      const std::optional<labels::Variable> coordinate = seen ? inventory.file->describe(*seen) : std::nullopt;
      const bool is_shared = coordinate && coordinate->shape == Shape{variable.shape[axis]};
      dimensions.push_back(is_shared ? coordinate->name : group + name);
      inventory.dimensions.emplace(dimensions.back(), Dimension{variable.shape[axis]});
    }
  }
  return inventory;
}

}  // namespace spillway::formats

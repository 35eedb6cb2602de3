#include "engine/grid/wavefront.h"

#include <map>

namespace spillway::grid {

int64_t slabs_per_step(const Scheme& scheme, const Slabs& slabs, int breaks) {
  struct Level {
    int variables;
    int64_t lag;
  };
  /// A slab lives from when it is made or first read until its last reader has passed it.
  struct Life {
    int64_t begin;
    int64_t end;
  };
  std::vector<Level> levels{{scheme.grid().variables, 0}};
  std::map<int, Life> lives{{0, {0, 0}}};
  int64_t most = 0;
  for (int number = 0; number < scheme.stages(); ++number) {
    const Stage stage = scheme.stage(number);
    if (stage.breaks(breaks)) lives.clear();
    int64_t lag = levels.back().lag;
    for (const auto [level, halo] : stage.inputs) lag = std::max(lag, levels[level].lag + slabs.reach(halo));
    for (const auto [level, halo] : stage.inputs) {
      Life& life = lives.try_emplace(level, Life{lag - slabs.reach(halo), lag}).first->second;
      life.end = std::max(life.end, lag + slabs.reach(halo));
    }
    levels.push_back({stage.variables, lag});
    lives[number + 1] = {lag, lag};
    int64_t held = 0;
    for (const auto& [level, life] : lives) held += levels[level].variables * (life.end - life.begin);
    most = std::max(most, held);
  }
  return ceil_div<int64_t>(most, scheme.grid().variables);
}

int breaks_to_fit(const Scheme& scheme, const Slabs& slabs, int64_t room) {
  int most = 0;
  for (int number = 0; number < scheme.stages(); ++number) most = std::max(most, scheme.stage(number).break_order);
  int breaks = 0;
  while (breaks < most && slabs_per_step(scheme, slabs, breaks) > room) ++breaks;
  return breaks;
}

int shortest_halo(const Scheme& scheme) {
  int shortest = scheme.grid().halo;
  for (int number = 0; number < scheme.stages(); ++number) {
    for (const Stage::Input& input : scheme.stage(number).inputs)
      shortest = input.halo > 0 ? std::min(shortest, input.halo) : shortest;
  }
  return shortest;
}

}  // namespace spillway::grid

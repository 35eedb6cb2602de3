// Rules of the program's own.
#include "apps/api/c/handles.h"
#include "apps/api/cpp/block.h"
#include "apps/api/cpp/given_options.h"

using namespace spillway::capi;

struct spillway_block {
  spillway::Block& block;
};

namespace {

/// Gives `options` the option "device", which all rules have.
spillway::BlockRule rule_of(const spillway_rule& rule, const char* subject, const spillway_options* options,
                            spillway::jobs::OptionTable& table) {
  using namespace spillway;
  given(rule.apply, "rule.apply");
  BlockRule made;
  made.apply = [rule](Block& block) {
    spillway_block handle{block};
    const spillway_place place{block.planes.first, block.planes.count, block.step, block.layout.on_gpu};
    if (const int code = rule.apply(rule.context, &handle, &place)) throw RuleFailed(code);
  };
  made.leave = [rule] {
    if (rule.leave) rule.leave(rule.context);
  };
  made.notes.describe = [rule](jobs::RunIdentity& identity, const std::string& name) {
    const char* key = nullptr;
    if (const int code = rule.describe ? rule.describe(rule.context, &key) : 0) throw RuleFailed(code);
    if (!key) refuse("a checkpoint could not tell this rule from another; give it a function 'describe'");
    identity.add(name, key);
  };
  made.notes.device = jobs::DeviceChoice::Kind::cpu;
  table.add("device", "NAME", "", [&](const std::string& name) {
    if (parse_choice(name, {"cpu", "cuda"}) == 1) made.notes.device = jobs::DeviceChoice::Kind::cuda;
  });
  apply_options(subject, options_of(options), table);
  return made;
}

void hand_out(const std::vector<spillway::Array>& arrays, spillway_array** results) {
  given(results, "results");
  auto made =
      spillway::collect(arrays, [](const spillway::Array& one) { return std::make_unique<spillway_array>(one); });
  for (std::unique_ptr<spillway_array>& one : made) *results++ = one.release();
}

size_t index_below(size_t count, int index) {
  if (index < 0 || std::cmp_greater_equal(index, count))
    spillway::refuse("the block has no array {}; it has {}, counted from 0", index, count);
  return index;
}

}  // namespace

spillway_status spillway_array_evolve(const spillway_rule* rule, int count, int fixed,
                                      const spillway_array* const* fields, const spillway_options* options,
                                      spillway_array** results) {
  return guarded([&] {
    using namespace spillway;
    static constexpr Bounds kReaches{"from 0 to 65536", 0, 65536};
    if (count < 0 || fixed < 0) refuse("a number of fields is negative; give 0 or more");
    Timeline timeline;
    Neighbourhood around;
    jobs::OptionTable table;
    table.whole("steps", timeline.steps, kNotNegative, "");
    table.whole("every", timeline.every, kAtLeastOne, "");
    table.add("dt", "X", "", [&](const std::string& text) { timeline.dt = parse_real(text, kAnyNumber); });
    table.add("start", "X", "", [&](const std::string& text) { timeline.start = parse_real(text, kAnyNumber); });
    table.add("reach", "LIST", "", [&](const std::string& list) {
      around.reach = collect(split_list(list), [](const std::string& one) { return parse_whole(one, kReaches); });
    });
    table.add("boundary", "LIST", "", [&](const std::string& list) {
      around.boundaries = collect(split_list(list), [](const std::string& one) {
        return parse_choice(one, {"periodic", "wall"}) == 0 ? grid::Boundary::periodic : grid::Boundary::wall;
      });
    });
    const BlockRule own = rule_of(*given(rule, "rule"), "evolve", options, table);
    hand_out(evolve_blocks(own, arrays_of(count + fixed, fields), count, around, timeline), results);
  });
}

spillway_status spillway_array_map_blocks(const spillway_rule* rule, int count, const spillway_array* const* inputs,
                                          const char* types, const spillway_options* options,
                                          spillway_array** results) {
  return guarded([&] {
    spillway::jobs::OptionTable table;
    const spillway::BlockRule own = rule_of(*given(rule, "rule"), "map_blocks", options, table);
    hand_out(map_blocks(own, arrays_of(count, inputs), spillway::split_list(given(types, "types"))), results);
  });
}

spillway_status spillway_block_read(spillway_block* block, int input, void** values) {
  return guarded([&] {
    const spillway::Block& own = given(block, "block")->block;
    const size_t index = index_below(own.layout.inputs.size(), input);
    if (own.layout.on_gpu) {
      *given(values, "values") = own.in_workspace(index);
    } else {
      own.read(index, static_cast<std::byte*>(given(*given(values, "values"), "*values")));
    }
  });
}

spillway_status spillway_block_write(spillway_block* block, int output, const void* values, const int64_t* steps) {
  return guarded([&] {
    spillway::Block& own = given(block, "block")->block;
    own.write(index_below(own.layout.outputs.size(), output), static_cast<const std::byte*>(given(values, "values")),
              steps ? spillway::Shape(steps, steps + own.layout.axes.size())
                    : spillway::strides_of(own.layout.shape_with(1)));
  });
}

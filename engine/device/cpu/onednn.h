#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "engine/core/element_type.h"

namespace spillway::device::cpu {

using Dims = dnnl::memory::dims;
using DataType = dnnl::memory::data_type;

inline DataType data_type(ElementType type) { return type == ElementType::bf16 ? DataType::bf16 : DataType::f32; }

inline const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine = [] {
    dnnl::set_primitive_cache_capacity(0);  // The device keeps what it needs, and this would keep what it lets go.
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return engine;
}

/// Puts oneDNN's scratch memory inside the budget, and with `accumulate` adds the result to what is there.
inline dnnl::primitive_attr attributes_for(bool accumulate) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  if (accumulate) {
    dnnl::post_ops add_to_result;
    add_to_result.append_sum();
    attributes.set_post_ops(add_to_result);
  }
  return attributes;
}

}  // namespace spillway::device::cpu

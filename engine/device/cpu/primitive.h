#pragma once

#include <memory>

#include "engine/device/device.h"

namespace spillway::device::cpu {

/// A library's code for one shape.
class Primitive {
 public:
  virtual ~Primitive() = default;

  virtual size_t workspace_bytes() const = 0;
  /// Whether each thread also takes a buffer from the heap while it runs.
  virtual bool packs_on_heap() const { return false; }
  virtual void run(const Arrays& arrays) = 0;
};

bool multiplies_bf16();

/// These take no epilogue, and write no bf16.
std::unique_ptr<Primitive> prepare(const MatmulShape& shape);
std::unique_ptr<Primitive> prepare(const ConvolutionShape& shape);
/// For a single product.
std::unique_ptr<Primitive> prepare_in_double(const MatmulShape& shape, int threads);

}  // namespace spillway::device::cpu

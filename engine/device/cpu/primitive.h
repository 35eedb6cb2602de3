#pragma once

#include <memory>

#include "engine/device/device.h"

namespace spillway::cpu {

/// oneDNN's code for one shape.
class Primitive {
 public:
  virtual ~Primitive() = default;

  virtual size_t workspace_bytes() const = 0;
  virtual void run(const float* a, const float* b, float* c, void* workspace) = 0;
};

std::unique_ptr<Primitive> prepare(const MatmulShape& shape);
std::unique_ptr<Primitive> prepare(const ConvolutionShape& shape);

}  // namespace spillway::cpu

#pragma once

#include <memory>

#include "engine/device/device.h"

namespace spillway::cpu {

/// oneDNN's code for one shape.
class Matmul {
 public:
  virtual ~Matmul() = default;

  virtual size_t workspace_bytes() const = 0;
  virtual void run(const float* a, const float* b, float* c, void* workspace) = 0;
};

std::unique_ptr<Matmul> prepare_matmul(const MatmulShape& shape);

}  // namespace spillway::cpu

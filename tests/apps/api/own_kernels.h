// What a user's program would compile with nvcc.
#pragma once

#include "spillway/stencil.hpp"
#include "spillway/training.hpp"
#include "tests/support/rooms.h"

namespace spillway::test {

/// a * b + 1, in float.
Array product_plus_one(const Array& a, const Array& b);
Array sum_of(const Array& array);
Array greatest_of(const Array& array);

/// Two fields, each of which takes values from the other at uneven shifts of up to two cells.
std::array<Array, 2> stir(const Array& a, const Array& b, Steps steps);

/// Adds a fixed field's neighbour, the cell's indices and the time, on two or three axes. Step number `strays_at` reads
/// beyond its reach.
Array force(const Array& field, const Array& fixed, Steps steps, float rate = 1, int strays_at = -1);

/// Keeps every band of the rows, doubled, and then returns them last first, each added to the one before it.
Summary add_bands_backwards(const Array& input, int64_t band_rows, std::vector<float>& out, const Options& options);

/// ReLU, as an activation of the program's own.
Tensor own_relu(Net& net, const Tensor& x);

}  // namespace spillway::test

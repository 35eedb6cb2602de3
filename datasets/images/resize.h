#pragma once

#include "datasets/images/decoder.h"

namespace spillway {

size_t resize_workspace_bytes(const ImageShape& target);

/// Turns the image upright, scales it until it just covers `target` and keeps the middle, a line at a time. The
/// filter and its rounding are those of torchvision's Resize and CenterCrop on a Pillow image.
void read_resized(ImageDecoder& image, const StoredImage& target, std::span<uint8_t> out, Bytes workspace);

}  // namespace spillway

// A folder of images, seen as arrays with a row for each.

#pragma once

#include "datasets/formats/array_reader.h"
#include "datasets/images/image_folder.h"

namespace spillway {

/// uint8 images of one or three channels, which are decoded and resized as they are read.
std::shared_ptr<ArrayReader> read_images(std::shared_ptr<const ImageFolder> folder, const StoredImage& target);

/// `numbers` has one for each class of the folder, and every image must have a class.
std::shared_ptr<ArrayReader> read_labels(std::shared_ptr<const ImageFolder> folder, std::vector<int32_t> numbers);

}  // namespace spillway

// Which parts of a file of reduced data are images of the sky, and which planes go with each.
#pragma once

#include <vector>

#include "pipeline/fits/file.h"

namespace nightjar {

// The others have the size of `science`, or are null.
struct SkyImage {
  const Hdu *science = nullptr, *variance = nullptr, *flags = nullptr, *weight = nullptr;
};

// The extensions SCI. Without any, the first image, and those whose WCS puts them elsewhere.
std::vector<SkyImage> SkyImagesIn(const FitsFile& file);

}  // namespace nightjar

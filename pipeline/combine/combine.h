// Pixel-by-pixel combination of aligned images, with the conventions of IRAF's imcombine.
#pragma once

#include <span>
#include <vector>

#include "pipeline/backend/device.h"
#include "pipeline/frame/frame.h"
#include "pipeline/kernels/combine_options.h"

namespace nightjar {

// Where the scales, zeros or weights come from.
struct Adjustment {
  enum class Source { kNone, kMean, kMedian, kExposure, kList };
  Source source = Source::kNone;
  std::vector<double> values;  // one for each image: its exposure in seconds, or its line of the list
};

struct CombineRequest {
  std::vector<RawImage> images;  // of one size and one plane; undefined pixels are ignored
  CombineOptions options;
  Adjustment scale, zero, weight;
  std::vector<double> frames_within;  // NCOMBINE of each image, which multiplies any weights; empty for 1
};

absl::StatusOr<Image<float>> Combine(Device& device, const CombineRequest& request);

// Gives each device a band of rows, on a thread of its own. Devices of one kind give the bits that one does.
absl::StatusOr<Image<float>> Combine(std::span<Device* const> devices, const CombineRequest& request);

}  // namespace nightjar

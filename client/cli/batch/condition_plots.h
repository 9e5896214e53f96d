#pragma once

#include <span>
#include <string>

#include "nightjar/v1/frame.pb.h"
#include "pipeline/results/figure.h"

namespace nightjar::cli {

// HTML with an SVG of each figure that has a plot, against the frames' start times, or their order if any
// lacks one.
std::string ConditionPlots(std::span<const Figure> figures, std::span<const v1::FrameResult* const> frames);

}  // namespace nightjar::cli

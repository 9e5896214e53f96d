// Objects that fill so much of a frame that the mesh would take them for sky.
#pragma once

#include <optional>
#include <span>

#include "pipeline/sky/regions.h"
#include "pipeline/sky/survey.h"

namespace nightjar {

// Light that no quadratic sky explains, over a good part of the frame. Clouds, vignetting and the errors of a
// flat make it too.
struct WideLight {
  Region region;
  Image<double> excess;  // ADU/s above the quadratic floor
  double top = 0;        // of `excess`, without the few cells that a bright star can raise
};

std::optional<WideLight> FindWideLight(const SkySurvey& survey);

enum class Resemblance { kSky, kEither, kObject };

// By one frame's shape and contrast alone.
Resemblance JudgeShape(const SkySurvey& survey, const WideLight& light, bool has_flat);

struct SurveyedFrame {
  Image<CellLevel> cells;
  Affine to_stack;  // from its pixels
  bool has_flat = false;
};

// By whether the light follows the stars from frame to frame, and by its shape where the frames cannot tell.
// They are in order of time, and have one size. Most must show the light, unless it `may_lie_at_edge`, as a
// galaxy does that spans a camera's detectors: a few then suffice, if it plainly follows the stars.
Resemblance JudgeWideLight(std::span<const SurveyedFrame> frames, Size size, bool may_lie_at_edge = false);

}  // namespace nightjar

// Photometry in imaging's chain: each frame's zero point, and a stack's with its table of sources.
#pragma once

#include "pipeline/census/zero_point.h"
#include "pipeline/engine/engine.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

// Gives the result of a frame that was solved its zero point.
void MeasureFrameZeroPoint(const ChainContext& context, census::StandardStars& standards,
                           const FrameInfo& frame, const StarList& stars, SweptFrame& record);

// `fwhm` is in input pixels, and may be NaN.
census::Options SourceOptions(const Recipe& recipe, double fwhm);

// Gives the stack, which is the one product of `measured` and has its final WCS, its zero point and SOURCES.
// With `solution`, the zero point comes from those sources; otherwise it stays the mean of the frames'. A
// typed one overrides either.
census::Census ListSources(const StarCatalog* catalog, const astrometry::Solution* solution,
                           const Stack& stack, const Stack::Planes& planes, const Notes& notes,
                           Finished& measured);

}  // namespace nightjar

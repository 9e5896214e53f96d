// Photometry in imaging's chain: each frame's zero point, and a stack's with its table of sources.
#pragma once

#include "pipeline/census/zero_point.h"
#include "pipeline/engine/engine.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

// For the frames of one observation, in turn.
class FrameZeroPoints {
 public:
  // Gives the result of a frame that was solved its zero point. `stars` are the frame's.
  void Measure(const ChainContext& context, const Reduction& frame, const StarList& stars,
               SweptFrame& record);

 private:
  void MeasureWings(Backend& backend, const Reduction& frame, const StarList& stars);

  census::StandardStars standards_;
  // A listed star's flux lacks its wings. They are measured again only when the seeing has changed or more
  // stars have come out, since that takes as long as a live frame does.
  Flux wings_{1, 0.03};
  double fwhm_ = NAN;
  int stars_ = 0;
};

// `fwhm` is in input pixels, and may be NaN.
census::Options SourceOptions(const Recipe& recipe, double fwhm);

// Gives the stack, which is the one product of `measured` and has its final WCS, its zero point and SOURCES.
// With `solution`, the zero point comes from those sources; otherwise it stays the mean of the frames'. A
// typed one overrides either.
census::Census ListSources(const StarCatalog* catalog, const astrometry::Solution* solution,
                           const Stack& stack, const Stack::Planes& planes, const Notes& notes,
                           Finished& measured);

}  // namespace nightjar

// A running sky from a dither of two or three positions. The neighbours cannot outvote each other's stars and
// hits, so those are taken out in other ways.
#pragma once

#include "pipeline/steps/reduction.h"

namespace nightjar {

// As SetNeighbours, but content with one or two frames if they lie well apart from this one, whose own
// SkyFrame is `own`. Sets the frame's `few_positions`.
void TakeNeighbours(Backend& backend, Reduction& frame, SkyFrame& own,
                    std::vector<std::shared_ptr<SkyFrame>> dithered);

// The deep stack's stars never quite match one frame's, and what RemoveObjects leaves of them would show as
// ghosts. This gives their pixels the sky around them instead. `noise` is that of one pixel, with its
// pattern.
Plane<float> BridgeStars(Backend& backend, const Plane<float>& sky_sample, const Plane<float>& expected,
                         double noise);

// Flags as outliers the pixels that a neighbour's stars, hits and trails have darkened.
void RejectDarkSpots(Backend& backend, const Reduction& frame);

}  // namespace nightjar

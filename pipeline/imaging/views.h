// Binned parts of a stack or a frame, for display.
#pragma once

#include "pipeline/imaging/layers.h"
#include "pipeline/stacking/accumulator.h"
#include "pipeline/steps/calibrate.h"

namespace nightjar {

Plane<float> BinStack(Backend& backend, const Accumulator& stack, double output_scale, Layer layer,
                      Rect region, int bin);
Image<float> SampleStack(Backend& backend, const Accumulator& stack, double output_scale, Layer layer,
                         Rect region, int bin);

absl::StatusOr<Image<float>> SampleFrame(const ChainContext& context, const Reduction& frame,
                                         const StoredFrame& stored, Layer layer, Rect region, int bin);

// A part of one frame in stack coordinates.
Image<float> CutOut(Backend& backend, const Recipe& recipe, const Reduction& frame, const Affine& to_stack,
                    Rect region);

}  // namespace nightjar

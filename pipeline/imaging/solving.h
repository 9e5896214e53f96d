// Plate solving in imaging's chain. Without a catalogue, none of these does anything.
#pragma once

#include "pipeline/astrometry/locator.h"
#include "pipeline/engine/engine.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

// Solves one of the frames, and sets the context's `optics` if its distortion would blur the stack.
CoroutineJob FitOptics(ChainContext& context, astrometry::Locator& locator,
                       std::span<const SweptFrame> records, Size size);

// Whether a live stack has found a distortion that FitOptics would take out.
bool NeedsOptics(const ChainContext& context, const SweptFrame& record, Size size);

// For a frame that has just been placed: gives the record its solution, and its result the figures.
void LocateFrame(const ChainContext& context, astrometry::Locator& locator,
                 astrometry::Locator::Method method, const FrameInfo& frame, const StarList& stars,
                 const Placement& placement, SweptFrame& record);

// The first stacked frame that was solved gives the stack its WCS.
void LendSolution(const SweptFrame& record, Layout& layout);

// Gives a reduced frame the WCS of its own stars.
Product WithSolution(const ChainContext& context, const SweptFrame& record, Product frame);

// Fits the WCS to the stack's own stars, which are more and better measured than a frame's. `measured` has
// the stack as its one product, and is in the stack's own coordinates. The solution is of the product's
// pixels, and null without one.
std::shared_ptr<const astrometry::Solution> SolveStack(const StarCatalog* catalog, const Stack& stack,
                                                       const Stack::Planes& planes, Finished& measured);

}  // namespace nightjar

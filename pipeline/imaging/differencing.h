// Subtracting a template in imaging's chain. Without a template, this does nothing.
#pragma once

#include <string>
#include <vector>

#include "pipeline/difference/extensions.h"
#include "pipeline/engine/engine.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

// `wcs` and `distortion` are those of the planes' pixels. A sky that the recipe kept is taken out of a copy.
difference::Science ScienceOf(const Stack& stack, const Stack::Planes& planes, const Wcs& wcs,
                              std::shared_ptr<const Distortion> distortion);

// The observer's marks and then the recipe's difference.positions, on the pixels of a stack's planes.
std::vector<difference::NamedPlace> MarkedPlaces(const Recipe& recipe, const Notes& notes,
                                                 const StackSummary& stack, const difference::SkyGrid& grid);

// The subtraction's own, and one if it shows that the WCS of a stack that was not solved may be wrong.
std::vector<std::string> WarningsOf(const difference::Subtraction& subtraction, const StackSummary& stack);

// The warning about a template that has failed.
std::string NotSubtracted(const StoredFrame& reference, const absl::Status& cause);

// An error says why no stack of this recipe can have a template subtracted.
absl::Status CheckSubtractable(const Recipe& recipe);

struct Changes {
  std::string template_name;  // empty when none was subtracted
  // The weeded ones too. The others are the rows of CANDIDATES, in this order.
  std::vector<difference::Candidate> candidates;
};

// Gives the first of `finished`'s products its difference and its candidates, or else a warning that says
// why not. `records` are those of `finished.frames`; with none, no candidate is judged by the single frames.
CoroutineJob SubtractTemplate(const ChainContext& context, const Stack& stack,
                              std::vector<SweptFrame> records, const Notes& notes, Finished& finished,
                              Changes& changes);

}  // namespace nightjar

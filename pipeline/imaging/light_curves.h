// Imaging's light curves: the frames reduced once more, with the stars of their stack measured in each.
#pragma once

#include <string>
#include <vector>

#include "pipeline/engine/engine.h"
#include "pipeline/imaging/finisher.h"

namespace nightjar {

ProductType LightCurveType();

// `stacks`, and after them the light curves of each: "light_curves_2" and so on.
std::vector<ProductType> WithLightCurveTypes(std::vector<ProductType> stacks);
// The name of those of a further stack.
std::string LightCurvesOf(std::string_view stack);

// If they are wanted, adds the light curves to what was made of a Finisher's stack, and their warnings to its
// summary. Only the `main` field has the observation's coordinates and notes.
CoroutineJob AddLightCurves(Finisher& finisher, bool main, const Notes& notes, Finished& finished);

}  // namespace nightjar

// The sky as a plane or a quadratic, measured where a wide object leaves any.
#pragma once

#include <optional>

#include "pipeline/sky/wide_object.h"

namespace nightjar {

struct StiffSky {
  SkySurface surface;
  bool curved = false;   // it is a quadratic
  bool measured = true;  // false when the object is still bright where the frame is faintest
};

// A plane, unless there is no flat or a quadratic fits far better.
StiffSky FitStiffSky(const SkySurvey& survey, const std::optional<WideLight>& light, bool has_flat,
                     bool plane_only);

// Where the object's light in each cell is known but for a factor. Nothing when too few cells have it.
std::optional<SkySurface> FitBeneath(const SkySurvey& survey, const std::vector<double>& object, bool curved);

// ADU/s by which a cell may exceed the sky and still count as clear of an object as bright as `top`.
double ClearTolerance(const SkySurvey& survey, double top);

}  // namespace nightjar

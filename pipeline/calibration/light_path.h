// Whether two frames saw the sky through the same filter and optics, as a flat and its lights must.
#pragma once

#include <string>
#include <vector>

#include "pipeline/frame/frame.h"

namespace nightjar {

// The best first.
enum class FilterMatch {
  kSame,
  kButForCase,  // R and r, which may be a slip or two filters
  kUnknown,     // only one of the two names its filter
  kOther,
};

FilterMatch MatchFilters(const FrameInfo& a, const FrameInfo& b);

// By name or by focal length. What either header lacks does not differ, here and below.
bool TelescopesDiffer(const FrameInfo& a, const FrameInfo& b);

// Degrees from 0 to 180, or 0 where the angles are too close to move the vignetting.
double RotatorTurn(const FrameInfo& a, const FrameInfo& b);

// Sentences on why the flat may not be the frame's. The user vouches for a `named` flat's missing filter.
std::vector<std::string> LightPathDoubts(const FrameInfo& flat, const FrameInfo& frame, bool named);

}  // namespace nightjar

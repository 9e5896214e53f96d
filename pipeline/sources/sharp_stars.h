// Stars under about 2 px FWHM, as short lenses give. The cosmic-ray step takes their cores, and a Gaussian
// window cannot shrink to their size, so they are looked for again, with the hits put back.
#pragma once

#include <optional>

#include "pipeline/sources/star_list.h"

namespace nightjar {

// Whether the usual search leaves that possible. `stars` was made from `measured`.
bool MayHaveSharpStars(const Image<MeasuredStar>& measured, const StarList& stars);

// `sky_free` as it was before its cosmic rays were replaced. `calibrated` is the frame with its sky.
Plane<float> WithHits(Backend& backend, In<float> calibrated, In<float> sky_free, In<Flags> flags);

// As StartFindingStars, but it waits. Nothing unless sharp, round sources are too many to be hits.
std::optional<Image<MeasuredStar>> FindSharpStars(Backend& backend, In<float> with_hits, In<Flags> flags,
                                                  double threshold);

// Whether the second search has whole stars that the first had missed or spoiled. Otherwise the first stands.
bool ShowsMoreStars(const Image<MeasuredStar>& second, const Image<MeasuredStar>& first);

}  // namespace nightjar

// The census of planes that are on the device whole.
#pragma once

#include <optional>

#include "pipeline/census/psf_fit.h"

namespace nightjar::census {

// `lent` stands in for the PSF of a tile with too few stars, and a tile with enough replaces it.
Census SearchTile(Backend& backend, const Planes& planes, const Options& options,
                  std::optional<PsfFit>& lent);
Census MeasureTile(Backend& backend, const Planes& planes, std::span<const Point> places,
                   const Options& options, std::optional<PsfFit>& lent);

}  // namespace nightjar::census

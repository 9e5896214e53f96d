// A header's celestial WCS, in whatever projection, as a TAN projection and a polynomial in pixels.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/fits/file.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar {

struct HeaderWcs {
  std::optional<Wcs> wcs;  // nullopt when the header has none
  std::shared_ptr<const Distortion> distortion;
  double misfit = 0;                // pixels, where a projection had to be approximated
  std::vector<std::string> doubts;  // for the user
};

// For a trimmed frame of `width` x `height` pixels, which `to_array` shifts and flips onto the stored array.
absl::StatusOr<HeaderWcs> ReadHeaderWcs(const Header& header, const Affine& to_array, int width, int height);
// The same, with the file that holds the header's lookup tables. It may be null.
absl::StatusOr<HeaderWcs> ReadHeaderWcs(const Header& header, const Affine& to_array, int width, int height,
                                        const FitsFile* file);

// Sets `system` and `equinox` from RADESYS and EQUINOX, with the standard's defaults.
void ReadReferenceSystem(const Header& header, Wcs& wcs);

}  // namespace nightjar

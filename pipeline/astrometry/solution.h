// What goes into plate solving, and what comes out.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/catalog/star.h"
#include "pipeline/frame/frame.h"
#include "pipeline/sources/star_list.h"

namespace nightjar::astrometry {

// The stars of an image.
struct Field {
  StarList stars;
  Size size;
  double year = NAN;  // Julian; NaN applies no proper motions
  // The pixel at which the sky's plane is to touch the sphere. Without it, the centre.
  std::optional<Point> axis;

  Point centre() const { return {(size.width - 1) / 2.0, (size.height - 1) / 2.0}; }
  double radius() const { return 0.5 * std::hypot(size.width, size.height); }  // pixels, to a corner
};

// Where to look first. A wrong hint costs only time.
struct Hint {
  std::optional<SkyPosition> centre;
  std::optional<double> scale;  // arcseconds in a pixel
};

struct MatchedStar {
  Star measured;
  CatalogStar listed;
  UnitVector direction;  // of the listed star, in the field's year
};

struct Solution {
  Wcs wcs;                                       // ICRS, of the pixels that `distortion` gives
  std::shared_ptr<const Distortion> distortion;  // null for none; it has no constant or linear terms
  std::vector<MatchedStar> matches;              // those that the fit kept, the brightest first
  int stars = 0;          // how many it rests on, even when it follows another solution and has no matches
  double residual = NAN;  // arcseconds, RMS over the matches
  double corner_error = NAN;  // pixels: the fit's standard error at the worst corner
  double log10_odds = NAN;    // against chance
  double year = NAN;          // as in Field

  Point Undistorted(Point pixel) const { return distortion ? (*distortion)(pixel) : pixel; }
  SkyPosition ToSky(Point pixel) const { return wcs.ToSky(Undistorted(pixel)); }
  // NaN on the far side of the sky. Far outside the image, a distortion makes it NaN or meaningless.
  Point ToPixel(SkyPosition position) const;
  double scale() const { return 3600 * std::sqrt(std::abs(wcs.to_plane.determinant())); }  // as in Hint
};

// Where the telescope thinks it points, as ICRS.
std::optional<SkyPosition> PointingOf(const FrameInfo& frame);
// What a frame's header says.
Hint HintOf(const FrameInfo& frame);
// In the middle of the exposure; NaN when the header has no date.
double YearOf(const FrameInfo& frame);

}  // namespace nightjar::astrometry

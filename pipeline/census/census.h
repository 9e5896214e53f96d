// Finds, deblends and measures the sources of an image, on the device. These wait for the device, and throw
// what a back end throws. Lengths are in the image's pixels, and fluxes in its units.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/backend/backend.h"
#include "pipeline/census/psf.h"
#include "pipeline/products/product.h"
#include "pipeline/results/flux.h"

namespace nightjar::census {

// Of one size. None is written.
struct Planes {
  Plane<float> science;  // NaN where unknown; it may have a sky
  // These may be null. The noise is measured in `science`: `weight` only says how it changes with the depth,
  // and `variance` how it grows with the light.
  Plane<float> variance;
  Plane<Flags> flags;
  Plane<float> weight;
};

// Those of a product, or of its part `region`.
Planes Upload(Backend& backend, const Product& product, Rect region = {});

// A copy of their part `region`, or themselves if that is all of them.
Planes CutOut(Backend& backend, const Planes& planes, Rect region);

inline constexpr int kSourceApertures = 3;

struct Options {
  double fwhm = NAN;              // expected; the image's own stars overrule it
  double threshold = 5;           // sigmas
  std::vector<double> apertures;  // ascending radii; without any, 1, 2 and 3 FWHM
};

// The bits of FLAGS. 0 is a point source with nothing wrong.
namespace source_flag {

inline constexpr int kSaturated = 1;   // its flux comes from its wings
inline constexpr int kIncomplete = 2;  // much of its core is past the edge, or undefined
inline constexpr int kBlended = 4;     // a neighbour gives much of the light in its core
inline constexpr int kExtended = 8;    // wider than a star, so that `flux` is not its total
inline constexpr int kSharp = 16;      // narrower than a star, as a hit is
inline constexpr int kUnsettled = 32;  // its fit did not converge

}  // namespace source_flag

struct Source {
  Point position;
  double position_error = NAN;  // on each axis
  Flux flux;                    // a point source's total, by a fit of the PSF
  // Plain sums, without the neighbours' fitted light. NaN past the last radius.
  std::array<Flux, kSourceApertures> apertures;
  Moments moments;     // NaN where they do not converge
  double width = NAN;  // over that of a star there
  int flags = 0;
};

struct Census {
  std::vector<Source> sources;
  std::vector<double> apertures;  // the radii
  Psf psf;                        // of a large image, that of its tile with the most stars
};

// The brightest come first. A large image is done in tiles, so that the memory needed is bounded.
Census TakeCensus(Backend& backend, const Planes& planes, const Options& options = {});

// Gives the planes of a region, which lies within the image. A null `science` says that it is all blank.
using TileReader = std::function<Planes(Rect region)>;

inline constexpr int kCensusTile = 3072;

// The same for an image that is not on the device, or not whole anywhere. It reads tiles of up to `side`
// pixels, with a margin, once each and row by row. Each tile has its own PSF, or with too few stars
// that of one that has enough.
Census TakeCensus(Backend& backend, Size size, const TileReader& read, const Options& options = {},
                  int side = kCensusTile);

// Forced photometry: one source for each of `places`, in their order and held there, all fitted together.
// One that has no pixels gets NaN.
Census MeasurePlaces(Backend& backend, const Planes& planes, std::span<const Point> places,
                     const Options& options = {});
Census MeasurePlaces(Backend& backend, Size size, const TileReader& read, std::span<const Point> places,
                     const Options& options = {}, int side = kCensusTile);

}  // namespace nightjar::census

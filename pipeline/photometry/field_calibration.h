// What the observer knows about stars of the field: a magnitude gives the zero point, and positions correct
// the pointing.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "pipeline/geometry/wcs.h"
#include "pipeline/recipe/recipe.h"
#include "pipeline/results/flux.h"
#include "pipeline/results/results.h"

namespace nightjar::photometry {

class FieldCalibration {
 public:
  struct KnownStar {
    Point pixel;
    SkyPosition position;
  };

  FieldCalibration() = default;
  FieldCalibration(double zero_point, std::vector<KnownStar> stars)
      : zero_point_(zero_point), stars_(std::move(stars)) {}

  // `flux` is in ADU/s.
  absl::Status SetMagnitude(double flux, double magnitude);
  // One star shifts `header`. Frames without a WCS need three, of which the latest count.
  absl::Status SetPosition(const std::optional<Wcs>& header, Point pixel, SkyPosition position);

  // The magnitude of 1 ADU/s; NaN while none was set.
  double zero_point() const { return zero_point_; }
  // The WCS of stack coordinates, as well as it is known.
  std::optional<Wcs> Correct(const std::optional<Wcs>& header) const;
  // Arcseconds east and north from where `header` puts the latest star to where it is.
  std::optional<Point> Offset(const std::optional<Wcs>& header) const;
  const std::vector<KnownStar>& stars() const { return stars_; }

  // As an observation's notes keep it.
  static FieldCalibration FromNotes(const Notes& notes);
  Notes ToNotes() const;

 private:
  static std::optional<Wcs> Solve(const std::vector<KnownStar>& stars);

  double zero_point_ = NAN;
  std::vector<KnownStar> stars_;
};

// The zero point that was typed in, which overrides the catalogue's: the observer's, or else the recipe's.
// NaN without either.
double ZeroPointOf(const Notes& notes, const Recipe& recipe);

using nightjar::MagnitudeOf;

absl::Status CheckPosition(SkyPosition position);

}  // namespace nightjar::photometry

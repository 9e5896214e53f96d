#include "pipeline/photometry/field_calibration.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar::photometry {
namespace {

constexpr std::size_t kStarsForSolution = 3;
constexpr double kFarthest = 10;  // degrees; further off is a typing error

// Degrees east and north of `centre`.
Point OnTangentPlane(SkyPosition centre, SkyPosition position) {
  return Wcs{.tangent_point = centre}.ToPixel(position);
}

// Takes (0, 0), (1, 0) and (0, 1) to the corners; nullopt for a triangle too thin to fix a scale.
std::optional<Affine> FromUnitTriangle(Point a, Point b, Point c) {
  constexpr double kThinnest = 0.02;
  const Affine map{b.x - a.x, c.x - a.x, a.x, b.y - a.y, c.y - a.y, a.y};
  const double size = map.xx * map.xx + map.xy * map.xy + map.yx * map.yx + map.yy * map.yy;
  return std::abs(map.determinant()) > kThinnest * size ? std::optional(map) : std::nullopt;
}

}  // namespace

double MagnitudeOf(double flux, double zero_point) {
  return flux > 0 ? zero_point - 2.5 * std::log10(flux) : NAN;
}

absl::Status CheckPosition(SkyPosition position) {
  if (position.ra >= 0 && position.ra <= 360 && std::abs(position.dec) <= 90) return absl::OkStatus();
  return BadInput("RA must be from 0 to 360 degrees and Dec from -90 to 90, not {} and {}", position.ra,
                  position.dec);
}

absl::Status FieldCalibration::SetMagnitude(double flux, double magnitude) {
  if (!(std::abs(magnitude) <= 40)) return BadInput("a magnitude must be from -40 to 40, not {}", magnitude);
  if (!(flux > 0)) return absl::FailedPreconditionError("the star has no flux to set a zero point from");
  zero_point_ = magnitude - MagnitudeOf(flux, 0);
  return absl::OkStatus();
}

absl::Status FieldCalibration::SetPosition(const std::optional<Wcs>& header, Point pixel,
                                           SkyPosition position) {
  constexpr double kSameStar = 3;  // pixels
  NIGHTJAR_RETURN_IF_ERROR(CheckPosition(position));
  std::vector<KnownStar> stars = stars_;
  std::erase_if(stars, [&](const KnownStar& star) {
    return std::hypot(star.pixel.x - pixel.x, star.pixel.y - pixel.y) < kSameStar;
  });
  if (header || !stars.empty()) {
    const double separation =
        SeparationInDegrees(header ? header->ToSky(pixel) : stars.back().position, position);
    if (separation > kFarthest)
      return BadInput("that position is {:.0f} degrees from this field", separation);
  }
  stars.push_back({pixel, position});
  if (stars.size() > kStarsForSolution) stars.erase(stars.begin());
  if (!header && stars.size() == kStarsForSolution && !Solve(stars)) {
    return BadInput("the three stars lie almost on a line: choose one further to the side");
  }
  stars_ = std::move(stars);
  return absl::OkStatus();
}

std::optional<Wcs> FieldCalibration::Solve(const std::vector<KnownStar>& stars) {
  if (stars.size() < kStarsForSolution) return std::nullopt;
  const SkyPosition centre = stars[0].position;
  const auto pixels = FromUnitTriangle(stars[0].pixel, stars[1].pixel, stars[2].pixel);
  const auto plane = FromUnitTriangle({}, OnTangentPlane(centre, stars[1].position),
                                      OnTangentPlane(centre, stars[2].position));
  if (!pixels || !plane) return std::nullopt;
  return Wcs{.tangent_point = centre, .to_plane = plane->After(pixels->Inverse())};
}

std::optional<Wcs> FieldCalibration::Correct(const std::optional<Wcs>& header) const {
  if (!header) return Solve(stars_);
  if (stars_.empty()) return header;
  // A telescope that points elsewhere keeps its instrument's north, so the tangent point moves and the
  // axes stay. The star is off that point, so it takes a few steps to land it.
  constexpr int kSteps = 8;
  const KnownStar& star = stars_.back();
  Wcs wcs = *header;
  for (int step = 0; step < kSteps; ++step) {
    const SkyPosition seen = wcs.ToSky(star.pixel);
    const double ra = wcs.tangent_point.ra + star.position.ra - seen.ra;
    wcs.tangent_point = {ra - 360 * std::floor(ra / 360),
                         std::clamp(wcs.tangent_point.dec + star.position.dec - seen.dec, -90.0, 90.0)};
  }
  // At the pole those steps may not settle; a shift of the pixels takes up what is left.
  const Point left = wcs.ToPixel(star.position);
  wcs.to_plane = wcs.to_plane.After(Affine::Shift(left.x - star.pixel.x, left.y - star.pixel.y));
  return wcs;
}

std::optional<Point> FieldCalibration::Offset(const std::optional<Wcs>& header) const {
  if (!header || stars_.empty()) return std::nullopt;
  const Point degrees = OnTangentPlane(header->ToSky(stars_.back().pixel), stars_.back().position);
  return Point{3600 * degrees.x, 3600 * degrees.y};
}

}  // namespace nightjar::photometry

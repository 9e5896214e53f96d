#include "pipeline/photometry/field_calibration.h"

#include <algorithm>

#include <sstream>
#include "pipeline/base/status.h"

namespace nightjar::photometry {
namespace {

constexpr std::size_t kStarsForSolution = 3;
constexpr double kFarthest = 10;  // degrees; further off is a typing error

// The notes hold numbers between blanks: the magnitude of 1 ADU/s, and X Y RA DEC for each star.
constexpr const char *kZeroPointKey = "zero_point", *kKnownStarsKey = "known_stars";

double NotedZeroPoint(const Notes& notes) {
  const auto note = notes.find(kZeroPointKey);
  double zero_point = 0;
  return note != notes.end() && std::istringstream(note->second) >> zero_point ? zero_point : NAN;
}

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

FieldCalibration FieldCalibration::FromNotes(const Notes& notes) {
  const auto note = notes.find(kKnownStarsKey);
  std::istringstream text(note == notes.end() ? "" : note->second);
  std::vector<KnownStar> stars;
  for (KnownStar star; text >> star.pixel.x >> star.pixel.y >> star.position.ra >> star.position.dec;)
    stars.push_back(star);
  return {NotedZeroPoint(notes), std::move(stars)};
}

Notes FieldCalibration::ToNotes() const {
  Notes notes;
  if (std::isfinite(zero_point_)) notes[kZeroPointKey] = fmt::format("{}", zero_point_);
  for (const KnownStar& star : stars_) {
    notes[kKnownStarsKey] +=
        fmt::format("{} {} {} {}\n", star.pixel.x, star.pixel.y, star.position.ra, star.position.dec);
  }
  return notes;
}

double ZeroPointOf(const Notes& notes, const Recipe& recipe) {
  const double noted = NotedZeroPoint(notes);
  return std::isfinite(noted) ? noted : recipe.zero_point > 0 ? recipe.zero_point : NAN;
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

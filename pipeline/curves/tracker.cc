#include "pipeline/curves/tracker.h"

#include <algorithm>

#include "pipeline/astrometry/solution.h"
#include "pipeline/backend/curve_operation.h"
#include "pipeline/curves/field_stars.h"
#include "pipeline/curves/star_choice.h"
#include "pipeline/geometry/point_grid.h"
#include "pipeline/sources/sharp_stars.h"
#include "pipeline/steps/colour.h"

namespace nightjar::curves {
namespace {

// In the apertures' unit.
constexpr float kRingInner = 4, kRingWidth = 3;

// Many detectors fill their wells or stop being linear below the converter's last value, and no card says so.
constexpr double kLinearShare = 0.85;

// The frame's FWHM is a mean over both axes.
double WidthAlongTrail(const Quality& quality) {
  const double ratio = std::isnan(quality.ellipticity) ? 1 : 1 - quality.ellipticity;
  return quality.fwhm * std::sqrt(2 / (1 + ratio * ratio));
}

MeasuredFrame Describe(const Reduction& frame, const FrameResult& result) {
  const FrameInfo& info = frame.info;
  MeasuredFrame described{.id = result.id,
                          .name = info.name,
                          .exposure = info.exposure.value_or(NAN),
                          .site = info.site,
                          .pointing = astrometry::PointingOf(info),
                          .airmass = info.airmass,
                          .stacked = result.status == FrameStatus::kStacked,
                          .flat_fielded = frame.masters->planes.has_flat || info.applied.flat};
  described.middle = info.middle();
  return described;
}

// For each of `stars`, the one of `others` at its place.
std::vector<std::optional<std::size_t>> MatchStars(const std::vector<TrackedStar>& stars,
                                                   const std::vector<TrackedStar>& others, Rect bounds) {
  constexpr double kSamePlace = 1;  // pixels
  PointGrid grid(bounds, others.size());
  for (std::size_t k = 0; k < others.size(); ++k) grid.Add(others[k].position, k);
  std::vector<std::optional<std::size_t>> matches(stars.size());
  for (std::size_t k = 0; k < stars.size(); ++k)
    grid.ForEachNear(stars[k].position, kSamePlace, [&](std::size_t other, double) { matches[k] = other; });
  return matches;
}

}  // namespace

void Tracker::Begin(const Stack& stack, const StackSummary& summary, std::span<const FrameResult> frames) {
  photometry_ = ChooseStars(FindFieldStars(stack, summary), request_, stack.recipe(), summary, frames);
  chosen_area_ = summary.bounds.area();
  usual_fwhm_ = summary.fwhm, knows_saturation_ = stack.recipe().saturation > 0;
}

void Tracker::KeepUp(const Stack& stack, const StackSummary& summary, std::span<const FrameResult> frames) {
  if (summary.bounds.area() <= chosen_area_ + chosen_area_ / 10) return;
  Photometry before = std::move(photometry_);
  Begin(stack, summary, frames);
  const std::vector<std::optional<std::size_t>> earlier =
      MatchStars(photometry_.stars, before.stars, summary.bounds);
  photometry_.detector = before.detector, photometry_.frames = std::move(before.frames);
  for (MeasuredFrame& frame : photometry_.frames) {
    if (!frame.sums) continue;
    std::vector<ApertureSums> sums;
    sums.reserve(earlier.size());
    for (const auto& star : earlier)
      sums.push_back(star ? (*frame.sums)[*star] : ApertureSums{.incomplete = 0xff});
    frame.sums = std::make_shared<std::vector<ApertureSums>>(std::move(sums));
  }
}

double Tracker::ScaleOf(const MeasuredFrame& frame) const {
  constexpr double kMostGrowth = 1.35;
  return usual_fwhm_ > 0 ? std::min(frame.fwhm, kMostGrowth * UsableFwhm(usual_fwhm_)) : frame.fwhm;
}

void Tracker::Add(Backend& backend, const Reduction& frame, const FrameResult& result) {
  MeasuredFrame measured = Describe(frame, result);
  if (result.registration.method != RegisteredBy::kNothing && frame.noise > 0 && !photometry_.stars.empty()) {
    measured.fwhm =
        UsableFwhm(std::isnan(result.quality.fwhm) ? usual_fwhm_ : WidthAlongTrail(result.quality));
    for (int k = 0; k < kApertures; ++k)
      measured.radii[k] =
          static_cast<float>(request_.aperture > 0 ? request_.aperture : kRadii[k] * ScaleOf(measured));
    measured.sums =
        std::make_shared<std::vector<ApertureSums>>(Measure(backend, frame, result.registration, measured));
  }
  photometry_.detector = frame.size();
  std::vector<MeasuredFrame>& frames = photometry_.frames;
  const auto later = std::ranges::upper_bound(frames, measured.middle, {}, &MeasuredFrame::middle);
  frames.insert(later, std::move(measured));
}

std::vector<ApertureSums> Tracker::Measure(Backend& backend, const Reduction& frame,
                                           const Registration& place, const MeasuredFrame& measured) const {
  const bool soft = ScaleOf(measured) < measured.fwhm;  // so that neighbours would pull on a centroid
  std::vector<StarPlace> stars;
  for (const TrackedStar& star : photometry_.stars) {
    const Point pixel = PixelOf(star.position, place);
    stars.push_back({static_cast<float>(pixel.x), static_cast<float>(pixel.y), star.centre && !soft});
  }
  const Size count{static_cast<int>(stars.size()), 1};
  const Plane<StarPlace> places = backend.Table(stars.data(), count);
  const auto sums = backend.New<ApertureSums>(count);

  // Where stars are as sharp as cosmic rays, what was taken for one may be a star's core.
  const bool colour = IsColour(frame.info), sharp = frame.sharp_stars && !colour;
  const FramePlanes& planes = frame.planes;
  const Plane<float> light =
      sharp ? WithHits(backend, frame.calibrated, frame.sky_free, planes.flags) : frame.sky_free;
  // A mosaic's grey image has none of its own, and an aperture in it holds what the mosaic's would.
  const Plane<float> variance = planes.variance ? planes.variance : JoinChannels(backend, frame).variance;
  const double full = knows_saturation_ || colour ? INFINITY : kLinearShare * frame.detector.saturation;
  const auto fwhm = static_cast<float>(measured.fwhm), scale = static_cast<float>(ScaleOf(measured));
  const float inner = std::max({kRingInner * scale, 2 * fwhm, measured.radii.back() + 0.5f * scale});
  MeasureApertures formula{.image = light,
                           .variance = variance,
                           .flags = planes.flags,
                           .mended = sharp ? Flags{0} : flag::kCosmicRay,
                           .noise = static_cast<float>(frame.noise),
                           .fwhm = fwhm,
                           .inverse_flat = frame.masters->planes.inverse_flat,
                           .sky_level = static_cast<float>(frame.level.mean),
                           .full = static_cast<float>(full / frame.detector.exposure),
                           .apertures = photometry_.apertures,
                           // A wide edge weighs pixels nearly as their light does, which lowers the noise.
                           .edge = request_.aperture > 0 ? 1 : scale,
                           .ring_inner = inner,
                           .ring_outer = inner + kRingWidth * scale,
                           .places = places.data(),
                           .stars = count.width,
                           .sums = sums.data()};
  std::ranges::copy(measured.radii, formula.radii);
  backend.Run(CurveOperation{formula});
  const Image<ApertureSums> downloaded = backend.Download(sums).Get();
  return {downloaded.pixels().begin(), downloaded.pixels().end()};
}

}  // namespace nightjar::curves

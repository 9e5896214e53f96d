#include "pipeline/curves/tracker.h"

#include <algorithm>
#include <tuple>

#include "pipeline/backend/curve_operation.h"
#include "pipeline/curves/field_stars.h"
#include "pipeline/curves/star_choice.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/sources/sharp_stars.h"

namespace nightjar::curves {
namespace {

// In units of the FWHM: from the best for a faint star to one that hardly feels the seeing.
constexpr std::array<float, kApertures> kRadii = {0.6f, 0.8f, 1, 1.25f, 1.6f, 2, 2.5f, 3.2f};
constexpr float kRingInner = 4, kRingWidth = 3;

// The frame's FWHM is a mean over both axes.
double WidthAlongTrail(const Quality& quality) {
  const double ratio = std::isnan(quality.ellipticity) ? 1 : 1 - quality.ellipticity;
  return quality.fwhm * std::sqrt(2 / (1 + ratio * ratio));
}

// NaN where the distortion cannot be undone, as happens far outside the frame.
Point DetectorPixelOf(Point ideal, const Distortion* distortion) {
  if (!distortion) return ideal;
  Point pixel = ideal;
  for (int round = 0; round < 30; ++round) {
    const Point reached = (*distortion)(pixel);
    if (Distance(reached, ideal) < 1e-3) return pixel;
    const Point right = (*distortion)({pixel.x + 1, pixel.y}), above = (*distortion)({pixel.x, pixel.y + 1});
    const Affine slope{right.x - reached.x, above.x - reached.x, reached.x,
                       right.y - reached.y, above.y - reached.y, reached.y};
    const Point step = slope.Inverse()(ideal);
    pixel = {pixel.x + step.x, pixel.y + step.y};
  }
  return {NAN, NAN};
}

MeasuredFrame Describe(const Reduction& frame, const FrameResult& result) {
  const FrameInfo& info = frame.info;
  MeasuredFrame described{.id = result.id,
                          .name = info.name,
                          .exposure = info.exposure.value_or(NAN),
                          .site = info.site,
                          .pointing = info.pointing,
                          .airmass = info.airmass,
                          .stacked = result.status == FrameStatus::kStacked,
                          .flat_fielded = frame.masters->planes.has_flat || info.applied.flat};
  if (info.start) described.middle = *info.start + absl::Seconds(0.5 * info.exposure.value_or(0));
  return described;
}

}  // namespace

void Tracker::Begin(const Stack& stack, const StackSummary& summary, std::size_t frames) {
  photometry_ = ChooseStars(FindFieldStars(stack, summary), request_, stack.recipe(), summary, frames);
  usual_fwhm_ = summary.fwhm;
}

void Tracker::Add(Backend& backend, const Reduction& frame, const FrameResult& result) {
  MeasuredFrame measured = Describe(frame, result);
  if (result.registration.method != RegisteredBy::kNothing && frame.noise > 0 && !photometry_.stars.empty()) {
    measured.fwhm =
        UsableFwhm(std::isnan(result.quality.fwhm) ? usual_fwhm_ : WidthAlongTrail(result.quality));
    for (int k = 0; k < kApertures; ++k)
      measured.radii[k] =
          static_cast<float>(request_.aperture > 0 ? request_.aperture : kRadii[k] * measured.fwhm);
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
  const Affine to_frame = place.to_stack.Inverse();
  std::vector<StarPlace> stars;
  for (const TrackedStar& star : photometry_.stars) {
    const Point pixel = DetectorPixelOf(to_frame(star.position), place.distortion.get());
    stars.push_back({static_cast<float>(pixel.x), static_cast<float>(pixel.y), star.centre});
  }
  const Size count{static_cast<int>(stars.size()), 1};
  const Plane<StarPlace> places = backend.Table(stars.data(), count);
  const auto sums = backend.New<ApertureSums>(count);

  // Where stars are as sharp as cosmic rays, what was taken for one may be a star's core.
  const FramePlanes& planes = frame.planes;
  const Plane<float> light =
      frame.sharp_stars ? WithHits(backend, frame.calibrated, frame.sky_free, planes.flags) : frame.sky_free;
  const auto fwhm = static_cast<float>(measured.fwhm);
  const float inner = std::max(kRingInner * fwhm, measured.radii.back() + 0.5f * fwhm);
  MeasureApertures formula{.image = light,
                           .variance = planes.variance,
                           .flags = planes.flags,
                           .mended = frame.sharp_stars ? Flags{0} : flag::kCosmicRay,
                           .noise = static_cast<float>(frame.noise),
                           .fwhm = fwhm,
                           .apertures = photometry_.apertures,
                           .ring_inner = inner,
                           .ring_outer = inner + kRingWidth * fwhm,
                           .places = places.data(),
                           .stars = count.width,
                           .sums = sums.data()};
  std::ranges::copy(measured.radii, formula.radii);
  backend.Run(CurveOperation{formula});
  const Image<ApertureSums> downloaded = backend.Download(sums).Get();
  return {downloaded.pixels().begin(), downloaded.pixels().end()};
}

}  // namespace nightjar::curves

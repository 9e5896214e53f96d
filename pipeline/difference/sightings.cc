#include "pipeline/difference/sightings.h"

#include <algorithm>
#include <numbers>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/base/gaussian.h"
#include "pipeline/difference/matched_filter.h"
#include "pipeline/difference/track.h"
#include "pipeline/frame/names.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/photometry/cutout.h"

namespace nightjar::difference {
namespace {

// The share of a host's light that may stay in a frame, whose PSF is matched by its width alone.
constexpr double kHostError = 0.05;

// With a Gaussian of unit sum, and 0 for what is undefined.
Image<float> Smoothed(Patch<float> patch, double sigma) {
  const int side = 2 * patch.half + 1, reach = static_cast<int>(std::ceil(3 * sigma));
  Image<float> image = CopyOf(patch);
  for (float& value : image.pixels()) value = Or(value, 0.f);
  for (int pass = 0; pass < 2; ++pass) {
    Image<float> sums(side, side);
    for (int tap = -reach; tap <= reach; ++tap) {
      const auto weight = static_cast<float>(std::exp(-0.5 * std::pow(tap / sigma, 2)) /
                                             (sigma * std::sqrt(2 * std::numbers::pi)));
      const int dx = pass == 0 ? tap : 0, dy = tap - dx;
      for (int y = std::max(-dy, 0); y < side - std::max(dy, 0); ++y) {
        for (int x = std::max(-dx, 0); x < side - std::max(dx, 0); ++x)
          sums(x, y) += weight * image(x + dx, y + dy);
      }
    }
    image = sums;
  }
  return image;
}

Patch<float> PatchOf(const Image<float>& square) {
  return {&square(square.width / 2, square.width / 2), square.width / 2};
}

bool IsDefinedWithin(Patch<float> patch, int reach) {
  for (int y = -reach; y <= reach; ++y) {
    for (int x = -reach; x <= reach; ++x) {
      if (std::isnan(patch(x, y))) return false;
    }
  }
  return true;
}

// One frame, on the pixels of a subtraction. Each of the two images is smoothed with the other's stars, which
// makes those alike.
struct FrameView {
  const Match& match;
  double sigma;         // px, of the frame's stars
  double scale;         // from its pixels' values to the stack's
  double sky_variance;  // in one of the stack's pixels, as white noise
  double shot_variance;

  Sighting Measure(Patch<float> frame, Patch<float> matched, Point place) const {
    std::vector<float> changes;
    for (int y = -frame.half; y <= frame.half; y += 2) {
      for (int x = -frame.half; x <= frame.half; x += 2) {
        if (const double change = scale * frame(x, y) - matched(x, y); !std::isnan(change))
          changes.push_back(static_cast<float>(change));
      }
    }
    const int core = static_cast<int>(std::ceil(match.sigma));
    if (std::isnan(frame(0, 0) + matched(0, 0) + frame(core, core) + frame(-core, core) + frame(core, -core) +
                   frame(-core, -core)))
      return {};
    const double sky = photometry::MedianOf(changes);
    const double area = 2 * std::numbers::pi * (sigma * sigma + match.sigma * match.sigma) / match.core_share;
    const Image<float> light = Smoothed(frame, match.sigma), host = Smoothed(matched, sigma);
    const auto flux_at = [&](double own, double old, double host_error) {
      const double variance = (sky_variance + 1.3 * shot_variance * std::max(scale * own, 0.0)) /
                              (4 * std::numbers::pi * match.sigma * match.sigma);
      return Flux{area * (scale * own - old - sky),
                  area * std::sqrt(variance + std::pow(host_error * old, 2))};
    };
    const Corner pixel = NearestPixel(place);
    const Point offset{place.x - pixel.x, place.y - pixel.y};
    const double in_template = Interpolate(PatchOf(host), offset);
    const auto excess_at = [&](double dx, double dy) {
      const Point at{offset.x + dx, offset.y + dy};
      return scale * Interpolate(PatchOf(light), at) - Interpolate(PatchOf(host), at) - sky;
    };
    const double slope =
        std::hypot(excess_at(1, 0) - excess_at(-1, 0), excess_at(0, 1) - excess_at(0, -1)) / 2;
    Sighting sighting{
        .flux = flux_at(Interpolate(PatchOf(light), offset), in_template, kHostError / 2),
        .template_flux = area * in_template,
        .off_centre = (sigma * sigma + match.sigma * match.sigma) * slope / std::abs(excess_at(0, 0)),
        .whole = IsDefinedWithin(frame, static_cast<int>(match.fwhm()))};

    const auto change = [&](Corner at) {
      return flux_at(PatchOf(light)(at.x, at.y), PatchOf(host)(at.x, at.y), kHostError);
    };
    const auto excess = [&](Corner at) {
      return scale * PatchOf(light)(at.x, at.y) - PatchOf(host)(at.x, at.y);
    };
    const int reach = frame.half - static_cast<int>(std::ceil(match.fwhm()));
    Corner top{0, 0};
    for (int y = -reach; y <= reach; ++y) {
      for (int x = -reach; x <= reach; ++x) {
        if (excess({x, y}) > excess(top) && !std::isnan(matched(x, y))) top = {x, y};
      }
    }
    if (std::max(std::abs(top.x), std::abs(top.y)) == reach || !(change(top).snr() > 5)) return sighting;
    std::array<double, 9> values;
    for (int k = 0; k < 9; ++k) values[k] = change({top.x + k % 3 - 1, top.y + k / 3 - 1}).value;
    const Point fine = ShapeOfPeak(values, 1).offset;
    sighting.peak = {pixel.x + top.x + fine.x, pixel.y + top.y + fine.y};
    sighting.peak_flux = change(top);
    sighting.peak_error = PeakErrorOf(match, sighting.peak_flux);
    return sighting;
  }
};

// A streak that lies still has peaks all along it, but light at one place in every frame.
bool AccountsFor(const Track& track, const Match& match, std::span<const Sighting> sightings, Point place) {
  std::vector<Flux> rest;
  for (const Sighting& one : sightings) {
    const double sigmas = Distance(track.At(one.mjd), place) / match.sigma;
    if (sigmas > 4 && one.flux.error > 0) rest.push_back(one.flux);
  }
  if (rest.empty()) return true;
  const Flux mean = MeanOf(rest);
  return mean.value < 0.25 * track.flux().value + 2 * mean.error;
}

// A third of the peaks may be something else, such as cosmic rays.
bool FollowMotion(const Match& match, std::span<const Sighting> sightings, Candidate& candidate) {
  std::vector<Sighting> seen;
  std::ranges::copy_if(sightings, std::back_inserter(seen),
                       [](const Sighting& one) { return !std::isnan(one.peak.x + one.mjd); });
  const std::size_t least = std::max<std::size_t>(3, seen.size() - seen.size() / 3);
  while (seen.size() >= least) {
    const Track track(seen);
    const auto worst =
        std::ranges::max_element(seen, {}, [&](const Sighting& one) { return track.SigmasOff(one); });
    if (track.SigmasOff(*worst) > 4) {
      seen.erase(worst);
      continue;
    }
    if (!track.Moves(match) || !AccountsFor(track, match, sightings, candidate.position) ||
        DistanceFromLine(candidate.position, track.middle(), track.motion()) > 1.5 * match.fwhm())
      return false;
    candidate.flux = track.flux();  // the stack has smeared or rejected some of it
    candidate.motion = track.motion();
    return true;
  }
  return false;
}

// Whether little of it is left without the frame that shows it best.
bool RestsOnOneFrame(std::vector<Flux> fluxes, const Candidate& candidate) {
  const double all = MeanOf(fluxes).error, sign = candidate.flux.value > 0 ? 1 : -1;
  fluxes.erase(std::ranges::max_element(fluxes, {}, [&](Flux flux) { return sign * flux.snr(); }));
  // What has only just appeared is in few of the frames.
  const auto confirms = [&](Flux flux) {
    return sign * flux.snr() > 5 && flux.value / candidate.flux.value > 0.5;
  };
  if (std::ranges::any_of(fluxes, confirms)) return false;
  const Flux rest = MeanOf(fluxes);
  const double error =
      std::sqrt(rest.error * rest.error - all * all + std::pow(kHostError * candidate.template_flux, 2));
  return rest.value / candidate.flux.value < 0.35 && sign * (candidate.flux.value - rest.value) > 3 * error;
}

Patches<float> WarpedSquares(Backend& backend, const Reduction& frame, const FrameResult& result,
                             const Affine& to_pixels, std::span<const Point> places, int half) {
  const int side = 2 * half + 1;
  std::vector<Affine> maps;
  for (const Point place : places) {
    const Corner pixel = NearestPixel(place);
    const auto in_frame = [&](double dx, double dy) {
      return OnDetector(frame, result, to_pixels, {pixel.x + dx, pixel.y + dy});
    };
    const Point at = in_frame(0, 0), x = in_frame(1, 0), y = in_frame(0, 1);
    maps.push_back(Affine{x.x - at.x, y.x - at.x, at.x, x.y - at.y, y.y - at.y, at.y}.After(
        Affine::Shift(-half, -half)));
  }
  const int count = static_cast<int>(places.size());
  const Plane<Affine> to_frame = backend.Table(maps.data(), {count, 1});
  const auto squares = backend.New<float>({side, side * count});
  backend.Run(WarpSquares{frame.sky_free, to_frame.data(), squares});
  return Patches(backend.Download(squares));
}

// Of one of the stack's pixels, in the frame's.
double PixelAreaOf(const FrameResult& result) {
  return 1 / std::abs(result.registration.to_stack.determinant());
}

// What brings the frame to the stack's sky.
double ClearingOf(const Subtraction& subtraction, const FrameResult& result) {
  return subtraction.science.cleared && result.quality.transparency > 0 ? 1 / result.quality.transparency : 1;
}

}  // namespace

Point OnDetector(const Reduction& frame, const FrameResult& result, const Affine& to_pixels, Point place) {
  const Affine to_ideal = to_pixels.After(result.registration.to_stack).Inverse();
  return SkyGrid{{}, result.registration.distortion, frame.size()}.Distorted(to_ideal(place));
}

double PeakErrorOf(const Match& match, Flux flux) {
  return match.sigma * std::hypot(1.6 / flux.snr(), 0.05);
}

std::vector<Cutouts> CutOutOfFrame(Backend& backend, const Subtraction& subtraction, const Reduction& frame,
                                   const FrameResult& result, const Affine& to_pixels,
                                   std::span<const Point> places) {
  std::vector<Cutouts> all = CutOutAt(backend, subtraction, places);
  if (all.empty()) return all;
  Patches<float> own = WarpedSquares(backend, frame, result, to_pixels, places, all[0].science.width / 2);
  const auto scale = static_cast<float>(PixelAreaOf(result) * ClearingOf(subtraction, result));
  for (std::size_t k = 0; k < all.size(); ++k) {
    const std::span<float> science = (all[k].science = CopyOf(own[k])).pixels();
    for (float& value : science) value *= scale;
    std::ranges::transform(science, all[k].matched.pixels(), all[k].difference.pixels().begin(),
                           std::minus());
  }
  return all;
}

std::vector<Sighting> LookInFrame(Backend& backend, const Subtraction& subtraction, const Reduction& frame,
                                  const FrameResult& result, const Affine& to_pixels,
                                  std::span<const Point> places) {
  if (places.empty()) return {};
  const Match& match = subtraction.match;
  const int half = std::max(static_cast<int>(std::ceil(5 * match.fwhm())), 10);
  Patches<float> own = WarpedSquares(backend, frame, result, to_pixels, places, half),
                 matched = Cutter(backend, places, half).Cut(subtraction.matched);

  const double area = PixelAreaOf(result), clearing = ClearingOf(subtraction, result);
  // A Gaussian that is fitted to a star is wider than its FWHM says, and resampling widens it again.
  const double sigma =
      std::sqrt((std::pow(result.quality.fwhm / kFwhmPerSigma / match.core_share, 2) + 1.0 / 6) / area);
  const FrameView view{match, std::isnan(sigma) ? match.sigma : sigma, area * clearing,
                       area * std::pow(clearing * frame.noise, 2),
                       clearing * frame.detector.shot_variance / frame.detector.exposure};
  std::vector<Sighting> sightings;
  for (std::size_t k = 0; k < places.size(); ++k) {
    sightings.push_back(view.Measure(own[k], matched[k], places[k]));
    if (frame.info.start)
      sightings.back().mjd =
          ModifiedJulianDate(*frame.info.start + absl::Seconds(frame.detector.exposure / 2));
  }
  return sightings;
}

// What moves is drawn out in a stack, or broken up by the rejection of outliers.
bool IsWorthALook(const Candidate& candidate) {
  const Weed weed = candidate.weed;
  return weed == Weed::kNone || weed == Weed::kOneFrame ||
         (candidate.flux.value > 0 && (weed == Weed::kExtended || weed == Weed::kRough));
}

void JudgeByFrames(const Match& match, std::span<const Sighting> sightings, Candidate& candidate) {
  if (!IsWorthALook(candidate)) return;
  std::vector<Flux> fluxes;
  for (const Sighting& one : sightings) {
    if (one.flux.error > 0 && !std::isnan(one.flux.value)) fluxes.push_back(one.flux);
  }
  candidate.frames = static_cast<int>(fluxes.size());
  if (candidate.flux.value > 0 && FollowMotion(match, sightings, candidate)) {
    candidate.moving = true, candidate.weed = Weed::kNone;
  } else if (candidate.weed == Weed::kNone || candidate.weed == Weed::kOneFrame) {
    const bool alone = fluxes.size() < 2 ? sightings.size() >= 3 : RestsOnOneFrame(fluxes, candidate);
    candidate.weed = alone ? Weed::kOneFrame : Weed::kNone;
  }
}

}  // namespace nightjar::difference

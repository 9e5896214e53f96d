#include "pipeline/stacking/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/registration/headers.h"
#include "pipeline/stacking/accumulator.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// A limit of 0 is none, and what was not measured breaks none.
std::string Above(const char* what, double value, const char* key, double limit) {
  return limit > 0 && value > limit
             ? fmt::format("its {} is {:.4g}, above {} = {:g}", what, value, key, limit)
             : "";
}

std::string FirstOf(std::initializer_list<std::string> reasons) {
  for (const std::string& reason : reasons) {
    if (!reason.empty()) return reason;
  }
  return "";
}

Wcs NativeWcs(const FrameInfo& frame, const Affine& to_native) {
  Wcs wcs = *frame.wcs;
  wcs.to_plane = wcs.to_plane.After(to_native.Inverse());
  return wcs;
}

// The one that is nearest to the others at both corners of `bounds`, so in scale and rotation too.
const Wcs& MostTypical(const std::vector<Wcs>& claims, Rect bounds) {
  const Point low{1.0 * bounds.x, 1.0 * bounds.y}, high{1.0 * bounds.right(), 1.0 * bounds.top()};
  std::vector<std::pair<SkyPosition, SkyPosition>> corners;
  const std::size_t step = 1 + claims.size() / 16;
  for (std::size_t k = 0; k < claims.size(); k += step)
    corners.emplace_back(claims[k].ToSky(low), claims[k].ToSky(high));
  std::vector<double> distances;
  for (const auto& own : corners) {
    double& sum = distances.emplace_back(0);
    for (const auto& other : corners)
      sum += SeparationInDegrees(own.first, other.first) + SeparationInDegrees(own.second, other.second);
  }
  return claims[step * (std::min_element(distances.begin(), distances.end()) - distances.begin())];
}

}  // namespace

Quality QualityOf(const Reduction& frame) {
  return {frame.level.mean, frame.noise, frame.catalogue.count, frame.catalogue.fwhm,
          frame.catalogue.ellipticity};
}

std::string JudgeQuality(const Recipe& recipe, const Quality& quality) {
  if (!(quality.sky_noise > 0)) return "it has no usable pixels";
  if (quality.star_count < recipe.min_stars) {
    return fmt::format("it has {} stars, below quality.min_stars = {}", quality.star_count, recipe.min_stars);
  }
  // A few objects may be galaxies, and the stars of a tracked target are meant to trail.
  const bool shape_counts =
      quality.star_count >= 5 && recipe.motion.empty() && recipe.registration != RegistrationMethod::kOff;
  return FirstOf({Above("ellipticity", shape_counts ? quality.ellipticity : NAN, "quality.max_ellipticity",
                        recipe.max_ellipticity),
                  Above("FWHM", quality.fwhm, "quality.max_fwhm", recipe.max_fwhm),
                  Above("sky level", quality.sky_level, "quality.max_sky", recipe.max_sky),
                  Above("noise", quality.sky_noise, "quality.max_noise", recipe.max_noise)});
}

Affine Layout::native_to_stack() const {
  const double zoom = 1 / recipe_->output_scale;
  return {zoom, 0, 0.5 * zoom - 0.5, 0, zoom, 0.5 * zoom - 0.5};
}

void Layout::Anchor(const FrameInfo& frame, const Placement& placement,
                    const std::optional<Affine>& to_stack) {
  const Affine to_native = to_stack ? native_to_stack().Inverse().After(*to_stack) : Affine{};
  field_to_native_ = to_native.After(placement.fit.transform.Inverse());
  first_centre_ = to_native(CentreOf(frame));
  first_rotation_ = to_native.radians();
  epoch_ = frame.middle();
  anchored_ = true;
}

// The median of the frames that may be as bright as the brightest: that one alone would be so by chance.
void Layout::FindClear(std::span<const StarMatch> fits) {
  double brightest = 0;
  for (const StarMatch& fit : fits)
    brightest = std::fmax(brightest, fit.flux_ratio * std::exp(-2 * fit.flux_ratio_error));
  std::vector<double> ratios;
  for (const StarMatch& fit : fits) {
    if (fit.flux_ratio >= 0.97 * brightest) ratios.push_back(fit.flux_ratio);
  }
  if (!ratios.empty()) clear_ = Median(ratios);
}

// Each header's pointing is a little off, and now and then one is wild.
void Layout::SettleWcs(std::span<const AlignedFrame> frames) {
  std::vector<Wcs> claims;
  for (const AlignedFrame& frame : frames) {
    if (frame.info->wcs) claims.push_back(NativeWcs(*frame.info, frame.to_native));
  }
  // With a moving target the sky slides under the stack, and the WCS is that of its first frame.
  if (solved_ || claims.size() < 3 || !recipe_->motion.empty()) return;
  wcs_ = MostTypical(claims, native_bounds_);
  std::vector<double> xs, ys;
  for (const Wcs& claim : claims) {
    const Point claimed = wcs_->ToPixel(claim.ToSky(first_centre_));
    xs.push_back(claimed.x - first_centre_.x), ys.push_back(claimed.y - first_centre_.y);
  }
  wcs_->to_plane = wcs_->to_plane.After(Affine::Shift(Median(xs), Median(ys)));
}

void Layout::TakeSolvedWcs(const Wcs& wcs, const Affine& to_native, const SolvedField& evidence) {
  wcs_ = wcs, solved_ = evidence;
  wcs_->to_plane = wcs.to_plane.After(to_native.Inverse());
}

void Layout::MoveToGrid(const Wcs& wcs, Rect bounds) {
  wcs_ = wcs, bounds_ = bounds, on_grid_ = true;
  wcs_->to_plane = wcs.to_plane.After(native_to_stack());
}

Affine Layout::ToNative(const FrameInfo& frame, const Placement& placement) const {
  const Affine to_native = field_to_native_.After(placement.fit.transform);
  if (recipe_->motion.size() != 2 || !epoch_ || !frame.start) return to_native;
  const double hours = absl::ToDoubleHours(*frame.middle() - *epoch_);
  const double cos = std::cos(motion_turn_), sin = std::sin(motion_turn_);
  const Point motion = Affine{cos, -sin, 0, sin, cos, 0}({recipe_->motion[0], recipe_->motion[1]});
  return Affine::Shift(-motion.x * hours, -motion.y * hours).After(to_native);
}

std::string Layout::JudgeSize(Rect bounds) const {
  // The kernels index a stack with 31 bits.
  if (std::max(bounds.width, bounds.height) <= recipe_->max_stack_side &&
      bounds.area() <= (std::size_t{15} << 27))
    return "";
  return fmt::format("it would make the stack {} x {} pixels, beyond stack.max_side = {} or 2 gigapixels",
                     bounds.width, bounds.height, recipe_->max_stack_side);
}

std::string Layout::JudgePlace(const FrameResult& result, Rect bounds) const {
  const Recipe& recipe = *recipe_;
  if (result.quality.transparency < recipe.min_transparency) {
    return fmt::format("its transparency is {:.2g}, below quality.min_transparency = {:g}",
                       result.quality.transparency, recipe.min_transparency);
  }
  const Registration& registration = result.registration;
  return FirstOf(
      {JudgeSize(bounds),
       Above("shift", std::hypot(registration.shift.x, registration.shift.y), "quality.max_shift",
             recipe.max_shift),
       Above("shift error", registration.shift_error, "quality.max_shift_error", recipe.max_shift_error)});
}

std::optional<Alignment> Layout::Admit(const FrameInfo& frame, const Placement& placement,
                                       FrameResult& result) {
  result.status = FrameStatus::kRejected;
  result.registration = {.distortion = frame.distortion};
  result.reason = FirstOf({JudgeQuality(*recipe_, result.quality), placement.failure});
  if (!placement.failure.empty() || !anchored_) return std::nullopt;

  const StarMatch& fit = placement.fit;
  Alignment alignment{.to_native = ToNative(frame, placement), .noise_area = placement.noise_area};
  const Affine to_stack = native_to_stack().After(alignment.to_native);
  const Point centre = alignment.to_native(CentreOf(frame));
  result.registration = {
      placement.method,
      frame.distortion,
      to_stack,
      to_stack(CentreOf(frame)),
      {centre.x - first_centre_.x, centre.y - first_centre_.y},
      std::remainder((alignment.to_native.radians() - first_rotation_) / kRadiansPerDegree, 360),
      fit.shift_error,
      fit.rotation_error / kRadiansPerDegree,
      fit.residual,
      fit.matched};
  result.quality.transparency = fit.flux_ratio / clear_;
  // Scaling by a ratio that is mostly error would only add scatter.
  const bool firm = fit.flux_ratio_error < 0.01 ||
                    3 * fit.flux_ratio_error < std::abs(std::log(result.quality.transparency));
  if (recipe_->scale_transparency && firm) alignment.scale = 1 / result.quality.transparency;

  const Size size{frame.width, frame.height};
  const Rect bounds = Union(bounds_, Footprint(size, frame.distortion.get(), to_stack));
  const bool untimed = !recipe_->motion.empty() && !(frame.start && epoch_);
  result.reason = FirstOf({result.reason, JudgePlace(result, bounds),
                           untimed ? "registration.motion needs the frames' start times" : ""});
  if (!result.reason.empty()) return alignment;

  result.status = FrameStatus::kStacked;
  bounds_ = bounds;
  native_bounds_ = Union(native_bounds_, Footprint(size, frame.distortion.get(), alignment.to_native));
  if (!wcs_ && frame.wcs) wcs_ = NativeWcs(frame, alignment.to_native);
  return alignment;
}

}  // namespace nightjar

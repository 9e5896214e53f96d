#include "pipeline/difference/weeding.h"

#include <algorithm>
#include <numbers>

#include "pipeline/difference/template_part.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

template <class Values>
double MedianOnRing(double radius, Values values) {
  std::vector<double> ring;
  for (int k = 0; k < 16; ++k) {
    const double angle = k * std::numbers::pi / 8;
    const Corner at = NearestPixel({radius * std::cos(angle), radius * std::sin(angle)});
    ring.push_back(values(at.x, at.y));
  }
  return Median(std::move(ring));
}

class PeakRules {
 public:
  PeakRules(const Subtraction& subtraction, const Surroundings& around, const Candidate& candidate)
      : subtraction_(subtraction),
        around_(around),
        candidate_(candidate),
        fwhm_(subtraction.match.fwhm()),
        sign_(candidate.flux.value > 0 ? 1 : -1),
        snr_(std::abs(candidate.flux.snr())) {
    // The eigenvalues of the peak's curvature over a star's.
    const Curvature own = around.curvature, star = subtraction.filter->CurvatureAt(candidate.position);
    const double determinant = star.xx * star.yy - star.xy * star.xy;
    const double mean = (own.xx * star.yy + own.yy * star.xx - 2 * own.xy * star.xy) / (2 * determinant);
    const double half =
        std::sqrt(std::fmax(mean * mean - (own.xx * own.yy - own.xy * own.xy) / determinant, 0));
    flattest_ = mean - half, steepest_ = mean + half;
  }

  bool HasFlag(Patch<Flags> flags, Flags flag, double fwhms) const {
    return AnyWithin(fwhms, [&](int x, int y) { return (flags(x, y) & flag) != 0; });
  }
  bool TouchesUnknown(double fwhms) const {
    return AnyWithin(fwhms, [&](int x, int y) { return std::isnan(around_.error(x, y)); });
  }

  // Saturated tonight, where there was next to nothing, and no piece of a bleed trail.
  bool IsNova() const {
    return candidate_.template_flux < 0.05 * candidate_.flux.value && flattest_ > 0.15 && !TouchesUnknown(3);
  }

  bool IsDipole() const {
    const double peak = sign_ * around_.filtered(around_.top.x, around_.top.y);
    return AnyWithin(1.5, [&](int x, int y) {
      const double opposite = -sign_ * around_.filtered(x, y);
      return opposite > 0.45 * peak && opposite > 3.5 * around_.error(x, y);
    });
  }

  // Whether much of the change is the fainter image's lying below its own sky, as in a dark column.
  bool IsHole() const {
    const auto fainter = [&](int x, int y) {
      return around_.matched(x, y) + (sign_ > 0 ? 0 : around_.difference(x, y));
    };
    const double sky = std::fmin(MedianOnRing(3 * fwhm_, fainter), 0);
    double depth = 0, change = 0;
    AnyWithin(0.55, [&](int x, int y) {
      depth += sky - fainter(x, y), change += sign_ * around_.difference(x, y);
      return false;
    });
    // Noise alone gives a depth of up to about change / snr.
    return depth > change * (0.3 + 1.8 / snr_);
  }

  // Noise changes the curvature by about 1.2 / snr.
  bool IsSharp() const { return steepest_ > 1.35 + 3.5 / snr_; }
  bool IsExtended() const { return flattest_ < 0.6 - 2.5 / snr_; }

  // The kernel may have blurred a hit in the template into the likeness of a star, so its own pixels decide.
  bool IsHitInTemplate() const {
    if (sign_ > 0) return false;
    const AlignedTemplate& reference = subtraction_.reference;
    const Size size = subtraction_.score.size;
    const Corner pixel = NearestPixel(candidate_.position);
    const Node at =
        NodeGrid{{reference.nodes.pixels().data(), reference.nodes.width, reference.nodes.height}}.At(
            std::clamp(pixel.x, 0, size.width - 1), std::clamp(pixel.y, 0, size.height - 1));
    const double hit = reference.part->HitNear({at.x, at.y}, 0.8 * fwhm_ / std::sqrt(reference.area));
    return hit * reference.area * subtraction_.match.flux_scale > -0.05 * candidate_.flux.value;
  }

  // Looks at the score along twelve lines through the peak, beyond a star's own light.
  bool IsLostInSurroundings(double threshold) const {
    constexpr int kLines = 12;
    std::vector<double> all;
    double ridge = 0;
    for (int line = 0; line < kLines; ++line) {
      const double angle = std::numbers::pi * line / kLines, x = fwhm_ * std::cos(angle),
                   y = fwhm_ * std::sin(angle);
      double sides[2] = {};
      for (const double distance : {-kWeedingReach, -3.25, -2.5, 2.5, 3.25, kWeedingReach}) {
        const Corner at = NearestPixel({distance * x, distance * y});
        all.push_back(sign_ * around_.filtered(at.x, at.y) / around_.error(at.x, at.y));
        sides[distance > 0 ? 1 : 0] += all.back() / 3;
      }
      ridge = std::fmax(ridge, std::fmin(sides[0], sides[1]));
    }
    const double roughness = RobustSigma(all, 0);
    return (roughness > 1.5 && snr_ < threshold * roughness) ||
           (ridge > 2 && snr_ < std::max(threshold + ridge, 3 * ridge));
  }

 private:
  template <class Test>
  bool AnyWithin(double fwhms, Test test) const {
    const double radius = std::max(fwhms * fwhm_, 1.5);
    const int reach = static_cast<int>(radius);
    for (int y = -reach; y <= reach; ++y) {
      for (int x = -reach; x <= reach; ++x) {
        if (x * x + y * y <= radius * radius && test(x, y)) return true;
      }
    }
    return false;
  }

  const Subtraction& subtraction_;
  const Surroundings& around_;
  const Candidate& candidate_;
  const double fwhm_, sign_, snr_;
  double flattest_, steepest_;
};

Weed WeedOf(const PeakRules& rules, const Surroundings& around, bool saturated, double threshold) {
  if (rules.HasFlag(around.template_flags, flag::kSaturated, 3)) return Weed::kSaturated;
  if (rules.HasFlag(around.science_flags, flag::kSaturated, 3) && !(saturated && rules.IsNova()))
    return Weed::kSaturated;
  if (rules.HasFlag(around.science_flags, flag::kPersistence, 0.5)) return Weed::kAfterimage;
  if (rules.TouchesUnknown(1.75)) return Weed::kEdge;
  if (rules.IsDipole()) return Weed::kDipole;
  if (rules.IsHole()) return Weed::kHole;
  if (rules.IsSharp() || rules.IsHitInTemplate()) return Weed::kSharp;
  if (!saturated && rules.IsExtended()) return Weed::kExtended;
  return rules.IsLostInSurroundings(threshold) ? Weed::kRough : Weed::kNone;
}

}  // namespace

// 1.5 FWHM from a star's peak, even wide wings have under 5% of it.
bool IsOnGalaxy(const Subtraction& subtraction, const Surroundings& around, const Candidate& candidate) {
  const double radius = 1.5 * subtraction.match.fwhm();
  const int reach = static_cast<int>(0.7 * radius);
  float highest = 0;
  for (int y = -reach; y <= reach; ++y) {
    for (int x = -reach; x <= reach; ++x) highest = std::fmax(highest, around.matched(x, y));
  }
  return candidate.template_flux > 5 * candidate.flux.error &&
         MedianOnRing(radius, around.matched) > 0.05 * highest;
}

void JudgePeak(const Subtraction& subtraction, const Surroundings& around, double threshold,
               Candidate& candidate) {
  const PeakRules rules(subtraction, around, candidate);
  candidate.saturated = rules.HasFlag(around.science_flags, flag::kSaturated, 0.5);
  candidate.weed = WeedOf(rules, around, candidate.saturated, threshold);
}

std::string_view NameOf(Weed weed) {
  constexpr std::array kNames = {"",      "edge",     "saturated", "afterimage", "dipole",   "hole",
                                 "sharp", "extended", "rough",     "one frame",  "duplicate"};
  return kNames[static_cast<std::size_t>(weed)];
}

}  // namespace nightjar::difference

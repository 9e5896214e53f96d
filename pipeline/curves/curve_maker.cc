#include "pipeline/curves/curve_maker.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "pipeline/curves/blending.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::curves {
namespace {

// The share of the star's frames that show the other too.
double SharedFrames(const Series& star, const Series& other) {
  double own = 0, shared = 0;
  for (std::size_t k = 0; k < star.flux.size(); ++k) {
    if (!std::isnan(star.flux[k])) own += 1, shared += std::isnan(other.flux[k]) ? 0 : 1;
  }
  return own > 0 ? shared / own : 0;
}

// The best, until more would not help, and then any that serve frames which those leave nearly bare.
std::vector<Comparison> TakeEnough(const std::vector<Comparison>& ranked, const ApertureSurvey& survey,
                                   const Series& star) {
  constexpr std::size_t kLeast = 10, kMost = 40;
  constexpr int kLeastInFrame = 3;
  constexpr double kAmpleWeight = 50;  // times the star's own, which adds 1% to its noise
  const double flux = Median(star.flux), own = flux * flux / Median(star.variance);
  std::vector<Comparison> taken;
  std::vector<int> in_frame(star.flux.size());
  std::vector<std::size_t> bare;
  for (std::size_t k = 0; k < star.flux.size(); ++k) {
    if (!std::isnan(star.flux[k])) bare.push_back(k);
  }
  double weight = 0;
  for (const Comparison& candidate : ranked) {
    const std::vector<double>& light = survey.members[candidate.star].light.flux;
    const auto shows = [&](std::size_t frame) { return !std::isnan(light[frame]); };
    const bool helps = taken.size() < kLeast || (taken.size() < kMost && weight < kAmpleWeight * own);
    if (!helps && std::ranges::none_of(bare, shows)) continue;
    taken.push_back(candidate), weight += candidate.weight;
    std::erase_if(bare,
                  [&](std::size_t frame) { return shows(frame) && ++in_frame[frame] == kLeastInFrame; });
  }
  return taken;
}

Series OnlyGood(Series series, const Photometry& photometry, std::size_t star, int aperture) {
  for (std::size_t k = 0; k < series.flux.size(); ++k) {
    if (FlagsOf(photometry.frames[k], star, aperture) != 0) series.flux[k] = NAN;
  }
  return series;
}

}  // namespace

CurveMaker::CurveMaker(const Photometry& photometry)
    : photometry_(photometry),
      references_(SurveyReferences(photometry)),
      user_chose_(std::ranges::any_of(photometry.stars, &TrackedStar::comparison)) {
  std::vector<const MeasuredFrame*> by_seeing;
  for (const MeasuredFrame& frame : photometry.frames) {
    if (frame.sums) by_seeing.push_back(&frame);
  }
  if (by_seeing.empty()) return;
  std::ranges::stable_sort(by_seeing, {}, &MeasuredFrame::fwhm);
  const std::size_t count = by_seeing.size();
  sharp_ = by_seeing[count / 6], median_ = by_seeing[count / 2], soft_ = by_seeing[count - 1 - count / 6];
  if (!user_chose_) reach_ = ChooseReach();
}

double CurveMaker::ContaminationOf(std::size_t star, int aperture, const MeasuredFrame* seeing) const {
  return seeing ? Contamination(photometry_.stars[star].neighbours, seeing->radii[aperture], seeing->fwhm)
                : 0;
}

double CurveMaker::BlendingVariance(std::size_t star, int aperture) const {
  const double sharp = ContaminationOf(star, aperture, sharp_), soft = ContaminationOf(star, aperture, soft_);
  return std::pow((soft - sharp) / (2 + soft + sharp), 2);
}

double CurveMaker::BlendingVarianceIn(const MeasuredFrame& frame, std::size_t star, int aperture) const {
  constexpr double kOddSeeing = 1.2;
  if (frame.fwhm < kOddSeeing * soft_->fwhm) return 0;
  const double usual = ContaminationOf(star, aperture, median_);
  return std::pow((ContaminationOf(star, aperture, &frame) - usual) / (1 + usual), 2);
}

Scatter CurveMaker::ScatterIn(std::size_t star, int aperture) const {
  const std::vector<double>& transparency = references_.surveys[aperture].transparency;
  Series light = SeriesOf(photometry_, star, aperture, references_.response.all);
  for (std::size_t k = 0; k < light.flux.size(); ++k) {
    const double clear = transparency[k] > 0 ? transparency[k] : 1;
    light.flux[k] /= clear, light.variance[k] /= clear * clear;
  }
  return ScatterOf(light);
}

// By the noise that is to be expected, and by the star's own only where that is clearly more. The lowest of
// eight measured scatters would be so by chance, and a variable star's is lowest where it is most diluted.
int CurveMaker::ChooseAperture(std::size_t star) const {
  constexpr double kDilutionPenalty = 5;
  int best = photometry_.apertures / 4;
  double least = INFINITY;
  for (int aperture = 0; aperture < photometry_.apertures && photometry_.apertures > 1; ++aperture) {
    const Scatter scatter = ScatterIn(star, aperture);
    double variance =
        references_.surveys[aperture].noise(scatter.predicted) + BlendingVariance(star, aperture);
    if (scatter.IsNoisierThan(variance)) variance = scatter.white;
    const double penalty = (1 + kDilutionPenalty * ContaminationOf(star, aperture, median_)) / scatter.points;
    if (const double cost = variance * penalty * penalty; cost < least) least = cost, best = aperture;
  }
  return best;
}

std::vector<Comparison> CurveMaker::ChooseComparisons(std::size_t star, int aperture, double reach) const {
  constexpr double kNearest = 4;  // FWHM, within which a star shares the other's light
  if (!median_) return {};
  const ApertureSurvey& survey = references_.surveys[aperture];
  const Series own = SeriesOf(photometry_, star, aperture, {}, 0);
  std::vector<Comparison> ranked;
  for (std::size_t k = 0; k < references_.stars.size(); ++k) {
    const TrackedStar& other = photometry_.stars[references_.stars[k]];
    const Ensemble::Member& member = survey.members[k];
    if (references_.stars[k] == star || other.comparison != user_chose_) continue;
    const double distance = Distance(other.position, photometry_.stars[star].position);
    double weight = 0;
    if (user_chose_) {
      weight = member.weight > 0 ? member.weight : 1 / survey.scatters[k].total;
    } else if (distance * photometry_.output_scale > kNearest * median_->fwhm) {
      weight =
          member.weight * std::pow(SharedFrames(own, member.light) / (1 + std::pow(distance / reach, 2)), 2);
    }
    if (weight > 0) ranked.push_back({k, weight});
  }
  std::ranges::stable_sort(ranked, std::greater(), &Comparison::weight);
  return user_chose_ ? ranked : TakeEnough(ranked, survey, own);
}

CurveMaker::Compared CurveMaker::CompareStar(std::size_t star, int aperture, double reach) const {
  const ApertureSurvey& survey = references_.surveys[aperture];
  const auto without = references_.response.without.find(star);
  const bool was_fitted = without != references_.response.without.end();
  const Response& response = was_fitted ? without->second : references_.response.all;

  Compared compared{
      SeriesOf(photometry_, star, aperture, response, 0), {}, ChooseComparisons(star, aperture, reach)};
  std::vector<Ensemble::Member> members;
  double total_weight = 0;
  for (Comparison& comparison : compared.comparisons) {
    Ensemble::Member& member = members.emplace_back(survey.members[comparison.star]);
    comparison.star = references_.stars[comparison.star];
    member.weight = comparison.weight, total_weight += comparison.weight;
    if (was_fitted) member.light = SeriesOf(photometry_, comparison.star, aperture, response);
  }
  for (Comparison& comparison : compared.comparisons) comparison.weight /= total_weight;
  if (!members.empty()) {
    Ensemble ensemble(std::move(members), survey.transparency);
    ensemble.RejectOutliers();
    compared.light = ensemble.Correct(compared.light);
  }
  compared.scatter = ScatterOf(OnlyGood(compared.light, photometry_, star, aperture));
  // A star that is always saturated still has a curve, all of it flagged.
  if (compared.scatter.points == 0) compared.scatter = ScatterOf(compared.light);
  return compared;
}

// Near stars share a star's cloud and its part of the flat, and far ones bring more photons. The brightest
// steady stars show which matters more tonight.
double CurveMaker::ChooseReach() const {
  constexpr std::size_t kMostTrials = 24;
  constexpr double kClearGain = 0.03;  // of the variance
  const int aperture = references_.usual_aperture;
  const ApertureSurvey& survey = references_.surveys[aperture];
  std::vector<std::size_t> trials;
  for (std::size_t k = 0; k < references_.stars.size() && trials.size() < kMostTrials; ++k) {
    if (survey.members[k].weight > 0 && survey.scatters[k].total > 0) trials.push_back(references_.stars[k]);
  }
  const double diagonal =
      std::hypot(photometry_.detector.width, photometry_.detector.height) / photometry_.output_scale;
  double best = diagonal, least = INFINITY;
  for (const double reach : {diagonal, diagonal / 4, diagonal / 10}) {
    double cost = 0;
    for (const std::size_t star : trials)
      cost += std::log(std::fmin(CompareStar(star, aperture, reach).scatter.total, 1));
    if (cost < least - kClearGain * static_cast<double>(trials.size())) least = cost, best = reach;
  }
  return best;
}

// The field says what a star like this one should have. Its own noise is no less than its scatter from point
// to point, and no more than its whole scatter, which includes whatever it truly does.
double CurveMaker::ExcessOf(std::size_t star, int aperture, const Scatter& scatter) const {
  constexpr int kLeastPoints = 12;
  const NoiseModel& noise = references_.surveys[aperture].noise;
  double variance = noise(scatter.predicted) + BlendingVariance(star, aperture);
  if (scatter.IsNoisierThan(variance)) variance = scatter.white;
  if (scatter.points >= kLeastPoints)
    variance = std::fmin(variance, scatter.total * (1 + scatter.uncertainty()));
  return std::fmax(variance - noise.factor * scatter.predicted, 0);
}

Curve CurveMaker::CurveOf(std::size_t star) const {
  constexpr double kLeastSnr = 3;  // of the star's level
  const int aperture = ChooseAperture(star);
  const ApertureSurvey& survey = references_.surveys[aperture];
  const auto [light, scatter, comparisons] = CompareStar(star, aperture, reach_);
  const bool detected = scatter.predicted * kLeastSnr * kLeastSnr < scatter.points;
  const double level = detected ? scatter.level : NAN, excess = ExcessOf(star, aperture, scatter);
  const double white_floor = std::isnan(scatter.white) ? NAN : survey.white_noise.floor;
  Curve curve{.aperture = aperture,
              .radius = median_ ? median_->radii[aperture] : NAN,
              .level = level,
              .comparisons = comparisons,
              .red_noise = std::sqrt(std::max(std::min(excess, survey.noise.floor) - white_floor, 0.0)),
              .contamination = ContaminationOf(star, aperture, median_)};
  double sum = 0, squares = 0, good = 0;
  for (std::size_t k = 0; k < light.flux.size(); ++k) {
    CurvePoint& point =
        curve.points.emplace_back(CurvePoint{.flags = FlagsOf(photometry_.frames[k], star, aperture)});
    if ((point.flags & point_flag::kAbsent) != 0) continue;
    if (comparisons.empty() || std::isnan(light.flux[k])) point.flags |= point_flag::kNoComparison;
    if (!detected) point.flags |= point_flag::kUndetected;
    if (curve.contamination > 1) point.flags |= point_flag::kBlended;
    point.relative = light.flux[k] / level;
    const double of_frame =
        survey.frame_excess[k] + BlendingVarianceIn(photometry_.frames[k], star, aperture);
    point.error = std::sqrt(survey.noise.factor * light.variance[k] / (level * level) +
                            (excess + of_frame) * point.relative * point.relative);
    if (point.flags == 0) sum += point.relative, squares += point.relative * point.relative, good += 1;
  }
  if (good > 1) curve.scatter = std::sqrt(std::max(squares - sum * sum / good, 0.0) / (good - 1));
  return curve;
}

std::vector<std::string> CurveMaker::Warnings() const {
  constexpr double kNotableRedNoise = 0.002, kNotableContamination = 0.02;
  std::vector<std::string> warnings = photometry_.warnings;
  const ApertureSurvey& survey = references_.surveys[references_.usual_aperture];
  if (references_.stars.empty())
    warnings.emplace_back("the light curves have no comparison star, so cloud shows in them");
  for (std::size_t k = 0; k < references_.stars.size(); ++k) {
    const Scatter& scatter = survey.scatters[k];
    if (!photometry_.stars[references_.stars[k]].comparison || survey.members[k].weight > 0) continue;
    const Point place = photometry_.first_frame.FromStack(photometry_.stars[references_.stars[k]].position);
    warnings.push_back(
        fmt::format("the comparison star near [{:.0f}, {:.0f}] {}: choose another", place.x, place.y,
                    scatter.total > 0 ? fmt::format("varies by {:.2g}%", 100 * std::sqrt(scatter.total))
                                      : "has no good points"));
  }
  for (std::size_t star = 0; star < photometry_.stars.size() && !photometry_.stars[star].name.empty();
       ++star) {
    const double others = ContaminationOf(star, ChooseAperture(star), median_);
    if (others < kNotableContamination) continue;
    warnings.push_back(
        fmt::format("neighbours give about {:.0f}% of the light in the aperture of {}, so its light curve "
                    "shows that much less of its changes",
                    100 * others / (1 + others), photometry_.stars[star].name));
  }
  const bool has_white =
      std::ranges::any_of(survey.scatters, [](const Scatter& star) { return star.white > 0; });
  const double red_noise = std::sqrt(survey.noise.floor - survey.white_noise.floor);
  if (has_white && red_noise > kNotableRedNoise &&
      std::ranges::none_of(photometry_.frames, &MeasuredFrame::flat_fielded)) {
    warnings.push_back(
        fmt::format("steady stars wander by {:.2g}% in the light curves, which their errors include, and "
                    "binning will not "
                    "reduce: take flats, set flat.source = night_sky, or keep the stars on the same pixels",
                    100 * red_noise));
  }
  return warnings;
}

}  // namespace nightjar::curves

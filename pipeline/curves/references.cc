#include "pipeline/curves/references.h"

#include <algorithm>

#include "pipeline/statistics/fitting.h"

namespace nightjar::curves {
namespace {

// At first all bright stars count alike, so that a bright variable cannot pass for the standard.
void WeighAlike(std::vector<Ensemble::Member>& members) {
  constexpr double kUnknownVariance = 0.03 * 0.03;
  for (Ensemble::Member& member : members) {
    const double flux = Median(member.light.flux);
    member.weight = flux > 0 ? 1 / (Median(member.light.variance) / (flux * flux) + kUnknownVariance) : 0;
  }
}

// Holds each star against all the others.
Ensemble Compare(ApertureSurvey& survey) {
  // Too few stars cannot say which of them varies, and a transit would be taken for noise.
  constexpr std::ptrdiff_t kLeastForSlowNoise = 4;
  Ensemble ensemble(survey.members, survey.transparency);
  survey.transparency = ensemble.Transparency();
  survey.scatters.clear();
  for (std::size_t k = 0; k < survey.members.size(); ++k)
    survey.scatters.push_back(ScatterOf(ensemble.Correct(survey.members[k].light, k)));
  const auto judged =
      std::ranges::count_if(survey.scatters, [](const Scatter& star) { return star.total > 0; });
  survey.white_noise = FitNoise(survey.scatters, &Scatter::white);
  survey.noise =
      judged < kLeastForSlowNoise ? survey.white_noise : FitNoise(survey.scatters, &Scatter::total);
  return ensemble;
}

void WeighBySteadiness(ApertureSurvey& survey) {
  // What a star has beyond the field's noise is likely to be slow, and then does not average down.
  constexpr double kSlowPenalty = 4;
  for (std::size_t k = 0; k < survey.members.size(); ++k) {
    const Scatter& star = survey.scatters[k];
    Ensemble::Member& member = survey.members[k];
    if (std::isnan(star.predicted)) continue;  // no other star is there to judge it by
    const double flux = Median(member.light.flux), own = Median(member.light.variance) / (flux * flux);
    const double surplus =
        std::fmax(star.total - survey.noise(star.predicted) * (1 + 2 * star.uncertainty()), 0);
    member.excess = survey.noise.floor + surplus;
    member.weight = 1 / (survey.noise(own) + kSlowPenalty * surplus);
  }
}

std::vector<bool> FindVariables(const ApertureSurvey& survey) {
  std::vector<bool> variable;
  for (const Scatter& star : survey.scatters) variable.push_back(survey.noise.IsExceeded(star, star.total));
  // Of two stars that disagree, each is all that the other has.
  if (std::ranges::count(variable, false) < 2) variable.assign(variable.size(), false);
  return variable;
}

void LeaveOut(const std::vector<bool>& variable, ApertureSurvey& survey) {
  for (std::size_t k = 0; k < variable.size(); ++k) {
    if (variable[k]) survey.members[k].weight = 0;
  }
}

void Settle(int rounds, ApertureSurvey& survey) {
  for (int round = 0; round < rounds; ++round) Compare(survey), WeighBySteadiness(survey);
}

struct Miss {
  double square, variance;  // of a steady star's point, relative: what it is off by, and what is expected
};

// The variance that all of one frame's stars have beyond the expected; 0 unless that is clear.
double CommonExcess(std::vector<Miss> misses) {
  constexpr std::size_t kLeastStars = 6, kJudges = 15;
  constexpr double kClip = 3 * 3, kSigmas = 4;
  if (misses.size() < kLeastStars) return 0;
  std::ranges::sort(misses, {}, &Miss::variance);
  const double least = misses[kLeastStars - 1].variance;  // so that no one star decides
  double sum = 0, weights = 0;
  std::vector<double> excesses;
  for (const Miss& miss : misses) {
    const double variance = std::max(miss.variance, least), weight = 1 / (variance * variance);
    sum += weight * (std::min(miss.square, kClip * variance) - miss.variance), weights += weight;
    if (excesses.size() < kJudges) excesses.push_back(miss.square / kMedianOfChiSquare - miss.variance);
  }
  return sum > kSigmas * std::sqrt(2 * weights) ? std::max(Median(excesses), 0.0) : 0;
}

// Patchy cloud, or a trail, scatters one frame's stars.
std::vector<double> FrameExcess(const ApertureSurvey& survey, const Ensemble& ensemble) {
  constexpr std::size_t kMostStars = 40;
  std::vector<std::vector<Miss>> misses(survey.transparency.size());
  for (std::size_t k = 0; k < survey.members.size(); ++k) {
    const double level = survey.scatters[k].level;
    if (survey.members[k].weight == 0 || std::isnan(level)) continue;
    const Series curve = ensemble.Correct(survey.members[k].light, k);
    const double own_excess = survey.members[k].excess;
    for (std::size_t frame = 0; frame < misses.size(); ++frame) {
      if (std::isnan(curve.flux[frame]) || misses[frame].size() == kMostStars) continue;
      misses[frame].push_back({std::pow(curve.flux[frame] / level - 1, 2),
                               survey.noise.factor * curve.variance[frame] / (level * level) + own_excess});
    }
  }
  std::vector<double> excess(misses.size());
  std::ranges::transform(misses, excess.begin(), CommonExcess);
  return excess;
}

void TakeLight(const Photometry& photometry, const References& references, int aperture,
               ApertureSurvey& survey) {
  survey.members.resize(references.stars.size());
  for (std::size_t k = 0; k < references.stars.size(); ++k)
    survey.members[k].light = SeriesOf(photometry, references.stars[k], aperture, references.response.all);
}

// Under vignetting every star seems to vary, so steadiness and the response are found in turn.
ApertureSurvey FindSteadyStars(const Photometry& photometry, References& references) {
  ApertureSurvey survey{.transparency = std::vector<double>(photometry.frames.size(), 1)};
  TakeLight(photometry, references, references.usual_aperture, survey);
  WeighAlike(survey.members);
  Settle(4, survey);
  for (int round = 0; round < 3; ++round) {
    std::vector<SteadyStar> steady;
    for (std::size_t k = 0; k < survey.members.size(); ++k) {
      if (survey.members[k].weight > 0) steady.push_back({references.stars[k], 1 / survey.members[k].weight});
    }
    const bool was_even = references.response.all.even();
    references.response = FitResponse(photometry, references.usual_aperture, steady);
    if (was_even && references.response.all.even()) break;
    TakeLight(photometry, references, references.usual_aperture, survey);
    Settle(2, survey);
  }
  return survey;
}

}  // namespace

Series SeriesOf(const Photometry& photometry, std::size_t star, int aperture, const Response& response,
                int unusable) {
  const std::vector<double> absent(photometry.frames.size(), NAN);
  Series series{absent, absent};
  for (std::size_t k = 0; k < absent.size(); ++k) {
    const MeasuredFrame& frame = photometry.frames[k];
    if ((FlagsOf(frame, star, aperture) & (unusable | point_flag::kAbsent)) != 0) continue;
    const ApertureSums& sums = (*frame.sums)[star];
    const double scale = 1 / response(sums.x, sums.y);
    series.flux[k] = scale * sums.flux[aperture],
    series.variance[k] = scale * scale * sums.variance[aperture];
  }
  return series;
}

References SurveyReferences(const Photometry& photometry) {
  References references{.usual_aperture = photometry.apertures / 2};
  for (std::size_t k = 0; k < photometry.stars.size(); ++k) {
    if (photometry.stars[k].reference) references.stars.push_back(k);
  }
  const ApertureSurvey usual = FindSteadyStars(photometry, references);
  const std::vector<bool> variable = FindVariables(usual);
  for (int aperture = 0; aperture < photometry.apertures; ++aperture) {
    ApertureSurvey& survey = references.surveys.emplace_back(usual);
    TakeLight(photometry, references, aperture, survey);
    LeaveOut(variable, survey);
    const Ensemble ensemble = Compare(survey);
    WeighBySteadiness(survey);
    LeaveOut(variable, survey);
    survey.frame_excess = FrameExcess(survey, ensemble);
  }
  return references;
}

}  // namespace nightjar::curves

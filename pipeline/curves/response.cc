#include "pipeline/curves/response.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "pipeline/statistics/fitting.h"

namespace nightjar::curves {
namespace {

constexpr int kHighestOrder = 6;

constexpr int TermsOf(int order) {
  return (order + 1) * (order + 2) / 2 - 1;
}

constexpr int kTerms = TermsOf(kHighestOrder);

// The polynomial's terms, and after them the logarithm of a flux.
using Row = std::array<double, kTerms + 1>;

Row TermsAt(Size detector, float x, float y) {
  const double half = 0.5 * std::max(detector.width, detector.height);
  const double u = (x - 0.5 * detector.width) / half, v = (y - 0.5 * detector.height) / half;
  Row row = {u, v};
  for (int order = 2; order <= kHighestOrder; ++order) {
    const int lower = TermsOf(order - 2), first = TermsOf(order - 1);
    for (int k = 0; k < order; ++k) row[first + k] = u * row[lower + k];
    row[first + order] = v * row[first - 1];
  }
  return row;
}

struct Sighting {
  std::size_t star, frame;  // among those of the fit
  double weight;
  Row row;
};

std::vector<Sighting> SightingsOf(const Photometry& photometry, int aperture,
                                  std::span<const SteadyStar> stars) {
  constexpr std::size_t kMostFrames = 100;
  constexpr double kLeastSnr = 10;
  const std::size_t all = photometry.frames.size(), taken = std::min(all, kMostFrames);
  std::vector<Sighting> sightings;
  for (std::size_t k = 0; k < taken; ++k) {
    const MeasuredFrame& frame = photometry.frames[k * all / taken];
    for (std::size_t s = 0; s < stars.size(); ++s) {
      if (FlagsOf(frame, stars[s].star, aperture) != 0) continue;
      const ApertureSums& sums = (*frame.sums)[stars[s].star];
      const double flux = sums.flux[aperture], variance = sums.variance[aperture];
      if (!(flux > kLeastSnr * std::sqrt(variance))) continue;
      Sighting& added =
          sightings.emplace_back(Sighting{s, k, 1 / std::max(stars[s].variance, variance / (flux * flux)),
                                          TermsAt(photometry.detector, sums.x, sums.y)});
      added.row.back() = std::log(flux);
    }
  }
  return sightings;
}

void SubtractMeans(std::size_t Sighting::*group, std::vector<Sighting>& sightings) {
  const std::size_t groups = std::ranges::max(sightings, {}, group).*group + 1;
  std::vector<Row> sums(groups);
  std::vector<double> weights(groups);
  for (const Sighting& one : sightings) {
    weights[one.*group] += one.weight;
    for (int k = 0; k <= kTerms; ++k) sums[one.*group][k] += one.weight * one.row[k];
  }
  for (Sighting& one : sightings) {
    const double scale = 1 / weights[one.*group];
    for (int k = 0; k <= kTerms; ++k) one.row[k] -= scale * sums[one.*group][k];
  }
}

// The weighted products of a row's entries, summed. Only the lower triangle is filled.
using Moments = std::array<Row, kTerms + 1>;

// From all the stars but `left_out`. Terms that the drift does not show stay at 0.
std::vector<double> Solve(const Moments& all, const Moments& left_out, int terms) {
  constexpr double kPriorWeight = 1 / (0.3 * 0.3);
  std::vector<double> matrix(static_cast<std::size_t>(terms) * terms), right(terms);
  for (int i = 0; i < terms; ++i) {
    for (int j = 0; j <= i; ++j)
      matrix[i * terms + j] = matrix[j * terms + i] =
          all[i][j] - left_out[i][j] + (i == j ? kPriorWeight : 0);
    right[i] = all[kTerms][i] - left_out[kTerms][i];
  }
  return SolveSymmetric(matrix, right);
}

double Misfit(const Moments& star, const std::vector<double>& coefficients) {
  double misfit = star[kTerms][kTerms];
  for (std::size_t i = 0; i < coefficients.size(); ++i) {
    misfit += coefficients[i] * (coefficients[i] * star[i][i] - 2 * star[kTerms][i]);
    for (std::size_t j = 0; j < i; ++j) misfit += 2 * coefficients[i] * coefficients[j] * star[i][j];
  }
  return misfit;
}

// For each star, once its own brightness and each frame's transparency have been taken out of every column.
std::vector<Moments> MomentsOf(std::vector<Sighting> sightings, std::size_t stars) {
  constexpr int kRounds = 12;
  for (int round = 0; round < kRounds; ++round) {
    SubtractMeans(&Sighting::star, sightings);
    SubtractMeans(&Sighting::frame, sightings);
  }
  std::vector<Moments> moments(stars);
  for (const Sighting& one : sightings) {
    for (int i = 0; i <= kTerms; ++i) {
      const double scaled = one.weight * one.row[i];
      for (int j = 0; j <= i; ++j) moments[one.star][i][j] += scaled * one.row[j];
    }
  }
  return moments;
}

}  // namespace

double Response::operator()(float x, float y) const {
  if (even()) return 1;
  const Row terms = TermsAt(detector_, x, y);
  return std::exp(std::inner_product(coefficients_.begin(), coefficients_.end(), terms.begin(), 0.0));
}

FittedResponse FitResponse(const Photometry& photometry, int aperture, std::span<const SteadyStar> stars) {
  constexpr double kClearGain = 0.95;
  std::vector<Sighting> sightings = SightingsOf(photometry, aperture, stars);
  if (sightings.empty()) return {};
  const std::vector<Moments> moments = MomentsOf(std::move(sightings), stars.size());
  Moments all = {};
  int seen = 0;
  for (const Moments& star : moments) {
    seen += star[kTerms][kTerms] > 0 ? 1 : 0;
    for (int i = 0; i <= kTerms; ++i) std::ranges::transform(all[i], star[i], all[i].begin(), std::plus());
  }

  FittedResponse best;
  double least = all[kTerms][kTerms];
  for (const int order : {2, 3, 4, kHighestOrder}) {
    const int terms = TermsOf(order);
    if (seen <= terms) break;
    FittedResponse trial{{photometry.detector, Solve(all, {}, terms)}};
    double misfit = 0;
    for (std::size_t s = 0; s < stars.size(); ++s) {
      std::vector<double> coefficients = Solve(all, moments[s], terms);
      misfit += Misfit(moments[s], coefficients);
      trial.without[stars[s].star] = {photometry.detector, std::move(coefficients)};
    }
    if (misfit < kClearGain * least) least = misfit, best = std::move(trial);
  }
  return best;
}

}  // namespace nightjar::curves

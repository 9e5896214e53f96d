#include "pipeline/astrometry/fit.h"

#include <Eigen/Cholesky>
#include <algorithm>

#include "pipeline/astrometry/plate.h"
#include "pipeline/geometry/polynomial_fit.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::astrometry {
namespace {

// A row for each star: the terms at its pixel, and how far a plain camera puts it from there.
struct PlateData {
  std::vector<PlateTerm> terms;
  Eigen::MatrixXcd design, corners;
  Eigen::VectorXcd offsets;
  Eigen::ArrayXd variances;  // of the centroids, on each axis
};

struct PlateFit {
  Eigen::VectorXcd coefficients;  // of the first terms
  double corner_error = NAN;
  Eigen::ArrayXd misses;  // squared
};

Eigen::MatrixXcd DesignAt(std::span<const PlateTerm> terms, std::span<const Point> pixels, Point axis,
                          double unit) {
  Eigen::MatrixXcd columns(terms.size(), pixels.size());
  for (Eigen::Index k = 0; k < columns.cols(); ++k)
    EvaluateTerms(terms, (AsComplex(pixels[k]) - AsComplex(axis)) / unit, columns.col(k).data());
  return columns.transpose();
}

PlateData DataOf(const Field& field, std::span<const MatchedStar> matches, const PlainCamera& camera,
                 Point axis, int max_order) {
  constexpr std::size_t kStarsForTerm = 3;
  PlateData data{.offsets = Eigen::VectorXcd(matches.size()), .variances = Eigen::ArrayXd(matches.size())};
  for (const PlateTerm term : PlateTerms()) {
    if (term.order() <= max_order &&
        (data.terms.size() < 2 || kStarsForTerm * data.terms.size() < matches.size()))
      data.terms.push_back(term);
  }
  std::vector<Point> pixels;
  for (const MatchedStar& match : matches) {
    const Eigen::Index row = std::ssize(pixels);
    data.offsets[row] = AsComplex(camera.PixelOf(match.direction)) - AsComplex(match.measured.position);
    data.variances[row] = match.measured.error * match.measured.error;
    pixels.push_back(match.measured.position);
  }
  const double right = field.size.width - 1, top = field.size.height - 1;
  data.design = DesignAt(data.terms, pixels, axis, field.radius());
  data.corners = DesignAt(data.terms, std::array<Point, 4>{{{0, 0}, {right, 0}, {0, top}, {right, top}}},
                          axis, field.radius());
  return data;
}

// A model has all the terms of an order or none, apart from the barrels, which count as orders of their own.
bool EndsModel(std::span<const PlateTerm> terms, std::size_t count) {
  if (count <= 4) return count >= 2;
  return terms[count - 1].p == 0 || (terms[count - 1].p == 3 && terms[count - 1].q == 2 && count == 11);
}

// Its lower triangle. Most of a solution's time goes here, and real products take under half that of complex
// ones.
Eigen::MatrixXcd NormalMatrix(const Eigen::MatrixXcd& design, const Eigen::ArrayXd& weights) {
  const Eigen::Index terms = design.cols();
  Eigen::MatrixXd parts(design.rows(), 2 * terms), products = Eigen::MatrixXd::Zero(2 * terms, 2 * terms);
  parts << design.real(), design.imag();
  parts.array().colwise() *= weights.sqrt().eval();
  products.selfadjointView<Eigen::Lower>().rankUpdate(parts.transpose());
  Eigen::MatrixXcd normal(terms, terms);
  normal.real() = products.topLeftCorner(terms, terms) + products.bottomRightCorner(terms, terms);
  normal.imag() =
      products.bottomLeftCorner(terms, terms).transpose() - products.bottomLeftCorner(terms, terms);
  return normal;
}

// Each model has the terms of the one before it, so one factorisation fits them all. Schwarz's criterion
// chooses among those that the stars pin down as far as the corners.
PlateFit FitBestModel(const PlateData& data, const Eigen::ArrayXd& weights) {
  constexpr double kMostCornerVariance = 25;  // in units of a typical star's
  Eigen::MatrixXcd normal = NormalMatrix(data.design, weights);
  normal.diagonal().array() += 1e-12 * weights.sum();  // stars in a line leave terms free
  const Eigen::MatrixXcd lower = normal.llt().matrixL();
  const auto forward = lower.triangularView<Eigen::Lower>();
  const Eigen::VectorXcd weighted = weights.matrix().asDiagonal() * data.offsets;
  const Eigen::MatrixXcd gains = forward.solve(data.design.adjoint() * weighted);
  const Eigen::MatrixXcd levers = forward.solve(data.corners.adjoint());
  const double total = (weights * data.offsets.array().abs2()).sum(),
               values = 2.0 * static_cast<double>(weights.size());

  PlateFit fit;
  Eigen::Index best = 2;
  double least_score = INFINITY;
  for (Eigen::Index count = 2; count <= gains.size(); ++count) {
    const double lever = levers.topRows(count).colwise().squaredNorm().maxCoeff(),
                 free = 2.0 * static_cast<double>(count);
    if (!EndsModel(data.terms, count) || (count > 2 && !(lever * weights.mean() < kMostCornerVariance)))
      continue;
    const double chi2 = std::max(total - gains.topRows(count).squaredNorm(), 1e-12 * total);
    const double score = values * std::log(chi2) + free * std::log(values) * values / (values - free - 1);
    if (score < least_score)
      least_score = score, best = count, fit.corner_error = std::sqrt(lever * chi2 / (values - free));
  }
  const Eigen::MatrixXcd upper = lower.topLeftCorner(best, best).adjoint();
  fit.coefficients = upper.triangularView<Eigen::Upper>().solve(gains.topRows(best));
  fit.misses = (data.design.leftCols(best) * fit.coefficients - data.offsets).array().abs2();
  return fit;
}

// What the catalogue, the air and the model add to every star's variance. The best measured stars show it.
double ExcessVariance(const PlateData& data, const PlateFit& fit) {
  constexpr double kLeast = 0.002 * 0.002;
  const auto count = static_cast<double>(fit.misses.size());
  const double shrinkage = 1 - static_cast<double>(fit.coefficients.size()) / count;
  const double limit =
      Quantile({data.variances.begin(), data.variances.end()}, std::clamp(30 / count, 0.3, 1.0));
  std::vector<double> excesses;
  for (Eigen::Index k = 0; k < fit.misses.size(); ++k) {
    if (data.variances[k] <= limit)
      excesses.push_back(fit.misses[k] / (2 * std::numbers::ln2 * shrinkage) - data.variances[k]);
  }
  return std::fmax(Median(excesses), kLeast);
}

Distortion AsDistortion(std::span<const PlateTerm> terms, const Eigen::VectorXcd& coefficients, Point axis,
                        double unit) {
  Distortion distortion{.origin = axis, .unit = unit};
  for (Eigen::Index k = 0; k < coefficients.size(); ++k) {
    // By the power of v, after multiplying by u + iv and u - iv as often as the term says.
    std::vector<Complex> expanded = {coefficients[k]};
    const int order = terms[k].order();
    for (int factor = 0; factor < order; ++factor) {
      expanded.emplace_back();
      for (int q = factor + 1; q > 0; --q)
        expanded[q] += expanded[q - 1] * Complex(0, factor < terms[k].p ? 1 : -1);
    }
    for (int q = 0; q <= order; ++q) {
      distortion.x[Distortion::Term(order - q, q)] += expanded[q].real();
      distortion.y[Distortion::Term(order - q, q)] += expanded[q].imag();
    }
    distortion.order = std::max(distortion.order, order);
  }
  return distortion;
}

// `fitted` takes pixels to the plain camera's. Its constant and linear terms go into the WCS, as SIP has it.
Solution SolutionOf(const PlainCamera& camera, const Distortion& fitted) {
  const Complex target = AsComplex(camera.to_pixel({0, 0}));
  Complex origin = target;
  for (int round = 0; round < 12; ++round) origin += target - AsComplex(fitted(AsPoint(origin)));
  Distortion rest = Recentred(fitted, AsPoint(origin));
  const int u = Distortion::Term(1, 0), v = Distortion::Term(0, 1);
  const Affine linear{1 + rest.x[u] / rest.unit, rest.x[v] / rest.unit,     0,
                      rest.y[u] / rest.unit,     1 + rest.y[v] / rest.unit, 0};
  const Affine to_plain = Affine::Shift(origin.real() + rest.x[0], origin.imag() + rest.y[0])
                              .After(linear)
                              .After(Affine::Shift(-origin.real(), -origin.imag()));
  const Affine to_degrees{1 / kRadiansPerDegree, 0, 0, 0, 1 / kRadiansPerDegree, 0};
  Solution solution{
      {PositionOf(camera.plane.Deproject({})), to_degrees.After(camera.to_pixel.Inverse()).After(to_plain)}};
  for (int term = 0; term < Distortion::kMaxTerms; ++term) {
    const Point own = term <= v ? Point() : linear.Inverse()({rest.x[term], rest.y[term]});
    rest.x[term] = own.x, rest.y[term] = own.y;
  }
  if (rest.order > 1) solution.distortion = std::make_shared<Distortion>(rest);
  return solution;
}

}  // namespace

Solution FitSolution(const Field& field, std::vector<MatchedStar> matches, int max_order) {
  // A miss squared, over twice its variance, exceeds the first in one star of 150 and the second in one of
  // 20,000.
  constexpr double kHalfWeight = 5, kOutlier = 10;
  std::vector<Sighting> sightings;
  for (const MatchedStar& match : matches) sightings.push_back({match.measured.position, match.direction});
  const Point axis = field.axis.value_or(field.centre());
  const PlainCamera camera = FitPlainCamera(sightings, axis);
  const PlateData data = DataOf(field, matches, camera, axis, max_order);

  PlateFit fit;
  Eigen::ArrayXd weights = (data.variances + 0.3 * 0.3).inverse(), surprise;
  for (int round = 0; round < 4; ++round) {
    fit = FitBestModel(data, weights);
    const Eigen::ArrayXd variances = data.variances + ExcessVariance(data, fit);
    surprise = fit.misses / (2 * variances);
    weights = (variances * (1 + (surprise / kHalfWeight).square())).inverse();
  }

  Solution solution = SolutionOf(camera, AsDistortion(data.terms, fit.coefficients, axis, field.radius()));
  double sum = 0;
  for (Eigen::Index k = 0; k < surprise.size(); ++k) {
    if (surprise[k] < kOutlier) solution.matches.push_back(matches[k]), sum += fit.misses[k];
  }
  solution.stars = static_cast<int>(solution.matches.size());
  solution.residual = solution.scale() * std::sqrt(sum / solution.stars);
  solution.corner_error = fit.corner_error, solution.year = field.year;
  return solution;
}

}  // namespace nightjar::astrometry

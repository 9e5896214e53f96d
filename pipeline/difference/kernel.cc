#include "pipeline/difference/kernel.h"

#include <algorithm>
#include <numeric>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

constexpr std::array kDegrees = {4, 3, 2, 1};
// These bound the time and the memory of the sums.
constexpr std::size_t kMostStamps = 160, kMostStampPixels = 300'000;

struct Basis {
  Image<float> across, along;  // the profiles, as a row of kColumns for each tap
  std::vector<int> orders;     // the highest by which each function may vary over the field

  double Overlap(int a, int b) const {
    double x = 0, y = 0;
    for (int tap = 0; tap < across.height; ++tap)
      x += across(a, tap) * across(b, tap), y += along(a, tap) * along(b, tap);
    return x * y;
  }
};

// The fine detail and the wings are too faint to show much variation.
Basis BasisOf(const KernelProblem& problem) {
  const int taps = 2 * problem.radius + 1;
  Basis basis{{kColumns, taps}, {kColumns, taps}, {2}};
  basis.across(0, problem.radius) = basis.along(0, problem.radius) = 1;
  for (std::size_t k = 0; k < kDegrees.size(); ++k) {
    const double sigma =
        problem.narrowest * std::pow(problem.widest / problem.narrowest, static_cast<double>(k) / 3);
    Image<float> powers(kDegrees[k] + 1, taps);
    for (int tap = 0; tap < taps; ++tap) {
      const double x = (tap - problem.radius) / sigma;
      double value = std::exp(-0.5 * x * x) / sigma;
      // A CPU is slow with the denormal numbers that the far tail would give.
      for (int p = 0; p <= kDegrees[k]; ++p, value *= x)
        powers(p, tap) = std::abs(x) < 6 ? static_cast<float>(value) : 0;
    }
    for (int p = 0; p <= kDegrees[k]; ++p) {
      for (int q = 0; p + q <= kDegrees[k]; ++q) {
        const int column = static_cast<int>(basis.orders.size());
        for (int tap = 0; tap < taps; ++tap)
          basis.across(column, tap) = powers(p, tap), basis.along(column, tap) = powers(q, tap);
        basis.orders.push_back(p + q <= (k < 2 ? 2 : 0) ? 2 : 1);
      }
    }
  }
  return basis;
}

// The target comes last.
std::vector<Unknown> UnknownsOf(const Basis& basis, int order) {
  std::vector<Unknown> unknowns;
  for (int column = 0; column < kBasisFunctions; ++column) {
    const int own = std::min(order, basis.orders[column]);
    for (int term = 0; term < (own + 1) * (own + 2) / 2; ++term) unknowns.push_back({column, term});
  }
  unknowns.push_back({kTargetColumn, 0});
  return unknowns;
}

Plane<double> ProductsOf(Backend& backend, const KernelProblem& problem, const Basis& basis,
                         std::span<const PointSource> stars) {
  const int side = 2 * problem.half_stamp + 1, taps = basis.across.height,
            count = static_cast<int>(stars.size());
  const Plane<Corner> corners = CornersAround(backend, PlacesOf(stars), problem.half_stamp);
  const Plane<float> across = backend.Table(basis.across.pixels().data(), {kColumns, taps}),
                     along = backend.Table(basis.along.pixels().data(), {kColumns, taps}),
                     rows = backend.New<float>({side * kColumns, count * (side + taps - 1)}),
                     design = backend.New<float>({side * kColumns, count * side});
  const auto with_sky = backend.New<double>({kColumns * kColumns, count});
  auto products = backend.New<double>(with_sky.size);
  backend.Run(FilterStampRows{problem.source, corners.data(), across, side, rows});
  backend.Run(FillDesign{rows, corners.data(), along, problem.target, problem.weights, side, design});
  backend.Run(SumProducts{design.data(), side * side, with_sky});
  backend.Run(EliminateSky{with_sky, products});
  return products;
}

// The flux from which stars have an equal say, so that no variable among the brightest can decide the fit.
double LeadingFlux(std::span<const PointSource> stars) {
  return stars[std::min<std::size_t>(stars.size() / 3, 12)].flux;
}

// A faint star brings more noise than light: see FillDesign.
std::span<const PointSource> WorthFitting(std::span<const PointSource> stars, int side) {
  constexpr std::size_t kEnough = 60;
  const double faintest = 0.15 * LeadingFlux(stars);
  const std::size_t bright =
      std::ranges::count_if(stars, [&](PointSource star) { return star.flux > faintest; });
  return stars.first(
      std::min({stars.size(), std::max(bright, kEnough), kMostStamps, kMostStampPixels / side / side}));
}

class StampFit {
 public:
  StampFit(Backend& backend, const KernelProblem& problem, std::span<const PointSource> stars)
      : backend_(backend),
        problem_(problem),
        basis_(BasisOf(problem)),
        products_(ProductsOf(backend, problem, basis_, stars)),
        order_(std::min(problem.most_order, stars.size() >= 40   ? 2
                                            : stars.size() >= 12 ? 1
                                                                 : 0)),
        unknowns_(UnknownsOf(basis_, order_)),
        overlaps_(kBasisFunctions, kBasisFunctions),
        weights_(stars.size(), 1) {
    for (const PointSource star : stars) {
      terms_.push_back(TermsAt(problem.box.U(star.x), problem.box.V(star.y)));
      shares_.push_back(std::min(LeadingFlux(stars) / star.flux, 1.0));
    }
    for (int a = 0; a < kBasisFunctions; ++a) {
      for (int b = 0; b <= a; ++b) overlaps_(a, b) = overlaps_(b, a) = basis_.Overlap(a, b);
    }
  }

  void Solve() {
    std::vector<double> terms;
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      for (const double term : terms_[k]) terms.push_back(term * shares_[k] * std::sqrt(weights_[k]));
    }
    const int size = static_cast<int>(unknowns_.size()) - 1;
    const Plane<double> weighted = backend_.Table(terms.data(), {kFieldTerms, products_.size.height}),
                        sums = backend_.New<double>({size, size + 1});
    const Plane<Unknown> unknowns = backend_.Table(unknowns_.data(), {size + 1, 1});
    backend_.Run(SumNormals{products_, weighted, unknowns.data(), sums});
    const Image<double> normals = backend_.Download(sums).Get();
    const std::span<const double> right = normals.pixels().last(size);
    std::vector<double> matrix(normals.pixels().begin(), normals.pixels().end() - size);
    Restrain(matrix, size);
    coefficients_ = SolveSymmetric(matrix, right);
  }

  // A stamp counts fully up to 1.5 times the typical misfit, and then less by the square of its own. The
  // brightest stars may misfit more, since they already count for less than they could.
  void Reweigh() {
    const Image<double> own(kColumns, products_.size.height);
    for (int stamp = 0; stamp < own.height; ++stamp) {
      own(kTargetColumn, stamp) = -1;
      for (std::size_t k = 0; k < coefficients_.size(); ++k)
        own(unknowns_[k].column, stamp) += coefficients_[k] * terms_[stamp][unknowns_[k].term];
    }
    const Plane<double> coefficients = backend_.Table(own.pixels().data(), {own.width, own.height}),
                        sums = backend_.New<double>(coefficients.size);
    backend_.Run(SumMisfits{products_, coefficients, sums});
    const Image<double> parts = backend_.Download(sums).Get();
    std::vector<double> misfits;
    for (int stamp = 0; stamp < parts.height; ++stamp) {
      const double pixels = parts(kUsedColumn, stamp);
      misfits.push_back((std::accumulate(&parts(0, stamp), &parts(0, stamp) + kColumns, 0.0) - pixels) /
                        pixels);
    }
    const double typical = std::fmax(Median(misfits), DBL_MIN);
    for (std::size_t k = 0; k < misfits.size(); ++k) {
      const double excess = (misfits[k] / typical - 1) * shares_[k];
      weights_[k] = std::isfinite(excess) ? std::pow(1.5 / std::max(1 + excess, 1.5), 2) : 0;
    }
  }

  Kernel Result() const {
    const int taps = basis_.across.height;
    Image<double> sums(taps * taps, kFieldTerms);
    for (std::size_t k = 0; k < coefficients_.size(); ++k) {
      const auto [column, term] = unknowns_[k];
      for (int y = 0; y < taps; ++y) {
        const double row = coefficients_[k] * basis_.along(column, y);
        for (int x = 0; x < taps; ++x) sums(y * taps + x, term) += row * basis_.across(column, x);
      }
    }
    Kernel kernel{
        problem_.radius,
        problem_.box,
        {sums.width, sums.height},
        order_,
        static_cast<int>(std::ranges::count_if(weights_, [](double weight) { return weight > 0.25; }))};
    std::ranges::copy(sums.pixels(), kernel.terms.pixels().begin());
    return kernel;
  }

 private:
  // A small price on the kernel's squared taps keeps it smooth where the source has no power, and a higher
  // one keeps it level where the field has no stars.
  void Restrain(std::vector<double>& matrix, int size) const {
    const double power = matrix[0];  // of the source, since the first function is one pixel
    for (int i = 0; i < size; ++i) {
      const Unknown own = unknowns_[i];
      for (int j = 0; j < size; ++j) {
        if (own.term == unknowns_[j].term)
          matrix[i * size + j] +=
              (own.term == 0 ? 1e-5 : 1e-4) * power * overlaps_(own.column, unknowns_[j].column);
      }
      matrix[i * size + i] *= 1 + 1e-10;  // narrow Gaussians are nearly one pixel
    }
  }

  Backend& backend_;
  const KernelProblem& problem_;
  const Basis basis_;
  const Plane<double> products_;
  const int order_;
  const std::vector<Unknown> unknowns_;
  Image<double> overlaps_;
  std::vector<FieldTerms> terms_;  // of each stamp
  std::vector<double> shares_;     // of its flux, that each stamp counts with
  std::vector<double> weights_, coefficients_;
};

}  // namespace

FieldTerms TermsAt(double u, double v) {
  return {1, u, v, u * u, u * v, v * v};
}

FieldTerms TermsAtNode(int node) {
  const int u = node % 3 - 1, v = node / 3 - 1;
  return TermsAt(u, v);
}

FieldMap Kernel::Sum() const {
  FieldTerms sums;
  for (int term = 0; term < kFieldTerms; ++term)
    sums[term] = std::accumulate(&terms(0, term), &terms(0, term) + terms.width, 0.0);
  FieldMap map{box};
  for (int node = 0; node < 9; ++node)
    map.values[node] =
        static_cast<float>(std::inner_product(sums.begin(), sums.end(), TermsAtNode(node).begin(), 0.0));
  return map;
}

Plane<float> Kernel::ApplyTo(Backend& backend, In<float> image) const {
  const int across = DivideUp(image.width, kTile);
  const Plane<float> table = backend.Table(terms.pixels().data(), {terms.width, terms.height}),
                     kernels = backend.New<float>({terms.width, across * DivideUp(image.height, kTile)});
  backend.Run(DrawKernels{table, box, across, kernels});
  return Correlated(backend, image, kernels, radius);
}

Kernel FitKernel(Backend& backend, const KernelProblem& problem) {
  StampFit fit(backend, problem, WorthFitting(problem.stars, 2 * problem.half_stamp + 1));
  fit.Solve();
  for (int round = 0; round < 2; ++round) fit.Reweigh(), fit.Solve();
  return fit.Result();
}

}  // namespace nightjar::difference

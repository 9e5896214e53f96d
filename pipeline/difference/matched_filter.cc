#include "pipeline/difference/matched_filter.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "pipeline/cpu/loops.h"

namespace nightjar::difference {
namespace {

using Spectrum = std::vector<Complex>;

Complex Times(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
Complex Conjugate(Complex a, float scale = 1) {
  return {scale * a.real, -scale * a.imaginary};
}
float PowerOf(Complex a) {
  return a.real * a.real + a.imaginary * a.imaginary;
}

// Transforms of small squares whose middle is the origin. They are too small to be worth the device's while.
class SmallFourier {
 public:
  explicit SmallFourier(int side) : side_(side), columns_(side / 2 + 1) {}

  Spectrum Of(const float* taps, int radius) const {
    const Image<float> image(side_, side_);
    for (int y = -radius; y <= radius; ++y) {
      for (int x = -radius; x <= radius; ++x) image(Wrap(x), Wrap(y)) = *taps++;
    }
    Spectrum spectrum(static_cast<std::size_t>(columns_) * side_);
    cpu::Execute(ForwardFft{{side_, side_}, image.pixels().data(), spectrum.data()});
    return spectrum;
  }

  Image<float> Taps(Spectrum spectrum, int radius) const {
    const Image<float> image(side_, side_);
    cpu::Execute(InverseFft{{side_, side_}, spectrum.data(), image.pixels().data()});
    Image<float> taps(2 * radius + 1, 2 * radius + 1);
    for (int y = -radius; y <= radius; ++y) {
      for (int x = -radius; x <= radius; ++x)
        taps(x + radius, y + radius) = image(Wrap(x), Wrap(y)) / static_cast<float>(image.size());
    }
    return taps;
  }

  // The sum of the squares of its taps.
  double Energy(const Spectrum& spectrum) const {
    double sum = 0;
    for (const Complex* row = spectrum.data(); row != spectrum.data() + spectrum.size(); row += columns_) {
      for (int x = 0; x < columns_; ++x) sum += (x == 0 || x == columns_ - 1 ? 1.0 : 2.0) * PowerOf(row[x]);
    }
    return sum / side_ / side_;
  }

 private:
  int Wrap(int at) const { return at < 0 ? at + side_ : at; }

  int side_, columns_;
};

// A kernel's spectrum at each of the nine places of a FieldMap.
std::vector<Spectrum> SpectraAtNodes(const SmallFourier& fourier, const Kernel& kernel) {
  std::vector<Spectrum> nodes(9);
  for (int term = 0; term < (kernel.order + 1) * (kernel.order + 2) / 2; ++term) {
    const Spectrum own = fourier.Of(&kernel.terms(0, term), kernel.radius);
    for (int node = 0; node < 9; ++node) {
      const auto factor = static_cast<float>(TermsAtNode(node)[term]);
      nodes[node].resize(own.size());
      for (std::size_t k = 0; factor != 0 && k < own.size(); ++k)
        nodes[node][k].real += factor * own[k].real, nodes[node][k].imaginary += factor * own[k].imaginary;
    }
  }
  return nodes;
}

Spectrum Multiplied(Spectrum a, const Spectrum& b) {
  for (std::size_t k = 0; k < a.size(); ++k) a[k] = Times(a[k], b[k]);
  return a;
}

// The difference at one place of the field.
struct LocalMatch {
  Spectrum kernel;  // that acts on the blurred image, with the scale to ADU/s
  Spectrum psf;     // of unit flux
  double other;     // the scale to ADU/s of the image that is not blurred
};

LocalMatch MatchOf(Spectrum kernel, Spectrum psf, bool blurred_science) {
  const float scale = blurred_science ? 1 / kernel[0].real : 1, unit = 1 / psf[0].real;
  for (std::size_t k = 0; k < kernel.size(); ++k) {
    kernel[k] = {scale * kernel[k].real, scale * kernel[k].imaginary};
    psf[k] = Conjugate(psf[k], unit);
    if (blurred_science) psf[k] = Times(psf[k], Conjugate(kernel[k]));
  }
  return {std::move(kernel), std::move(psf), scale};
}

// The floor keeps the filter short when the other image has next to no noise.
Spectrum Whitened(const LocalMatch& match, double blurred_variance, double other_variance) {
  const double highest = blurred_variance * PowerOf(match.kernel[0]);
  const double white = std::max(other_variance * match.other * match.other, 0.03 * highest);
  Spectrum filter = match.psf;
  for (std::size_t k = 0; k < filter.size(); ++k) {
    const auto gain =
        static_cast<float>((highest + white) / (blurred_variance * PowerOf(match.kernel[k]) + white));
    filter[k] = {gain * filter[k].real, gain * filter[k].imaginary};
  }
  return filter;
}

Image<float> VarianceTaps(const Image<float>& blurred, double blurred_variance, const Image<float>& other,
                          double other_variance) {
  std::vector<double> squares;
  for (std::size_t k = 0; k < other.size(); ++k)
    squares.push_back(blurred_variance * Square(blurred.pixels()[k]) +
                      other_variance * Square(other.pixels()[k]));
  const double total = std::accumulate(squares.begin(), squares.end(), 0.0);
  Image<float> taps(other.width, other.height);
  for (std::size_t k = 0; k < taps.size(); ++k) taps.pixels()[k] = static_cast<float>(squares[k] / total);
  return taps;
}

std::vector<double> SkirtOf(const Image<float>& response) {
  const int radius = response.width / 2;
  std::vector<double> skirt(radius + 1);
  for (int y = -radius; y <= radius; ++y) {
    for (int x = -radius; x <= radius; ++x) {
      double& ring = skirt[std::min(static_cast<int>(std::sqrt(x * x + y * y)), radius)];
      ring = std::max<double>(ring, std::abs(response(x + radius, y + radius) / response(radius, radius)));
    }
  }
  for (int k = radius - 1; k >= 0; --k) skirt[k] = std::max(skirt[k], skirt[k + 1]);
  return skirt;
}

double CoreShareOf(const Image<float>& psf, double sigma) {
  const int radius = psf.width / 2;
  double sum = 0;
  for (int y = -radius; y <= radius; ++y) {
    for (int x = -radius; x <= radius; ++x)
      sum += psf(x + radius, y + radius) * std::exp(-0.5 * (x * x + y * y) / (sigma * sigma));
  }
  return 2 * sum;
}

Spectrum ResponseOf(const Spectrum& filter, Spectrum psf) {
  for (std::size_t k = 0; k < psf.size(); ++k) psf[k] = Times(psf[k], Conjugate(filter[k]));
  return psf;
}

void NoteResponse(const Image<float>& response, int node, MatchedFilter& filter) {
  std::array<double, 9> values;
  for (int k = 0; k < 9; ++k) values[k] = response(k % 3 * filter.step, k / 3 * filter.step);
  const Curvature curvature = ShapeOfPeak(values, filter.step).curvature;
  filter.response.values[node] = static_cast<float>(values[4]);
  filter.xx.values[node] = static_cast<float>(curvature.xx);
  filter.xy.values[node] = static_cast<float>(curvature.xy);
  filter.yy.values[node] = static_cast<float>(curvature.yy);
}

}  // namespace

PeakShape ShapeOfPeak(const std::array<double, 9>& values, int step) {
  std::array<double, 9> depth;
  for (int k = 0; k < 9; ++k) depth[k] = -std::log(std::fmax(values[k] / values[4], 0.05));
  const double x = (depth[5] - depth[3]) / 2, y = (depth[7] - depth[1]) / 2;
  const double xx = depth[3] + depth[5], yy = depth[1] + depth[7],
               xy = (depth[0] + depth[8] - depth[2] - depth[6]) / 4;
  const double determinant = xx * yy - xy * xy, area = step * step;
  PeakShape shape{.curvature = {xx / area, xy / area, yy / area}};
  if (xx > 0 && determinant > 0) {
    shape.offset = {std::clamp(step * (xy * y - yy * x) / determinant, -1.0, 1.0),
                    std::clamp(step * (xy * x - xx * y) / determinant, -1.0, 1.0)};
  }
  return shape;
}

Curvature MatchedFilter::CurvatureAt(Point place) const {
  const auto x = static_cast<float>(place.x), y = static_cast<float>(place.y);
  return {xx.At(x, y), xy.At(x, y), yy.At(x, y)};
}

MatchedFilter DesignFilter(const FilterProblem& problem) {
  const auto pixels = [&](double sigmas) {
    return std::min(static_cast<int>(std::ceil(sigmas * problem.sigma)), kLargestRadius);
  };
  const int radius = pixels(5.5), reach = std::max(radius + problem.kernel.radius, problem.psf.radius);
  const SmallFourier fourier(16 * DivideUp(2 * reach + 1, 16));
  const std::vector<Spectrum> kernels = SpectraAtNodes(fourier, problem.kernel),
                              psfs = SpectraAtNodes(fourier, problem.psf);
  const bool swapped = problem.blurred_science;
  const double blurred_variance = swapped ? problem.science_variance : problem.template_variance,
               other_variance = swapped ? problem.template_variance : problem.science_variance;

  const LocalMatch middle = MatchOf(kernels[4], psfs[4], swapped);
  const FieldMap blank{problem.kernel.box};
  MatchedFilter filter{fourier.Taps(Whitened(middle, blurred_variance, other_variance), radius),
                       {},
                       blank,
                       blank,
                       blank,
                       blank,
                       blank,
                       blank};
  const Spectrum spectrum = fourier.Of(filter.taps.pixels().data(), radius);
  filter.variance_taps =
      VarianceTaps(fourier.Taps(Multiplied(spectrum, middle.kernel), pixels(3)), blurred_variance,
                   fourier.Taps(spectrum, pixels(3)), other_variance * middle.other * middle.other);
  filter.step = std::max(static_cast<int>(problem.sigma / 1.2), 1);
  filter.skirt = SkirtOf(fourier.Taps(ResponseOf(spectrum, middle.psf), reach));
  filter.core_share = CoreShareOf(fourier.Taps(middle.psf, pixels(4)), problem.sigma);

  const double energy = fourier.Energy(spectrum);
  for (int node = 0; node < 9; ++node) {
    const LocalMatch local = MatchOf(kernels[node], psfs[node], swapped);
    (swapped ? filter.science_gain : filter.template_gain).values[node] =
        static_cast<float>(fourier.Energy(Multiplied(spectrum, local.kernel)));
    (swapped ? filter.template_gain : filter.science_gain).values[node] =
        static_cast<float>(energy * local.other * local.other);
    NoteResponse(fourier.Taps(ResponseOf(spectrum, local.psf), filter.step), node, filter);
  }
  return filter;
}

}  // namespace nightjar::difference

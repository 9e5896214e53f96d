#include "pipeline/difference/subtraction.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/base/status.h"
#include "pipeline/difference/match_stars.h"
#include "pipeline/difference/matched_filter.h"
#include "pipeline/difference/score.h"
#include "pipeline/sky/mesh.h"
#include "pipeline/sources/shape.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::difference {
namespace {

int RadiusOf(double pixels) {
  return std::clamp(static_cast<int>(std::ceil(pixels)), 4, kLargestRadius);
}

// The steps of one subtraction, and what they hand on to each other.
class Subtractor {
 public:
  Subtractor(Backend& backend, const Recipe& recipe, const Science& science, const AlignedTemplate& reference)
      : backend_(backend), recipe_(recipe), size_(science.planes.science.size), made_{science, reference} {}

  absl::StatusOr<Subtraction> Run() && {
    NIGHTJAR_RETURN_IF_ERROR(MeasureBoth());
    const Kernel kernel = FitMatch(), psf = FitPsf();
    const FieldMap sum = kernel.Sum();
    if (!(std::ranges::min(sum.values) > 0.3f * sum.values[4] && std::ranges::min(psf.Sum().values) > 0.3f))
      return BadInput("no kernel matches its {} stars to tonight's", stars_.steady.size());
    Match& match = made_.match;
    match.stars = kernel.stars, match.order = kernel.order;
    match.flux_scale = match.blurred_science ? 1 / sum.values[4] : sum.values[4];

    Pending<CellLevel> sky = StartDifference(kernel);
    made_.filter = std::make_shared<MatchedFilter>(DesignFilter(
        {kernel, psf, match.blurred_science, science_variance_, template_variance_, match.sigma}));
    match.core_share = made_.filter->core_share;
    // The sources have cancelled, so a mesh now takes only what the two skies differ by.
    SubtractMeshFrom(backend_, FitMesh(sky.Get(), false), made_.difference);
    Score(backend_, VarianceShares(), stars_.points, made_);
    return std::move(made_);
  }

 private:
  const FramePlanes& theirs() const { return made_.reference.planes; }
  double width_difference() const {
    return std::sqrt(std::abs(std::pow(stars_.science_sigma, 2) - std::pow(stars_.template_sigma, 2)));
  }

  absl::Status MeasureBoth() {
    const FramePlanes& raw = made_.science.planes;
    const std::vector<StarPair>& pairs = made_.reference.stars;
    std::vector<double> sizes;
    for (const StarPair& pair : pairs) sizes.push_back(VarianceOf(pair.science));
    const double sigma = std::sqrt(std::fmax(Quantile(sizes, 0.3), 0.25));
    const SkyNoise tonight = MeasureSkyNoise(backend_, raw, std::clamp(static_cast<int>(2 * sigma), 3, 8));
    const Image<CellLevel> their_cells = StartMeasuringVariance(backend_, theirs().variance).Get();
    template_variance_ = MedianOf(their_cells, &CellLevel::mean);
    science_variance_ = tonight.variance;
    NIGHTJAR_ASSIGN_OR_RETURN(stars_, ChooseStars(pairs, std::sqrt(science_variance_), size_));
    if (!(science_variance_ > 0 && template_variance_ > 0))
      return BadInput("the images share no sky whose noise can be measured");
    // A kernel can sharpen a little, and is truer when it starts from the deeper image.
    const bool deeper = template_variance_ * std::pow(stars_.flux_scale, 2) < science_variance_;
    made_.match.blurred_science = stars_.science_sigma * (deeper ? 1.03 : 0.97) < stars_.template_sigma;
    made_.match.sigma = made_.match.blurred_science ? stars_.template_sigma : stars_.science_sigma;
    WarnOfStars();
    WarnOfCover(tonight.stated, their_cells);

    ours_ = {backend_.New<float>(size_), backend_.New<float>(size_), raw.flags};
    backend_.Run(MendScience{raw.science, raw.variance, raw.flags, static_cast<float>(tonight.factor),
                             ours_.science, ours_.variance});
    weights_ = backend_.New<float>(size_);
    backend_.Run(WeighPixels{ours_.science, ours_.variance, theirs().variance, ours_.flags, theirs().flags,
                             static_cast<float>(stars_.flux_scale * stars_.flux_scale), weights_});
    return absl::OkStatus();
  }

  void WarnOfStars() {
    if (stars_.points.size() < 5) {
      made_.warnings.push_back(
          fmt::format("the difference's PSF rests on {} sources, which may be galaxies: candidates may be "
                      "missed, and their fluxes wrong",
                      stars_.points.size()));
    }
    if (6 * made_.match.sigma > kLargestRadius) {
      made_.warnings.push_back(
          fmt::format("stars {:.0f} px wide lose their wings in the difference's PSF, so candidates' fluxes "
                      "are too low: raise drizzle.scale",
                      made_.match.fwhm()));
    }
  }

  void WarnOfCover(const Image<CellLevel>& ours, const Image<CellLevel>& theirs) {
    // A template of the same size that is turned by 45 degrees covers 83%.
    constexpr double kLeastCover = 0.75;
    double all = 0, covered = 0;
    for (std::size_t k = 0; k < ours.size(); ++k) {
      const float own = ours.pixels()[k].share;
      all += own, covered += std::min(own, theirs.pixels()[k].share);
    }
    if (covered < kLeastCover * all) {
      made_.warnings.push_back(
          fmt::format("the template covers about {:.0f}% of the stack, and the rest is not searched",
                      5 * std::ceil(20 * covered / all - 0.5)));
    }
  }

  Kernel FitMatch() const {
    const double sigma = made_.match.sigma, width = std::max({width_difference(), 0.55 * sigma, 0.85});
    const int radius = RadiusOf(6.5 * sigma);
    const bool swapped = made_.match.blurred_science;
    return FitKernel(backend_,
                     {swapped ? ours_.science : theirs().science, swapped ? theirs().science : ours_.science,
                      weights_, stars_.steady, stars_.box, recipe_.kernel_order, 0.85 * width,
                      std::max(radius / 3.0, 2.5 * width), radius, RadiusOf(1.2 * radius)});
  }

  Kernel FitPsf() const {
    const int count = static_cast<int>(stars_.points.size());
    const Plane<PointSource> points = backend_.Table(stars_.points.data(), {count, 1});
    const auto unblurred = backend_.Zeros<float>(size_);
    backend_.Run(DrawPoints{points.data(), count, unblurred});
    const double sigma = std::max(stars_.science_sigma, 0.75);
    const int radius = RadiusOf(9 * sigma);
    return FitKernel(backend_,
                     {unblurred, ours_.science, weights_, stars_.points, stars_.box, recipe_.kernel_order,
                      0.75 * sigma, std::max(radius / 2.7, 2.5 * sigma), radius, RadiusOf(1.2 * radius)});
  }

  // Above 0 as far from a gap as the kernel's core reaches.
  Plane<float> NearGaps() const {
    const int radius =
        static_cast<int>(std::ceil(std::max(2.5 * width_difference(), 1.5 * made_.match.sigma)));
    std::vector<float> disc;
    for (int y = -radius; y <= radius; ++y) {
      for (int x = -radius; x <= radius; ++x) disc.push_back(x * x + y * y <= radius * (radius + 1) ? 1 : 0);
    }
    const Plane<float> gaps = backend_.New<float>(PaddedSize(size_, radius)),
                       taps = backend_.Table(disc.data(), {static_cast<int>(disc.size()), 1});
    auto near = backend_.New<float>(size_);
    backend_.Run(MarkGaps{made_.match.blurred_science ? ours_.science : theirs().science, ours_.science,
                          theirs().science, ours_.flags, theirs().flags,
                          static_cast<float>(made_.match.flux_scale), radius, gaps});
    backend_.Run(Correlate{gaps, taps, radius, near});
    return near;
  }

  // Gives the levels of the difference's cells.
  Pending<CellLevel> StartDifference(const Kernel& kernel) {
    const bool swapped = made_.match.blurred_science;
    const Plane<float> blurred = kernel.ApplyTo(backend_, swapped ? ours_.science : theirs().science),
                       near_gaps = NearGaps();
    made_.matched = backend_.New<float>(size_), made_.difference = backend_.New<float>(size_);
    backend_.Run(TakeDifference{swapped ? blurred : ours_.science, swapped ? theirs().science : blurred,
                                near_gaps, swapped, kernel.Sum(), made_.matched, made_.difference});
    return StartMeasuringCells(backend_, made_.difference,
                               GridOf(size_, std::max(64, static_cast<int>(16 * made_.match.fwhm()))));
  }

  // A template that does not say how noisy its stars are is taken for one under the same sky as tonight's.
  Plane<float> VarianceShares() const {
    const double shot = made_.reference.has_shot_noise
                            ? 0
                            : made_.science.shot_variance * template_variance_ / science_variance_;
    auto shares = backend_.New<float>(size_);
    backend_.Run(ShareVariance{ours_.variance, theirs().variance, made_.matched, made_.difference,
                               static_cast<float>(shot), made_.filter->science_gain,
                               made_.filter->template_gain, shares});
    return shares;
  }

  Backend& backend_;
  const Recipe& recipe_;
  const Size size_;
  Subtraction made_;
  MatchingStars stars_;
  FramePlanes ours_;  // mended, and with the variance of white noise
  Plane<float> weights_;
  double science_variance_ = NAN, template_variance_ = NAN;  // as in FilterProblem
};

}  // namespace

absl::StatusOr<Subtraction> Subtract(Backend& backend, const Recipe& recipe, const Science& science,
                                     const AlignedTemplate& reference) {
  return Subtractor(backend, recipe, science, reference).Run();
}

}  // namespace nightjar::difference

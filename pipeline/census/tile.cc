#include "pipeline/census/tile.h"

#include <algorithm>

#include "pipeline/census/description.h"

namespace nightjar::census {
namespace {

constexpr int kFirstRounds = 4, kLaterRounds = 16;

bool CanBeSearched(const SkyFree& image) {
  constexpr int kLeastSide = 8;
  return image.noise > 0 && std::min(image.size().width, image.size().height) >= kLeastSide;
}

constexpr int kEnoughStars = 5;

PsfFit OwnOrLentPsf(const SkyFree& image, double expected_fwhm, const std::optional<PsfFit>& lent) {
  PsfFit own = FitPsf(image, expected_fwhm);
  if (own.psf.stars >= kEnoughStars || !lent) return own;
  PsfFit borrowed{lent->psf, lent->photons};
  Psf& psf = borrowed.psf;
  psf.least = psf.most = psf.MomentsAt({psf.span.x / 2, psf.span.y / 2});
  psf.span = own.psf.span;
  return borrowed;
}

void Lend(const PsfFit& fit, std::optional<PsfFit>& lent) {
  if (std::ssize(fit.stars) >= kEnoughStars) lent = fit;
}

// Finds sources, fits them, and looks for more in what is left.
class Deblender {
 public:
  Deblender(const SkyFree& image, PsfFit& fit, double threshold)
      : psf_(fit.psf), threshold_(threshold), search_(image, fit), crowd_(image, fit, search_) {}

  Census Run(const std::vector<double>& apertures) {
    constexpr int kMostLooks = 5;
    constexpr double kFewNew = 0.05;
    AddPeaks();
    first_found_ = crowd_.fits().size();
    crowd_.WidenSaturated();
    crowd_.Fit(kFirstRounds);
    DropSpurious();
    crowd_.RefitWithBetterPsf(kFirstRounds), dropped_ = false;
    for (int look = 1; look < kMostLooks && first_found_ > 0; ++look) {
      search_.LookAtResidual();
      const bool crowded =
          static_cast<double>(AddPeaks()) > kFewNew * static_cast<double>(crowd_.fits().size()) + 10;
      crowd_.Fit(kLaterRounds), dropped_ = false;
      DropSpurious();
      if (!crowded) break;
      crowd_.RefitWithBetterPsf(kLaterRounds / 2), dropped_ = false;
    }
    DropPiecesOfGalaxies();
    if (dropped_) crowd_.Fit(kLaterRounds / 2);

    Census census = DescribeCrowd(crowd_, psf_, apertures, wide_);
    std::vector<Source> kept;
    kept.reserve(census.sources.size());
    for (std::size_t k = 0; k < census.sources.size(); ++k) {
      if (!crowd_.fits()[k].dropped) kept.push_back(census.sources[k]);
    }
    census.sources = std::move(kept);
    return census;
  }

 private:
  void Drop(std::size_t index) { crowd_.Drop(index), dropped_ = true; }

  // What a galaxy leaves when it is fitted as a star. A pair of stars is wide along only one axis.
  void PassOverGalaxies(std::vector<SourcePeak>& peaks) const {
    constexpr double kSigmas = 3;
    std::vector<SourceFit> fits;
    std::vector<int> host_of(crowd_.fits().size(), -1);
    const auto for_each_near = [&](const SourcePeak& peak, auto visit) {
      crowd_.places().ForEachNear({1.0 * peak.x, 1.0 * peak.y}, 4 * psf_.fwhm, [&](std::size_t k, double) {
        if (!crowd_.fits()[k].dropped) visit(k);
      });
    };
    for (const SourcePeak& peak : peaks) {
      for_each_near(peak, [&](std::size_t k) {
        if (host_of[k] < 0) host_of[k] = static_cast<int>(fits.size()), fits.push_back(crowd_.fits()[k]);
      });
    }
    const Image<SourceMeasures> shapes = crowd_.StartMeasuring(fits, true, {}).Get();
    std::erase_if(peaks, [&](const SourcePeak& peak) {
      bool within = false;
      for_each_near(peak, [&](std::size_t k) {
        const SourceMeasures& host = shapes.pixels()[host_of[k]];
        const double width =
            AxesOf({host.xx, host.xy, host.yy}).first / AxesOf(psf_.MomentsAt(crowd_.PlaceOf(k))).first;
        const double error =
            std::sqrt(fits[host_of[k]].flux_variance) / std::abs(fits[host_of[k]].light.flux);
        const double dx = peak.x - host.x, dy = peak.y - host.y;
        const double square = (host.yy * dx * dx - 2 * host.xy * dx * dy + host.xx * dy * dy) /
                              (host.xx * host.yy - host.xy * host.xy);
        within |= width > 1.15 + 2 * psf_.scatter + 2 * error && square < kSigmas * kSigmas;
      });
      return within;
    });
  }

  // The far wings of a bright star are known only roughly.
  bool IsInWings(const SourcePeak& peak) const {
    constexpr double kNearest = 2, kFarthest = 7, kDoubt = 0.5;  // FWHM; a share of the light
    bool within = false;
    const Point place{1.0 * peak.x, 1.0 * peak.y};
    crowd_.places().ForEachNear(place, kFarthest * psf_.fwhm, [&](std::size_t k, double distance) {
      if (distance < kNearest * psf_.fwhm) return;
      const double light = psf_.LightAt(place, {std::min(distance, (kFarthest - 2.5) * psf_.fwhm), 0});
      within |= peak.height < kDoubt * crowd_.fits()[k].light.flux * light;
    });
    return within;
  }

  // A pair that was fitted as one star leaves a peak on each side, and needs only one more source.
  std::size_t AddPeaks() {
    std::vector<SourcePeak> peaks = search_.Peaks(threshold_);
    const std::size_t before = crowd_.fits().size();
    if (before > 0) {
      std::erase_if(peaks, [&](const SourcePeak& peak) { return IsInWings(peak); });
      PassOverGalaxies(peaks);
    }
    const double fwhm = psf_.fwhm;
    PointGrid added({0, 0, static_cast<int>(psf_.span.x), static_cast<int>(psf_.span.y)}, peaks.size());
    for (const SourcePeak& peak : peaks) {
      const Point place{1.0 * peak.x, 1.0 * peak.y};
      bool known = crowd_.places().AnyNear(place, 0.6 * fwhm);
      added.ForEachNear(place, (before > 0 ? 3 : 0.6) * fwhm, [&](std::size_t k, double distance) {
        const Point other = crowd_.PlaceOf(k), between{(place.x + other.x) / 2, (place.y + other.y) / 2};
        known |= distance < fwhm || crowd_.places().AnyNear(between, 0.6 * fwhm);
      });
      if (known) continue;
      added.Add(place, crowd_.fits().size());
      crowd_.Add(crowd_.SourceAt(place, search_.FluxOf(peak), false));
      wide_.push_back(peak.wide);
    }
    return crowd_.fits().size() - before;
  }

  // Those that the fit has made one with a brighter source, or has left with no light to speak of.
  void DropSpurious() {
    const std::vector<SourceFit>& fits = crowd_.fits();
    for (std::size_t k = 0; k < fits.size(); ++k) {
      if (fits[k].dropped) continue;
      const double flux = fits[k].light.flux, error = std::sqrt(fits[k].flux_variance);
      bool spurious = k < first_found_ ? flux < 0.6 * threshold_ * error && !wide_[k]
                                       : !(flux > 0.8 * threshold_ * error);
      if (fits[k].crowded()) {
        crowd_.places().ForEachNear(crowd_.PlaceOf(k), 0.5 * psf_.fwhm, [&](std::size_t other, double) {
          spurious |= other != k && !fits[other].dropped && fits[other].light.flux >= flux;
        });
      }
      if (spurious) Drop(k);
    }
  }

  // A galaxy, or the halo of a saturated star, leaves peaks too. Once those are fitted, they or it are still
  // extended.
  void DropPiecesOfGalaxies() {
    constexpr double kClearSnr = 12, kClearlyWide = 1.25;
    std::vector<std::size_t> pairs;  // a late source, and then the brightest earlier one near it, or itself
    std::vector<SourceFit> fits;
    for (std::size_t k = first_found_; k < crowd_.fits().size(); ++k) {
      if (crowd_.fits()[k].dropped) continue;
      std::size_t host = k;
      crowd_.places().ForEachNear(crowd_.PlaceOf(k), 3 * psf_.fwhm, [&](std::size_t other, double) {
        if (other < k && !crowd_.fits()[other].dropped &&
            (host == k || crowd_.fits()[other].light.flux > crowd_.fits()[host].light.flux))
          host = other;
      });
      for (const std::size_t index : {k, host}) pairs.push_back(index), fits.push_back(crowd_.fits()[index]);
    }
    const Image<SourceMeasures> measures = crowd_.StartMeasuring(fits, true, {}).Get();
    const auto describe = [&](std::size_t k) {
      return DescribeSource(crowd_, pairs[k], measures.pixels()[k], psf_, wide_[pairs[k]]);
    };
    const auto is_wide = [](const Source& source) {
      return (source.flags & source_flag::kExtended) != 0 && !(source.width < kClearlyWide);
    };
    std::vector<std::size_t> pieces;
    for (std::size_t k = 0; k < pairs.size(); k += 2) {
      const Source late = describe(k);
      const bool clear_star = late.width < kClearlyWide && late.flux.value > kClearSnr * late.flux.error;
      if (is_wide(late) || (!clear_star && is_wide(describe(k + 1)))) pieces.push_back(pairs[k]);
    }
    for (const std::size_t piece : pieces) Drop(piece);
  }

  const Psf& psf_;
  const double threshold_;
  SourceSearch search_;
  Crowd crowd_;
  std::vector<bool> wide_;       // as in SourcePeak
  std::size_t first_found_ = 0;  // before any was subtracted
  bool dropped_ = false;         // since the latest fit
};

}  // namespace

Census SearchTile(Backend& backend, const Planes& planes, const Options& options,
                  std::optional<PsfFit>& lent) {
  const SkyFree image = RemoveSky(backend, planes);
  if (!CanBeSearched(image)) return {};
  PsfFit fit = OwnOrLentPsf(image, options.fwhm, lent);
  Census census = Deblender(image, fit, options.threshold).Run(options.apertures);
  Lend(fit, lent);
  return census;
}

Census MeasureTile(Backend& backend, const Planes& planes, std::span<const Point> places,
                   const Options& options, std::optional<PsfFit>& lent) {
  const SkyFree image = RemoveSky(backend, planes);
  if (!CanBeSearched(image)) return {};
  PsfFit fit = OwnOrLentPsf(image, options.fwhm, lent);
  SourceSearch search(image, fit);
  Crowd crowd(image, fit, search);
  for (const Point place : places) crowd.Add(crowd.SourceAt(place, 0, true));
  crowd.WidenSaturated();
  crowd.Fit(kLaterRounds);
  search.LookAtResidual();
  crowd.RefitWithBetterPsf(kLaterRounds);
  Lend(fit, lent);
  return DescribeCrowd(crowd, fit.psf, options.apertures, {});
}

}  // namespace nightjar::census

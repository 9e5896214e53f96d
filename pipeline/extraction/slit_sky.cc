#include "pipeline/extraction/slit_sky.h"

#include <algorithm>
#include <cmath>

#include "pipeline/backend/spectrum_operation.h"
#include "pipeline/backend/table.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::extraction {
namespace {

FramePixels PixelsOf(const Exposure* exposure) {
  if (exposure == nullptr) return {};
  return {exposure->frame.electrons.data(), exposure->frame.variance.data(), exposure->frame.flags.data()};
}

struct SkyFit {
  Plane<float> spline, slopes, leverage;
  Plane<SkyLevel> level;
};

Plane<float> SumOverBands(const SlitGrid& grid, const Plane<float>& bands, int terms) {
  Plane<float> slits = grid.PerSlit(terms);
  grid.backend().Run(SumBands{grid.view(), terms, bands, slits});
  return slits;
}

Plane<float> PerBand(const SlitGrid& grid, int terms) {
  return grid.backend().New<float>({grid.bins(), grid.view().bands().height * terms});
}

Plane<float> NoSpline(const SlitGrid& grid) {
  return grid.backend().Zeros<float>({grid.bins() + 2, 2 * grid.slit_count()});
}

Plane<float> NoSlopes(const SlitGrid& grid) {
  return grid.backend().Zeros<float>({grid.bins() + 2, kSlopeTerms * grid.slit_count()});
}

Plane<float> FitSpline(const SlitGrid& grid, const SkyData& data, bool rough) {
  Backend& backend = grid.backend();
  Plane<float> spline = NoSpline(grid);
  const Plane<float> bands = PerBand(grid, kSplineSums);
  for (const SkyRound round : {SkyRound::kFirst, SkyRound::kRobust, SkyRound::kLast}) {
    if (rough && round == SkyRound::kLast) break;
    backend.Run(SumSkySpline{grid.view(), data, {spline}, round, bands});
    const Plane<float> sums = SumOverBands(grid, bands, kSplineSums),
                       better = backend.New<float>(spline.size);
    backend.Run(SolveSkySpline{grid.view(), sums, {spline}, round == SkyRound::kFirst, better});
    spline = better;
  }
  return spline;
}

SkyFit FitSky(const SlitGrid& grid, const SkyData& data, bool rough) {
  Backend& backend = grid.backend();
  SkyFit fit{FitSpline(grid, data, rough), NoSlopes(grid), grid.PerSlit(kSlopeMoments),
             backend.New<SkyLevel>({grid.bins(), grid.slit_count()})};
  const Plane<float> bands = PerBand(grid, SumSkySlopes::kSums);
  backend.Run(SumSkySlopes{grid.view(), data, {fit.spline}, bands});
  const Plane<float> sums = SumOverBands(grid, bands, SumSkySlopes::kSums);
  const auto broad =
      backend.New<float>({DivideUp(grid.bins(), FitBroadSlopes::kBins), grid.slit_count() * kSlopeTerms});
  backend.Run(FitBroadSlopes{grid.view(), sums, broad});
  const SlopeEvidence evidence{grid.view(), sums, broad, {fit.spline}};
  const auto line_errors = backend.New<float>({grid.slit_count(), 1});
  backend.Run(MeasureLineErrors{evidence, line_errors.data()});
  backend.Run(FitLineSlopes{evidence, line_errors.data(), fit.slopes, fit.leverage, fit.level});
  return fit;
}

SkyFit NoSky(const SlitGrid& grid) {
  return {.spline = NoSpline(grid),
          .slopes = NoSlopes(grid),
          .level = grid.backend().Zeros<SkyLevel>({grid.bins(), grid.slit_count()})};
}

// The object that gave the seeing may be a galaxy with sharper knots, and a star may be narrower than the
// slit.
float SharpestLight(const SlitGrid& grid, double seeing) {
  return static_cast<float>(std::min({std::isnan(seeing) ? 2.2 : seeing, grid.line_width(), 4.}));
}

}  // namespace

RawCells Straighten(const SlitGrid& grid, const Exposure& exposure, const Exposure* partner,
                    int partner_uses) {
  Backend& backend = grid.backend();
  const StepScope scope(backend, Step::kSky);
  RawCells raw{grid.PerCell(), grid.PerCell(),        grid.PerCell(),   grid.PerCell(),    grid.PerCell(),
               grid.PerCell(), grid.PerCell<Flags>(), exposure.seconds, partner != nullptr};
  std::vector<float> shifts = exposure.flexure;
  shifts.resize(grid.slit_count());
  const Plane<float> flexure = TableOf(backend, shifts);
  const Plane<float> x = grid.PerCell(), y = grid.PerCell();
  backend.Run(LocateCells{grid.view(), flexure.data(), exposure.frame.size(), x, y, raw.across, raw.along});
  const float scale = partner != nullptr ? static_cast<float>(exposure.seconds / partner->seconds) : 0;
  backend.Run(GatherCells{x, y, exposure.frame.size().width, PixelsOf(&exposure), PixelsOf(partner),
                          exposure.flat.data(), static_cast<float>(exposure.shot_variance), scale,
                          scale * scale * partner_uses, raw.value, raw.variance, raw.shot, raw.level,
                          raw.flags});
  return raw;
}

SkyFreeFrame RemoveSky(const SlitGrid& grid, const RawCells& raw, const Scene& scene,
                       const Cleaning& cleaning) {
  Backend& backend = grid.backend();
  SkyFreeFrame frame{
      .cells = {grid.PerCell(), grid.PerCell(), grid.PerCell(), raw.across, raw.along, grid.PerCell<Flags>()},
      .seconds = raw.seconds,
      .paired = raw.paired};
  const Cells& cells = frame.cells;
  const Plane<float> tolerance = grid.PerCell();
  {
    const StepScope scope(backend, Step::kSky);
    frame.objects = scene.Draw(raw.across);
    const SkyData data{{raw.value, raw.variance, raw.shot, raw.along, raw.level},
                       frame.objects.light,
                       frame.objects.open,
                       raw.paired ? 1.f : 0.f};
    const SkyFit fit = cleaning.subtract_sky ? FitSky(grid, data, cleaning.rough) : NoSky(grid);
    backend.Run(SubtractSlitSky{grid.view(),
                                data,
                                {fit.spline},
                                fit.slopes,
                                raw.flags,
                                raw.paired && !scene.has_light() ? 1.f : 0.f,
                                cells.value,
                                cells.weight,
                                cells.shot,
                                tolerance,
                                cells.flags});
    frame.level = fit.level;
    if (!raw.paired) frame.leverage = fit.leverage;
  }
  if (cleaning.reject_cosmic_rays) {
    const StepScope scope(backend, Step::kCosmicRays);
    backend.Run(FindRays{grid.view(), cells.value, tolerance, raw.shot, raw.across, raw.along,
                         frame.objects.light, SharpestLight(grid, cleaning.seeing), cleaning.stack,
                         static_cast<float>(cleaning.stack_scale), static_cast<float>(cleaning.shift),
                         cells.weight, cells.flags});
  }
  return frame;
}

// Beyond the limit the detector's description is wrong, or the slit is full of light, and the check says so.
float ExcessVariance(const FrameReport& report, const Options& options) {
  constexpr double kMostChi = 1.3;
  const double chi = options.subtract_sky && report.sky_chi > 1 ? std::min(report.sky_chi, kMostChi) : 1;
  return static_cast<float>(chi * chi);
}

SkyCheck::SkyCheck(const SlitGrid& grid, const SkyFreeFrame& frame) : seconds_(frame.seconds) {
  Backend& backend = grid.backend();
  const auto verdicts = backend.New<SkyVerdict>({grid.view().bands().height * JudgeSky::kParts, 1});
  backend.Run(JudgeSky{grid.view(), frame.cells.view(), frame.objects.light, frame.objects.open,
                       frame.level.data(), verdicts.data()});
  verdicts_ = backend.Download(verdicts);
  level_ = backend.Download(frame.level);
}

void SkyCheck::Fill(FrameReport& report) {
  double squares = 0, count = 0, line_squares = 0, line_count = 0, rays = 0;
  for (const SkyVerdict& part : verdicts_.Get().pixels()) {
    squares += part.squares, count += part.count, rays += part.rays;
    line_squares += part.line_squares, line_count += part.line_count;
  }
  report.sky_chi = count > 100 ? std::sqrt(squares / count) : NAN;
  report.line_chi = line_count > 100 ? std::sqrt(line_squares / line_count) : NAN;
  report.cosmic_rays = static_cast<int>(rays);
  const std::span<const SkyLevel> levels = level().pixels();
  std::vector<double> some;
  for (std::size_t k = 0; k < levels.size(); k += levels.size() / 1000 + 1) some.push_back(levels[k].light);
  report.sky = Median(std::move(some)) / seconds_;
}

}  // namespace nightjar::extraction

#include "pipeline/photometry/star.h"

#include <algorithm>
#include <limits>

#include "pipeline/base/gaussian.h"
#include "pipeline/frame/flags.h"

namespace nightjar::photometry {
namespace {

using Samples = std::vector<RadialProfile::Sample>;

Background SkyAround(const Cutout& cutout, Point centre, double fwhm) {
  return RingBackground(cutout, centre, kSkyInnerRadius * fwhm, kSkyOuterRadius * fwhm);
}

// The means of square cells, of which (0, 0) is on `centre`.
Cutout CellsAround(const Cutout& cutout, Point centre, int side, int reach) {
  Cutout cells{{-reach, -reach, 2 * reach + 1, 2 * reach + 1}, Image<float>(2 * reach + 1, 2 * reach + 1)};
  const int left = static_cast<int>(std::lround(centre.x)) - side / 2 - reach * side,
            bottom = static_cast<int>(std::lround(centre.y)) - side / 2 - reach * side;
  for (int j = 0; j < cells.pixels.height; ++j) {
    for (int i = 0; i < cells.pixels.width; ++i) {
      double sum = 0;
      for (int k = 0; k < side * side; ++k)
        sum += cutout.Patched(left + i * side + k % side, bottom + j * side + k / side);
      cells.pixels(i, j) = static_cast<float>(sum / (side * side));
    }
  }
  return cells;
}

// Other stars raise the ring's median by a small part of one pixel's noise, but an aperture has hundreds of
// pixels. So this is the mean of the star-sized cells that neither stand out nor lie beside one that does.
double LevelOfEmptySky(const Cutout& cutout, Point centre, double fwhm) {
  constexpr double kStandsOut = 3;  // sigmas
  constexpr int kLeastCells = 8;
  const int side = std::max(2, static_cast<int>(std::lround(fwhm)));
  const double inner = kSkyInnerRadius * fwhm / side, outer = kSkyOuterRadius * fwhm / side;
  const int reach = static_cast<int>(outer);
  const Cutout cells = CellsAround(cutout, centre, side, reach + 1);
  const Background ring = RingBackground(cells, {}, inner, outer);
  const auto empty = [&](int i, int j) {
    for (int k = 0; k < 9; ++k) {
      if (std::abs(cells.At(i + k % 3 - 1, j + k / 3 - 1) - ring.level) > kStandsOut * ring.scatter)
        return false;
    }
    return std::isfinite(cells.At(i, j));
  };
  double sum = 0;
  int count = 0;
  for (int j = -reach; j <= reach; ++j) {
    for (int i = -reach; i <= reach; ++i) {
      const double radius = std::hypot(i, j);
      if (radius >= inner && radius <= outer && empty(i, j)) sum += cells.At(i, j), ++count;
    }
  }
  return count >= kLeastCells ? sum / count : SkyAround(cutout, centre, fwhm).level;
}

// Sets the model's peak by least squares, and gives the sum of squares that the model explains.
double FitPeak(const Samples& samples, Moffat& model) {
  model.peak = 1;
  double cross = 0, norm = 0;
  for (const auto& sample : samples) {
    const double shape = model(sample.radius);
    cross += shape * sample.value, norm += shape * shape;
  }
  model.peak = cross / norm;
  return cross > 0 ? cross * cross / norm : 0;
}

Moffat FitMoffat(const Samples& samples, double fwhm) {
  Moffat best;
  double most = 0;
  for (const double beta : {1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0, 50.0}) {
    // A ternary search in the logarithm of the width.
    double low = fwhm / 6, high = fwhm * 6;
    while (high > 1.002 * low) {
      const double step = std::cbrt(high / low);
      Moffat narrow{.fwhm = low * step, .beta = beta}, wide{.fwhm = high / step, .beta = beta};
      if (FitPeak(samples, narrow) < FitPeak(samples, wide)) {
        low = narrow.fwhm;
      } else {
        high = wide.fwhm;
      }
    }
    Moffat model{.fwhm = std::sqrt(low * high), .beta = beta};
    if (const double explained = FitPeak(samples, model); explained > most) most = explained, best = model;
  }
  return best;
}

Samples AverageInRuns(const Samples& samples, std::size_t most) {
  const std::size_t run = (samples.size() + most - 1) / most;
  Samples averages;
  for (std::size_t first = 0; first < samples.size(); first += run) {
    const std::size_t count = std::min(run, samples.size() - first);
    RadialProfile::Sample mean{0, 0};
    for (std::size_t i = first; i < first + count; ++i) {
      mean.radius += samples[i].radius / static_cast<double>(count);
      mean.value += samples[i].value / static_cast<double>(count);
    }
    averages.push_back(mean);
  }
  return averages;
}

// The brightest of the star-sized patches within `reach`, and with `only_summits`, of those that are no
// fainter than the patches beside them.
std::optional<Point> BrightestPatch(const Cutout& cutout, Point guess, double reach, double fwhm,
                                    bool only_summits) {
  const Point start{std::round(guess.x), std::round(guess.y)};
  const Aperture core(start, std::max(1.0, fwhm / 2));
  const auto is_summit = [&](int dx, int dy, double sum) {
    for (int k = 0; k < 9; ++k) {
      if (core.Sum(cutout, dx + k % 3 - 1, dy + k / 3 - 1) > sum) return false;
    }
    return true;
  };
  const int steps = static_cast<int>(reach);
  std::optional<Point> peak;
  double brightest = -std::numeric_limits<double>::infinity();
  for (int dy = -steps; dy <= steps; ++dy) {
    for (int dx = -steps; dx <= steps; ++dx) {
      if (dx * dx + dy * dy > reach * reach) continue;
      const double sum = core.Sum(cutout, dx, dy);
      if (sum > brightest && (!only_summits || is_summit(dx, dy, sum)))
        brightest = sum, peak = Point{start.x + dx, start.y + dy};
    }
  }
  return peak;
}

// Nullopt when there is no light, or when it leads more than a FWHM away.
std::optional<Point> CentreOfLight(const Cutout& cutout, Point guess, double fwhm) {
  constexpr int kMaxIterations = 30;
  constexpr double kSettled = 1e-3;  // pixels
  const double sky = SkyAround(cutout, guess, fwhm).level, sigma = fwhm / kFwhmPerSigma;
  Point centre = guess;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const Rect square = SquareAround(centre, 3 * sigma);
    Point moment;
    double total = 0;
    for (int y = square.y; y < square.top(); ++y) {
      for (int x = square.x; x < square.right(); ++x) {
        const double dx = x - centre.x, dy = y - centre.y;
        const double light =
            (cutout.Patched(x, y) - sky) * std::exp(-(dx * dx + dy * dy) / (2 * sigma * sigma));
        if (std::isfinite(light)) total += light, moment.x += light * dx, moment.y += light * dy;
      }
    }
    if (total <= 0) return std::nullopt;
    centre = {centre.x + moment.x / total, centre.y + moment.y / total};
    if (std::hypot(centre.x - guess.x, centre.y - guess.y) > fwhm) return std::nullopt;
    if (std::hypot(moment.x, moment.y) < kSettled * total) break;
  }
  return centre;
}

}  // namespace

Point FindPeak(const Cutout& cutout, Point guess, double reach, double fwhm) {
  return BrightestPatch(cutout, guess, reach, fwhm, false).value_or(guess);
}

Point Centroid(const Cutout& cutout, Point guess, double fwhm) {
  return CentreOfLight(cutout, guess, fwhm).value_or(guess);
}

std::optional<Point> FindSource(const Cutout& cutout, Point guess, double reach, double fwhm) {
  // The brightest patch of a star need not be the one at its centre.
  const std::optional<Point> peak =
      BrightestPatch(cutout, guess, std::max({reach, 1.5, fwhm / 2}), fwhm, true);
  return peak ? CentreOfLight(cutout, *peak, fwhm) : std::nullopt;
}

TotalFlux MeasureFlux(const Cutout& cutout, Point centre, double fwhm, double radius) {
  const Aperture aperture(centre, radius * fwhm);
  return {aperture.Sum(cutout) - LevelOfEmptySky(cutout, centre, fwhm) * aperture.area(),
          SkyAround(cutout, centre, fwhm).scatter * std::sqrt(aperture.area())};
}

bool Saturated(const Cutout& flags, Point centre, double fwhm) {
  const Rect square = SquareAround(centre, fwhm);
  for (int y = square.y; y < square.top(); ++y) {
    for (int x = square.x; x < square.right(); ++x) {
      const float bits = flags.At(x, y);
      if (bits > 0 && (static_cast<Flags>(bits) & flag::kSaturated) != 0) return true;
    }
  }
  return false;
}

double Moffat::Base(double radius) const {
  return 1 + (std::exp2(1 / beta) - 1) * 4 * radius * radius / (fwhm * fwhm);
}

double Moffat::operator()(double radius) const {
  return peak * std::pow(Base(radius), -beta);
}

double Moffat::Enclosed(double radius) const {
  return 1 - std::pow(Base(radius), 1 - beta);
}

RadialProfile MeasureProfile(const Cutout& cutout, Point centre, double fwhm) {
  constexpr std::size_t kMaxSamples = 400;
  const double sky = LevelOfEmptySky(cutout, centre, fwhm), reach = kFluxRadius * fwhm;
  Samples samples;
  const Rect square = SquareAround(centre, reach);
  for (int y = square.y; y < square.top(); ++y) {
    for (int x = square.x; x < square.right(); ++x) {
      const double radius = std::hypot(x - centre.x, y - centre.y), value = cutout.At(x, y) - sky;
      if (radius <= reach && std::isfinite(value)) samples.push_back({radius, value});
    }
  }
  std::sort(samples.begin(), samples.end(), [](const auto& a, const auto& b) { return a.radius < b.radius; });
  samples = AverageInRuns(samples, kMaxSamples);
  return {samples, FitMoffat(samples, fwhm)};
}

}  // namespace nightjar::photometry

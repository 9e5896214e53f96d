// Fitting the PSF to all sources together. In each round every source takes one step, by what all have left
// of the image, and the change is then drawn into that. So a crowd costs no more for each star than a pair.
#pragma once

#include "pipeline/kernels/source_light.h"

namespace nightjar {

struct SourceFit {
  PointLight light;
  float home_x, home_y;  // where it was found
  float leash;           // pixels that it may move from there; 0 holds it
  float noise;           // takes a relative variance to the true one
  float crowding;        // the sum of its overlaps with its neighbours, each from 0 to 1
  int reach;             // of the box that is fitted
  bool dropped;
  bool settled;
  LocalSky sky;
  float flux_variance, position_variance;  // as if it were alone; NaN without pixels
  float step_flux, step_x, step_y;         // the latest

  NIGHTJAR_HD bool crowded() const { return crowding > 0.05f; }
};

// One Gauss-Newton step for each source that has not settled, or whose neighbours may not have.
struct StepSources {
  SourcePixels pixels;
  RadialLight profile;
  const SourceFit* before;
  SourceFit* after;
  int sources;
  bool new_sky;  // is measured for those that take a step

  // Weighted products of the profile p, its slopes u and v by the source's x and y, and the residual r.
  struct Sums {
    float pp, pu, pv, uu, uv, vv, pr, ur, vr, p, ones, weight;
  };

  NIGHTJAR_HD int count() const { return sources; }
  template <class Team>
  NIGHTJAR_HD void operator()(int index, Team team) const {
    SourceFit fit = before[index];
    if (!fit.dropped && (!fit.settled || fit.crowded())) {
      if (new_sky) fit.sky = LocalSky::Around(pixels, fit.light.x, fit.light.y, fit.reach, team);
      Step(Gather(fit, team), fit);
    }
    if (team.rank() == 0) after[index] = fit;
  }

  template <class Team>
  NIGHTJAR_HD Sums Gather(const SourceFit& fit, Team team) const {
    const PointLight& own = fit.light;
    Sums s{};
    ForEachInBox(BoxAround(own.x, own.y, fit.reach), pixels.residual.size(), team, [&](int x, int y) {
      const float r = pixels.residual(x, y) - fit.sky.level;
      if (!IsDefined(r)) return;
      const float dx = static_cast<float>(x) - own.x, dy = static_cast<float>(y) - own.y;
      const float radius = own.RadiusAt(dx, dy);
      float slope;
      const float p = own.density * profile.At(radius, slope), pull = -own.density * slope / radius;
      const float u = pull * (own.xx * dx + own.xy * dy), v = pull * (own.xy * dx + own.yy * dy);
      const float w = 1 / pixels.Variance(x, y, fit.sky.level), wp = w * p, wu = w * u, wv = w * v;
      s.pp += wp * p, s.pu += wp * u, s.pv += wp * v, s.uu += wu * u, s.uv += wu * v, s.vv += wv * v;
      s.pr += wp * r, s.ur += wu * r, s.vr += wv * r, s.p += wp, s.ones += 1, s.weight += pixels.weight(x, y);
    });
    return {team.Sum(s.pp), team.Sum(s.pu), team.Sum(s.pv),   team.Sum(s.uu),
            team.Sum(s.uv), team.Sum(s.vv), team.Sum(s.pr),   team.Sum(s.ur),
            team.Sum(s.vr), team.Sum(s.p),  team.Sum(s.ones), team.Sum(s.weight)};
  }

  // Where its light falls below `faintest`.
  NIGHTJAR_HD int ReachOf(const SourceFit& fit, float faintest) const {
    int sigmas = 3;
    while (sigmas < RadialLight::kSigmas &&
           fit.light.flux * fit.light.density * profile.table[sigmas * RadialLight::kStepsInSigma] > faintest)
      ++sigmas;
    return Max(static_cast<int>(static_cast<float>(sigmas) * fit.light.sigma), fit.reach);
  }

  NIGHTJAR_HD void Step(const Sums& s, SourceFit& fit) const {
    PointLight& own = fit.light;
    fit.settled = true, fit.flux_variance = fit.position_variance = kNan;
    if (!(s.pp > 0)) return;
    // The flux is eliminated first, and all is over pp, which keeps the products within a float's range.
    const float pu = s.pu / s.pp, pv = s.pv / s.pp, pr = s.pr / s.pp, unit = fit.noise / s.pp;
    const float uu = s.uu / s.pp - pu * pu, uv = s.uv / s.pp - pu * pv, vv = s.vv / s.pp - pv * pv;
    const float ur = s.ur / s.pp - pu * pr, vr = s.vr / s.pp - pv * pr, determinant = uu * vv - uv * uv;
    const float flux = Max(own.flux + pr, 3 * sqrtf(unit));
    fit.flux_variance = unit + fit.noise * fit.sky.variance * Square(s.p / s.pp);
    float dx = 0, dy = 0;
    if (fit.leash > 0 && determinant * Square(Square(own.sigma)) > 1e-5f && uu > 0) {
      const float most = 0.7f * own.sigma;
      dx = Clamp((vv * ur - uv * vr) / determinant / flux, -most, most);
      dy = Clamp((uu * vr - uv * ur) / determinant / flux, -most, most);
      fit.flux_variance += unit * (pu * pu * vv - 2 * pu * pv * uv + pv * pv * uu) / determinant;
      fit.position_variance = 0.5f * (uu + vv) / determinant * (unit / flux / flux);
    }
    // Neighbours step at once and claim the same light, so each takes a part. Momentum makes up for that.
    const float part = 1 / (1 + 0.5f * fit.crowding), momentum = new_sky ? 0.f : Min(fit.crowding, 0.55f);
    const auto move = [&](float from, float home, float by, float last) {
      return Clamp(from + part * by + momentum * last, home - fit.leash, home + fit.leash) - from;
    };
    fit.step_x = move(own.x, fit.home_x, dx, fit.step_x),
    fit.step_y = move(own.y, fit.home_y, dy, fit.step_y);
    fit.step_flux = part * (pr - flux * (pu * dx + pv * dy)) + momentum * fit.step_flux;

    const float tolerance = Max((fit.crowded() ? 0.02f : 0.1f) * sqrtf(unit), 2e-4f * flux);
    const float moved = 0.7f * flux * Max(fabsf(fit.step_x), fabsf(fit.step_y)) / own.sigma;
    const int reach = ReachOf(fit, 0.05f * sqrtf(fit.noise * s.ones / s.weight));
    if (Max(fabsf(fit.step_flux), moved) < tolerance && reach <= own.reach) return;
    own.x += fit.step_x, own.y += fit.step_y, own.flux += fit.step_flux, own.reach = Max(reach, own.reach);
    fit.settled = false;
  }
};

// Takes the sources' changes out of the residual. Each pixel of a tile is one thread's, so the order is
// fixed.
struct RedrawSources {
  static constexpr int kTileWidth = 128, kTileHeight = 32;

  RadialLight profile;
  const SourceFit *before, *after;
  const int* starts;   // of each tile's part of `members`, and then their number
  const int* members;  // the sources that can reach the tile
  Out<float> residual;

  NIGHTJAR_HD int columns() const { return DivideUp(residual.width, kTileWidth); }
  NIGHTJAR_HD int count() const { return columns() * DivideUp(residual.height, kTileHeight); }
  template <class Team>
  NIGHTJAR_HD void operator()(int index, Team team) const {
    const Rect tile =
        BoxWithin({index % columns() * kTileWidth, index / columns() * kTileHeight, kTileWidth, kTileHeight},
                  {0, 0, residual.width, residual.height});
    for (int k = starts[index]; k < starts[index + 1]; ++k) {
      const PointLight old = before[members[k]].light, now = after[members[k]].light;
      if (old.flux == now.flux && old.x == now.x && old.y == now.y && old.reach == now.reach) continue;
      if (old.flux != 0) Add(old, old.flux, tile, team);
      if (now.flux != 0) Add(now, -now.flux, tile, team);
    }
  }

  template <class Team>
  NIGHTJAR_HD void Add(PointLight light, float flux, Rect tile, Team team) const {
    const Rect box = BoxWithin(light.box(), tile);
    constexpr int kAcross = Team::kSize < 32 ? Team::kSize : 32, kAlong = Team::kSize / kAcross;
    const int left = box.x + (team.rank() + kAcross - box.x % kAcross) % kAcross;
    const int bottom = box.y + (team.rank() / kAcross + kAlong - box.y % kAlong) % kAlong;
    if (left >= box.right()) return;
    for (int y = bottom; y < box.top(); y += kAlong) {
      for (int x = left; x < box.right(); x += kAcross) residual(x, y) += flux * light.Share(profile, x, y);
    }
  }
};

using SourceFitOperations = Operations<StepSources, RedrawSources>;

}  // namespace nightjar

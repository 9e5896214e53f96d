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
    PointLight own = fit.light;
    SourcePixels image = pixels;
    RadialLight table = profile;
    const float sky = fit.sky.level;
    float s[12];
    SumInBox(BoxAround(own.x, own.y, fit.reach), 1, image.residual.size(), team, s,
             [&](int x, int y, float(&parts)[12]) {
               const float left = image.residual(x, y) - sky, inverse = 1 / image.Variance(x, y, sky),
                           weight = image.weight(x, y);
               const float r = Or(left, 0.f), w = IsDefined(left) ? inverse : 0.f;
               const float dx = static_cast<float>(x) - own.x, dy = static_cast<float>(y) - own.y;
               const float radius = own.RadiusAt(dx, dy);
               float slope;
               const float p = own.density * table.At(radius, slope), pull = -own.density * slope / radius;
               const float u = pull * (own.xx * dx + own.xy * dy), v = pull * (own.xy * dx + own.yy * dy);
               const float wp = w * p, wu = w * u, wv = w * v;
               parts[0] = wp * p, parts[1] = wp * u, parts[2] = wp * v, parts[3] = wu * u, parts[4] = wu * v,
               parts[5] = wv * v;
               parts[6] = wp * r, parts[7] = wu * r, parts[8] = wv * r, parts[9] = wp;
               parts[10] = IsDefined(left) ? 1.f : 0.f, parts[11] = IsDefined(left) ? weight : 0.f;
             });
    return {s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9], s[10], s[11]};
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
      if (!fit.crowded() && by * last < 0) by /= 2;  // what is sharper than a star overshoots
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
    const Rect tile = Intersection(
        {index % columns() * kTileWidth, index / columns() * kTileHeight, kTileWidth, kTileHeight},
        {0, 0, residual.width, residual.height});
    for (int k = starts[index]; k < starts[index + 1]; ++k) {
      const PointLight old = before[members[k]].light, now = after[members[k]].light;
      if (old.flux == now.flux && old.x == now.x && old.y == now.y && old.reach == now.reach) continue;
      if (old.flux != 0) Add(old, old.flux, tile, team);
      if (now.flux != 0) Add(now, -now.flux, tile, team);
    }
  }

  // Pixels beside the box gain 0. Those of another tile are not touched.
  NIGHTJAR_HD void AddByLanes(PointLight light, float flux, Rect box, int tile_end) const {
    Out<float> image = residual;
    RadialLight table = profile;
    for (int y = box.y; y < box.top(); ++y) {
      for (int first = box.x; first < box.right(); first += kBoxLanes) {
        const int start = Min(first, tile_end - kBoxLanes), end = box.right();
        const auto add = [&](int x) {
          image(x, y) += (x >= first ? flux : 0.f) * (x < end ? 1.f : 0.f) * light.Share(table, x, y);
        };
        NIGHTJAR_LANES
        for (int lane = 0; lane < kBoxLanes; ++lane) add(start + lane);
      }
    }
  }

  template <class Team>
  NIGHTJAR_HD void Add(PointLight light, float flux, Rect tile, Team team) const {
    const Rect box = Intersection(light.box(), tile);
    if constexpr (Team::kSize == 1) {
      if (tile.width >= kBoxLanes) return AddByLanes(light, flux, box, tile.right());
    }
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

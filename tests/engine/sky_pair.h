// Tonight's image and a template of one sky, both drawn from formulas. Places are tonight's pixels.
#pragma once

#include <algorithm>
#include <numbers>
#include <vector>

#include "client/cli/simulator/random.h"
#include "pipeline/base/status.h"
#include "pipeline/difference/candidates.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/products/writer.h"

namespace nightjar::sky_pair {

struct Source {
  Point at;
  double flux;  // ADU/s
};

// A Moffat profile with beta = 3.
struct Seeing {
  double fwhm = 3.2;
  double elongation = 1;  // along x, and its inverse along y
  double slope = 0;       // the share by which the width grows over 1000 pixels of x

  double At(Point source, Point place) const {
    const double width = fwhm * (1 + slope * source.x / 1000), alpha2 = width * width / 1.0397;
    const double dx = (place.x - source.x) / elongation, dy = (place.y - source.y) * elongation;
    const double base = 1 + (dx * dx + dy * dy) / alpha2;
    return 2 / (std::numbers::pi * alpha2 * base * base * base);
  }
};

struct Epoch {
  std::vector<Source> sources;
  Seeing seeing;
  double noise = 0.3;  // ADU/s over one of tonight's pixels
  double gain = 300;   // e for 1 ADU/s
  double saturation = INFINITY;
};

struct SkyPair {
  Size size;
  Epoch tonight, before{.noise = 0.1, .gain = 2700};
  std::vector<Point> galaxies;
  Wcs wcs{{359.99, 71}, {-1.0 / 3600, 0, 0.05, 0, 1.0 / 3600, -0.05}};

  // The template's grid, and its units.
  double step = 0.9, turn = 0.5;  // tonight's pixels in one of its own; radians
  std::shared_ptr<const Distortion> distortion;
  Point wcs_error;
  double units = 70, level = 3;  // the level is in ADU/s
  bool states_gain = true;

  // Stars lie on a shaken grid of `spacing`, so that the middles of its squares are empty. Every seventh
  // source is a galaxy, as a clump of points that any seeing blurs exactly.
  SkyPair(Size image, double spacing, std::uint64_t seed = 1)
      : size(image), spacing_(spacing), random_(seed) {
    int count = 0;
    for (double y = 0; y < size.height + spacing; y += spacing) {
      for (double x = 0; x < size.width + spacing; x += spacing) {
        const Point at{x + random_.Uniform(-0.1, 0.1) * spacing, y + random_.Uniform(-0.1, 0.1) * spacing};
        if (++count % 7 != 0) {
          AddToBoth({at, std::pow(10, random_.Uniform(1.8, 3.8))});
          continue;
        }
        if (std::min({x, y, size.width - x, size.height - y}) > 24) galaxies.push_back(at);
        for (int k = 0; k < 12; ++k)
          AddToBoth({{random_.Normal(at.x, 0.3 * k), random_.Normal(at.y, 0.2 * k)}, 120});
      }
    }
  }

  void AddToBoth(Source source) { tonight.sources.push_back(source), before.sources.push_back(source); }
  // Near the middle of a square of the grid.
  Point Empty(int column, int row) {
    return {(column + 0.5) * spacing_ + random_.Uniform(-1, 1),
            (row + 0.5) * spacing_ + random_.Uniform(-1, 1)};
  }

  // Draws both images anew. They can then be spoiled.
  void Draw() {
    light = Expose(tonight, size.width, size.height, {}, nullptr, 1);
    variance = {size.width, size.height}, flags = {size.width, size.height};
    for (std::size_t k = 0; k < light.size(); ++k) {
      const float value = light.pixels()[k];
      variance.pixels()[k] =
          static_cast<float>(tonight.noise * tonight.noise + std::max(value, 0.f) / tonight.gain);
      flags.pixels()[k] = value >= tonight.saturation ? flag::kSaturated : 0;
    }
    const double reach = std::max(size.width, size.height) * (std::cos(turn) + std::sin(turn)) + 40;
    const int side = static_cast<int>(reach / step);
    const double cos = step * std::cos(turn), sin = step * std::sin(turn);
    to_tonight = Affine{-cos, sin, size.width / 2.0, sin, cos, size.height / 2.0}.After(
        Affine::Shift(-side / 2.0, -side / 2.0));
    pattern = Expose(before, side, side, to_tonight, distortion.get(), step);
  }

  difference::Science Science(Backend& backend) const {
    return {{backend.Table(light.pixels().data(), size), backend.Table(variance.pixels().data(), size),
             backend.Table(flags.pixels().data(), size)},
            {wcs, nullptr, size},
            1 / tonight.gain};
  }

  std::shared_ptr<RawFrame> Template() const {
    const Image<float> pixels(pattern.width, pattern.height);
    std::ranges::transform(pattern.pixels(), pixels.pixels().begin(),
                           [&](float value) { return static_cast<float>(units * (value + level)); });
    auto raw = std::make_shared<RawFrame>();
    raw->images = {AsRawImage(pixels)};
    raw->info.wcs = {wcs.tangent_point,
                     wcs.to_plane.After(Affine::Shift(wcs_error.x, wcs_error.y)).After(to_tonight)};
    raw->info.distortion = distortion;
    if (states_gain) raw->cards = {FormatKeyword({"GAIN", before.gain * step * step / units, ""})};
    return raw;
  }

  Image<float> light, variance;
  Image<Flags> flags;
  Image<float> pattern;  // the template's surface brightness, in ADU/s over one of tonight's pixels
  Affine to_tonight;     // from the template's distortion-free pixels

 private:
  Image<float> Expose(const Epoch& epoch, int width, int height, const Affine& map, const Distortion* bend,
                      double pixel) {
    Image<float> image(width, height), noise(width, height);
    const int reach = static_cast<int>(7 * epoch.seeing.fwhm / pixel);
    for (const Source& source : epoch.sources) {
      const Point near = map.Inverse()(source.at);
      const int column = static_cast<int>(near.x), row = static_cast<int>(near.y);
      for (int y = std::max(row - reach, 0); y < std::min(row + reach, height); ++y) {
        for (int x = std::max(column - reach, 0); x < std::min(column + reach, width); ++x) {
          const Point own{1.0 * x, 1.0 * y};
          image(x, y) +=
              static_cast<float>(source.flux * epoch.seeing.At(source.at, map(bend ? (*bend)(own) : own)));
        }
      }
    }
    random_.FillNormal(noise.pixels());
    const float* deviate = noise.pixels().data();
    for (float& value : image.pixels()) {
      const double sigma = std::sqrt(epoch.noise * epoch.noise + value / epoch.gain) / pixel;
      value = static_cast<float>(std::min(value + sigma * *deviate++, epoch.saturation));
    }
    return image;
  }

  double spacing_;
  simulator::Random random_;
};

struct Searched {
  difference::Subtraction subtraction;
  std::vector<difference::Candidate> believed, weeded;
};

inline absl::StatusOr<Searched> Search(Backend& backend, difference::Template& reference,
                                       const difference::Science& science) {
  const Recipe recipe;
  Searched found;
  NIGHTJAR_ASSIGN_OR_RETURN(const difference::AlignedTemplate aligned, reference.AlignWith(science));
  NIGHTJAR_ASSIGN_OR_RETURN(found.subtraction, Subtract(backend, recipe, science, aligned));
  for (difference::Candidate& one : FindCandidates(backend, recipe, found.subtraction).candidates)
    (one.weed == difference::Weed::kNone ? found.believed : found.weeded).push_back(std::move(one));
  return found;
}

// Null when there is none within `radius`.
inline const difference::Candidate* CandidateNear(const std::vector<difference::Candidate>& candidates,
                                                  Point place, double radius) {
  const auto found = std::ranges::find_if(
      candidates, [&](const difference::Candidate& one) { return Distance(one.position, place) < radius; });
  return found == candidates.end() ? nullptr : &*found;
}

}  // namespace nightjar::sky_pair

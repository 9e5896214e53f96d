// Rejection must take hits and trails, and nothing that the frames agree on.
#include <fmt/core.h>

#include <functional>
#include <numbers>
#include <numeric>

#include "client/cli/simulator/random.h"
#include "tests/engine/live_and_finished.h"

namespace nightjar {
namespace {

// ADU/s at a place in the scene, as one exposure sees it.
using Glow = std::function<double(Point, const simulator::Exposure&)>;

constexpr Flags kRejectedFlags = flag::kCosmicRay | flag::kOutlier;

// Waves of unit variance in all, from `shortest` to `longest` pixels, which seeing damps exactly.
Glow Waves(double shortest, double longest) {
  constexpr int kWaves = 16;
  std::vector<std::array<double, 3>> waves;
  simulator::Random random(3);
  for (int k = 0; k < kWaves; ++k) {
    const double number = 2 * std::numbers::pi / shortest * std::pow(shortest / longest, k / (kWaves - 1.0));
    const double angle = random.Uniform(0, 2 * std::numbers::pi);
    waves.push_back({number * std::cos(angle), number * std::sin(angle), random.Uniform(0, 7)});
  }
  return [waves](Point at, const simulator::Exposure& exposure) {
    double sum = 0;
    for (const auto [u, v, phase] : waves)
      sum += std::cos(u * at.x + v * at.y + phase) *
             std::exp(-0.09 * (u * u + v * v) * std::pow(exposure.fwhm, 2));
    return sum * std::sqrt(2.0 / kWaves);
  };
}

Glow Nebula(double brightness) {
  return [brightness, waves = Waves(70, 300)](Point at, const simulator::Exposure& exposure) {
    return brightness * std::exp(0.7 * waves(at, exposure));
  };
}

Glow Moon(double radius) {
  return [radius, waves = Waves(3, 60)](Point at, const simulator::Exposure& exposure) {
    const double inside =
        0.5 * std::erfc((std::hypot(at.x - 128, at.y - 128) - radius) / (0.6 * exposure.fwhm));
    return 2500 * inside * std::max(1 + 0.25 * waves(at, exposure), 0.0);
  };
}

// With its photon noise, at the plain night's gain of 2.
void AddGlow(const Glow& glow, const simulator::Exposure& exposure, simulator::Frame& frame) {
  simulator::Random random(17, exposure.number);
  for (int y = 0; y < frame.pixels.height; ++y) {
    for (int x = 0; x < frame.pixels.width; ++x) {
      const double adu =
          exposure.seconds * exposure.transparency * glow(frame.to_scene({1.0 * x, 1.0 * y}), exposure);
      frame.pixels(x, y) = static_cast<std::uint16_t>(
          std::clamp(std::round(frame.pixels(x, y) + random.Normal(adu, std::sqrt(adu / 2))), 0.0, 59000.0));
    }
  }
}

std::vector<simulator::Frame> TakeWith(const simulator::Night& night, const Glow& glow) {
  std::vector<simulator::Frame> frames = TakeAll(night);
  for (std::size_t k = 0; k < frames.size(); ++k) AddGlow(glow, night.science[k], frames[k]);
  return frames;
}

double FlaggedShare(const Product& frame) {
  const auto flagged =
      std::ranges::count_if(frame.flags.pixels(), [](Flags f) { return (f & kRejectedFlags) != 0; });
  return static_cast<double>(flagged) / static_cast<double>(frame.flags.size());
}

// Over the pixels that lie 25 or more within a stack.
double LeastWeightKept(const Product& stack, const Product& whole) {
  double least = 1;
  for (int y = 25; y < stack.weight.height - 25; ++y) {
    for (int x = 25; x < stack.weight.width - 25; ++x)
      least = std::min<double>(least, stack.weight(x, y) / whole.weight(x, y));
  }
  return least;
}

class RealStructure : public LiveAndFinished {
 protected:
  // Registered by true headers, so that only rejection is on trial.
  simulator::Night NightOf(int frames, double dither = 6) {
    simulator::Night night = PlainNight(frames, 256, dither);
    GiveWcs(night);
    recipe_.registration = RegistrationMethod::kHeader;
    recipe_.scale_transparency = false;
    recipe_.max_ellipticity = recipe_.min_transparency = 0;
    return night;
  }

  BothStacks WithoutRejection(const simulator::Night& night, const std::vector<simulator::Frame>& frames) {
    recipe_.reject_outliers = recipe_.cosmic_rays = false;
    BothStacks stacks = Observe(night, frames);
    recipe_.reject_outliers = recipe_.cosmic_rays = true;
    return stacks;
  }

  // The frames have no hit and no trail.
  void ExpectUntouched(const simulator::Night& night, const Glow& glow, double most_flagged) {
    const std::vector<simulator::Frame> frames = TakeWith(night, glow);
    const BothStacks whole = WithoutRejection(night, frames), stacks = Observe(night, frames);
    for (const Product& frame : stacks.reduced) EXPECT_LT(FlaggedShare(frame), most_flagged);
    for (const auto which : {&BothStacks::live, &BothStacks::finished}) {
      const JudgedStack &stack = stacks.*which, &all = whole.*which;
      SCOPED_TRACE(stack.name);
      ASSERT_EQ(stack.summary.frames, frames.size());
      EXPECT_GT(LeastWeightKept(stack.product, all.product), 0.2);
      double light = 0;
      for (int k = 0; k < 200 * 200; ++k)
        light += glow({28.0 + k % 200, 28 + std::floor(k / 200.0)}, night.science[0]);
      const Point centre = stack.InProduct({128, 128});
      EXPECT_NEAR(SumWithin(stack.product.science, centre, 105), SumWithin(all.product.science, centre, 105),
                  0.005 * light);
    }
  }
};
NIGHTJAR_ON_EACH_DEVICE(RealStructure);

TEST_P(RealStructure, ANebulaIsNoOutlierHoweverItsBackgroundIsFitted) {
  for (const auto& [frames, brightness, method] : {std::tuple(6, 60.0, SkyMethod::kBackground),
                                                   {2, 400, SkyMethod::kBackground},
                                                   {3, 400, SkyMethod::kBackground},
                                                   {5, 400, SkyMethod::kOff}}) {
    SCOPED_TRACE(fmt::format("{} frames of {}", frames, brightness));
    recipe_.sky_method = method;
    // The deep stack has steps where frames of different backgrounds end, and a few pixels there differ.
    ExpectUntouched(NightOf(frames, 10), Nebula(brightness), 0.002);
  }
}

TEST_P(RealStructure, TheMoonAndAPlanetSurviveChangingSeeingAndCloud) {
  for (const auto& [frames, radius, changing] :
       {std::tuple(6, 100.0, false), {6, 100, true}, {2, 100, true}, {3, 70, true}, {7, 20, true}}) {
    SCOPED_TRACE(fmt::format("{} frames of radius {}, changing: {}", frames, radius, changing));
    simulator::Night night = NightOf(frames);
    night.scene.stars.clear();
    for (int k = 0; k < frames; ++k) {
      night.science[k].fwhm = changing ? 2 + (k * 5 % 7) * 0.5 : 2;
      night.science[k].transparency = changing ? 1 - 0.15 * (k % 4) : 1;
    }
    // No frame is scaled for its cloud, so the dimmest does disagree with the others on a small disc.
    ExpectUntouched(night, Moon(radius), radius < 32 ? 0.01 : 0.005);
  }
}

TEST_P(RealStructure, TrailsAndHitsStillLeaveANebula) {
  simulator::Night night = NightOf(7, 10);
  night.scene.stars.clear();
  const BothStacks clean = WithoutRejection(night, TakeWith(night, Nebula(60)));
  night.science[4].trail = {{0, 60}, {255, 190}, 60};
  for (int k = 2; k < 7; ++k) night.science[k].cosmic_rays = 30;
  const BothStacks stacks = Observe(night, TakeWith(night, Nebula(60)));
  const Product &stack = stacks.finished.product, &truth = clean.finished.product;
  // Against the pixels nearby, since the backgrounds may differ.
  const auto added = [&](int x, int y) { return stack.science(x, y) - truth.science(x, y); };
  int spoiled = 0;
  for (int y = 35; y < 235; ++y) {
    for (int x = 35; x < 235; ++x) {
      const double excess = added(x, y) - 0.5 * (added(x, y - 8) + added(x, y + 8));
      spoiled += excess < 4 * std::sqrt(stack.variance(x, y)) ? 0 : 1;
    }
  }
  EXPECT_LE(spoiled, 2);
}

// Each frame has a trail through one point, so every frame would be rejected there.
TEST_P(RealStructure, RejectionNeverTakesMostOfTheFrames) {
  for (const double output_scale : {1.0, 0.5}) {
    simulator::Night night = NightOf(6, 0);
    night.scene.stars.clear();
    recipe_.output_scale = output_scale;
    for (int k = 0; k < 6; ++k) {
      const Point along{std::cos(k * 0.52), std::sin(k * 0.52)};
      night.science[k].trail = {{128, 128}, {128 + along.x, 128 + along.y}, 30 * std::pow(2.0, k)};
    }
    const std::vector<simulator::Frame> frames = TakeAll(night);
    const BothStacks whole = WithoutRejection(night, frames), stacks = Observe(night, frames);
    for (const auto which : {&BothStacks::live, &BothStacks::finished}) {
      const double kept = LeastWeightKept((stacks.*which).product, (whole.*which).product);
      EXPECT_GT(kept, 0.46) << (stacks.*which).name << " " << output_scale;
      EXPECT_LT(kept, 0.7) << (stacks.*which).name << " " << output_scale;
    }
  }
}

TEST_P(RealStructure, ABrightColumnGoesThoughTheDitherIsSmall) {
  simulator::Night night = NightOf(5);
  night.scene.stars.clear();
  for (int k = 0; k < 5; ++k) night.science[k].shift = {1.5 * k, 0};
  std::vector<simulator::Frame> frames = TakeAll(night);
  for (simulator::Frame& frame : frames) {
    for (int y = 0; y < 256; ++y) frame.pixels(100, y) += 1000;
  }
  recipe_.cosmic_rays = false;
  const Product stack = Observe(night, frames).finished.product;
  for (int x = 90; x < 120; ++x) {
    const std::vector<double> column = ValuesIn(stack.science, {x, 25, 1, 200});
    ASSERT_EQ(column.size(), 200) << x;
    EXPECT_NEAR(std::accumulate(column.begin(), column.end(), 0.0) / 200, 0, 0.5) << x;
  }
}

// Of the stars well inside the frames.
std::vector<Point> InnerStars(const simulator::Night& night) {
  std::vector<Point> places;
  for (const simulator::Star& star : night.scene.stars) {
    if (std::max(std::abs(star.position.x - 128), std::abs(star.position.y - 128)) < 105)
      places.push_back(star.position);
  }
  return places;
}

TEST_P(RealStructure, AFaintStarOfTheOtherFramesIsNoCosmicRay) {
  for (const double fwhm : {1.8, 2.1, 2.4}) {
    SCOPED_TRACE(fwhm);
    simulator::Night night = NightOf(12);
    // Peaks of about 4 to 15 sigma, and a few bright stars to measure.
    night.scene = simulator::RandomScene(256, 256, 2, {2500, 15 * fwhm * fwhm, 60 * fwhm * fwhm, 0, 0, 10});
    for (int k = 0; k < 12; ++k) night.scene.stars[k].flux = 3000;
    for (simulator::Exposure& exposure : night.science) exposure.fwhm = fwhm;
    const BothStacks stacks = Observe(night);
    int lost = 0;
    for (std::size_t k = 0; k < stacks.reduced.size(); ++k) {
      for (const Point star : InnerStars(night)) {
        const Point at = stacks.finished.to_scene[k].Inverse()(star);
        const Flags flags =
            stacks.reduced[k].flags(static_cast<int>(std::lround(at.x)), static_cast<int>(std::lround(at.y)));
        lost += (flags & kRejectedFlags) != 0 ? 1 : 0;
      }
    }
    EXPECT_GT(InnerStars(night).size(), 80);
    EXPECT_EQ(lost, 0);
  }
}

TEST_P(RealStructure, StarsOfOnePixelKeepTheirFlux) {
  for (const auto& [fwhm, count, dither] : {std::tuple(0.8, 6, 6.0),
                                            {1.0, 6, 6},
                                            {1.0, 1, 6},
                                            {1.0, 2, 6},
                                            {1.0, 4, 0},
                                            {1.2, 3, 6},
                                            {1.45, 6, 6}}) {
    SCOPED_TRACE(fmt::format("{} frames of {} px, dithered by {}", count, fwhm, dither));
    simulator::Night night = NightOf(count, dither);
    night.scene = simulator::RandomScene(256, 256, 3, {1200, 100, 5000, 0, 0, 14});
    for (simulator::Exposure& exposure : night.science) exposure.fwhm = fwhm;
    const std::vector<simulator::Frame> frames = TakeAll(night);
    const BothStacks whole = WithoutRejection(night, frames), stacks = Observe(night, frames);
    const auto worst = [&](const Product& with, const Product& without, const auto& place) {
      double loss = 0;
      for (const Point star : InnerStars(night)) {
        loss = std::max(loss, std::abs(1 - SumWithin(with.science, place(star), 3) /
                                               SumWithin(without.science, place(star), 3)));
      }
      return loss;
    };
    for (const auto which : {&BothStacks::live, &BothStacks::finished}) {
      const JudgedStack& stack = stacks.*which;
      EXPECT_LT(worst(stack.product, (whole.*which).product, [&](Point at) { return stack.InProduct(at); }),
                0.01)
          << stack.name;
    }
    for (int k = 0; k < count; ++k)
      EXPECT_LT(worst(stacks.reduced[k], whole.reduced[k], stacks.finished.to_scene[k].Inverse()), 0.01) << k;
  }
}

TEST_P(RealStructure, ALoneSharpStarIsKept) {
  simulator::Night night = NightOf(5);
  night.scene.stars = {{{128, 128}, 2000}};
  for (simulator::Exposure& exposure : night.science) exposure.fwhm = 0.9;
  for (const BothStacks stacks = Observe(night); const JudgedStack* stack : stacks.both())
    EXPECT_NEAR(SumWithin(stack->product.science, stack->InProduct({128, 128}), 5), 2000, 20) << stack->name;
}

TEST_P(RealStructure, HitsStillLeaveAFieldOfSharpStars) {
  simulator::Night night = NightOf(6);
  night.scene = simulator::RandomScene(256, 256, 3, {800, 300, 5000, 0, 0, 14});
  for (simulator::Exposure& exposure : night.science) exposure.fwhm = 1;
  const Product clean = WithoutRejection(night, TakeAll(night)).finished.product;
  for (simulator::Exposure& exposure : night.science) exposure.cosmic_rays = 40;
  const JudgedStack stack = Observe(night).finished;
  // A hit that touches a star may be within its tolerance.
  const auto on_star = [&](int x, int y) {
    return std::ranges::any_of(night.scene.stars, [&](const simulator::Star& star) {
      const Point at = stack.InProduct(star.position);
      return std::hypot(at.x - x, at.y - y) < 4;
    });
  };
  int spoiled = 0;
  for (int y = 25; y < 235; ++y) {
    for (int x = 25; x < 235; ++x) {
      const double added = stack.product.science(x, y) - clean.science(x, y);
      spoiled += added < 4 * std::sqrt(stack.product.variance(x, y)) || on_star(x, y) ? 0 : 1;
    }
  }
  EXPECT_EQ(spoiled, 0);
}

}  // namespace
}  // namespace nightjar

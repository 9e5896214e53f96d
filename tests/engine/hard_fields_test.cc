// Fields that are hard to register, and frames that must not be.
#include "client/cli/simulator/random.h"
#include "pipeline/registration/matching.h"
#include "tests/engine/live_and_finished.h"

namespace nightjar {
namespace {

class HardFields : public LiveAndFinished {};
NIGHTJAR_ON_EACH_DEVICE(HardFields);

// At random places, a margin of 20 pixels included, with fluxes spread evenly in the logarithm.
std::vector<simulator::Star> Scattered(int count, int side, double faintest, double brightest, int seed) {
  simulator::Random random(seed, 1);
  std::vector<simulator::Star> stars(count);
  for (simulator::Star& star : stars) {
    star.position = {random.Uniform(-20, side + 20), random.Uniform(-20, side + 20)};
    star.flux = faintest * std::pow(brightest / faintest, random.Uniform(0, 1));
  }
  return stars;
}

// With Gaussian stars, whose lack of wings makes them most like hits. Their FWHM is before the pixels sample
// it.
std::vector<simulator::Frame> WithGaussianStars(const simulator::Night& night,
                                                const std::vector<simulator::Star>& stars, double fwhm) {
  const auto share = [&](double offset) {
    const double width = std::numbers::sqrt2 * fwhm / 2.3548;
    return 0.5 * (std::erf((offset + 0.5) / width) - std::erf((offset - 0.5) / width));
  };
  std::vector<simulator::Frame> frames = TakeAll(night);
  for (simulator::Frame& frame : frames) {
    for (const simulator::Star& star : stars) {
      const Point at = frame.to_scene.Inverse()(star.position);
      for (int k = 0; k < 81; ++k) {
        const int x = static_cast<int>(at.x) + k % 9 - 4, y = static_cast<int>(at.y) + k / 9 - 4;
        if (x < 0 || y < 0 || x >= frame.pixels.width || y >= frame.pixels.height) continue;
        frame.pixels(x, y) += static_cast<std::uint16_t>(10 * star.flux * share(x - at.x) * share(y - at.y));
      }
    }
  }
  return frames;
}

TEST(Chance, UnrelatedListsDoNotMatchHoweverManyOrClusteredTheirStars) {
  simulator::Random random(3, 0);
  const auto list = [&](int count, double spread, double fwhm) {
    StarList stars{.count = count, .least_height = 1, .fwhm = fwhm};
    for (int k = 0; k < count; ++k) {
      const Point at{160 + random.Uniform(-spread, spread), 160 + random.Uniform(-spread, spread)};
      stars.stars.push_back({at, 0.05, 1000.0 / (k + 1), 1, 2, 100, true});
    }
    return stars;
  };
  for (const int count : {3, 4, 6, 10, 20, 60, 200}) {
    for (const double spread : {160, 50}) {
      for (int trial = 0; trial < 30; ++trial) {
        const double fwhm = trial % 3 == 0 ? 12 : 3;
        const StarReference reference(list(count, spread, fwhm), {320, 320});
        EXPECT_FALSE(MatchStars(reference, list(count, spread, fwhm), {})) << count << " within " << spread;
      }
    }
  }
}

TEST_P(HardFields, FewStarsOfAnotherFieldAreMatchedByNoMethod) {
  simulator::Night night = PlainNight(2, 128);
  const auto take = [&](int frame, std::vector<simulator::Star> stars) {
    night.scene.stars = std::move(stars);
    return night.Take(night.science[frame]);
  };
  using Stars = std::vector<simulator::Star>;
  for (const auto method : {RegistrationMethod::kAuto, RegistrationMethod::kCorrelation}) {
    recipe_.registration = method;
    for (const auto& [ours, theirs] : std::vector<std::pair<Stars, Stars>>{
             {{{{40, 50}, 4000}}, {{{80, 70}, 1000}}},
             {{{{40, 50}, 4000}, {{80, 50}, 2000}}, {{{50, 70}, 4000}, {{91.8, 70}, 2000}}},
             {{{{40, 50}, 4000}, {{80, 50}, 3000}}, {{{50, 70}, 4000}, {{50, 30}, 500}}},
             {{{{40, 50}, 9000}, {{90, 90}, 100}, {{30, 95}, 100}}, {{{60, 60}, 2500}, {{20, 30}, 100}}}}) {
      SCOPED_TRACE(theirs.back().position.x);
      Observe(night, {take(0, ours), take(1, theirs)}).ExpectPlaced(0.01, {1});
    }
  }
}

TEST_P(HardFields, SharpStarsAreRegisteredAmongHotPixelsAndCosmicRays) {
  for (const double fwhm : {0.8, 1.0, 1.2, 1.5}) {
    for (const bool faults : {false, true}) {
      SCOPED_TRACE(testing::Message() << fwhm << " px, faults " << faults);
      simulator::Night night = PlainNight(4, 256);
      night.scene.stars.clear();
      night.camera = simulator::Camera({.width = 256, .height = 256, .hot_pixels = faults ? 0.003 : 0});
      for (simulator::Exposure& exposure : night.science) exposure.cosmic_rays = faults ? 30 : 0;
      night.science[3].rotation = 180.3;
      const BothStacks gaussian =
          Observe(night, WithGaussianStars(night, Scattered(60, 256, 200, 3000, 4), fwhm));
      gaussian.ExpectPlaced(0.12);
      // A pixel adds the variance of 1/12 px^2.
      EXPECT_NEAR(gaussian.finished.summary.fwhm, std::hypot(fwhm, 0.68), 0.2);
      for (const FrameResult& frame : gaussian.finished.frames)
        EXPECT_NEAR(frame.quality.transparency, 1, 0.04);

      night.scene.stars = Scattered(60, 256, 200, 3000, 5);
      for (simulator::Exposure& exposure : night.science) exposure.fwhm = fwhm;
      Observe(night).ExpectPlaced(0.12);
    }
  }
}

TEST_P(HardFields, SharpStarsThatStayAreRegisteredAndThoseOfAnotherFieldAreNot) {
  simulator::Night night = PlainNight(4, 256);
  night.scene.stars.clear();
  for (simulator::Exposure& exposure : night.science) exposure.shift = {};
  night.science[1].shift = {0.3, -0.2};
  std::vector<simulator::Frame> frames = WithGaussianStars(night, Scattered(40, 256, 200, 3000, 4), 1);
  frames[2] = WithGaussianStars(night, Scattered(40, 256, 200, 3000, 9), 1)[2];
  Observe(night, frames).ExpectPlaced(0.1, {2});
}

TEST_P(HardFields, CosmicRaysAreNotTakenForTheStarsOfASparseField) {
  simulator::Night night = PlainNight(4, 256);
  night.scene.stars = {{{100.3, 120.6}, 4000}};
  for (simulator::Exposure& exposure : night.science) exposure.cosmic_rays = 100;
  const BothStacks stacks = Observe(night);
  stacks.ExpectPlaced(0.06);
  EXPECT_NEAR(stacks.finished.summary.fwhm, 3.1, 0.3);
}

TEST_P(HardFields, ACrowdOfEqualStarsIsRegisteredAtAnyRotation) {
  for (const auto& [count, side, fwhm] : {std::tuple(400, 512, 3.0), {3000, 768, 2.5}, {8000, 768, 2.5}}) {
    SCOPED_TRACE(count);
    simulator::Night night = PlainNight(4, side);
    night.scene.stars = Scattered(count, side, 800, 820, 6);
    for (simulator::Exposure& exposure : night.science) exposure.fwhm = fwhm;
    night.science[2].rotation = 180.5, night.science[3].rotation = 33;
    const BothStacks stacks = Observe(night);
    stacks.ExpectPlaced(0.15);
    // In the densest, every aperture holds several stars.
    for (const FrameResult& frame : stacks.finished.frames)
      EXPECT_NEAR(frame.quality.transparency, 1, count > 3000 ? 0.06 : 0.03);
  }
}

// Without blends, no star at all stands out.
TEST_P(HardFields, EqualStarsThatKeepApartAreRegisteredAndAnotherSuchFieldIsNot) {
  simulator::Night night = PlainNight(4, 768);
  night.science[2].rotation = -71;
  const auto draw = [&](int seed) {
    night.scene = simulator::RandomScene(768, 768, seed, {5000, 800, 801, 0, 20, 8});
  };
  draw(1);
  std::vector<simulator::Frame> frames = TakeAll(night);
  draw(2);
  frames[3] = night.Take(night.science[3]);
  Observe(night, frames).ExpectPlaced(0.1, {3});
  recipe_.registration = RegistrationMethod::kCorrelation;
  Observe(night, frames).ExpectPlaced(0.2, {2, 3});
}

TEST_P(HardFields, PoorSeeingIsRegisteredAndMeasured) {
  for (const auto& [count, fwhm] : {std::pair(8, 12.0), {30, 12.0}, {30, 8.0}, {150, 12.0}}) {
    SCOPED_TRACE(testing::Message() << count << " stars of " << fwhm);
    simulator::Night night = PlainNight(4, 384);
    night.scene.stars = Scattered(count, 384, 4000, 60000, 7);
    for (simulator::Exposure& exposure : night.science) exposure.fwhm = fwhm;
    night.science[3].rotation = 180;
    const BothStacks stacks = Observe(night);
    stacks.ExpectPlaced(0.5);
    EXPECT_NEAR(stacks.finished.summary.fwhm / fwhm, 1, 0.15);
  }
}

TEST_P(HardFields, TheFwhmIsThatOfThePointSourcesAmongGalaxies) {
  for (const auto& [stars, galaxies, flux] :
       {std::tuple(1, 4, 2000), {1, 14, 300}, {3, 22, 1000}, {2, 2, 500}}) {
    SCOPED_TRACE(testing::Message() << stars << " stars and " << galaxies << " galaxies");
    simulator::Night night = PlainNight(3, 384);
    simulator::Random random(8, galaxies);
    night.scene.stars.clear();
    for (int k = 0; k < stars + galaxies; ++k) {
      const int column = k % 5, row = k / 5;
      const Point at{50 + 70 * column + random.Uniform(-12, 12), 50 + 70 * row + random.Uniform(-12, 12)};
      if (k < stars) {
        night.scene.stars.push_back({at, 1.0 * flux});
      } else {
        night.scene.galaxies.push_back({at, random.Uniform(3000, 20000), random.Uniform(2, 4),
                                        random.Uniform(0.6, 1), random.Uniform(0, 180)});
      }
    }
    const BothStacks stacks = Observe(night);
    stacks.ExpectPlaced(0.3);
    for (const JudgedStack* stack : stacks.both())
      EXPECT_NEAR(stack->summary.fwhm, 3.1, flux < 500 ? 0.45 : 0.35) << stack->name;
  }
}

TEST_P(HardFields, AFrameThatMissesTheOnlyStarAddsNoGalaxyToTheStacksFwhm) {
  simulator::Night night = PlainNight(4, 256);
  night.scene.stars = {{{30, 130}, 2000}};
  night.scene.galaxies = {{{100, 60}, 9000, 3}, {{190, 90}, 12000, 4, 0.7}, {{150, 190}, 8000, 2.5, 0.8, 60}};
  night.science[2].shift = {40, 3};
  const JudgedStack stack = Observe(night).finished;
  stack.ExpectPlaced(0.3);
  EXPECT_TRUE(std::isnan(stack.frames[2].quality.fwhm));
  EXPECT_NEAR(stack.summary.fwhm, 3.1, 0.3);
}

}  // namespace
}  // namespace nightjar

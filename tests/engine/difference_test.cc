// Subtraction, the score and the candidates, on pairs of images whose truth is a formula.
#include <gmock/gmock.h>

#include "pipeline/difference/planes.h"
#include "pipeline/statistics/binning.h"
#include "pipeline/statistics/fitting.h"
#include "tests/engine/on_each_device.h"
#include "tests/engine/sky_pair.h"

namespace nightjar::sky_pair {
namespace {

using difference::Candidate;
using difference::Weed;

std::string ListOf(const std::vector<Candidate>& candidates) {
  std::string list;
  for (const Candidate& one : candidates)
    list += fmt::format("({:.1f}, {:.1f}) {:.1f} sigma {}\n", one.position.x, one.position.y, one.flux.snr(),
                        NameOf(one.weed));
  return list;
}

// Of a point's flux on empty sky, by the best filter there is (Zackay, Ofek and Gal-Yam 2016), for Gaussians
// that have the two profiles' noise areas.
double IdealError(const SkyPair& sky, Point at) {
  const auto sigma_of = [&](const Seeing& seeing) {
    return 0.56 * seeing.fwhm * (1 + seeing.slope * at.x / 1000);
  };
  const double ours = sigma_of(sky.tonight.seeing), theirs = sigma_of(sky.before.seeing);
  double information = 0;
  for (double k = 0.005; k < std::numbers::pi; k += 0.01) {
    information += 0.01 * k / (2 * std::numbers::pi) /
                   (std::pow(sky.tonight.noise, 2) * std::exp(k * k * ours * ours) +
                    std::pow(sky.before.noise, 2) * std::exp(k * k * theirs * theirs));
  }
  return 1 / std::sqrt(information);
}

class DifferenceTest : public OnEachDevice {
 protected:
  absl::StatusOr<Searched> SearchIn(const SkyPair& sky, std::shared_ptr<RawFrame> raw = nullptr) {
    difference::Template reference(backend(), raw ? std::move(raw) : sky.Template());
    return Search(backend(), reference, sky.Science(backend()));
  }

  // Adds changes of both signs, on empty sky and on galaxies, and expects those and nothing else.
  void ExpectOnlyTheChanges(SkyPair& sky, bool blurs_science,
                            const std::function<void(RawFrame&)>& alter = {}) {
    std::vector<Source> changes;
    for (int k = 0; k < 6; ++k) {
      const Point at = sky.Empty(1 + k, 1 + k * 2 % 5);
      changes.push_back({at, (k % 3 == 2 ? -1 : 1) * IdealError(sky, at) * (k < 3 ? 12 : 150)});
    }
    changes.push_back({sky.galaxies[1], 20 * IdealError(sky, sky.galaxies[1])});
    for (const Source& change : changes)
      (change.flux > 0 ? sky.tonight : sky.before).sources.push_back({change.at, std::abs(change.flux)});
    sky.Draw();
    const std::shared_ptr<RawFrame> raw = sky.Template();
    if (alter) alter(*raw);
    const absl::StatusOr<Searched> found = SearchIn(sky, raw);
    ASSERT_TRUE(found.ok()) << found.status();
    const difference::Match& match = found->subtraction.match;
    EXPECT_EQ(match.blurred_science, blurs_science);
    EXPECT_LT(std::hypot(match.flux_scatter, match.shape_scatter), 0.008)
        << match.flux_scatter << " " << match.position_scatter;
    EXPECT_EQ(found->believed.size(), changes.size()) << ListOf(found->believed) << ListOf(found->weeded);
    for (const Source& change : changes) {
      const Candidate* candidate = CandidateNear(found->believed, change.at, 0.5 * sky.tonight.seeing.fwhm);
      ASSERT_TRUE(candidate) << change.at.x << ", " << change.at.y << "\n" << ListOf(found->weeded);
      const double snr = std::abs(candidate->flux.snr());
      EXPECT_NEAR(candidate->flux.value, change.flux,
                  3.5 * candidate->flux.error + 0.025 * std::abs(change.flux));
      EXPECT_LT(Distance(candidate->position, change.at),
                found->subtraction.match.fwhm() * (0.01 + 2.5 / snr));
    }
    EXPECT_NEAR(found->subtraction.match.depth / 5 / IdealError(sky, {sky.size.width / 2.0, 0}), 1, 0.12);
    const Image<float> score = Fetch(backend(), found->subtraction.score);
    EXPECT_NEAR(RobustSigma({score.pixels().begin(), score.pixels().end()}, 0), 1, 0.06);
  }
};

TEST_P(DifferenceTest, CorrelationMatchesAPlainSum) {
  simulator::Random random(5);
  const Image<float> image(67, 41), kernel(7, 7);
  random.FillNormal(image.pixels()), random.FillNormal(kernel.pixels());
  image(30, 20) = NAN;
  const Image<float> found = Fetch(
      backend(), difference::Correlated(backend(), backend().Table(image.pixels().data(), {67, 41}), kernel));
  for (int pixel = 0; pixel < 67 * 41; ++pixel) {
    double sum = 0;
    for (int tap = 0; tap < 49; ++tap) {
      const int x = pixel % 67 + tap % 7 - 3, y = pixel / 67 + tap / 7 - 3;
      if (x >= 0 && y >= 0 && x < 67 && y < 41 && !std::isnan(image(x, y)))
        sum += kernel.pixels()[tap] * image(x, y);
    }
    ASSERT_NEAR(found.pixels()[pixel], sum, 1e-4) << pixel;
  }
}

TEST_P(DifferenceTest, ASharperTemplateIsMatchedAsTheSeeingChangesOverTheField) {
  SkyPair sky({331, 290}, 32);
  sky.before.seeing.fwhm = 2.6, sky.tonight.seeing.slope = 0.3;
  ExpectOnlyTheChanges(sky, false);
}

TEST_P(DifferenceTest, ABlunterTemplateOfLargePixelsLosesNoMoreDepthThanItMust) {
  SkyPair sky({331, 290}, 32, 2);
  sky.before.seeing.fwhm = 5, sky.step = 1.6, sky.tonight.seeing.slope = 0.3;
  ExpectOnlyTheChanges(sky, true);
}

TEST_P(DifferenceTest, ATemplateMayBeNoisierThanTonightAndHaveTheSameSeeing) {
  SkyPair sky({331, 290}, 34, 9);
  sky.before.noise = 0.45, sky.before.gain = 130;
  ExpectOnlyTheChanges(sky, true);
}

TEST_P(DifferenceTest, NeitherImageNeedBeSharperBothWays) {
  SkyPair sky({400, 350}, 50, 3);
  sky.tonight.seeing = {5.2, 1.12}, sky.before.seeing = {5, 0.9}, sky.step = 1.3;
  ExpectOnlyTheChanges(sky, false);
}

TEST_P(DifferenceTest, ATemplateMayHaveSmallPixelsTinyUnitsAndNoGain) {
  SkyPair sky({260, 230}, 32, 4);
  sky.before.seeing.fwhm = 1.8, sky.step = 0.28, sky.turn = 0, sky.units = 1e-24, sky.states_gain = false;
  ExpectOnlyTheChanges(sky, false);
}

TEST_P(DifferenceTest, TheStarsCorrectAWcsThatIsOffAndLacksItsDistortion) {
  for (const bool stated : {true, false}) {
    SkyPair sky({331, 290}, 32, 5);
    Distortion barrel{.order = 3, .origin = {270, 270}, .unit = 200};
    barrel.x[Distortion::Term(3, 0)] = barrel.x[Distortion::Term(1, 2)] = 1.2;
    barrel.y[Distortion::Term(0, 3)] = barrel.y[Distortion::Term(2, 1)] = 1.2;
    sky.before.seeing.fwhm = 2.6, sky.distortion = std::make_shared<Distortion>(barrel),
    sky.wcs_error = {11.3, -7.6};
    ExpectOnlyTheChanges(sky, false,
                         [&](RawFrame& raw) { raw.info.distortion = stated ? sky.distortion : nullptr; });
  }
}

// The figures are from astropy.
TEST(SkyGridTest, AnOldEquinoxIsBroughtToIcrs) {
  const difference::SkyGrid old{{{149.354197, 2.240303}, {}, "FK4", 1950}};
  const difference::SkyGrid now = old.InIcrs();
  EXPECT_LT(3600 * SeparationInDegrees(now.ToSky({}), {150, 2}), 0.5);
  EXPECT_LT(3600 * SeparationInDegrees(now.ToSky({0, 1}), {150.002458, 2.999897}), 0.5);
}

TEST_P(DifferenceTest, TheScoreIsInSigmasOnStarsAndOnEmptySky) {
  SkyPair sky({420, 420}, 26, 6);
  sky.before.seeing.fwhm = 2.6;
  // Stars move a little between the nights, as in real air.
  simulator::Random random(1);
  for (Source& star : sky.before.sources)
    star.at = {random.Normal(star.at.x, 0.04), random.Normal(star.at.y, 0.04)};
  sky.Draw();
  const absl::StatusOr<Searched> found = SearchIn(sky);
  ASSERT_TRUE(found.ok()) << found.status();
  EXPECT_EQ(found->believed.size(), 0) << ListOf(found->believed) << ListOf(found->weeded);
  EXPECT_THAT(found->weeded, testing::Each(testing::Field(&Candidate::weed, Weed::kEdge)));
  EXPECT_NEAR(found->subtraction.match.position_scatter, 0.04, 0.012);

  std::vector<Point> stars, flanks, empty;
  for (const Source& star : sky.tonight.sources) {
    if (std::min({star.at.x, star.at.y, 420 - star.at.x, 420 - star.at.y}) < 12) continue;
    if (star.flux > 400 && star.flux < 1500) stars.push_back(star.at);
    if (star.flux > 1500) flanks.push_back({star.at.x + 2, star.at.y});
  }
  for (int k = 0; k < 225; ++k) empty.push_back(sky.Empty(k % 15, k / 15));
  // The least scatter that is assumed of stars makes the score somewhat low at their centres.
  for (const auto& [places, slack] : {std::pair(stars, 0.15), {flanks, 0.0}, {empty, 0.0}}) {
    double squares = 0, count = 0;
    for (const Flux flux : MeasureAt(backend(), found->subtraction, places)) {
      if (!std::isnan(flux.value)) squares += flux.snr() * flux.snr(), ++count;
    }
    EXPECT_NEAR(std::sqrt(squares / count), 1 - slack, 3 / std::sqrt(2 * count));
  }
  EXPECT_TRUE(std::isnan(MeasureAt(backend(), found->subtraction, std::array{Point{NAN, 1e300}})[0].value));
}

TEST_P(DifferenceTest, ArtefactsAreWeededOutByTheirRules) {
  SkyPair sky({400, 350}, 40, 7);
  sky.before.seeing.fwhm = 2.6, sky.tonight.saturation = 700, sky.before.saturation = 900;
  const Point moved = sky.Empty(1, 1), hot = sky.Empty(3, 1), hit = sky.Empty(5, 1), bright = sky.Empty(7, 2),
              cloud = sky.Empty(1, 4), nova = sky.Empty(3, 6), come = sky.Empty(5, 4),
              gone{come.x + 14, come.y};
  sky.tonight.sources.insert(sky.tonight.sources.end(), {{moved, 900}, {nova, 16000}, {come, 200}});
  sky.before.sources.insert(sky.before.sources.end(), {{{moved.x + 1, moved.y}, 900}, {gone, 190}});
  sky.AddToBoth({bright, 150000});
  for (int k = -4; k <= 4; ++k) sky.tonight.sources.push_back({{cloud.x + 1.5 * k, cloud.y + k}, 40});
  sky.Draw();
  sky.light(static_cast<int>(hot.x), static_cast<int>(hot.y)) += 25;
  const Point in_template = sky.to_tonight.Inverse()(hit);
  for (int k = -1; k <= 2; ++k)
    sky.pattern(static_cast<int>(in_template.x) + k, static_cast<int>(in_template.y)) += 12;
  for (int y = 0; y < sky.size.height; ++y) sky.light(340, y) += 0.75f, sky.light(201, y) = NAN;
  const absl::StatusOr<Searched> found = SearchIn(sky);
  ASSERT_TRUE(found.ok()) << found.status();

  for (const auto& [place, weed] : {std::pair(moved, Weed::kDipole),
                                    {hot, Weed::kSharp},
                                    {hit, Weed::kSharp},
                                    {cloud, Weed::kExtended}}) {
    const Candidate* candidate = CandidateNear(found->weeded, place, 6);
    EXPECT_TRUE(candidate && candidate->weed == weed) << NameOf(weed) << "\n" << ListOf(found->weeded);
  }
  ASSERT_EQ(found->believed.size(), 3) << ListOf(found->believed) << ListOf(found->weeded);
  const auto near = [&](Point place) {
    const Candidate* candidate = CandidateNear(found->believed, place, 1);
    return candidate ? *candidate : Candidate();
  };
  EXPECT_TRUE(near(nova).saturated && !near(nova).moving);
  EXPECT_TRUE(near(come).moving && near(gone).moving);
  EXPECT_TRUE(std::isnan(Fetch(backend(), found->subtraction.difference)(static_cast<int>(bright.x),
                                                                         static_cast<int>(bright.y))));
}

TEST_P(DifferenceTest, ATemplateWithHolesServesWhereItHasData) {
  SkyPair sky({331, 290}, 32, 8);
  sky.before.seeing.fwhm = 2.6, sky.level = 0;
  const Point seen = sky.Empty(2, 3);
  sky.tonight.sources.push_back({seen, 60});
  sky.Draw();
  for (int k = 0; k < std::ssize(sky.pattern.pixels()); ++k) {
    const int x = k % sky.pattern.width, y = k / sky.pattern.width;
    const Point at = sky.to_tonight({1.0 * x, 1.0 * y});
    if (at.x > 190) sky.pattern(x, y) = at.y > 150 ? NAN : 0;
  }
  const absl::StatusOr<Searched> found = SearchIn(sky);
  ASSERT_TRUE(found.ok()) << found.status();
  EXPECT_EQ(found->believed.size(), 1) << ListOf(found->believed);
  EXPECT_TRUE(CandidateNear(found->believed, seen, 0.5));
  const Image<float> score = Fetch(backend(), found->subtraction.score);
  EXPECT_TRUE(std::isnan(score(250, 60)) && std::isnan(score(250, 220)));
}

TEST_P(DifferenceTest, ATemplateThatCannotServeSaysWhy) {
  SkyPair sky({200, 200}, 32), other({200, 200}, 45, 2);
  sky.Draw(), other.Draw();
  EXPECT_THAT(SearchIn(sky, other.Template()).status().message(), testing::HasSubstr("do not match"));
  for (const SkyPosition elsewhere : {SkyPosition{2, 71}, {180, -71}}) {
    const std::shared_ptr<RawFrame> raw = sky.Template();
    raw->info.wcs->tangent_point = elsewhere;
    EXPECT_THAT(SearchIn(sky, raw).status().message(), testing::HasSubstr("does not overlap"));
  }
  for (const float blank : {NAN, 1.f}) {
    std::ranges::fill(sky.pattern.pixels(), blank);
    EXPECT_THAT(SearchIn(sky).status().message(), testing::HasSubstr("the 0 stars"));
  }
}

TEST_P(DifferenceTest, ASubtractionRepeatsBitForBit) {
  SkyPair sky({200, 170}, 32);
  sky.Draw();
  const Image<float> first = Fetch(backend(), SearchIn(sky).value().subtraction.score),
                     second = Fetch(backend(), SearchIn(sky).value().subtraction.score);
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(first.pixels()), std::as_bytes(second.pixels())));
}

NIGHTJAR_ON_EACH_DEVICE(DifferenceTest);

}  // namespace
}  // namespace nightjar::sky_pair

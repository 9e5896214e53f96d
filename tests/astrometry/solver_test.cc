#include "pipeline/astrometry/solver.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "pipeline/astrometry/record.h"
#include "pipeline/base/status.h"
#include "pipeline/catalog/catalog.h"
#include "tests/astrometry/sky.h"

namespace nightjar::astrometry {
namespace {

constexpr SkyPosition kSomewhere = {123.4, -31.2};

// About 400 stars in a field of 1024 arcseconds, and 25 such fields.
std::vector<CatalogStar> UsualStars(SkyPosition centre = kSomewhere, unsigned seed = 1) {
  return RandomStars(centre, 0.8, 10'000, seed);
}

StarCatalog Listing(std::span<const CatalogStar> stars) {
  return {"stars.csv", {"G"}, stars};
}

TEST(Solver, FindsAnyRotationAndParityFromARoughHintOrNone) {
  for (const SkyPosition middle : {kSomewhere, {0.02, 12}, {200, 89.97}, {10, -90}}) {
    const std::vector<CatalogStar> stars = UsualStars(middle);
    const StarCatalog catalog = Listing(stars);
    const SkyPosition centre = Wcs{middle}.ToSky({-0.03, 0.02}), rough = Wcs{middle}.ToSky({0.09, 0.1});
    for (int k = 0; k < 6; ++k) {
      SCOPED_TRACE(fmt::format("Dec {}, trial {}", middle.dec, k));
      const TestCamera camera{.centre = centre, .angle = 5 + 67.0 * k, .mirrored = k % 2 == 1};
      const Hint hints[] = {{rough, 1.05}, {rough}, {}};
      const Field field = camera.Observe(stars, k);
      const auto solved = Solve(catalog, field, hints[k / 2]);
      ASSERT_TRUE(solved.ok()) << solved.status();
      EXPECT_LT(camera.WorstError(*solved), 0.02);
      EXPECT_EQ(solved->distortion, nullptr);
      EXPECT_GT(solved->log10_odds, 30);
      const SolvedField summary = Summarise(*solved, field.centre());
      EXPECT_NEAR(summary.angle, camera.angle, 0.01);
      EXPECT_NEAR(summary.scale, 1, 1e-4);
      EXPECT_EQ(summary.mirrored, camera.mirrored);
      EXPECT_GT(summary.stars, 300);
      EXPECT_NEAR(summary.residual, 0.065, 0.01);  // the RMS of the camera's errors, on both axes
    }
  }
}

TEST(Solver, IsNotMisledByAWrongHint) {
  const std::vector<CatalogStar> stars = UsualStars();
  const StarCatalog catalog = Listing(stars);
  const TestCamera camera{.centre = kSomewhere, .angle = 40};
  for (const Hint& hint : {Hint{{{300, 60}}, 1}, Hint{kSomewhere, 20}, Hint{kSomewhere, 0.05}}) {
    const auto solved = Solve(catalog, camera.Observe(stars), hint);
    ASSERT_TRUE(solved.ok()) << solved.status();
    EXPECT_LT(camera.WorstError(*solved), 0.02);
  }
}

TEST(Solver, FitsTheDistortionOfATelescopeOrALens) {
  for (const auto& [scale, barrel] : {std::pair(1.0, 0.005), {1.0, -0.02}, {30.0, 0.04}, {90.0, -0.03}}) {
    SCOPED_TRACE(fmt::format("{} arcsec, barrel {}", scale, barrel));
    const std::vector<CatalogStar> stars = RandomStars(kSomewhere, 0.5 * scale, 4000, 2);
    const TestCamera camera{
        .centre = kSomewhere, .scale = scale, .angle = 100, .barrel = barrel, .size = {1500, 1000}};
    const auto solved = Solve(Listing(stars), camera.Observe(stars), {});
    ASSERT_TRUE(solved.ok()) << solved.status();
    ASSERT_NE(solved->distortion, nullptr);
    EXPECT_LT(camera.WorstError(*solved), 0.06);
    EXPECT_LT(Distance(solved->ToPixel(solved->ToSky({3, 990})), {3, 990}), 1e-4);
    EXPECT_EQ(DoubtAbout(*solved), "");
  }
}

TEST(Solver, FitsNoMoreDistortionThanAskedForAndThenSaysSo) {
  const std::vector<CatalogStar> stars = UsualStars();
  const TestCamera camera{.centre = kSomewhere, .barrel = 0.03};
  const auto solved = Solve(Listing(stars), camera.Observe(stars), {}, {.max_order = 1});
  ASSERT_TRUE(solved.ok()) << solved.status();
  EXPECT_EQ(solved->distortion, nullptr);
  EXPECT_THAT(DoubtAbout(*solved), testing::HasSubstr("astrometry.max_order"));
}

TEST(Solver, NeedsOnlyADozenStarsOfAShallowCatalogueOrAShallowImage) {
  for (unsigned seed = 1; seed <= 10; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<CatalogStar> stars = UsualStars(kSomewhere, seed);
    const TestCamera camera{.centre = kSomewhere, .angle = 31.0 * seed, .missed = 0, .strangers = 20};
    std::vector<CatalogStar> bright = stars;
    std::ranges::sort(bright, {}, &CatalogStar::magnitude);
    const auto inside = [&](const CatalogStar& star) {
      const Point at = camera.Plain().ToPixel(star.position);
      return std::max(std::abs(at.x), std::abs(at.y)) < 510;
    };
    std::size_t count = 0;
    for (int seen = 0; seen < 12; ++count) seen += inside(bright[count]);
    bright.resize(count);
    TestCamera shallow = camera;
    shallow.strangers = 1;
    for (const auto& solved : {Solve(Listing(bright), camera.Observe(stars), {kSomewhere, 1}),
                               Solve(Listing(stars), shallow.Observe(bright), {kSomewhere, 1})}) {
      ASSERT_TRUE(solved.ok()) << solved.status();
      EXPECT_LT(camera.WorstError(*solved), 0.1);
    }
  }
}

TEST(Solver, MovesTheStarsToTheImagesDate) {
  std::vector<CatalogStar> listed = UsualStars(), tonight = listed;
  for (std::size_t k = 0; k < listed.size(); ++k) {
    CatalogStar& star = listed[k];
    star.epoch = 2016, star.motion_east = 40 + 30 * std::sin(k), star.motion_north = -25;
    tonight[k].position =
        Wcs{star.position}.ToSky({10 * star.motion_east / 3.6e6, 10 * star.motion_north / 3.6e6});
  }
  const TestCamera camera{.centre = kSomewhere};
  Field field = camera.Observe(tonight);
  EXPECT_NEAR(camera.WorstError(Solve(Listing(listed), field, {}).value()), std::hypot(0.4, 0.25), 0.08);
  field.year = 2026;
  EXPECT_LT(camera.WorstError(Solve(Listing(listed), field, {}).value()), 0.02);
}

TEST(Solver, RefusesNoiseAndAnotherPartOfTheSky) {
  const StarCatalog catalog = Listing(UsualStars());
  for (unsigned seed = 2; seed < 6; ++seed) {
    const TestCamera camera{.centre = kSomewhere, .mirrored = seed % 2 == 0};
    Field field = camera.Observe(UsualStars(kSomewhere, seed));
    field.stars.stars.resize(std::size_t{3} << (seed + 1));
    const auto solved = Solve(catalog, field, {kSomewhere, 1});
    EXPECT_TRUE(absl::IsNotFound(solved.status())) << seed;
    EXPECT_THAT(MessageOf(solved.status()), testing::HasSubstr("match nothing in stars.csv"));
  }
}

// Any two clusters line up far better than stars that are strewn evenly.
TEST(Solver, DoesNotTakeOneClusterForAnother) {
  const auto with_cluster = [](unsigned seed) {
    std::vector<CatalogStar> stars = RandomStars(kSomewhere, 0.3, 200, seed);
    for (const double radius : {0.004, 0.012})
      std::ranges::copy(RandomStars(kSomewhere, radius, 150, seed += 100), std::back_inserter(stars));
    return stars;
  };
  const StarCatalog catalog = Listing(with_cluster(1));
  const TestCamera camera{.centre = kSomewhere, .strangers = 0};
  EXPECT_FALSE(Solve(catalog, camera.Observe(with_cluster(2)), {kSomewhere, 1}).ok());
  EXPECT_LT(camera.WorstError(Solve(catalog, camera.Observe(with_cluster(1)), {kSomewhere, 1}).value()), 0.1);
}

TEST(Solver, RefusesTheExpectedPlaceOfAMirroredOrShiftedField) {
  const std::vector<CatalogStar> stars = UsualStars();
  const StarCatalog catalog = Listing(stars);
  TestCamera camera{.centre = kSomewhere};
  const Wcs plain = camera.Plain();
  const auto off_by = [&](double shift) {
    return [&plain, shift](Point at) { return plain.ToSky({at.x - 511.5 + shift, at.y - 511.5}); };
  };
  const Field field = camera.Observe(stars);
  EXPECT_LT(camera.WorstError(SolveAsExpected(catalog, field, off_by(2)).value()), 0.02);
  EXPECT_FALSE(SolveAsExpected(catalog, field, off_by(60)).ok());
  camera.mirrored = true;
  EXPECT_FALSE(SolveAsExpected(catalog, camera.Observe(stars), off_by(0)).ok());
}

TEST(Solver, SaysWhyItCannotSolve) {
  const std::vector<CatalogStar> stars = UsualStars();
  Field field = TestCamera{kSomewhere}.Observe(stars);
  const StarCatalog elsewhere = Listing(RandomStars({10, 10}, 1, 500, 1));
  EXPECT_THAT(MessageOf(Solve(elsewhere, field, {kSomewhere, 1}).status()),
              testing::HasSubstr("only 0 in a field of 17.1 arcminutes at RA 123.400, Dec -31.200"));
  field.stars.stars.resize(5);
  EXPECT_THAT(MessageOf(Solve(Listing(stars), field, {}).status()), testing::HasSubstr("6 stars or more"));
}

TEST(Pointing, OfAnotherEquinoxBecomesIcrs) {
  FrameInfo frame;
  // From astropy: 3C 273 in FK4 of 1950, and in FK5 of 2026.
  for (const auto& [equinox, stated] :
       {std::pair(1950, SkyPosition{186.638550, 2.328730}), {2026, {187.610399, 1.908867}}}) {
    frame.pointing = stated, frame.equinox = equinox;
    EXPECT_LT(3600 * SeparationInDegrees(*PointingOf(frame), {187.277915, 2.052388}), 0.1);
  }
}

}  // namespace
}  // namespace nightjar::astrometry

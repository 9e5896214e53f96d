#include "pipeline/catalog/catalog.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "pipeline/astrometry/solver.h"
#include "pipeline/catalog/builder.h"
#include "tests/astrometry/sky.h"

namespace nightjar::astrometry {
namespace {

std::vector<std::int64_t> IdsOf(std::span<const CatalogStar> stars) {
  std::vector<std::int64_t> ids;
  for (const CatalogStar& star : stars) ids.push_back(star.id);
  return ids;
}

TEST(Catalog, GivesTheBrightestOfAConeAnywhereOnTheSky) {
  for (const SkyPosition centre : {SkyPosition{77, 33}, {359.9, -5}, {0, 88.7}, {180, -90}}) {
    std::vector<CatalogStar> stars = RandomStars(centre, 5, 3000, 1);
    const StarCatalog catalog("", {}, stars);
    std::ranges::stable_sort(stars, {}, &CatalogStar::magnitude);
    for (const double radius : {200.0, 3.0, 1.2, 0.3}) {
      std::erase_if(stars, [&](const CatalogStar& star) {
        return SeparationInDegrees(star.position, centre) > radius;
      });
      const std::size_t count = std::min<std::size_t>(stars.size(), 300);
      ASSERT_GT(count, 3);
      EXPECT_EQ(IdsOf(catalog.Brightest(centre, radius, 300)), IdsOf(std::span(stars).first(count)));
    }
  }
}

TEST(Catalog, OfManyRunsHasEachStarOnceAndSolves) {
  const std::filesystem::path folder = testing::TempDir() + "catalog-" + std::to_string(getpid());
  const SkyPosition centre{0, 40};
  const std::vector<CatalogStar> stars = RandomStars(centre, 1, 5000, 3);
  {
    const auto builder = CatalogBuilder::Start(folder, 700).value();
    for (const std::size_t count : {5000, 1234}) {
      for (const CatalogStar& star : std::span(stars).first(count)) ASSERT_TRUE(builder->Add(star).ok());
    }
    EXPECT_EQ(builder->Finish({"J", "J-Ks"}).value().stars, 5000);
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 4);
  const auto catalog = StarCatalog::Open(folder).value();
  std::filesystem::remove_all(folder);
  EXPECT_EQ(catalog->bands().colour, "J-Ks");
  EXPECT_EQ(IdsOf(catalog->Brightest(centre, 2, 9999)),
            IdsOf(StarCatalog("", {}, stars).Brightest(centre, 2, 9999)));
  const TestCamera camera{.centre = {0.3, 40.2}, .angle = 77};
  EXPECT_LT(camera.WorstError(Solve(*catalog, camera.Observe(stars), {}).value()), 0.04);
}

TEST(Catalog, MovesBarnardsStar) {
  // Gaia DR3's place and motion, and SIMBAD's place for 2000. Its approach changes that by 0.2 arcseconds.
  const CatalogStar star{.position = {269.44850252544, 4.73942005111},
                         .motion_east = -801.551F,
                         .motion_north = 10362.394F,
                         .epoch = 2016};
  EXPECT_LT(3600 * SeparationInDegrees(PositionOf(DirectionAt(star, 2000)), {269.45207696, 4.69336497}), 0.3);
}

}  // namespace
}  // namespace nightjar::astrometry

// The census of images whose sources are known. The sky's noise is 1, and a star of FWHM 3 has 5.5 of it.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "pipeline/census/table.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/fitting.h"
#include "tests/engine/on_each_device.h"
#include "tests/engine/starry_image.h"

namespace nightjar::census {
namespace {

using starry::Sky;
using starry::Spot;

// Null without one within `reach`.
const Source* SourceNear(const Census& census, Point place, double reach = 1.5) {
  const Source* nearest = nullptr;
  for (const Source& source : census.sources) {
    if (std::abs(source.position.x - place.x) > reach) continue;
    if (const double distance = Distance(source.position, place); distance < reach)
      nearest = &source, reach = distance;
  }
  return nearest;
}

// The sources that are at none of the spots, for a message.
std::string StraysOf(const Census& census, const std::vector<Spot>& spots) {
  std::string text;
  for (const Source& source : census.sources) {
    if (std::ranges::none_of(
            spots, [&](const Spot& spot) { return Distance(spot.position, source.position) < 0.7; })) {
      text += fmt::format("({:.1f}, {:.1f}): flux {:.0f}, width {:.2f}, flags {}\n", source.position.x,
                          source.position.y, source.flux.value, source.width, source.flags);
    }
  }
  return text;
}

double RmsOfAll(const std::vector<double>& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares / static_cast<double>(values.size()));
}

struct Tally {
  int missed = 0, flagged = 0;
  std::vector<double> ratios, flux_pulls, place_pulls;
  std::vector<double> shares;  // the errors over the true fluxes

  Tally(const Census& census, const std::vector<Spot>& spots, double faintest, double brightest = INFINITY) {
    for (const Spot& spot : spots) {
      if (spot.flux < faintest || spot.flux > brightest) continue;
      const Source* source = SourceNear(census, spot.position, spot.fwhm / 2);
      missed += source ? 0 : 1;
      if (!source) continue;
      flagged += source->flags != 0 ? 1 : 0;
      ratios.push_back(source->flux.value / spot.flux);
      shares.push_back(source->flux.error / spot.flux);
      flux_pulls.push_back((source->flux.value - spot.flux) / source->flux.error);
      place_pulls.push_back((source->position.x - spot.position.x) / source->position_error);
      place_pulls.push_back((source->position.y - spot.position.y) / source->position_error);
    }
  }
};

template <class Cell>
const std::vector<Cell>& CellsOf(const TableExtension& table, std::string_view name) {
  const auto column = std::ranges::find(table.columns, name, &TableColumn::name);
  if (column == table.columns.end()) throw std::out_of_range(std::string(name));
  return std::get<std::vector<Cell>>(column->values);
}

class Sources : public OnEachDevice {
 protected:
  Census Take(const Product& image, const Options& options = {}) const {
    return TakeCensus(backend(), Upload(backend(), image), options);
  }
  Census Take(const Sky& sky) const { return Take(starry::Expose(sky)); }
};
NIGHTJAR_ON_EACH_DEVICE(Sources);

TEST_P(Sources, HaveTotalFluxesAndTrueErrorsWhetherOrNotTheNoiseIsCorrelated) {
  for (const bool resampled : {false, true}) {
    SCOPED_TRACE(resampled);
    Sky sky{.width = 700, .height = 600, .resampled = resampled};
    sky.level = [](int x, int y) { return 500 + 0.05 * x - 0.02 * y; };
    sky.depth = [](int x, int) { return x < 200 ? 1 : 4; };
    sky.spots = starry::Scatter(sky, 450, 55, 20000, 20);
    const Census census = Take(sky);
    EXPECT_NEAR(std::ssize(census.sources), 450, 1);
    const Tally all(census, sky.spots, 0), faint(census, sky.spots, 0, 1000), bright(census, sky.spots, 2000);
    EXPECT_EQ(all.missed, 0);
    EXPECT_LE(all.flagged, 4);
    EXPECT_NEAR(Median(bright.ratios), 1, 0.004);
    EXPECT_NEAR(Median(faint.ratios), 1, 0.01);
    EXPECT_NEAR(RmsOfAll(faint.flux_pulls), 1, 0.13);
    EXPECT_NEAR(RmsOfAll(faint.place_pulls), 1, 0.15);
    // What all fluxes share is the zero point's error.
    std::vector<double> pulls;
    for (std::size_t k = 0; k < bright.ratios.size(); ++k)
      pulls.push_back((bright.ratios[k] - Median(bright.ratios)) / bright.shares[k]);
    EXPECT_NEAR(RmsOfAll(pulls), 1, 0.25);
    EXPECT_NEAR(Median(bright.ratios), 1, 3 * census.psf.flux_error);
    EXPECT_TRUE(
        std::ranges::is_sorted(census.sources, std::greater(), [](const Source& s) { return s.flux.value; }));
  }
}

TEST_P(Sources, HaveApertureFluxesWithoutTheirNeighbours) {
  Sky sky{.resampled = true};
  sky.spots = starry::Scatter(sky, 300, 100, 3000, 9);
  const Census census = Take(starry::Expose(sky), {.apertures = {5, 10}});
  ASSERT_THAT(census.apertures, testing::ElementsAre(5, 10));
  // Of a Moffat profile, whose width the resampling raises by a variance of 1/4 on each axis.
  const double width2 = 9.0 / 4 / (std::exp2(1 / 3.5) - 1) + 0.75;
  for (std::size_t k = 0; k < 2; ++k) {
    const double enclosed = 1 - std::pow(1 + std::pow(census.apertures[k], 2) / width2, -2.5);
    std::vector<double> pulls;
    for (const Spot& spot : sky.spots) {
      const Source* source = SourceNear(census, spot.position);
      ASSERT_TRUE(source);
      EXPECT_TRUE(std::isnan(source->apertures[2].value));
      pulls.push_back((source->apertures[k].value - enclosed * spot.flux) / source->apertures[k].error);
    }
    EXPECT_NEAR(Median(pulls), 0, 0.3) << k;
    EXPECT_NEAR(RmsOfAll(pulls), 1, 0.15) << k;
  }
}

TEST_P(Sources, AreNotFoundInNoiseOrAtItsEdges) {
  Sky sky{.resampled = true};
  sky.depth = [](int x, int y) { return x + y < 150 || x % 97 == 50 ? 0 : 1 + 8 * (y > 300); };
  EXPECT_LE(Take(sky).sources.size(), 1);
  sky.level = [](int x, int y) {
    return (x > 400 ? 3 : 0) + (std::abs(y - 0.3 * x - 100) < 2 ? 4 : 0);
  };  // a step, a trail
  EXPECT_LE(Take(sky).sources.size(), 4) << StraysOf(Take(sky), {});
  sky.depth = [](int, int) { return 0; };
  EXPECT_TRUE(Take(sky).sources.empty());
  EXPECT_TRUE(Take(Sky{.width = 9, .height = 11}).sources.empty());
  EXPECT_TRUE(Take(Sky{.width = 3, .height = 200}).sources.empty());
  const Product flat{.science = {64, 64}};
  EXPECT_EQ(SourceTable(Take(flat), flat).columns.front().size(), 0);
}

TEST_P(Sources, AreFoundWithNoPlaneButTheImageAndNoStarToShowThePsf) {
  const Sky sky{.width = 101, .height = 77, .spots = {{{30.3, 40.6}, 90}}};
  const Census census = Take(Product{.science = starry::Expose(sky).science}, {.fwhm = 3});
  ASSERT_EQ(census.sources.size(), 1);
  EXPECT_EQ(census.psf.stars, 0);
  EXPECT_NEAR(census.sources[0].flux.value, 90, 18);
  EXPECT_NEAR(census.sources[0].flux.error, 6, 1);
}

TEST_P(Sources, ThatOverlapAreParted) {
  Sky sky;
  std::vector<Spot> pairs;
  simulator::Random random(3);
  for (const Spot& star : starry::Scatter(sky, 130, 1500, 4000, 30)) {
    sky.spots.push_back(star);
    if (pairs.size() == 80) continue;
    const double apart = random.Uniform(3.3, 6), angle = random.Uniform(0, 7);
    const Point place{star.position.x + apart * std::cos(angle), star.position.y + apart * std::sin(angle)};
    sky.spots.push_back({place, star.flux * random.Uniform(0.2, 1)});
    pairs.insert(pairs.end(), sky.spots.end() - 2, sky.spots.end());
  }
  const Census census = Take(sky);
  EXPECT_NEAR(std::ssize(census.sources), 170, 1) << StraysOf(census, sky.spots);
  const Tally tally(census, pairs, 0);
  EXPECT_EQ(tally.missed, 0);
  EXPECT_GT(tally.flagged, 25);
  EXPECT_NEAR(Median(tally.ratios), 1, 0.01);
  EXPECT_LT(RmsOfAll(tally.flux_pulls), 1.3);
}

// A star in every 40 pixels, which is one in every six of its own half-maximum discs.
TEST_P(Sources, OfACrowdKeepTheirFluxes) {
  Sky sky{.width = 400, .height = 400};
  sky.spots = starry::Scatter(sky, 3200, 10, 300, 0);
  const std::vector<Spot> brighter = starry::Scatter(sky, 3800, 300, 20000, 0);
  sky.spots.insert(sky.spots.end(), brighter.begin() + 3200, brighter.end());
  const Census census = Take(sky);
  const Tally bright(census, sky.spots, 1000), middling(census, sky.spots, 350, 1000);
  EXPECT_LT(bright.missed, 0.06 * std::ssize(bright.ratios));
  EXPECT_NEAR(Median(bright.ratios), 1, 0.025);
  EXPECT_LT(RobustSigma(bright.ratios, Median(bright.ratios)), 0.025);
  EXPECT_LT(middling.missed, 0.25 * std::ssize(middling.ratios));
  EXPECT_NEAR(census.psf.fwhm, 3, 0.1);
}

TEST_P(Sources, OfAnyWidthAreMeasured) {
  for (const double fwhm : {1.7, 5.0, 11.0}) {
    SCOPED_TRACE(fwhm);
    Sky sky;
    sky.spots = starry::Scatter(sky, fwhm > 10 ? 25 : 80, 40 * fwhm, 10000 * fwhm, 6 * fwhm);
    for (Spot& spot : sky.spots) spot.fwhm = fwhm;
    const Census census = Take(sky);
    EXPECT_EQ(census.sources.size(), sky.spots.size());
    EXPECT_NEAR(census.psf.fwhm / fwhm, 1, 0.04);
    const Tally tally(census, sky.spots, 0);
    EXPECT_EQ(tally.missed, 0);
    EXPECT_LE(tally.flagged, 2);
    EXPECT_NEAR(Median(tally.ratios), 1, 0.015);
  }
}

TEST_P(Sources, KeepTheirFluxesWhereThePsfChangesAcrossTheField) {
  Sky sky;
  sky.spots = starry::Scatter(sky, 250, 300, 30000, 12);
  for (Spot& spot : sky.spots) {
    spot.fwhm = 2.8 + 0.7 * spot.position.x / sky.width, spot.beta = 2.8;
    spot.elongation = 1 + 0.3 * spot.position.y / sky.height, spot.degrees = 30;
  }
  const Census census = Take(sky);
  EXPECT_EQ(census.sources.size(), 250) << StraysOf(census, sky.spots);
  const Tally tally(census, sky.spots, 0);
  EXPECT_LE(tally.flagged, 2);
  EXPECT_NEAR(Median(tally.ratios), 1, 0.008);
  EXPECT_LT(RobustSigma(tally.ratios, Median(tally.ratios)), 0.01);
}

TEST_P(Sources, ThatAreNotPlainStarsSaySo) {
  Sky sky{.saturation = 3000};
  sky.spots = starry::Scatter({.width = 512, .height = 200}, 60, 500, 20000, 20);
  const Spot galaxy{{130.3, 370.6}, 200000, 30, 2, 40}, on_galaxy{{150.2, 345.1}, 600},
      small{{300.5, 260}, 3000, 6}, saturated{{400.4, 420.2}, 2e6}, cut{{511.2, 300}, 3000};
  sky.spots.insert(sky.spots.end(), {galaxy, on_galaxy, small, saturated, cut});
  const Product image = starry::Expose(sky);
  image.science(300, 450) += 300;
  const Census census = Take(image);
  EXPECT_EQ(census.sources.size(), 66) << StraysOf(census, sky.spots);
  for (const auto& [place, flags] : {std::pair(galaxy.position, source_flag::kExtended),
                                     {on_galaxy.position, 0},
                                     {small.position, source_flag::kExtended},
                                     {saturated.position, source_flag::kSaturated},
                                     {cut.position, source_flag::kIncomplete},
                                     {{300, 450}, source_flag::kSharp}}) {
    const Source* source = SourceNear(census, place, place.x == galaxy.position.x ? 1.5 : 0.5);
    ASSERT_TRUE(source) << place.x << StraysOf(census, sky.spots);
    EXPECT_EQ(source->flags & ~source_flag::kUnsettled, flags) << place.x;
  }
  EXPECT_NEAR(SourceNear(census, on_galaxy.position)->flux.value, 600, 40);
  EXPECT_NEAR(SourceNear(census, saturated.position)->flux.value / saturated.flux, 1, 0.15);
  EXPECT_NEAR(SourceNear(census, small.position)->width, 2, 0.15);

  const TableExtension table = SourceTable(census, image);
  const std::size_t row = SourceNear(census, galaxy.position) - census.sources.data();
  EXPECT_NEAR(CellsOf<float>(table, "A")[row] / CellsOf<float>(table, "B")[row], 2, 0.1);
  EXPECT_NEAR(CellsOf<float>(table, "THETA")[row], 40, 2);
  EXPECT_TRUE(std::isnan(CellsOf<double>(table, "RA")[row]));
  EXPECT_TRUE(std::isnan(CellsOf<float>(table, "MAG")[row]));
}

TEST_P(Sources, AreTheSameByTilesAndRepeatExactly) {
  Sky sky{.width = 600, .height = 400};
  sky.spots = starry::Scatter({.width = 330, .height = 400}, 150, 100, 20000, 15);
  std::erase_if(sky.spots, [](const Spot& spot) { return std::abs(spot.position.y - 199.5) < 12; });
  for (int k = 0; k < 18; ++k)
    sky.spots.push_back({{19.5 + 30 * k, 199.5}, k < 11 ? 500.0 : 90.0});  // on the borders
  const Product image = starry::Expose(sky);
  const auto read = [&](Rect region) { return Upload(backend(), image, region); };
  const Census whole = Take(image), again = Take(image),
               tiled = TakeCensus(backend(), {600, 400}, read, {}, 200);
  ASSERT_EQ(whole.sources.size(), sky.spots.size());
  ASSERT_EQ(again.sources.size(), sky.spots.size());
  EXPECT_EQ(tiled.sources.size(), sky.spots.size());
  for (std::size_t k = 0; k < whole.sources.size(); ++k) {
    const Source& source = whole.sources[k];
    EXPECT_EQ(again.sources[k].flux.value, source.flux.value);
    EXPECT_EQ(again.sources[k].position.x, source.position.x);
    const Source* other = SourceNear(tiled, source.position, 0.1);
    ASSERT_TRUE(other);
    EXPECT_NEAR(other->flux.value, source.flux.value, 0.015 * source.flux.value + 0.3 * source.flux.error);
  }
}

// The first tile has too few stars for a PSF, and the others' stars are of very different brightness.
TEST_P(Sources, HaveOneScaleOfFluxInAllTiles) {
  Sky sky{.width = 900, .height = 300};
  const std::vector<Spot> middle = starry::Scatter({.width = 230, .height = 300}, 40, 400, 900, 20);
  std::vector<Spot> tiles[3] = {{{{100, 100}, 120}, {{150, 200}, 120}}, middle, middle};
  for (int tile = 0; tile < 3; ++tile) {
    for (Spot& spot : tiles[tile]) {
      spot.position.x += std::array{0, 300, 670}[tile], spot.flux *= tile == 2 ? 50 : 1, spot.fwhm = 2.5,
                                                                                         spot.beta = 2.2;
      sky.spots.push_back(spot);
    }
  }
  const Product image = starry::Expose(sky);
  const auto read = [&](Rect region) { return Upload(backend(), image, region); };
  const Census census = TakeCensus(backend(), {900, 300}, read, {.fwhm = 4}, 300);
  const double bright = Median(Tally(census, tiles[2], 0).ratios);
  EXPECT_NEAR(bright, 1, 0.02);
  EXPECT_NEAR(Median(Tally(census, tiles[1], 0).ratios), bright, 0.015);
  EXPECT_NEAR(Median(Tally(census, tiles[0], 0).ratios), bright, 0.1);
}

TEST_P(Sources, OfSeveralFiltersAreOneTable) {
  Sky blue{.width = 400, .height = 400}, red = blue;
  blue.spots = red.spots = starry::Scatter(blue, 100, 1000, 20000, 25);
  red.seed = 2, red.depth = [](int x, int) { return x < 360 ? 1 : 0; };
  for (std::size_t k = 0; k < red.spots.size(); ++k)
    red.spots[k].fwhm = 4, red.spots[k].flux *= 0.5 + 0.02 * k;
  std::ranges::find_if(blue.spots, [](const Spot& spot) { return spot.position.x < 300; })->flux = 0;
  Product b = starry::Expose(blue), r = starry::Expose(red);
  b.Set({"MAGZERO", 25.0, ""}), r.Set({"MAGZERO", 24.0, ""});
  b.wcs = Wcs{{10, 20}, {-1e-4, 0, 0, 0, 1e-4, 0}};
  const TableExtension table = FilterTable(backend(), std::vector<FilterImage>{{"sdss g'", &b}, {"R", &r}});

  const std::vector<double>&xs = CellsOf<double>(table, "X"), &ys = CellsOf<double>(table, "Y");
  ASSERT_EQ(xs.size(), 100);
  std::vector<double> misses;
  for (std::size_t row = 0; row < xs.size(); ++row) {
    const std::size_t k = std::ranges::min_element(blue.spots, {},
                                                   [&](const Spot& spot) {
                                                     return Distance(spot.position, {xs[row], ys[row]});
                                                   }) -
                          blue.spots.begin();
    EXPECT_NEAR(CellsOf<double>(table, "DEC")[row], 20 + 1e-4 * blue.spots[k].position.y, 2e-5);
    if (blue.spots[k].flux == 0) {
      EXPECT_NEAR(CellsOf<float>(table, "FLUX_SDSSG")[row], 0, 20);
      EXPECT_NEAR(CellsOf<float>(table, "FLUX_R")[row] / red.spots[k].flux, 1, 0.05);
    } else if (xs[row] > 370) {
      EXPECT_TRUE(std::isnan(CellsOf<float>(table, "MAG_R")[row]));
      EXPECT_NE(CellsOf<std::int32_t>(table, "FLAGS_R")[row], 0);
    } else if (xs[row] < 350) {
      misses.push_back(CellsOf<float>(table, "COLOUR_SDSSG_R")[row] - 1 - 2.5 * std::log10(0.5 + 0.02 * k));
    }
  }
  EXPECT_LT(RmsOfAll(misses), 0.012);
}

}  // namespace
}  // namespace nightjar::census

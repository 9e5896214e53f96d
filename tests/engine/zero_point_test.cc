// The zero point of made-up stars, whose catalogue has errors, variables and gaps.
#include "pipeline/census/zero_point.h"

#include <gtest/gtest.h>

#include "client/cli/simulator/random.h"
#include "pipeline/results/zero_point.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::census {
namespace {

// They scatter by 0.03 mag more than their errors say. The zero point is 23 at a colour of 1.
std::vector<Standard> StandardsOf(int count, std::uint64_t seed, double colour_term) {
  simulator::Random random(seed);
  std::vector<Standard> standards;
  for (int k = 0; k < count; ++k) {
    const double flux = std::pow(10, random.Uniform(2, 5)), error = std::sqrt(25 + flux);
    const double colour = 1 + random.Normal(0, 0.4), change = k % 12 == 5 ? random.Uniform(0.3, 2) : 0;
    const double magnitude = 23 - 2.5 * std::log10(flux) + colour_term * (colour - 1) + change;
    standards.push_back({{random.Normal(flux, error), error},
                         {.magnitude = static_cast<float>(random.Normal(magnitude, 0.03)),
                          .colour = k % 7 == 3 ? NAN : static_cast<float>(colour)}});
  }
  return standards;
}

TEST(ZeroPoints, AndColourTermsAreRightWithinTheirErrors) {
  for (const int count : {25, 300}) {
    std::vector<double> zero_points, terms;
    for (int seed = 0; seed < 150; ++seed) {
      const ZeroPoint fit = FitZeroPoint(StandardsOf(count, seed, -0.2));
      zero_points.push_back((fit.magnitude - (23 - 0.2 * (fit.colour - 1))) / fit.error);
      terms.push_back((fit.colour_term + 0.2) / fit.colour_term_error);
      ASSERT_LT(fit.error, 0.12 / std::sqrt(count));
    }
    for (const std::vector<double>& pulls : {zero_points, terms}) {
      EXPECT_NEAR(Median(pulls), 0, 0.3) << count;
      EXPECT_NEAR(RobustSigma(pulls, 0), 1, 0.25) << count;
    }
  }
}

TEST(ZeroPoints, NeedThreeStarsAndHaveNoColourTermWithoutColours) {
  std::vector<Standard> standards = StandardsOf(100, 1, 0);
  for (Standard& standard : standards) standard.listed.colour = NAN;
  const ZeroPoint fit = FitZeroPoint(standards);
  EXPECT_NEAR(fit.magnitude, 23, 0.012);
  EXPECT_TRUE(std::isnan(fit.colour_term) && std::isnan(fit.colour));

  const Standard exact{{1000, 1}, {.magnitude = 15.5}};
  EXPECT_NEAR(FitZeroPoint(std::vector(3, exact)).magnitude, 23, 1e-6);
  EXPECT_TRUE(std::isnan(FitZeroPoint(std::vector(2, exact)).magnitude));
  EXPECT_TRUE(std::isnan(FitZeroPoint(std::vector(9, Standard{{1000, 1}, {}})).magnitude));
}

TEST(ZeroPoints, OfFramesGiveThatOfTheirScaledStack) {
  MeanZeroPoint stack;
  EXPECT_TRUE(std::isnan(stack.Mean().magnitude));
  stack.Add({.magnitude = 23, .error = 0.01, .stars = 40}, 1, 4);
  stack.Add({.magnitude = 23 - 2.5 * std::log10(2), .error = 0.02, .stars = 30}, 2, 1);  // half the light
  stack.Add({}, 1, 4);
  EXPECT_NEAR(stack.Mean().magnitude, 23, 1e-9);
  EXPECT_NEAR(stack.Mean().error, 0.012, 1e-9);
  EXPECT_TRUE(std::isnan(stack.Mean().colour_term));
}

}  // namespace
}  // namespace nightjar::census

#include "server/scheduling/load_balancer.h"

#include <gtest/gtest.h>

namespace nightjar {
namespace {

constexpr double kHour = 3600, kPixels = 4e6;

// One frame every `period` seconds. Gives the detector's worker.
std::size_t Observe(LoadBalancer& balancer, const std::string& detector, double pixels, double from,
                    int frames = 1, double period = 10) {
  balancer.CountFrame(detector, pixels, from);
  const std::size_t worker = balancer.WorkerOf(detector, from);
  for (int n = 1; n < frames; ++n) balancer.CountFrame(detector, pixels, from + n * period);
  return worker;
}

TEST(LoadBalancer, AMosaicIsSpreadEvenlyEvenBesideACameraThatHasRunForAnHour) {
  LoadBalancer balancer(4);
  Observe(balancer, "old", kPixels, 0, 360);
  for (int chip = 0; chip < 23; ++chip) Observe(balancer, std::to_string(chip), kPixels, kHour + 0.01 * chip);
  for (std::size_t worker = 0; worker < 4; ++worker) EXPECT_EQ(balancer.DetectorsOf(worker).size(), 6);
}

TEST(LoadBalancer, ABusyDetectorOutweighsAnIdleOneOfItsSizeAndNoneMoves) {
  LoadBalancer balancer(2);
  EXPECT_EQ(Observe(balancer, "busy", kPixels, 0, 360), 0);
  EXPECT_EQ(Observe(balancer, "idle", kPixels, 1), 1);
  EXPECT_EQ(Observe(balancer, "new", kPixels, kHour, 3600, 1), 1);
  EXPECT_EQ(Observe(balancer, "newer", kPixels, 2 * kHour), 0);
  EXPECT_EQ(balancer.WorkerOf("idle", 2 * kHour), 1);
}

TEST(LoadBalancer, IdleDetectorsStillCountByTheirSize) {
  LoadBalancer balancer(2);
  Observe(balancer, "large", 3.5 * kPixels, 0);
  for (int day = 1; day <= 5; ++day) {
    EXPECT_EQ(Observe(balancer, std::to_string(day), kPixels, day * 24 * kHour), day <= 4 ? 1 : 0);
  }
}

TEST(LoadBalancer, AfterARestartThoseWithAHomeKeepItAndTheRestGoHeaviestFirst) {
  LoadBalancer balancer(2);
  for (const auto& [name, size] : std::map<std::string, double>{{"a", 1}, {"b", 2}, {"c", 4}, {"d", 1}}) {
    balancer.CountFrame(name, size * kPixels, 0);
  }
  balancer.PlaceAll({{"d", 0}, {"gone", 1}}, 0);
  EXPECT_EQ(balancer.DetectorsOf(0), (std::vector<std::string>{"a", "b", "d"}));
  EXPECT_EQ(balancer.DetectorsOf(1), std::vector<std::string>{"c"});
}

}  // namespace
}  // namespace nightjar

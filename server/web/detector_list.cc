#include "server/web/detector_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace nightjar::web {
namespace {

template <std::size_t kCount>
std::array<double, kCount> NumbersWithin(const nlohmann::json& list, double largest) {
  const auto numbers = list.get<std::array<double, kCount>>();
  if (!std::ranges::all_of(numbers, [&](double number) { return std::abs(number) <= largest; }))
    throw std::out_of_range("a number");
  return numbers;
}

// Throws for one that lacks anything.
Edition::Entry DecodeDetector(nlohmann::json& listed, const std::string& daemon, const std::string& suffix) {
  constexpr double kLargestSide = 1e6, kLatestSecond = 1e12;
  nlohmann::json& observation = listed.at("observation");
  Edition::Entry entry;
  entry.view.id = observation.at("id").get<std::string>() + suffix;
  entry.view.detector = observation.at("detector").get<std::string>();
  const auto [x, y, width, height] = NumbersWithin<4>(listed.at("bounds"), kLargestSide);
  entry.view.stack.bounds = {static_cast<int>(x), static_cast<int>(y), static_cast<int>(width),
                             static_cast<int>(height)};
  const auto [first, last] = NumbersWithin<2>(listed.at("times"), kLatestSecond);
  entry.first_frame = absl::UnixEpoch() + absl::Seconds(first);
  entry.last_frame = absl::UnixEpoch() + absl::Seconds(last);
  if (!listed.at("wcs").is_null()) {
    const auto [ra, dec, xx, xy, dx, yx, yy, dy] = NumbersWithin<8>(listed.at("wcs"), kLargestSide);
    entry.wcs = Wcs{{ra, dec}, {xx, xy, dx, yx, yy, dy}};
  }
  observation["id"] = entry.view.id, observation["daemon"] = daemon;
  entry.json = observation.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return entry;
}

}  // namespace

std::string EncodeDetectors(std::span<const Edition::Entry* const> entries) {
  const auto seconds = [](absl::Time time) { return absl::ToDoubleSeconds(time - absl::UnixEpoch()); };
  std::vector<std::string> listed;
  for (const Edition::Entry* entry : entries) {
    nlohmann::json wcs;
    if (entry->wcs) {
      const auto [ra, dec] = entry->wcs->tangent_point;
      const Affine& map = entry->wcs->to_plane;
      wcs = {ra, dec, map.xx, map.xy, map.dx, map.yx, map.yy, map.dy};
    }
    const Rect bounds = entry->view.stack.bounds;
    listed.push_back(fmt::format(R"({{"observation":{},"bounds":[{},{},{},{}],"times":[{},{}],"wcs":{}}})",
                                 entry->json, bounds.x, bounds.y, bounds.width, bounds.height,
                                 seconds(entry->first_frame), seconds(entry->last_frame), wcs.dump()));
  }
  return fmt::format("[{}]", fmt::join(listed, ","));
}

absl::StatusOr<std::vector<Edition::Entry>> DecodeDetectors(std::string_view text, const std::string& daemon,
                                                            const std::string& suffix) try {
  // Writing JSON again takes a call for each level.
  const auto shallow = [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    constexpr int kDeepest = 16;
    if (depth > kDeepest) throw std::out_of_range("the depth");
    return true;
  };
  nlohmann::json list = nlohmann::json::parse(text, shallow);
  constexpr std::size_t kMostDetectors = 1024;
  if (list.size() > kMostDetectors) throw std::out_of_range("the length");
  std::vector<Edition::Entry> entries;
  for (nlohmann::json& listed : list.get_ref<nlohmann::json::array_t&>())
    entries.push_back(DecodeDetector(listed, daemon, suffix));
  return entries;
} catch (const std::exception&) {
  return absl::UnavailableError(fmt::format("the daemon at {} gives no list of detectors", daemon));
}

}  // namespace nightjar::web

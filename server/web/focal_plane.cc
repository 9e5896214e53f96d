#include "server/web/focal_plane.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace nightjar::web {
namespace {

using PlaneEntries = std::vector<const Edition::Entry*>;

// Negative when there is a pause between the two.
absl::Duration SharedTime(const Edition::Entry& a, const Edition::Entry& b) {
  return std::min(a.last_frame, b.last_frame) - std::max(a.first_frame, b.first_frame);
}

// Of several with one detector's name, that which shares most time with `own`.
PlaneEntries OneForEachDetector(const PlaneEntries& candidates, const Edition::Entry& own) {
  // By the name's length first, so that CCD10 follows CCD9.
  std::map<std::pair<std::size_t, std::string_view>, const Edition::Entry*> by_name;
  for (const Edition::Entry* entry : candidates) {
    const Edition::Entry*& best = by_name[{entry->view.detector.size(), entry->view.detector}];
    if (!best || entry == &own || SharedTime(*entry, own) > SharedTime(*best, own)) best = entry;
  }
  PlaneEntries entries;
  for (const auto& [name, entry] : by_name) entries.push_back(entry);
  return entries;
}

Point MiddleOf(const Edition::Entry& entry) {
  const Rect bounds = entry.view.stack.bounds;
  return {bounds.x + bounds.width / 2.0, bounds.y + bounds.height / 2.0};
}

// True at the middle of `from`. A detector is too small for the sky's curvature to show on a screen.
Affine BetweenStacks(const Edition::Entry& from, const Edition::Entry& to) {
  const auto carried = [&](double x, double y) { return to.wcs->ToPixel(from.wcs->ToSky({x, y})); };
  const auto [x, y] = MiddleOf(from);
  const Point middle = carried(x, y), right = carried(x + 1, y), up = carried(x, y + 1);
  return Affine{right.x - middle.x, up.x - middle.x, middle.x, right.y - middle.y, up.y - middle.y, middle.y}
      .After(Affine::Shift(-x, -y));
}

// Those that have a WCS, and are near enough to `own` to be of its camera.
std::vector<FocalPlane::Part> OnTheSky(PlaneEntries entries, const Edition::Entry& own) {
  constexpr double kWidestCamera = 15;  // degrees
  if (!own.wcs) return {};
  const SkyPosition middle = own.wcs->ToSky(MiddleOf(own));
  std::erase_if(entries, [&](const Edition::Entry* entry) {
    return !entry->wcs || !(SeparationInDegrees(entry->wcs->ToSky(MiddleOf(*entry)), middle) < kWidestCamera);
  });
  std::vector<FocalPlane::Part> parts;
  for (const Edition::Entry* entry : entries)
    parts.push_back({entry, entry == entries.front() ? Affine{} : BetweenStacks(*entry, *entries.front())});
  return parts;
}

std::vector<FocalPlane::Part> SideBySide(const PlaneEntries& entries) {
  constexpr int kGap = 32;  // pixels
  const auto columns = static_cast<std::size_t>(std::ceil(std::sqrt(entries.size())));
  int width = 0, height = 0;
  for (const Edition::Entry* entry : entries) {
    width = std::max(width, entry->view.stack.bounds.width + kGap);
    height = std::max(height, entry->view.stack.bounds.height + kGap);
  }
  std::vector<FocalPlane::Part> parts;
  for (const Edition::Entry* entry : entries) {
    const auto column = static_cast<int>(parts.size() % columns),
               row = static_cast<int>(parts.size() / columns);
    const Rect own = entry->view.stack.bounds, first = entries.front()->view.stack.bounds;
    parts.push_back({entry, Affine::Shift(column * width + first.x - own.x, row * height + first.y - own.y)});
  }
  return parts;
}

}  // namespace

PlaneEntries DetectorsWith(const Edition& edition, const Edition::Entry& own) {
  const auto subject = [](const ObservationView& view) {
    return std::tie(view.workspace, view.target, view.filter, view.kind_name);
  };
  PlaneEntries candidates;
  for (const auto& [id, entry] : edition.observations) {
    const ObservationView& view = entry->view;
    if (view.frames > 0 && subject(view) == subject(own.view) && SharedTime(*entry, own) >= -kLongestLag)
      candidates.push_back(entry.get());
  }
  return OneForEachDetector(candidates, own);
}

FocalPlane FocalPlaneOf(const Edition& edition, const Edition::Entry& own,
                        std::span<const Edition::Entry> elsewhere) {
  if (!MayHaveFocalPlane(own)) return {};
  PlaneEntries entries = DetectorsWith(edition, own);
  for (const Edition::Entry& entry : elsewhere) entries.push_back(&entry);
  entries = OneForEachDetector(entries, own);
  if (entries.size() < 2) return {};
  std::vector<FocalPlane::Part> placed = OnTheSky(entries, own);
  if (placed.size() < 2) return {SideBySide(entries)};
  const auto unplaced = static_cast<int>(entries.size() - placed.size());
  return {std::move(placed), true, unplaced};
}

}  // namespace nightjar::web

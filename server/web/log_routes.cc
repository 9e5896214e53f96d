// Which files a night log has: those of one observation, of one night, or all.
#include <algorithm>
#include <set>

#include "pipeline/base/status.h"
#include "pipeline/frame/night.h"
#include "server/observations/nights.h"
#include "server/web/night_log.h"
#include "server/web/request.h"
#include "server/web/routes.h"

namespace nightjar::web {
namespace {

// A file outside any observation is logged without its header's site. The daemon's time zone serves if it
// gives the observations the nights that they have. Otherwise midnight is taken to lie halfway between the
// earliest and the latest hour at which any night had a frame.
std::optional<Site> SiteShownBy(const std::vector<ObservationOutline>& outlines) {
  constexpr absl::Duration kLongestNight = absl::Hours(16);
  constexpr double kDegreesInHour = 15, kFarthest = 179.9;
  bool zone_serves = true;
  absl::Duration dusk = absl::InfiniteDuration(), dawn = -dusk;  // after the midnight of Greenwich
  for (const ObservationOutline& outline : outlines) {
    const std::string& night = outline.record.night;
    absl::CivilDay evening;
    if (!absl::ParseCivilTime(night, &evening) || outline.last() - outline.first() > kLongestNight) continue;
    zone_serves &= NightOf(outline.first(), std::nullopt) == night;
    const absl::Time midnight = absl::FromCivil(evening + 1, absl::UTCTimeZone());
    dusk = std::min(dusk, outline.first() - midnight), dawn = std::max(dawn, outline.last() - midnight);
  }
  if (zone_serves) return std::nullopt;
  const double longitude = -kDegreesInHour * absl::ToDoubleHours(dusk + dawn) / 2;
  return Site{.longitude = std::clamp(longitude, -kFarthest, kFarthest)};
}

// Keeps the files that began in the night. Frames may be sent long after it, so a file without a time, or of
// a night without observations, also goes with the frames that arrived in the same night as it did.
void KeepFilesOf(const std::string& night, const std::vector<ObservationOutline>& outlines,
                 const std::vector<absl::Time>& arrivals, std::vector<FrameView>& files) {
  const std::optional<Site> site = SiteShownBy(outlines);
  std::set<std::string> observed, arrived;  // nights
  for (const ObservationOutline& outline : outlines) observed.insert(outline.record.night);
  for (const absl::Time arrival : arrivals) arrived.insert(NightOf(arrival, site));
  std::erase_if(files, [&](const FrameView& file) {
    const std::string own = NightOf(file.start.value_or(file.received), site);
    if (own == night) return false;
    return (file.start && observed.contains(own)) || !arrived.contains(NightOf(file.received, site));
  });
}

// Of all nights, if `night` is empty.
absl::Status AddNightTo(NightLog& log, const Observatory& observatory, const std::string& night) {
  const std::vector<ObservationOutline> outlines = observatory.Outlines();
  std::vector<absl::Time> arrivals;
  for (const ObservationOutline& outline : outlines) {
    if (!night.empty() && NightOf(outline.record) != night) continue;
    const auto host = observatory.Find(outline.record.id);
    if (absl::IsNotFound(host.status())) continue;  // it was removed just now
    NIGHTJAR_RETURN_IF_ERROR(host.status());
    const std::vector<FrameView> frames = (*host)->Frames();
    log.Add(frames, (*host)->View());
    for (const FrameView& frame : frames) arrivals.push_back(frame.received);
  }
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<FrameView> loose, observatory.loose().All());
  if (!night.empty()) KeepFilesOf(night, outlines, arrivals, loose);
  log.Add(loose, {});
  return absl::OkStatus();
}

absl::StatusOr<HttpResponse> DownloadLog(const Observatory& observatory, const HttpRequest& request) {
  const std::string night = TextOf(request, "night");
  if (request.query.contains("night")) NIGHTJAR_RETURN_IF_ERROR(CheckNight(night));
  NightLog log;
  if (request.query.contains("observation")) {
    if (!night.empty()) return BadInput("give an observation or a night, and not both");
    NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
    log.Add(host->Frames(), host->View());
  } else {
    NIGHTJAR_RETURN_IF_ERROR(AddNightTo(log, observatory, night));
  }
  return Attachment("text/csv; charset=utf-8", night.empty() ? "night.csv" : "night-" + night + ".csv",
                    SharedBytes::Own(log.Csv()));
}

}  // namespace

void AddLogRoute(Extensions& extensions) {
  extensions.routes.push_back(PageRoute("GET", "/download/log", Role::kWatch,
                                        std::bind_front(DownloadLog, std::cref(extensions.observatory))));
}

}  // namespace nightjar::web

#include "server/web/page.h"

#include "pipeline/base/status.h"
#include "server/insight/service.h"
#include "server/web/assets.h"
#include "server/web/bulletin.h"
#include "server/web/describe.h"
#include "server/web/request.h"
#include "server/web/routes.h"

namespace nightjar::web {
namespace {

// The edition after `seen`, with the frames that the page lacks of the observation that it shows. It has
// `frames` of them, as of `generation`. `plane` is 1 while it shows the whole focal plane. `listed` is as in
// Bulletin::Reader, and is `seen` unless it is given.
absl::StatusOr<HttpResponse> State(Observatory& observatory, Bulletin& bulletin, const HttpRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::uint64_t seen, NumberOf(request, "seen"));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::uint64_t listed, NumberOf(request, "listed"));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::uint64_t generation, NumberOf(request, "generation"));
  NIGHTJAR_ASSIGN_OR_RETURN(std::size_t first, NumberOf(request, "frames"));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto admission, observatory.AdmitWatcher());
  const std::string id = TextOf(request, "observation");
  observatory.NoteWatched(id);
  const Edition edition = bulletin.After({seen, listed == 0 ? seen : listed, id});
  std::vector<FrameView> frames;
  const Kind* kind = nullptr;
  FocalPlane plane;
  if (const auto shown = edition.observations.find(id); shown != edition.observations.end()) {
    const ObservationView& view = shown->second->view;
    kind = view.kind;
    if (view.generation != generation || first > view.frames) first = 0;
    if (const auto host = observatory.Find(id); host.ok())
      frames = (*host)->Frames(first, view.frames - first);
    plane = FocalPlaneOf(edition, *shown->second);
  }
  if (TextOf(request, "plane") == "1") {
    for (const FocalPlane::Part& part : plane.parts) observatory.NoteWatched(part.entry->view.id);
  }
  return JsonResponse(fmt::format(R"({{{},"kind":{},"focalPlane":{},"firstFrame":{},"frames":{}}})",
                                  edition.json, DescribeKind(kind), DescribeFocalPlane(plane), first,
                                  DescribeFrames(frames)));
}

absl::StatusOr<HttpResponse> Exclude(const Observatory& observatory, bool excluded,
                                     const HttpRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
  NIGHTJAR_RETURN_IF_ERROR(host->Exclude(TextOf(request, "frame"), excluded));
  return JsonResponse("{}");
}

absl::StatusOr<HttpResponse> Finish(const Observatory& observatory, const HttpRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
  NIGHTJAR_RETURN_IF_ERROR(host->Finish().status());
  return JsonResponse("{}");
}

}  // namespace

void AddPage(Extensions& extensions) {
  Observatory& observatory = extensions.observatory;
  std::vector<HttpRoute>& routes = extensions.routes;
  for (const Asset& asset : Assets()) {
    routes.push_back(PageRoute("GET", std::string(asset.path), Role::kWatch, [&asset](const HttpRequest&) {
      return HttpResponse{.content_type = std::string(asset.content_type),
                          .body = {.bytes = std::as_bytes(std::span(asset.bytes))}};
    }));
  }
  const auto bulletin = std::make_shared<Bulletin>(observatory);
  routes.push_back(PageRoute("GET", "/page/state", Role::kWatch, [&, bulletin](const HttpRequest& request) {
    return State(observatory, *bulletin, request);
  }));
  routes.push_back(PageRoute("POST", "/page/exclude", Role::kSubmit,
                             std::bind_front(Exclude, std::cref(observatory), true)));
  routes.push_back(PageRoute("POST", "/page/restore", Role::kSubmit,
                             std::bind_front(Exclude, std::cref(observatory), false)));
  routes.push_back(
      PageRoute("POST", "/page/finish", Role::kSubmit, std::bind_front(Finish, std::cref(observatory))));
  // The page asks this to learn whether its user may change anything.
  routes.push_back(
      PageRoute("GET", "/page/rights", Role::kSubmit, [](const HttpRequest&) { return JsonResponse("{}"); }));
  AddPlaneRoutes(extensions, bulletin);
  AddOverlayRoutes(extensions);
  AddImageRoutes(extensions);
  AddColourRoutes(extensions);
  AddArchiveRoutes(extensions, bulletin);
  AddDownloadRoutes(extensions);
  AddLogRoute(extensions);
  AddInsightRoutes(extensions, insight::AddInsight(extensions));
}

}  // namespace nightjar::web

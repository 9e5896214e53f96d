#include "pipeline/base/status.h"
#include "server/observations/product_choice.h"
#include "server/web/night_log.h"
#include "server/web/request.h"
#include "server/web/routes.h"

namespace nightjar::web {
namespace {

absl::StatusOr<HttpResponse> Log(const Observatory& observatory, const HttpRequest& request) {
  NightLog log;
  if (request.query.contains("observation")) {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
    log.Add(host->Frames(), host->View());
  } else {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<FrameView> loose, observatory.loose().All());
    log.Add(loose, {});
    for (const ObservationOutline& outline : observatory.Outlines()) {
      const auto host = observatory.Find(outline.record.id);
      if (absl::IsNotFound(host.status())) continue;  // it was removed just now
      NIGHTJAR_RETURN_IF_ERROR(host.status());
      log.Add((*host)->Frames(), (*host)->View());
    }
  }
  return Attachment("text/csv; charset=utf-8", "night.csv", SharedBytes::Own(log.Csv()));
}

}  // namespace

void AddDownloadRoutes(Extensions& extensions) {
  const Observatory& observatory = extensions.observatory;
  using Fetch = absl::StatusOr<ProductFile> (*)(ObservationHost & host, const HttpRequest& request);
  const auto add = [&](const char* path, Fetch fetch) {
    extensions.routes.push_back(PageRoute(
        "GET", path, Role::kWatch, [&, fetch](const HttpRequest& request) -> absl::StatusOr<HttpResponse> {
          NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
          NIGHTJAR_ASSIGN_OR_RETURN(ProductFile file, fetch(*host, request));
          if (TextOf(request, "format") == "fz") {
            NIGHTJAR_ASSIGN_OR_RETURN(file, Compressed(std::move(file)));
          }
          return Attachment("application/octet-stream", file.file_name, file.bytes);
        }));
  };
  add("/download/stack", [](ObservationHost& host, const HttpRequest& request) {
    const std::string name = TextOf(request, "product");
    absl::StatusOr<ProductFile> file =
        GivesFinished(host.View(), name) ? host.FinishedProduct(name) : host.LiveProduct(name);
    return file.ok() && TextOf(request, "format") == "csv" ? AsCsv(*std::move(file)) : file;
  });
  add("/download/reduced", [](ObservationHost& host, const HttpRequest& request) {
    return host.ReducedFrame(TextOf(request, "frame"));
  });
  add("/download/raw", [](ObservationHost& host, const HttpRequest& request) -> absl::StatusOr<ProductFile> {
    if (TextOf(request, "format") == "fz") return BadInput("a raw frame is given as it was submitted");
    return host.SubmittedFrame(TextOf(request, "frame"));
  });
  extensions.routes.push_back(
      PageRoute("GET", "/download/log", Role::kWatch, std::bind_front(Log, std::cref(observatory))));
}

}  // namespace nightjar::web

#include "pipeline/base/status.h"
#include "server/observations/product_choice.h"
#include "server/web/request.h"
#include "server/web/routes.h"

namespace nightjar::web {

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
}

}  // namespace nightjar::web

// Finding, downloading and deleting the observations of any night.
#include <deque>
#include <nlohmann/json.hpp>
#include <set>

#include "pipeline/base/status.h"
#include "server/core/night_products.h"
#include "server/observations/nights.h"
#include "server/web/bulletin.h"
#include "server/web/request.h"
#include "server/web/routes.h"
#include "server/web/tar.h"

namespace nightjar::web {
namespace {

absl::StatusOr<ObservationQuery> QueryIn(const HttpRequest& request) {
  ObservationQuery query{
      .night = TextOf(request, "night"), .target = TextOf(request, "target"), .part_of_target = true};
  if (request.query.contains("workspace")) query.workspace = TextOf(request, "workspace");
  const std::string named = TextOf(request, "state");
  for (const auto state :
       {ObservationState::kOpen, ObservationState::kFinishing, ObservationState::kFinished}) {
    if (NameOf(state) == named) query.state = state;
  }
  if (!named.empty() && !query.state) return BadInput("state must be open, finishing or finished");
  return query;
}

absl::StatusOr<HttpResponse> PageOfObservations(Bulletin& bulletin, const HttpRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(ObservationQuery query, QueryIn(request));
  query.newest_first = true, query.from = TextOf(request, "from"), query.most = kObservationsInPage;
  NIGHTJAR_ASSIGN_OR_RETURN(const Edition found, bulletin.Find(query));
  return JsonResponse("{" + found.json + "}");
}

absl::StatusOr<HttpResponse> Nights(const Observatory& observatory, const HttpRequest&) {
  std::set<std::string, std::greater<>> nights;
  for (const ObservationOutline& outline : observatory.Outlines()) nights.insert(NightOf(outline.record));
  return JsonResponse(nlohmann::json(nights).dump());
}

// A night's products in a folder that is named for it, with a list of any that are missing.
class NightArchive {
 public:
  NightArchive(const Observatory& observatory, std::string night, NightProducts products)
      : observatory_(observatory), night_(std::move(night)), products_(std::move(products)) {}

  absl::StatusOr<SharedBytes> NextPart() {
    while (parts_.empty() && !ended_) NIGHTJAR_RETURN_IF_ERROR(TakeProduct());
    if (parts_.empty()) return SharedBytes();
    SharedBytes part = std::move(parts_.front());
    parts_.pop_front();
    return part;
  }

 private:
  absl::Status TakeProduct() {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<NightProduct> product,
                              products_.Next([&] { return observatory_.stopping(); }));
    if (!product) {
      if (!missing_.empty()) AddFile("MISSING.txt", SharedBytes::Own(missing_));
      parts_.push_back(SharedBytes::Own(TarEnd()));
      ended_ = true;
    } else if (const auto& file = product->file; file.ok()) {
      AddFile(file->collection + "/" + file->file_name, file->bytes);
    } else {
      missing_ += MessageOf(file.status()) + "\n";
    }
    return absl::OkStatus();
  }

  void AddFile(const std::string& path, const SharedBytes& contents) {
    const std::size_t size = contents.bytes.size();
    for (const SharedBytes& part : {SharedBytes::Own(TarHeader(night_ + "/" + path, size, absl::Now())),
                                    contents, SharedBytes::Own(TarPadding(size))}) {
      if (!part.bytes.empty()) parts_.push_back(part);
    }
  }

  const Observatory& observatory_;
  const std::string night_;
  NightProducts products_;
  std::deque<SharedBytes> parts_;  // none is empty
  std::string missing_;
  bool ended_ = false;
};

absl::StatusOr<HttpResponse> DownloadNight(const Observatory& observatory, const HttpRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(const ObservationQuery query, QueryIn(request));
  NIGHTJAR_ASSIGN_OR_RETURN(NightProducts products,
                            NightProducts::Of(observatory, query, TextOf(request, "format") == "fz"));
  HttpResponse response = Attachment("application/x-tar", query.night + ".tar", {});
  response.next_part = std::bind_front(
      &NightArchive::NextPart, std::make_shared<NightArchive>(observatory, query.night, std::move(products)));
  return response;
}

absl::StatusOr<HttpResponse> Delete(Observatory& observatory, const HttpRequest& request) {
  if (request.query.contains("workspace") && request.query.contains("observation"))
    return BadInput("give an observation or a workspace, and not both");
  NIGHTJAR_RETURN_IF_ERROR(
      request.query.contains("workspace")
          ? observatory.DeleteWorkspace(TextOf(request, "workspace"))
          : observatory.DeleteObservation(TextOf(request, "observation"), TextOf(request, "open") == "1"));
  return JsonResponse("{}");
}

}  // namespace

void AddArchiveRoutes(Extensions& extensions, const std::shared_ptr<Bulletin>& bulletin) {
  const auto add = [&](const char* method, const char* path, Role role, PageHandler handler) {
    extensions.routes.push_back(PageRoute(method, path, role, std::move(handler)));
  };
  const auto observatory = std::ref(extensions.observatory);
  add("GET", "/page/observations", Role::kWatch,
      [bulletin](const HttpRequest& request) { return PageOfObservations(*bulletin, request); });
  add("GET", "/page/nights", Role::kWatch, std::bind_front(Nights, observatory));
  add("GET", "/download/night", Role::kWatch, std::bind_front(DownloadNight, observatory));
  add("POST", "/page/delete", Role::kSubmit, std::bind_front(Delete, observatory));
}

}  // namespace nightjar::web

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "pipeline/base/status.h"
#include "pipeline/engine/stack_sample.h"
#include "pipeline/imaging/filter_picture.h"
#include "pipeline/products/colour_preview.h"
#include "server/web/request.h"
#include "server/web/routes.h"

namespace nightjar::web {
namespace {

// Of the whole stack, so that the colours stay as they are whatever part of it the page shows.
absl::StatusOr<HttpResponse> Balance(const Observatory& observatory, const HttpRequest& request) {
  constexpr int kSide = 1024;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
  std::vector<Image<float>> planes;
  NIGHTJAR_RETURN_IF_ERROR(host->Run([&](Engine& engine) -> absl::Status {
    NIGHTJAR_ASSIGN_OR_RETURN(planes, SampleWholeStack(engine, kSide));
    return absl::OkStatus();
  }));
  if (planes.size() != kColours) return absl::FailedPreconditionError("the stack is not in colour");
  const ColourBalance balance = BalanceOf(planes);
  return JsonResponse(nlohmann::json{{"sky", balance.sky}, {"gain", balance.gain}}.dump());
}

// The stacks of the observation's target on its detector, the latest first.
std::vector<std::shared_ptr<ObservationHost>> OfSameField(const Observatory& observatory,
                                                          const ObservationView& own) {
  std::vector<std::shared_ptr<ObservationHost>> hosts;
  for (const ObservationOutline& outline : observatory.Outlines()) {
    const ObservationRecord& other = outline.record;
    if (std::tie(other.workspace, other.detector, other.target, other.kind) !=
        std::tie(own.workspace, own.detector, own.target, own.kind_name))
      continue;
    if (const auto host = observatory.Find(other.id); host.ok() && (*host)->View().stack.frames > 0)
      hosts.push_back(*host);
  }
  std::ranges::reverse(hosts);
  return hosts;
}

absl::StatusOr<HttpResponse> PictureOfFilters(const Observatory& observatory, const HttpRequest& request) {
  constexpr int kSide = 2048;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto shown, HostOf(observatory, request));
  const auto hosts = OfSameField(observatory, shown->View());
  std::vector<std::string> filters;
  for (const auto& host : hosts) filters.push_back(host->View().filter);
  std::vector<FilterStack> stacks;
  for (const std::size_t k : ChooseFilters(filters)) {
    const ObservationView view = hosts[k]->View();
    NIGHTJAR_ASSIGN_OR_RETURN(const ProductFile stack, view.state == ObservationState::kFinished
                                                           ? hosts[k]->FinishedProduct("")
                                                           : hosts[k]->LiveProduct(""));
    stacks.push_back({view.name, view.filter, stack.bytes});
  }
  if (stacks.empty()) {
    return absl::FailedPreconditionError(
        "this field has no stacks in two filters whose colours are known: download them, and use "
        "'nightjar picture --in-order'");
  }
  NIGHTJAR_ASSIGN_OR_RETURN(FilterPicture picture, ComposeFilters(stacks, kSide));
  return HttpResponse{.content_type = "image/png", .body = SharedBytes::Own(std::move(picture.png))};
}

}  // namespace

void AddColourRoutes(Extensions& extensions) {
  const Observatory& observatory = extensions.observatory;
  extensions.routes.push_back(
      PageRoute("GET", "/page/balance", Role::kWatch, std::bind_front(Balance, std::cref(observatory))));
  // It takes every core and several stacks' memory, so pages take turns.
  const auto one_at_a_time = [&, turn = std::make_shared<std::mutex>()](const HttpRequest& request) {
    const std::lock_guard lock(*turn);
    return PictureOfFilters(observatory, request);
  };
  extensions.routes.push_back(PageRoute("GET", "/page/filters", Role::kWatch, one_at_a_time));
}

}  // namespace nightjar::web

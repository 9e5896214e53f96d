#include "server/web/relay.h"

#include "pipeline/base/status.h"

namespace nightjar::web {

std::string SuffixOfSibling(std::size_t sibling) {
  return fmt::format("@{}", sibling);
}

PageHandler Relayed(const Siblings& siblings, PageHandler own) {
  return [&siblings, own = std::move(own)](const HttpRequest& request) -> absl::StatusOr<HttpResponse> {
    const std::string id = TextOf(request, "observation");
    // The first, so that no sibling passes the request further.
    const std::size_t at = std::min(id.find('@'), id.size());
    for (std::size_t sibling = 0; sibling < siblings.size(); ++sibling) {
      if (id.substr(at) != SuffixOfSibling(sibling)) continue;
      HttpRequest passed = request;
      passed.query["observation"] = id.substr(0, at);
      NIGHTJAR_ASSIGN_OR_RETURN(std::string body, siblings.Get(sibling, passed));
      // Whatever it is, a browser must not show it as a page of ours.
      return HttpResponse{.content_type = "application/octet-stream",
                          .body = SharedBytes::Own(std::move(body))};
    }
    return own(request);
  };
}

}  // namespace nightjar::web

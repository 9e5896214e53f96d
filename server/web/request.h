// What the page's handlers share: reading a query, and making a response.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/http/http.h"
#include "server/observations/observatory.h"

namespace nightjar::web {

using PageHandler = std::function<absl::StatusOr<HttpResponse>(const HttpRequest&)>;

// Turns errors into responses, and adds the headers that keep other sites' pages out.
HttpRoute PageRoute(std::string method, std::string path, Role role, PageHandler handler);

// Empty when absent.
std::string TextOf(const HttpRequest& request, const std::string& key);
// 0 when absent; InvalidArgument for anything but a whole number from `lowest` to `highest`.
absl::StatusOr<std::int64_t> NumberOf(const HttpRequest& request, const std::string& key,
                                      std::int64_t lowest = 0, std::int64_t highest = std::int64_t{1} << 53);
// The observation that the key "observation" names.
absl::StatusOr<std::shared_ptr<ObservationHost>> HostOf(const Observatory& observatory,
                                                        const HttpRequest& request);

HttpResponse JsonResponse(std::string text);
// A file for the browser to save.
HttpResponse Attachment(std::string content_type, std::string name, SharedBytes bytes);

}  // namespace nightjar::web

#include "server/web/request.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "pipeline/base/status.h"

namespace nightjar::web {

HttpRoute PageRoute(std::string method, std::string path, Role role, PageHandler handler) {
  return {std::move(method), std::move(path), role,
          [handler = std::move(handler)](const HttpRequest& request) {
            absl::StatusOr<HttpResponse> result = handler(request);
            HttpResponse response = result.ok() ? *std::move(result) : HttpResponse::Error(result.status());
            response.headers.insert(
                response.headers.end(),
                {{"Content-Security-Policy",
                  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
                  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
                 {"Cross-Origin-Resource-Policy", "same-origin"},
                 {"Cache-Control", "no-cache"},
                 {"Referrer-Policy", "same-origin"}});
            return response;
          }};
}

std::string TextOf(const HttpRequest& request, const std::string& key) {
  const auto found = request.query.find(key);
  return found == request.query.end() ? std::string() : found->second;
}

absl::StatusOr<std::int64_t> NumberOf(const HttpRequest& request, const std::string& key, std::int64_t lowest,
                                      std::int64_t highest) {
  const std::string text = request.query.contains(key) ? request.query.at(key) : "0";
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < lowest || value > highest) {
    return BadInput("{} must be a whole number from {} to {}", key, lowest, highest);
  }
  return value;
}

absl::StatusOr<std::shared_ptr<ObservationHost>> HostOf(const Observatory& observatory,
                                                        const HttpRequest& request) {
  return observatory.Find(TextOf(request, "observation"));
}

HttpResponse JsonResponse(std::string text) {
  return {.content_type = "application/json", .body = SharedBytes::Own(std::move(text))};
}

HttpResponse Attachment(std::string content_type, std::string name, SharedBytes bytes) {
  // The name comes from a frame's header, and goes into ours.
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; },
      '_');
  return {.content_type = std::move(content_type),
          .body = std::move(bytes),
          .headers = {{"Content-Disposition", fmt::format(R"(attachment; filename="{}")", name)}}};
}

}  // namespace nightjar::web

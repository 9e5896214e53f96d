#include "server/http/http_server.h"

#include <httplib.h>
#include <sys/mman.h>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/base/log.h"
#include "server/base/system.h"

namespace nightjar {
namespace {

constexpr std::size_t kLargestBody = 1 << 20;
// A browser holds up to six, of which a page keeps one or two busy.
constexpr std::size_t kMostConnections = 1024;
// Seconds. The library polls an idle connection a hundred times a second, so they should not linger.
constexpr int kKeepAlive = 1;
constexpr int kLongestStall = 30;  // seconds

// Long polls would soon occupy the library's fixed pool.
class ThreadForEach : public httplib::TaskQueue {
 public:
  void enqueue(std::function<void()> serve) override {
    std::thread([serve = std::move(serve), place = places_.Borrow(1, Never)] {
      NameThisThread("http");
      serve();
    }).detach();
  }
  void shutdown() override { places_.WaitUntilRepaid(Never); }

 private:
  static bool Never() { return false; }

  Budget places_{kMostConnections};
};

HttpRequest Translate(const httplib::Request& given) {
  HttpRequest request = {.method = given.method == "HEAD" ? "GET" : given.method,
                         .path = given.path,
                         .query = {given.params.begin(), given.params.end()}};
  for (const auto& [name, value] : given.headers) request.headers[LowerCase(name)] = value;
  return request;
}

bool HasBody(const httplib::Request& request) {
  return request.has_header("Transfer-Encoding") ||
         request.get_header_value<std::uint64_t>("Content-Length") > 0;
}

httplib::ContentProviderWithoutLength InParts(const HttpResponse& response) {
  return [next_part = response.next_part](std::size_t, httplib::DataSink& sink) {
    constexpr std::size_t kChunk = 1 << 20;  // the library copies each
    const absl::StatusOr<SharedBytes> part = next_part();
    if (!part.ok()) return false;
    const std::span bytes = part->bytes;
    if (bytes.empty()) sink.done();
    for (std::size_t at = 0; at < bytes.size(); at += kChunk) {
      if (!sink.write(reinterpret_cast<const char*>(&bytes[at]), std::min(kChunk, bytes.size() - at)))
        return false;
    }
    return true;
  };
}

// `then_close` is for a request whose body is unread, which would otherwise be taken for the next request.
void Reply(const HttpResponse& response, bool then_close, const httplib::Request& request,
           httplib::Response& reply) {
  // Bodies go whole. The library would pass on ranges that lie outside them.
  const_cast<httplib::Request&>(request).ranges.clear();
  reply.status = response.status;
  for (const auto& [name, value] : response.headers) reply.set_header(name, ToUtf8(value));
  if (!reply.has_header("X-Content-Type-Options")) reply.set_header("X-Content-Type-Options", "nosniff");
  if (response.next_part) return reply.set_chunked_content_provider(response.content_type, InParts(response));
  if (response.body.bytes.empty()) return reply.set_content("", response.content_type);
  // From a provider, a body is neither copied nor compressed.
  const auto provide = [body = response.body, then_close](std::size_t at, std::size_t size,
                                                          httplib::DataSink& sink) {
    return sink.write(reinterpret_cast<const char*>(body.bytes.data()) + at, size) && !then_close;
  };
  reply.set_content_provider(response.body.bytes.size(), response.content_type, provide);
}

std::unique_ptr<httplib::Server> MakeServer(const Tls& tls) {
  if (!tls.enabled()) return std::make_unique<httplib::Server>();
  // The library takes a whole chain only from a file.
  std::vector<Descriptor> files;
  const auto as_file = [&](const std::string& text) {
    const int file = files.emplace_back(memfd_create("pem", MFD_CLOEXEC)).get();
    return write(file, text.data(), text.size()) < 0 ? "" : fmt::format("/proc/self/fd/{}", file);
  };
  auto server = std::make_unique<httplib::SSLServer>(
      as_file(tls.certificate).c_str(), as_file(tls.key).c_str(),
      tls.client_authority.empty() ? nullptr : as_file(tls.client_authority).c_str());
  if (server->is_valid()) {
    SSL_CTX_set_min_proto_version(server->ssl_context(), TLS1_2_VERSION);
    // Without a name, a browser with a certificate could not resume its session.
    constexpr unsigned char kName[] = "nightjard";
    SSL_CTX_set_session_id_context(server->ssl_context(), kName, sizeof kName);
  }
  return server;
}

}  // namespace

HttpServer::HttpServer() = default;

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(const Address& address, const Tls& tls) {
  std::unique_ptr<HttpServer> http(new HttpServer());
  http->server_ = MakeServer(tls);
  httplib::Server& server = *http->server_;
  if (!server.is_valid()) return BadInput("the TLS certificate and its key cannot be read, or do not match");
  server.new_task_queue = [] { return new ThreadForEach(); };
  server.set_tcp_nodelay(true).set_keep_alive_max_count(SIZE_MAX).set_keep_alive_timeout(kKeepAlive);
  server.set_read_timeout(kLongestStall).set_write_timeout(kLongestStall);
  int listening = -1;
  // In place of the library's SO_REUSEPORT, under which two daemons would silently share the port.
  server.set_socket_options([&listening](int socket) {
    const int on = 1;
    setsockopt(listening = socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });

  std::string host = address.numeric;
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  http->port_ = address.port == 0                         ? server.bind_to_any_port(host)
                : server.bind_to_port(host, address.port) ? address.port
                                                          : -1;
  server.set_socket_options(nullptr);
  // The library's backlog is 5, and a seventh connection would wait a second to try again.
  if (http->port_ < 0 || listen(listening, SOMAXCONN) != 0) {
    return absl::FailedPreconditionError(
        fmt::format("cannot serve HTTP on {}: is the address in use?", address.Text()));
  }
  http->AddHandlers();
  return http;
}

void HttpServer::AddHandlers() {
  using Routed = httplib::Server::HandlerResponse;
  server_->set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& reply) {
    if (HasBody(request)) return Routed::Unhandled;
    Reply(Answer(Translate(request)), false, request, reply);
    return Routed::Handled;
  });
  const httplib::Server::HandlerWithContentReader with_body = [this](const httplib::Request& given,
                                                                     httplib::Response& reply,
                                                                     const httplib::ContentReader& read) {
    HttpRequest request = Translate(given);
    const auto append = [&](const char* data, std::size_t size) {
      return request.body.append(data, size).size() <= kLargestBody;
    };
    if (!given.is_multipart_form_data() && read(append)) return Reply(Answer(request), false, given, reply);
    Reply(HttpResponse::Text(413, fmt::format("a body must be one part of at most {} bytes\n", kLargestBody)),
          true, given, reply);
  };
  server_->Post(".*", with_body).Put(".*", with_body).Delete(".*", with_body);
  server_->set_payload_max_length(kLargestBody);
  const httplib::Server::Handler refuse = [](const httplib::Request& request, httplib::Response& reply) {
    if (reply.has_header("Content-Type")) return;  // it is a route's own error
    Reply(HttpResponse::Text(reply.status, "the request is not understood\n"), true, request, reply);
  };
  server_->set_error_handler(refuse);
}

HttpServer::~HttpServer() {
  if (!listener_.joinable()) return;
  server_->stop();
  listener_.join();
}

void HttpServer::Serve(Router router) {
  router_.emplace(std::move(router));
  listener_ = std::thread([this] {
    if (!server_->listen_after_bind()) Log(LogLevel::kError, "HTTP is no longer served");
  });
  while (!server_->is_running()) std::this_thread::yield();  // or `stop` would be ignored
}

void HttpServer::StopServing() {
  stopping_ = true;
  handlers_.WaitUntilRepaid([] { return false; });
}

absl::StatusOr<SharedBytes> HttpServer::NextPart(
    const std::function<absl::StatusOr<SharedBytes>()>& make) try {
  const Budget::Loan running = handlers_.TryBorrow(1);
  if (stopping_) return absl::UnavailableError("the daemon is stopping");
  return make();
} catch (const std::exception& error) {
  Log(LogLevel::kError, "a download is cut short: {}", error.what());
  return absl::InternalError(error.what());
}

HttpResponse HttpServer::Answer(const HttpRequest& request) try {
  const Budget::Loan running = handlers_.TryBorrow(1);
  if (stopping_) return HttpResponse::Text(503, "the daemon is stopping\n");
  HttpResponse response = router_->Answer(request);
  if (response.next_part)
    response.next_part = std::bind_front(&HttpServer::NextPart, this, response.next_part);
  return response;
} catch (const std::exception& error) {
  Log(LogLevel::kError, "{} {}: {}", request.method, request.path, error.what());
  return HttpResponse::Text(500, "the daemon could not answer; its log says why\n");
}

}  // namespace nightjar

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "server/access/listening.h"
#include "server/base/budget.h"
#include "server/http/router.h"

namespace httplib {
class Server;
}

namespace nightjar {

// HTTP/1.1, with a thread for each connection.
class HttpServer {
 public:
  // Takes the port. Requests wait until Serve.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(const Address& address, const Tls& tls);
  // Waits for idle connections and slow readers to time out.
  ~HttpServer();

  int port() const { return port_; }
  void Serve(Router router);
  // Answers 503 from now on, and waits for the handlers that are running, but not for slow readers.
  void StopServing();

 private:
  HttpServer();
  void AddHandlers();
  HttpResponse Answer(const HttpRequest& request);
  // Making a part counts as running a handler.
  absl::StatusOr<SharedBytes> NextPart(const std::function<absl::StatusOr<SharedBytes>()>& make);

  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::optional<Router> router_;
  std::atomic<bool> stopping_ = false;
  Budget handlers_{SIZE_MAX};
  std::thread listener_;
};

}  // namespace nightjar

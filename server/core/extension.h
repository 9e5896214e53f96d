// How parts beside the reduction service, such as the observer's page, join the daemon.
#pragma once

#include <memory>
#include <vector>

#include "server/access/access.h"
#include "server/http/http.h"
#include "server/observations/observatory.h"

namespace grpc {
class Service;
}

namespace nightjar {

class Siblings;
class StarCatalog;

// Filled in before the daemon listens, and destroyed after it has stopped serving.
struct Extensions {
  Observatory& observatory;
  const Access& access;
  const Siblings& siblings;
  const StarCatalog* catalog;  // may be null
  std::vector<HttpRoute> routes;
  std::vector<std::shared_ptr<grpc::Service>> services;  // synchronous
};

}  // namespace nightjar

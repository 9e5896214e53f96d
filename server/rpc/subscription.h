#pragma once

#include <functional>

#include "server/observations/observatory.h"
#include "server/rpc/product_stream.h"

namespace nightjar {

// Returns when the watcher has gone or the daemon is stopping.
absl::Status ServeSubscription(Observatory& observatory, const v1::SubscribeRequest& request,
                               const ProductStream& stream,
                               const std::function<bool(const v1::SubscribeResponse&)>& write);

}  // namespace nightjar

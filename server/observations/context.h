#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/engine/kind.h"
#include "server/base/change_feed.h"
#include "server/metrics/metrics.h"
#include "server/observations/observatory.h"
#include "server/storage/storage.h"

namespace nightjar {

// What every detector and observation uses. It outlives them.
struct Context {
  std::unique_ptr<Storage> storage;
  Metrics metrics;
  ChangeFeed changes;
  std::optional<LooseLog> loose;  // from when there is a storage
  Kinds kinds;
  std::shared_ptr<const StarCatalog> catalog;  // null for none
  std::uint64_t first_revision = 0;            // above any that an earlier run of the daemon gave out
};

}  // namespace nightjar

#pragma once

#include <memory>

#include "server/core/extension.h"

namespace nightjar::insight {

class Insight;

// Serves nightjar.v1.Insight, and writes the observer's zero point and pointing into stacks.
std::shared_ptr<Insight> AddInsight(Extensions& extensions);

}  // namespace nightjar::insight

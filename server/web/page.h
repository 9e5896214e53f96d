#pragma once

#include "server/core/extension.h"

namespace nightjar::web {

// Adds the observer's page, its downloads, and the Insight service that it stands on.
void AddPage(Extensions& extensions);

}  // namespace nightjar::web

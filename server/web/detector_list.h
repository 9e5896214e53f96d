// What a daemon tells its siblings of its detectors: enough to place each stack, and to show it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/web/bulletin.h"

namespace nightjar::web {

std::string EncodeDetectors(std::span<const Edition::Entry* const> entries);

// The entries have no host, and of their views only the id, the detector and the stack's bounds. Each id
// gains `suffix`, and each one's JSON names `daemon`.
absl::StatusOr<std::vector<Edition::Entry>> DecodeDetectors(std::string_view text, const std::string& daemon,
                                                            const std::string& suffix);

}  // namespace nightjar::web

// The framing of a tar archive in GNU's format, for sending files one by one: each is its header, its bytes
// and its padding.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"

namespace nightjar::web {

std::string TarHeader(const std::string& path, std::uint64_t size, absl::Time modified);
std::string TarPadding(std::uint64_t size);
// Follows the last file.
std::string TarEnd();

}  // namespace nightjar::web

// The Unix socket by which descriptors of shared memory pass between a client and a daemon on one host.
#pragma once

#include <string>

#include "client/library/internal/descriptor.h"

namespace nightjar::client {

// Empty when the daemon is on another host.
Descriptor ConnectLink(const std::string& socket_name);
// One packet. Without `passed`, no descriptor goes with it.
bool SendOnLink(const Descriptor& link, const std::string& payload, const Descriptor& passed = Descriptor());
// One packet of one byte that is there already, or -1. `passed` gets the descriptor that came with it, if
// any.
int ReceiveOnLink(const Descriptor& link, Descriptor& passed);

}  // namespace nightjar::client

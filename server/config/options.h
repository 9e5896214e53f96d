// The daemon's options, from its command line and its configuration file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/core/core.h"

namespace nightjar {

struct DaemonOptions {
  std::string listen = "127.0.0.1:7470";
  std::string http = "127.0.0.1:7471";  // or "off"
  std::vector<std::string> http_names;
  std::vector<std::string> siblings;
  std::string sibling_authority;  // a path
  std::vector<std::string> devices = {"auto"};
  int threads = 0;
  CoreOptions core;
  std::string tls_certificate, tls_key, tls_client_authority, tokens, profiles, catalog;  // paths
  bool insecure = false, exit_with_parent = false;
  bool check = false;                 // nothing is to start
  std::optional<std::string> backup;  // a folder to copy the data to, instead of starting
  // The text of the configuration file. When it is set beforehand, the file is not read.
  std::optional<std::string> configuration;
};

inline constexpr int kUsageError = 2;

// Also sets the log up. Gives the exit status, having said why, when the daemon is not to run.
std::optional<int> ParseOptions(int argc, char** argv, DaemonOptions* options);

}  // namespace nightjar

// After a sticky CUDA error only a new process can use the GPU again, so the daemon replaces itself.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/config/site.h"

namespace nightjar {

// What one run hands to the next.
struct Handover {
  std::string listen, http;           // as bound, so that clients find the daemon where it was
  std::vector<std::string> failures;  // the name of the device, for each
  // The files as they were in force. One that is half edited must not end the night.
  std::optional<std::string> configuration;
  std::optional<SiteTexts> site;
  std::map<std::string, std::size_t> homes;  // each detector's place in the list of devices

  // Once, since it closes what it reads.
  static Handover FromEnvironment();

  // A device that has failed twice is given up.
  bool HasGivenUp(const std::string& device) const;
};

// Returns only if the program cannot be started.
void RestartWith(const Handover& handover, char** argv);

}  // namespace nightjar

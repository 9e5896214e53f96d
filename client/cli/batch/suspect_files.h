// Mistakes that show only when a whole night is seen at once.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/cli/sending/survey.h"

namespace nightjar::cli {

struct Suspicion {
  bool is_copy = false;  // which is rejected, where the others fail
  std::string reason;
};
using SuspectFiles = std::map<std::string, Suspicion>;  // by path

// A second copy of an exposure, a lone frame whose size nothing in its header explains, and a named
// calibration of a size that no science frame has.
SuspectFiles FindSuspectFiles(const std::vector<InputFile>& files);

}  // namespace nightjar::cli

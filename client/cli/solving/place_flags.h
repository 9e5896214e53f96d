#pragma once

#include "client/cli/command.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar::cli {

// --ra and --dec, in degrees or sexagesimal.
struct PlaceFlags {
  std::string ra, dec;

  std::vector<Option> Options(const std::string& of_what);
  // nullopt when neither was given.
  absl::StatusOr<std::optional<SkyPosition>> Place() const;
};

}  // namespace nightjar::cli

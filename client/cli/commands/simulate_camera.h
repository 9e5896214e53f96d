// The part of `nightjar simulate` that plans a camera's night.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/simulator/night.h"

namespace nightjar::cli {

struct CameraPlan {
  std::vector<simulator::Night> detectors;
  std::vector<std::pair<std::string, std::string>> files;  // the path and bytes of the catalogue and template
};

struct CameraFlags {
  bool colour = false;
  std::string wcs = "auto", detectors = "1x1";
  int gap = 16;
  std::vector<std::string> stars, galaxies, supernovae, cloud, bad_seeing;
  std::string catalog_file, template_file;
  std::optional<double> template_fwhm;

  bool operator==(const CameraFlags&) const = default;
  std::vector<Option> Options();
  absl::StatusOr<CameraPlan> Plan(const simulator::NightOptions& options, const std::string& target) const;
};

}  // namespace nightjar::cli

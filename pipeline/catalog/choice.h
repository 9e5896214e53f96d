// Which catalogue a program uses. Having none is no error: stacks then keep their headers' WCS.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace nightjar {

class StarCatalog;

inline constexpr char kNoCatalogNote[] =
    "there is no star catalogue, so stacks keep their headers' WCS: see `nightjar catalog --help`";

// Where a catalogue is kept and looked for when none is named: $NIGHTJAR_CATALOG, or else nightjar/catalog in
// the user's data folder.
std::filesystem::path UsualCatalogPath();
// Whether something is there, or the variable says that something should be.
bool HasUsualCatalog();

struct ChosenCatalog {
  std::shared_ptr<const StarCatalog> catalog;  // null for none
  std::vector<std::string> warnings;           // such as that the one which was named is not there
};

// `named` is a path, "none", or empty for the usual place. It fails only for one that cannot be read.
absl::StatusOr<ChosenCatalog> ChooseCatalog(const std::string& named);

}  // namespace nightjar

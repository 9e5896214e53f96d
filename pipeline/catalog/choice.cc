#include "pipeline/catalog/choice.h"

#include <cstdlib>

#include "pipeline/base/status.h"
#include "pipeline/catalog/catalog.h"

namespace nightjar {
namespace {

constexpr char kCatalogVariable[] = "NIGHTJAR_CATALOG";

std::filesystem::path PathInVariable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

std::filesystem::path UsualCatalogPath() {
  if (std::filesystem::path named = PathInVariable(kCatalogVariable); !named.empty()) return named;
  const std::filesystem::path data = PathInVariable("XDG_DATA_HOME");
  return (data.empty() ? PathInVariable("HOME") / ".local/share" : data) / "nightjar/catalog";
}

bool HasUsualCatalog() {
  std::error_code ignored;
  return !PathInVariable(kCatalogVariable).empty() || std::filesystem::exists(UsualCatalogPath(), ignored);
}

absl::StatusOr<ChosenCatalog> ChooseCatalog(const std::string& named) {
  const std::filesystem::path path = named.empty() ? UsualCatalogPath() : std::filesystem::path(named);
  if (path == "none" || (named.empty() && !HasUsualCatalog())) return ChosenCatalog();
  const absl::StatusOr<std::shared_ptr<const StarCatalog>> opened = StarCatalog::Open(path);
  if (opened.ok()) return ChosenCatalog{*opened, (*opened)->warnings()};
  if (!absl::IsNotFound(opened.status())) return opened.status();
  return ChosenCatalog{nullptr, {MessageOf(opened.status()) + ", so nothing is solved"}};
}

}  // namespace nightjar

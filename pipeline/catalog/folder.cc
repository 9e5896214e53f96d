#include "pipeline/catalog/folder.h"

#include <map>

#include "absl/strings/numbers.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"

namespace nightjar {

std::string TextOf(const CatalogManifest& manifest) {
  return fmt::format(
      "# A star catalogue, made by `nightjar catalog`.\nformat = {}\nstars = {}\nband = \"{}\"\ncolour = "
      "\"{}\"\n",
      kCatalogFormat, manifest.stars, manifest.bands.magnitude, manifest.bands.colour);
}

absl::StatusOr<CatalogManifest> ReadCatalogManifest(const std::filesystem::path& folder) {
  const std::string subject = ToUtf8(folder.string());
  const absl::StatusOr<std::string> text =
      ReadShortText(folder / catalog_file::kManifest, kMostTextFileBytes);
  if (absl::IsNotFound(text.status())) {
    return absl::NotFoundError(
        fmt::format("the folder {} holds no catalogue from `nightjar catalog`", subject));
  }
  NIGHTJAR_RETURN_IF_ERROR(text.status());
  std::map<std::string_view, std::string> values;
  for (const std::string_view line : Split(*text, "\n")) {
    if (const auto words = Split(line, " =\""); words.size() == 2) values[words[0]] = words[1];
  }
  CatalogManifest manifest{.bands = {values["band"], values["colour"]}};
  int format = 0;
  if (absl::SimpleAtoi(values["format"], &format) && format != kCatalogFormat) {
    return BadInput(
        "{}: it is a catalogue of format {}, and this version reads format {}; make it again with "
        "`nightjar catalog`",
        subject, format, kCatalogFormat);
  }
  if (format == 0 || !absl::SimpleAtoi(values["stars"], &manifest.stars))
    return BadInput("{}: its {} is damaged", subject, catalog_file::kManifest);
  return manifest;
}

}  // namespace nightjar

// Makes a catalogue's folder from any number of stars, in bounded memory: sorted runs go to a scratch file,
// and are merged from there.
#pragma once

#include <filesystem>
#include <fstream>
#include <memory>

#include "pipeline/catalog/folder.h"
#include "pipeline/catalog/tiles.h"

namespace nightjar {

class CatalogBuilder {
 public:
  static constexpr std::size_t kUsualRun = 1 << 20;  // stars

  // Makes the folder if need be. A catalogue that is there lasts until Finish replaces it.
  static absl::StatusOr<std::unique_ptr<CatalogBuilder>> Start(const std::filesystem::path& folder,
                                                               std::size_t run_length = kUsualRun);
  CatalogBuilder(const CatalogBuilder&) = delete;
  // Removes the scratch files.
  ~CatalogBuilder();

  absl::Status Add(const CatalogStar& star);
  // A star that was added twice is kept once.
  absl::StatusOr<CatalogManifest> Finish(CatalogBands bands);

 private:
  CatalogBuilder(std::filesystem::path folder, std::filesystem::path scratch, std::size_t run_length);
  absl::Status WriteRun();
  absl::StatusOr<std::vector<std::uint64_t>> MergeRuns();
  absl::Status WriteQuads(const std::vector<std::uint64_t>& starts) const;
  absl::Status Publish(const CatalogManifest& manifest) const;
  absl::Status Check(const std::ios& stream) const;

  const std::filesystem::path folder_, scratch_;
  const std::size_t run_length_;
  std::vector<TiledStar> run_;
  std::fstream runs_;
  std::size_t written_ = 0;  // stars in the runs
};

}  // namespace nightjar

// The stars of a file, of any size.
#pragma once

#include <filesystem>

#include "pipeline/catalog/tables/star_rows.h"

namespace nightjar {

// Any table of parsers.h, also gzipped, or an index of astrometry.net. The format is told from the contents.
// `band` is as for ChooseStarColumns. Errors name the file.
absl::StatusOr<TableSummary> ReadStarFile(const std::filesystem::path& path, const std::string& band,
                                          const StarSink& sink);

// Warnings for the user, each beginning with `subject`.
std::vector<std::string> DoubtsAboutTable(std::string_view subject, const TableSummary& table);

}  // namespace nightjar

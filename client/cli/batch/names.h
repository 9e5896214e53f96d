#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "client/cli/batch/report.h"
#include "client/cli/files.h"
#include "pipeline/fits/text.h"

namespace nightjar::cli {

// Gives out paths in one folder, none of them twice. Nor do two differ only in case, like M31_R and M31_r:
// many disks would keep one of them.
class UniquePaths {
 public:
  explicit UniquePaths(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void Reserve(const std::string& file_name) { taken_.insert(LowerCase(file_name)); }

  // "STEM.fits", or else "STEM-2.fits" and so on. A stem from the daemon cannot lead out of the folder.
  std::filesystem::path Claim(const std::string& stem) {
    std::string base = std::filesystem::path(stem).filename().string().substr(0, 220);
    if (base.empty() || base.starts_with('.')) base.insert(0, "frame");
    std::string name = base + ".fits";
    for (int number = 2; !taken_.insert(LowerCase(name)).second; ++number)
      name = base + "-" + std::to_string(number) + ".fits";
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_;
  std::set<std::string> taken_;
};

// Raw frames and templates that lie where the products go must not be replaced by them.
inline UniquePaths PathsSparing(const std::vector<Report::Frame>& inputs,
                                const std::filesystem::path& folder) {
  UniquePaths paths(folder);
  std::error_code error;
  if (std::filesystem::is_empty(folder, error) || error) return paths;
  const std::filesystem::path canonical_folder = CanonicalPath(folder);
  for (const Report::Frame& input : inputs) {
    const std::filesystem::path path = CanonicalPath(input.file);
    if (path.parent_path() != canonical_folder) continue;
    // A compressed product adds that suffix to its name.
    paths.Reserve(LowerCase(path.extension().string()) == ".fz" ? path.stem() : path.filename());
  }
  return paths;
}

}  // namespace nightjar::cli

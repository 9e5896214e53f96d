// The folder that a batch writes: report.json, report.html, reduced/, and a folder for each collection of
// products, such as stacks/.
#pragma once

#include <filesystem>
#include <set>

#include "absl/status/statusor.h"
#include "client/cli/batch/report.h"

namespace nightjar::cli {

// New products wait in hidden folders until all are there, so that a run that ends early changes nothing.
class ProductFolder {
 public:
  ProductFolder(const std::filesystem::path& root, bool overwrite)
      : root_(std::filesystem::absolute(root).lexically_normal()), overwrite_(overwrite) {}
  ProductFolder(const ProductFolder&) = delete;
  ~ProductFolder();

  std::filesystem::path stacks() const { return root_ / "stacks"; }
  std::filesystem::path reduced() const { return root_ / "reduced"; }
  std::filesystem::path report() const { return root_ / "report.json"; }
  std::filesystem::path page() const { return root_ / "report.html"; }

  // A usage error if products are there and may not be overwritten, or the folder cannot be written to.
  absl::Status Check() const;

  // Makes the folders, and drops what an earlier try has staged.
  void BeginStaging(bool with_reduced);
  // Makes the folder of a collection that the daemon has named, if it may be written to.
  absl::StatusOr<std::filesystem::path> OpenCollection(const std::string& name);
  // Where to write a product of one of these folders.
  static std::filesystem::path Staged(const std::filesystem::path& product);

  // Puts the staged products in place, and writes the report. Other products that the last report names are
  // removed if `batch` is a full success, and otherwise join its `kept`. No other file is removed.
  absl::Status Publish(Report& batch) const;

 private:
  std::set<std::filesystem::path> EarlierProducts() const;
  absl::Status CheckUnused(const std::filesystem::path& folder) const;
  void Stage(const std::filesystem::path& folder);
  void DropStaged();

  const std::filesystem::path root_;
  const bool overwrite_;
  std::set<std::filesystem::path> staging_;  // the folders in which products may be waiting
};

}  // namespace nightjar::cli

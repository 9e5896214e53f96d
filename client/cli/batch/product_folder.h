// The folder that a batch writes: stacks/, reduced/ and report.json.
#pragma once

#include <filesystem>
#include <set>

#include "absl/status/status.h"
#include "client/cli/batch/report.h"

namespace nightjar::cli {

// New products wait in hidden folders until all are there, so that a run that ends early changes nothing.
class ProductFolder {
 public:
  explicit ProductFolder(const std::filesystem::path& root)
      : root_(std::filesystem::absolute(root).lexically_normal()) {}
  ProductFolder(const ProductFolder&) = delete;
  ~ProductFolder();

  std::filesystem::path stacks() const { return root_ / "stacks"; }
  std::filesystem::path reduced() const { return root_ / "reduced"; }
  std::filesystem::path report() const { return root_ / "report.json"; }

  // A usage error if products are there and may not be overwritten, or the folder cannot be written to.
  absl::Status Check(bool overwrite) const;

  // Makes the folders, and drops what an earlier try has staged.
  void BeginStaging(bool with_reduced);
  // Where to write a product of stacks() or reduced().
  static std::filesystem::path Staged(const std::filesystem::path& product);

  // Puts the staged products in place, and writes the report. Other products that the last report names are
  // removed if `batch` is a full success, and otherwise join its `kept`. No other file is removed.
  absl::Status Publish(Report& batch) const;

 private:
  std::set<std::filesystem::path> EarlierProducts() const;
  void DropStaged() const;

  std::filesystem::path root_;
  bool staging_ = false;
};

}  // namespace nightjar::cli

#include "client/cli/batch/product_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "client/cli/batch/night_page.h"
#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/output/json.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"

namespace nightjar::cli {
namespace {

namespace fs = std::filesystem;

// Within each folder of products, since that may be a link to another disk.
constexpr char kStagingFolder[] = ".nightjar-new";

bool IsFullSuccess(const Report& batch) {
  const auto failed = [](const Report::Frame& frame) {
    return frame.result.status() == v1::FRAME_STATUS_FAILED;
  };
  const auto empty = [](const Report::Observation& one) { return one.products.empty(); };
  return !batch.observations.empty() && batch.failures.empty() &&
         std::none_of(batch.observations.begin(), batch.observations.end(), empty) &&
         std::none_of(batch.frames.begin(), batch.frames.end(), failed);
}

// It must do as a folder's name, and as a new key of the report.
bool IsCollection(const std::string& name) {
  return !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos &&
         name != "frames" && name != "kept" && name != "reduced";
}

// Null when `object` lacks it, or is no object.
const Json& MemberOf(const Json& object, const char* key) {
  static const Json absent;
  return object.contains(key) ? object[key] : absent;
}

// Empty unless it is text.
fs::path PathIn(const Json& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace

ProductFolder::~ProductFolder() {
  DropStaged();
}

absl::Status ProductFolder::Check() const {
  std::error_code error;
  fs::path nearest = root_;
  while (!fs::exists(nearest, error) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest, error)) return UsageError("--out: {} is not a folder", nearest.string());
  if (access(nearest.c_str(), W_OK | X_OK) != 0)
    return UsageError("--out: {}: {}", nearest.string(), std::strerror(errno));
  for (const fs::path& folder : {stacks(), reduced()}) NIGHTJAR_RETURN_IF_ERROR(CheckUnused(folder));
  for (const fs::path& file : {report(), page()}) {
    if (!overwrite_ && fs::exists(file, error)) return OverwriteRefused(file);
  }
  return absl::OkStatus();
}

absl::Status ProductFolder::CheckUnused(const fs::path& folder) const {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!overwrite_ && IsFitsName(entry.path())) return OverwriteRefused(entry.path());
  }
  return absl::OkStatus();
}

void ProductFolder::Stage(const fs::path& folder) {
  std::error_code ignored;
  staging_.insert(folder);
  fs::remove_all(folder / kStagingFolder, ignored);  // what a run that was killed has left
  fs::create_directories(folder / kStagingFolder);
}

void ProductFolder::BeginStaging(bool with_reduced) {
  staging_.insert(reduced());
  DropStaged();
  Stage(stacks());
  if (with_reduced) Stage(reduced());
}

absl::StatusOr<fs::path> ProductFolder::OpenCollection(const std::string& name) {
  if (!IsCollection(name))
    return BadInput("the daemon names a folder of products '{}', which is not allowed", name);
  const fs::path folder = root_ / name;
  if (staging_.contains(folder)) return folder;
  NIGHTJAR_RETURN_IF_ERROR(CheckUnused(folder));
  Stage(folder);
  return folder;
}

fs::path ProductFolder::Staged(const fs::path& product) {
  return product.parent_path() / kStagingFolder / product.filename();
}

absl::Status ProductFolder::Publish(Report& batch) const {
  std::set<fs::path> fresh;
  for (const Report::Observation& observation : batch.observations) {
    for (const Report::Product& product : observation.products) fresh.insert({product.file, product.csv});
  }
  for (const Report::Frame& frame : batch.frames) fresh.insert(frame.reduced);
  for (const auto* gathered : {&batch.mosaics, &batch.filter_tables}) {
    for (const Report::Gathered& product : *gathered) fresh.insert(product.file);
  }
  fresh.erase(fs::path());
  const std::set<fs::path> earlier = EarlierProducts();
  const bool succeeded = IsFullSuccess(batch);
  std::set<std::string> inputs;  // an earlier stack may have been the template
  for (const Report::Frame& frame : batch.frames) {
    if (!earlier.empty()) inputs.insert(CanonicalPath(frame.file));
  }

  // Should this fail half way, no report is better than one that is false.
  for (const fs::path& file : {report(), page()}) fs::remove(file);
  // The file system says which are replaced, since it may take M31.fits for m31.fits.
  std::set<fs::path> staged_again = earlier;
  std::erase_if(staged_again, [](const fs::path& product) { return !fs::exists(Staged(product)); });
  for (const fs::path& product : fresh) fs::rename(Staged(product), product);
  for (const fs::path& product : earlier) {
    if (staged_again.contains(product) && !fs::exists(Staged(product))) continue;
    if (succeeded && !inputs.contains(CanonicalPath(product))) {
      fs::remove(product);
    } else {
      batch.kept.push_back(product);
    }
  }
  NIGHTJAR_RETURN_IF_ERROR(WriteFile(report(), AsBytes(ReportJson(batch, 2) + "\n"), {.overwrite = true}));
  return WriteFile(page(), AsBytes(NightPage(batch)), {.overwrite = true});
}

std::set<fs::path> ProductFolder::EarlierProducts() const {
  const Json last = ParseJson(ReadTextFile(report()).value_or(""));
  std::set<fs::path> products;
  if (!last.is_object()) return products;
  // Only the names count, since the folder may have been moved.
  const auto add = [&](const fs::path& folder, const fs::path& named) {
    std::error_code ignored;
    if ((IsFitsName(named) || named.extension() == ".csv") &&
        fs::is_regular_file(folder / named.filename(), ignored))
      products.insert(folder / named.filename());
  };
  for (const auto& [key, list] : last.items()) {
    if (!IsCollection(key)) continue;
    for (const Json& product : list) {
      for (const char* member : {"file", "csv"}) add(root_ / key, PathIn(MemberOf(product, member)));
    }
  }
  for (const Json& frame : MemberOf(last, "frames")) add(reduced(), PathIn(MemberOf(frame, "reduced")));
  for (const Json& kept : MemberOf(last, "kept")) {
    const fs::path named = PathIn(kept);
    const std::string collection = named.parent_path().filename();
    add(IsCollection(collection) ? root_ / collection : reduced(), named);
  }
  return products;
}

void ProductFolder::DropStaged() {
  std::error_code ignored;
  for (const fs::path& folder : std::exchange(staging_, {})) fs::remove_all(folder / kStagingFolder, ignored);
}

}  // namespace nightjar::cli

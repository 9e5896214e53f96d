#include "server/storage/spool_audit.h"

#include <sys/stat.h>

#include <algorithm>
#include <iterator>

#include "absl/time/clock.h"
#include "pipeline/base/status.h"
#include "server/storage/data_folder.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

// A folder that changed more lately could change again within one tick of its file system's clock.
constexpr absl::Duration kCoarsestTick = absl::Seconds(2);

// `path` is a file or a folder.
void FindStrays(const fs::path& path, SpoolAudit& audit) {
  std::error_code vanished;
  if (path.extension() == ".frame") {
    audit.strays.push_back(path);
  } else if (path.extension() != ".trailer" && fs::is_directory(fs::symlink_status(path, vanished))) {
    for (const fs::path& file : FilesUnder(path)) {
      if (file.extension() == ".frame") audit.strays.push_back(path / file);
    }
  }
}

absl::StatusOr<std::set<std::int64_t>> FilesOfFolder(const Spool& spool, const fs::path& folder,
                                                     SpoolAudit& audit) {
  std::set<std::int64_t> files;
  const std::string prefix = folder.native() + "/";
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<std::string> names, TidyAndList(folder));
  for (const std::string& name : names) {
    if (const std::int64_t number = Spool::NumberInName(name);
        number >= 0 && spool.PathOf(number).native() == prefix + name) {
      files.insert(number);
      if (number < kAboveFormat1Numbers && !Exists(spool.SidecarOf(number)))
        audit.without_sidecar.insert(number);
    } else {
      FindStrays(folder / name, audit);
    }
  }
  return files;
}

// True if they agree.
absl::StatusOr<bool> CompareFolder(Index& index, std::int64_t folder, const std::set<std::int64_t>& files,
                                   SpoolAudit& audit) {
  NIGHTJAR_ASSIGN_OR_RETURN(
      const std::set<std::int64_t> frames,
      index.FrameNumbers(folder * Spool::kFilesInFolder, (folder + 1) * Spool::kFilesInFolder));
  std::ranges::set_difference(files, frames, std::inserter(audit.unknown, audit.unknown.end()));
  std::ranges::set_difference(frames, files, std::inserter(audit.missing, audit.missing.end()));
  return files == frames;
}

}  // namespace

absl::Status SpoolAudit::RecordStamps(Index& index) const {
  for (const auto& [folder, stamp] : stamps) NIGHTJAR_RETURN_IF_ERROR(index.SetSpoolFolder(folder, stamp));
  return absl::OkStatus();
}

absl::StatusOr<SpoolAudit> AuditSpool(const Spool& spool, Index& index) {
  SpoolAudit audit;
  const absl::Time settled = absl::Now() - kCoarsestTick;
  NIGHTJAR_ASSIGN_OR_RETURN(auto unseen, index.SpoolFolders());
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<std::string> names, TidyAndList(spool.folder()));
  for (const std::string& name : names) {
    const fs::path path = spool.folder() / name;
    const std::int64_t folder = Spool::NumberInName(name);
    struct stat facts = {};
    if (folder < 0 || folder >= INT64_MAX / Spool::kFilesInFolder || stat(path.c_str(), &facts) != 0 ||
        !S_ISDIR(facts.st_mode) || path != spool.PathOf(folder * Spool::kFilesInFolder).parent_path()) {
      FindStrays(path, audit);
      continue;
    }
    const absl::Time changed = absl::TimeFromTimespec(facts.st_ctim);
    const std::int64_t stamp = absl::ToUnixNanos(changed);
    if (const auto known = unseen.extract(folder); known && known.mapped() == stamp && stamp != 0) continue;
    const auto untidy = [&] { return audit.strays.size() + audit.without_sidecar.size(); };
    const std::size_t untidy_before = untidy();
    NIGHTJAR_ASSIGN_OR_RETURN(const std::set<std::int64_t> files, FilesOfFolder(spool, path, audit));
    NIGHTJAR_ASSIGN_OR_RETURN(const bool agree, CompareFolder(index, folder, files, audit));
    if (agree && untidy() == untidy_before && changed < settled) audit.stamps[folder] = stamp;
  }
  for (const auto& [folder, stamp] : unseen) {
    NIGHTJAR_ASSIGN_OR_RETURN(const bool agree, CompareFolder(index, folder, {}, audit));
    if (agree) audit.stamps[folder] = std::nullopt;
  }
  return audit;
}

}  // namespace nightjar

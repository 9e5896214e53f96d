// The index as a whole. Its tables' rows are in the other index_*.cc.
#include "server/storage/index.h"

#include "pipeline/base/status.h"
#include "server/storage/migrations.h"

namespace nightjar {

absl::StatusOr<std::unique_ptr<Index>> Index::Open(const std::filesystem::path& path) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::int64_t found_format, Migrate(*database));
  return std::unique_ptr<Index>(new Index(std::move(database), found_format));
}

absl::StatusOr<std::unique_ptr<Index>> Index::OpenToRead(const std::filesystem::path& path) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path));
  NIGHTJAR_RETURN_IF_ERROR(database->Script("PRAGMA query_only = ON"));
  return std::unique_ptr<Index>(new Index(std::move(database), StoredFormat()));
}

absl::StatusOr<IndexContents> Index::Load() {
  IndexContents contents;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "SELECT starts, max(highest_removed, coalesce((SELECT max(number) FROM frames), 0)), frames, bytes "
      "FROM daemon, (SELECT sum(frames) AS frames, sum(bytes) AS bytes FROM extents)",
      {}, [&](SqlRow row) {
        contents.earlier_starts = row.Integer();
        contents.highest_number = row.Integer();
        contents.frame_count = row.Integer();
        contents.frame_bytes = row.Integer();
      }));
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT number FROM removals", {},
                                          [&](SqlRow row) { contents.removals.push_back(row.Integer()); }));
  NIGHTJAR_ASSIGN_OR_RETURN(contents.observations, Outlines());
  NIGHTJAR_ASSIGN_OR_RETURN(contents.last_frames, LastFrameOfEachDetector());
  return contents;
}

absl::StatusOr<std::uint64_t> Index::BytesOfRows() {
  std::uint64_t bytes = 0;
  // Each table has one page even while it is empty.
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "SELECT page_size * max(0, page_count - freelist_count - (SELECT count(*) FROM sqlite_master)) "
      "FROM pragma_page_size, pragma_page_count, pragma_freelist_count",
      {}, [&](SqlRow row) { bytes = row.Integer(); }));
  return bytes;
}

absl::Status Index::SetStarts(std::int64_t starts) {
  return database_->Run("UPDATE daemon SET starts = ?", {starts});
}

absl::Status Index::Checkpoint() {
  bool busy = false;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("PRAGMA wal_checkpoint(TRUNCATE)", {}, [&](SqlRow row) { busy = row.Integer() != 0; }));
  return busy ? absl::UnavailableError("another process is reading " + database_->path()) : absl::OkStatus();
}

}  // namespace nightjar

// The index's frames, and what it knows of their files.
#include <cmath>

#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define FRAME_COLUMNS                                                                                 \
  "number, workspace, detector, id, path, observation, type, named_type, preferred, size, checksum, " \
  "received, start, exposure, pixel_type, big_endian, width, height, planes, settings"

FrameRecord ReadFrameRecord(SqlRow& row) {
  FrameRecord frame;
  frame.number = row.Integer();
  frame.workspace = row.Text();
  frame.detector = row.Text();
  frame.id = row.Text();
  frame.path = row.Text();
  frame.observation_id = row.Text();
  frame.type = ByName(kFrameTypes, row.Text()).value_or(FrameType::kUnknown);
  frame.named_type = ByName(kFrameTypes, row.Text());
  frame.preferred = row.Integer() != 0;
  frame.size = row.Integer();
  frame.checksum = row.Integer();
  frame.received = absl::FromUnixNanos(row.Integer());
  if (const auto start = row.OptionalInteger()) frame.start = absl::FromUnixNanos(*start);
  if (const double exposure = row.Real(); !std::isnan(exposure)) frame.exposure = exposure;
  const std::optional<PixelType> type = ByName(kPixelTypes, row.Text());
  const PixelLayout layout = {type.value_or(PixelType::kUint8), row.Integer() != 0, row.Int(), row.Int(),
                              row.Int()};
  if (type) frame.layout = layout;
  return frame;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Settings>> Index::SettingsNumbered(std::int64_t number) {
  std::shared_ptr<const Settings>& settings = settings_[number];
  if (settings) return settings;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT recipe, instrument FROM settings WHERE number = ?", {number}, [&](SqlRow row) {
        Settings stored = {row.Text(), row.Text()};
        stored.profile = ResolveProfile(stored.instrument);
        settings = std::make_shared<const Settings>(std::move(stored));
      }));
  if (settings) return settings;
  return absl::DataLossError(database_->path() + " has lost the settings of a frame");
}

absl::StatusOr<std::vector<FrameRecord>> Index::SelectFrames(const char* sql,
                                                             std::initializer_list<SqlValue> parameters,
                                                             const std::function<void(SqlRow&)>& read_rest) {
  std::vector<FrameRecord> frames;
  absl::Status complete;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, parameters, [&](SqlRow row) {
    FrameRecord& frame = frames.emplace_back(ReadFrameRecord(row));
    const absl::StatusOr<std::shared_ptr<const Settings>> settings = SettingsNumbered(row.Integer());
    complete.Update(settings.status());
    frame.settings = settings.value_or(nullptr);
    if (read_rest) read_rest(row);
  }));
  NIGHTJAR_RETURN_IF_ERROR(complete);
  return frames;
}

absl::StatusOr<std::vector<FrameRecord>> Index::FramesOf(const std::string& observation_id) {
  return SelectFrames("SELECT " FRAME_COLUMNS " FROM frames WHERE observation = ? ORDER BY number",
                      {observation_id});
}

absl::StatusOr<std::vector<FrameRecord>> Index::FramesBelow(std::int64_t number, std::int64_t most) {
  return SelectFrames("SELECT * FROM (SELECT " FRAME_COLUMNS
                      " FROM frames WHERE number < ? ORDER BY number DESC LIMIT ?) ORDER BY number",
                      {number, most});
}

absl::StatusOr<std::vector<FrameRecord>> Index::LastFrameOfEachDetector() {
  return SelectFrames("SELECT " FRAME_COLUMNS
                      " FROM frames WHERE number IN "
                      "(SELECT max(last_frame) FROM extents GROUP BY workspace, detector) ORDER BY number",
                      {});
}

absl::StatusOr<std::optional<FrameRecord>> Index::FindFrame(const std::string& workspace,
                                                            const std::string& detector,
                                                            const std::string& id) {
  NIGHTJAR_ASSIGN_OR_RETURN(
      std::vector<FrameRecord> frames,
      SelectFrames("SELECT " FRAME_COLUMNS " FROM frames WHERE workspace = ? AND detector = ? AND id = ?",
                   {workspace, detector, id}));
  return frames.empty() ? std::nullopt : std::optional(std::move(frames.back()));
}

absl::StatusOr<StoredCalibrations> Index::CalibrationsOf(const std::string& workspace,
                                                         const std::string& detector, std::int64_t below) {
  StoredCalibrations stored;
  const auto read_judgement = [&](SqlRow& row) {
    stored.judgements.push_back({row.Text(), row.Text(), row.Real(), Lines(row.Text())});
  };
  NIGHTJAR_ASSIGN_OR_RETURN(
      stored.frames,
      SelectFrames("SELECT " FRAME_COLUMNS
                   ", header, fault, level, warnings FROM frames LEFT JOIN judgements USING (number) "
                   "WHERE observation = '' AND workspace = ? AND detector = ? AND number < ? ORDER BY number",
                   {workspace, detector, below}, read_judgement));
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT frame FROM exclusions CROSS JOIN observations ON observation = id "
                     "WHERE workspace = ? AND detector = ?",
                     {workspace, detector}, [&](SqlRow row) { stored.excluded.push_back(row.Text()); }));
  return stored;
}

absl::StatusOr<std::vector<FrameRecord>> Index::CalibrationsBefore(absl::Time received) {
  return SelectFrames("SELECT " FRAME_COLUMNS " FROM frames WHERE observation = '' AND received < ?",
                      {Nanoseconds(received)});
}

absl::Status Index::Put(const FrameRecord& f) {
  const Settings& settings = *f.settings;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("INSERT OR IGNORE INTO settings (recipe, instrument) VALUES (?, ?)",
                                          {settings.recipe, settings.instrument}));
  const PixelLayout layout = f.layout.value_or(PixelLayout());
  return database_->Run("INSERT OR IGNORE INTO frames (" FRAME_COLUMNS
                        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                        "(SELECT number FROM settings WHERE recipe = ? AND instrument = ?))",
                        {f.number,
                         f.workspace,
                         f.detector,
                         f.id,
                         f.path,
                         f.observation_id,
                         Named(kFrameTypes, f.type),
                         Named(kFrameTypes, f.named_type),
                         Whole(f.preferred),
                         Whole(f.size),
                         Whole(f.checksum),
                         Nanoseconds(f.received),
                         Nanoseconds(f.start),
                         f.exposure.value_or(NAN),
                         f.layout ? Named(kPixelTypes, layout.type) : nullptr,
                         Whole(layout.big_endian),
                         Whole(layout.width),
                         Whole(layout.height),
                         Whole(layout.planes),
                         settings.recipe,
                         settings.instrument});
}

absl::Status Index::PutJudgement(std::int64_t number, const Judgement& j) {
  return database_->Run(
      "INSERT OR REPLACE INTO judgements (number, header, fault, level, warnings) "
      "SELECT number, CAST(? AS BLOB), ?, ?, ? FROM frames WHERE number = ?",
      {j.header, j.fault, j.level, absl::StrJoin(j.warnings, "\n"), number});
}

absl::Status Index::RemoveFrame(std::int64_t number) {
  for (const char* sql : {"DELETE FROM frames WHERE number = ?", "INSERT OR IGNORE INTO removals VALUES (?)",
                          "UPDATE daemon SET highest_removed = max(highest_removed, ?)"}) {
    NIGHTJAR_RETURN_IF_ERROR(database_->Run(sql, {number}));
  }
  return absl::OkStatus();
}

absl::Status Index::ForgetRemovals(const std::vector<std::int64_t>& numbers) {
  for (const std::int64_t number : numbers)
    NIGHTJAR_RETURN_IF_ERROR(database_->Run("DELETE FROM removals WHERE number = ?", {number}));
  return absl::OkStatus();
}

absl::StatusOr<std::map<std::int64_t, std::int64_t>> Index::SpoolFolders() {
  std::map<std::int64_t, std::int64_t> folders;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT folder, stamp FROM spool_folders", {}, [&](SqlRow row) {
    const std::int64_t folder = row.Integer();
    folders[folder] = row.Integer();
  }));
  return folders;
}

absl::StatusOr<std::set<std::int64_t>> Index::FrameNumbers(std::int64_t from, std::int64_t below) {
  std::set<std::int64_t> numbers;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT number FROM frames WHERE number >= ? AND number < ?",
                                          {from, below},
                                          [&](SqlRow row) { numbers.insert(numbers.end(), row.Integer()); }));
  return numbers;
}

absl::Status Index::SetSpoolFolder(std::int64_t folder, std::optional<std::int64_t> stamp) {
  if (!stamp) return database_->Run("DELETE FROM spool_folders WHERE folder = ?", {folder});
  return database_->Run("INSERT OR REPLACE INTO spool_folders VALUES (?, ?)", {folder, *stamp});
}

}  // namespace nightjar

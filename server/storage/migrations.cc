#include "server/storage/migrations.h"

#include <array>

#include "pipeline/base/status.h"

namespace nightjar {
namespace {

// Entry N takes format N to format N + 1, and a new index goes through all of them. A released entry never
// changes. Times are nanoseconds since 1970, and lists of warnings or checksums have one a line.
constexpr std::array kMigrations = {
    R"(
CREATE TABLE daemon (starts INTEGER NOT NULL);
INSERT INTO daemon VALUES (0);
CREATE TABLE settings (number INTEGER PRIMARY KEY, recipe TEXT, instrument TEXT, UNIQUE (recipe, instrument));
CREATE TABLE frames (
  number INTEGER PRIMARY KEY, workspace TEXT, detector TEXT, id TEXT, path TEXT, observation TEXT,
  type TEXT, named_type TEXT, preferred INTEGER, size INTEGER, checksum INTEGER, received INTEGER,
  start INTEGER, exposure REAL, pixel_type TEXT, big_endian INTEGER, width INTEGER, height INTEGER,
  planes INTEGER, settings INTEGER);
CREATE TABLE observations (
  id TEXT PRIMARY KEY, name TEXT, workspace TEXT, detector TEXT, target TEXT, filter TEXT, recipe TEXT,
  named INTEGER, opened INTEGER, updated INTEGER);
CREATE TABLE stacks (
  observation TEXT PRIMARY KEY, file TEXT, revision INTEGER, current INTEGER, x INTEGER, y INTEGER,
  width INTEGER, height INTEGER, frames INTEGER, exposure REAL, noise REAL, fwhm REAL, depth REAL,
  depth_magnitude REAL, warnings TEXT);
CREATE TABLE results (
  observation TEXT, frame TEXT, status TEXT, reason TEXT, warnings TEXT, provisional INTEGER, weight REAL,
  stack_depth REAL, sky_level REAL, sky_noise REAL, star_count INTEGER, fwhm REAL, ellipticity REAL,
  transparency REAL, registered_by TEXT, centre_x REAL, centre_y REAL, shift_x REAL, shift_y REAL,
  rotation REAL, shift_error REAL, rotation_error REAL, residual REAL, matched_stars INTEGER,
  PRIMARY KEY (observation, frame));
CREATE TABLE exclusions (observation TEXT, frame TEXT, PRIMARY KEY (observation, frame));
CREATE TABLE notes (observation TEXT, key TEXT, value TEXT, PRIMARY KEY (observation, key));
)",
    R"(
ALTER TABLE observations ADD COLUMN kind TEXT NOT NULL DEFAULT '';
UPDATE observations SET kind = 'imaging' WHERE recipe != '';
CREATE TABLE products (
  observation TEXT, position INTEGER, name TEXT, collection TEXT, file TEXT,
  PRIMARY KEY (observation, position));
INSERT INTO products SELECT observation, 0, 'stack', 'stacks', file FROM stacks WHERE file != '';
ALTER TABLE stacks DROP COLUMN file;
ALTER TABLE stacks ADD COLUMN xx REAL NOT NULL DEFAULT 1;
ALTER TABLE stacks ADD COLUMN xy REAL NOT NULL DEFAULT 0;
ALTER TABLE stacks ADD COLUMN dx REAL NOT NULL DEFAULT 0;
ALTER TABLE stacks ADD COLUMN yx REAL NOT NULL DEFAULT 0;
ALTER TABLE stacks ADD COLUMN yy REAL NOT NULL DEFAULT 1;
ALTER TABLE stacks ADD COLUMN dy REAL NOT NULL DEFAULT 0;
ALTER TABLE stacks ADD COLUMN verdict TEXT;
ALTER TABLE stacks ADD COLUMN doubts TEXT;
CREATE TABLE figures (
  observation TEXT, frame TEXT, name TEXT, value REAL, PRIMARY KEY (observation, frame, name));
CREATE TABLE places (
  observation TEXT, frame TEXT, xx REAL, xy REAL, dx REAL, yx REAL, yy REAL, dy REAL,
  PRIMARY KEY (observation, frame));
ALTER TABLE daemon ADD COLUMN highest_removed INTEGER NOT NULL DEFAULT 0;
CREATE TABLE removals (number INTEGER PRIMARY KEY);
ALTER TABLE stacks ADD COLUMN masters_recorded INTEGER NOT NULL DEFAULT 0;
CREATE TABLE masters (
  observation TEXT, position INTEGER, name TEXT, type TEXT, combined INTEGER, mismatch REAL, frames TEXT,
  served TEXT, PRIMARY KEY (observation, position));
ALTER TABLE daemon ADD COLUMN identity TEXT NOT NULL DEFAULT '';
UPDATE daemon SET identity = lower(hex(randomblob(16)));
ALTER TABLE results ADD COLUMN product TEXT NOT NULL DEFAULT '';
)",
    R"(
ALTER TABLE stacks ADD COLUMN solved_ra REAL;
ALTER TABLE stacks ADD COLUMN solved_dec REAL;
ALTER TABLE stacks ADD COLUMN solved_scale REAL;
ALTER TABLE stacks ADD COLUMN solved_angle REAL;
ALTER TABLE stacks ADD COLUMN mirrored INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stacks ADD COLUMN solved_stars INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stacks ADD COLUMN solved_residual REAL;
ALTER TABLE stacks ADD COLUMN zero_point REAL;
ALTER TABLE stacks ADD COLUMN zero_point_error REAL;
ALTER TABLE stacks ADD COLUMN colour_term REAL;
ALTER TABLE stacks ADD COLUMN colour_term_error REAL;
ALTER TABLE stacks ADD COLUMN median_colour REAL;
ALTER TABLE stacks ADD COLUMN zero_point_stars INTEGER NOT NULL DEFAULT 0;
)",
    R"(
CREATE TABLE searches (
  observation TEXT PRIMARY KEY, template TEXT, frames INTEGER, last_id INTEGER, warnings TEXT);
CREATE TABLE candidates (
  observation TEXT, id INTEGER, state TEXT, x REAL, y REAL, ra REAL, dec REAL, flux REAL, flux_error REAL,
  snr REAL, magnitude REAL, reason TEXT, first_stacked INTEGER, PRIMARY KEY (observation, id));
)",
    R"(
ALTER TABLE observations ADD COLUMN night TEXT NOT NULL DEFAULT '';
CREATE INDEX frames_by_id ON frames (workspace, detector, id);
CREATE INDEX frames_by_observation ON frames (observation, workspace, detector);
CREATE TABLE judgements (number INTEGER PRIMARY KEY, header BLOB, fault TEXT, level REAL, warnings TEXT);
CREATE TABLE spool_folders (folder INTEGER PRIMARY KEY, stamp INTEGER NOT NULL);
INSERT INTO spool_folders SELECT DISTINCT number / 1000, 0 FROM frames;
CREATE TABLE extents (
  observation TEXT, workspace TEXT, detector TEXT, frames INTEGER, bytes INTEGER, last_frame INTEGER,
  earliest INTEGER, latest INTEGER, longest_exposure REAL, has_undated INTEGER,
  PRIMARY KEY (observation, workspace, detector)) WITHOUT ROWID;
INSERT INTO extents
  SELECT observation, workspace, detector, count(*), sum(size), max(number), min(coalesce(start, received)),
    max(coalesce(start, received)), max(coalesce(exposure, 0)), max(start IS NULL)
  FROM frames GROUP BY observation, workspace, detector;
CREATE TRIGGER frame_added AFTER INSERT ON frames BEGIN
  INSERT INTO spool_folders VALUES (new.number / 1000, 0) ON CONFLICT DO UPDATE SET stamp = 0 WHERE stamp;
  INSERT INTO extents VALUES (
    new.observation, new.workspace, new.detector, 1, new.size, new.number, coalesce(new.start, new.received),
    coalesce(new.start, new.received), coalesce(new.exposure, 0), new.start IS NULL)
  ON CONFLICT DO UPDATE SET frames = frames + 1, bytes = bytes + new.size,
    last_frame = max(last_frame, new.number), earliest = min(earliest, excluded.earliest),
    latest = max(latest, excluded.latest), longest_exposure = max(longest_exposure, excluded.longest_exposure),
    has_undated = has_undated OR excluded.has_undated;
END;
CREATE TRIGGER frame_removed AFTER DELETE ON frames BEGIN
  DELETE FROM judgements WHERE number = old.number;
  UPDATE spool_folders SET stamp = 0 WHERE folder = old.number / 1000;
  UPDATE extents SET frames = frames - 1, bytes = bytes - old.size, last_frame = (
    SELECT max(number) FROM frames
    WHERE observation = old.observation AND workspace = old.workspace AND detector = old.detector)
  WHERE observation = old.observation AND workspace = old.workspace AND detector = old.detector;
  DELETE FROM extents WHERE observation = old.observation AND frames = 0;
END;
ALTER TABLE results ADD COLUMN in_products INTEGER;
UPDATE results SET in_products = 1 WHERE status = 'stacked';
ALTER TABLE results ADD COLUMN xx REAL NOT NULL DEFAULT 1;
ALTER TABLE results ADD COLUMN xy REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN dx REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN yx REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN yy REAL NOT NULL DEFAULT 1;
ALTER TABLE results ADD COLUMN dy REAL NOT NULL DEFAULT 0;
UPDATE results SET xx = p.xx, xy = p.xy, dx = p.dx, yx = p.yx, yy = p.yy, dy = p.dy FROM places AS p
  WHERE p.observation = results.observation AND p.frame = results.frame;
ALTER TABLE results ADD COLUMN step_seconds TEXT;
ALTER TABLE results ADD COLUMN receive_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN decode_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN queue_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN reduce_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN total_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN read_warnings TEXT;
ALTER TABLE stacks ADD COLUMN wcs_ra REAL;
ALTER TABLE stacks ADD COLUMN wcs_dec REAL;
ALTER TABLE stacks ADD COLUMN wcs_xx REAL;
ALTER TABLE stacks ADD COLUMN wcs_xy REAL;
ALTER TABLE stacks ADD COLUMN wcs_dx REAL;
ALTER TABLE stacks ADD COLUMN wcs_yx REAL;
ALTER TABLE stacks ADD COLUMN wcs_yy REAL;
ALTER TABLE stacks ADD COLUMN wcs_dy REAL;
ALTER TABLE stacks ADD COLUMN wcs_system TEXT;
ALTER TABLE stacks ADD COLUMN wcs_equinox REAL;
CREATE TABLE live (observation TEXT PRIMARY KEY, frames INTEGER, resident INTEGER, rebuilding INTEGER);
CREATE TABLE tracks (
  observation TEXT, target TEXT, x REAL, y REAL, frames INTEGER, lineup INTEGER, complete INTEGER,
  PRIMARY KEY (observation, target));
CREATE TABLE growth (
  observation TEXT, target TEXT, position INTEGER, frames INTEGER, exposure REAL, weight REAL,
  seeing_weight REAL, seeing_sum REAL, x REAL, y REAL, depth REAL, radius REAL, flux REAL, sky_noise REAL,
  noise REAL, noise_error REAL, snr_error REAL, PRIMARY KEY (observation, target, position));
CREATE TABLE forced_fluxes (
  observation TEXT, position INTEGER, name TEXT, x REAL, y REAL, ra REAL, dec REAL, flux REAL, flux_error REAL,
  snr REAL, magnitude REAL, flux_limit REAL, limit_magnitude REAL, PRIMARY KEY (observation, position));
CREATE TABLE loose_frames (
  number INTEGER PRIMARY KEY AUTOINCREMENT, workspace TEXT, detector TEXT, id TEXT, path TEXT, type TEXT,
  start INTEGER, exposure REAL, received INTEGER, status TEXT, reason TEXT, warnings TEXT,
  receive_seconds REAL DEFAULT 0, decode_seconds REAL DEFAULT 0, queue_seconds REAL DEFAULT 0,
  reduce_seconds REAL DEFAULT 0, total_seconds REAL DEFAULT 0, unused INTEGER,
  UNIQUE (workspace, detector, id, path, status));
CREATE INDEX loose_frames_by_time ON loose_frames (received);
INSERT OR IGNORE INTO loose_frames (workspace, detector, id, path, type, start, exposure, received, status)
  SELECT workspace, detector, id, path, type, start, exposure, received, 'calibration' FROM frames
  WHERE observation = '' AND id NOT LIKE '% (as a standard)' ORDER BY number;
)",
    R"(
ALTER TABLE stacks ADD COLUMN notes_checksum INTEGER NOT NULL DEFAULT 0;
)",
};

}  // namespace

std::int64_t StoredFormat() {
  return std::ssize(kMigrations);
}

absl::StatusOr<std::int64_t> Migrate(Database& database) {
  std::int64_t found = 0;
  NIGHTJAR_RETURN_IF_ERROR(
      database.Run("PRAGMA user_version", {}, [&](SqlRow row) { found = row.Integer(); }));
  if (found < 0 || found > StoredFormat()) {
    return absl::FailedPreconditionError(
        fmt::format("{} is in stored format {}, and this nightjard reads formats up to {}: use a newer one",
                    database.path(), found, StoredFormat()));
  }
  constexpr std::uintmax_t kQuickToCheck = 2 << 20;  // bytes
  std::error_code absent;
  if (found < StoredFormat() || std::filesystem::file_size(database.path(), absent) < kQuickToCheck)
    NIGHTJAR_RETURN_IF_ERROR(database.CheckIntegrity());
  NIGHTJAR_RETURN_IF_ERROR(database.Script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"));
  for (std::int64_t format = found; format < StoredFormat(); ++format) {
    const std::string script = fmt::format("{}PRAGMA user_version = {};", kMigrations[format], format + 1);
    NIGHTJAR_RETURN_IF_ERROR(database.Transaction([&] { return database.Script(script.c_str()); }));
  }
  return found;
}

}  // namespace nightjar

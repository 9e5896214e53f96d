#include "pipeline/catalog/builder.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/catalog/catalog.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

template <class T>
void WriteArray(std::ostream& file, std::span<T> values) {
  file.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size_bytes()));
}

template <class T>
void ReadArray(std::istream& file, std::size_t first, std::vector<T>& values) {
  file.seekg(static_cast<std::streamoff>(first * sizeof(T)));
  file.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(T)));
}

// A sorted run, of which a piece is in memory.
struct RunCursor {
  std::size_t unread, end;       // stars of the scratch file
  std::vector<TiledStar> piece;  // backwards

  void Refill(std::istream& file, std::size_t most) {
    piece.resize(std::min(most, end - unread));
    ReadArray(file, unread, piece);
    std::ranges::reverse(piece);
    unread += piece.size();
  }
};

absl::Status CannotWriteCatalog(const std::filesystem::path& folder, const std::string& cause) {
  return absl::UnavailableError(
      fmt::format("cannot write the catalogue in {}: {}", ToUtf8(folder.string()), cause));
}

}  // namespace

absl::StatusOr<std::unique_ptr<CatalogBuilder>> CatalogBuilder::Start(const std::filesystem::path& folder,
                                                                      std::size_t run_length) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return CannotWriteCatalog(folder, error.message());
  std::string scratch = folder / ".building-XXXXXX";
  if (!mkdtemp(scratch.data())) return CannotWriteCatalog(folder, std::strerror(errno));
  return std::unique_ptr<CatalogBuilder>(new CatalogBuilder(folder, scratch, run_length));
}

CatalogBuilder::CatalogBuilder(std::filesystem::path folder, std::filesystem::path scratch,
                               std::size_t run_length)
    : folder_(std::move(folder)),
      scratch_(std::move(scratch)),
      run_length_(run_length),
      runs_(scratch_ / "runs", std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary) {
  run_.reserve(run_length);
}

CatalogBuilder::~CatalogBuilder() {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_, ignored);
}

absl::Status CatalogBuilder::Check(const std::ios& stream) const {
  return stream ? absl::OkStatus() : CannotWriteCatalog(folder_, std::strerror(errno));
}

absl::Status CatalogBuilder::Add(const CatalogStar& star) {
  run_.push_back({SkyTileOf(star.position), star});
  return run_.size() < run_length_ ? absl::OkStatus() : WriteRun();
}

absl::Status CatalogBuilder::WriteRun() {
  std::sort(run_.begin(), run_.end());
  WriteArray(runs_, std::span(run_));
  written_ += run_.size(), run_.clear();
  return Check(runs_.flush());
}

// Gives the tiles' starts.
absl::StatusOr<std::vector<std::uint64_t>> CatalogBuilder::MergeRuns() {
  const std::size_t piece = run_length_ / (written_ / run_length_ + 1) + 1;
  std::vector<RunCursor> cursors;
  for (std::size_t first = 0; first < written_; first += run_length_)
    cursors.emplace_back(RunCursor{first, std::min(first + run_length_, written_)}).Refill(runs_, piece);
  const auto later = [](const RunCursor& a, const RunCursor& b) { return b.piece.back() < a.piece.back(); };
  std::ranges::make_heap(cursors, later);

  std::ofstream stars(scratch_ / catalog_file::kStars, std::ios::binary);
  std::vector<std::uint64_t> starts(SkyTileCount() + 1);
  TiledStar previous;
  while (!cursors.empty() && runs_ && stars) {
    std::ranges::pop_heap(cursors, later);
    RunCursor& run = cursors.back();
    const TiledStar next = run.piece.back();
    if (!next.Repeats(previous)) WriteArray(stars, std::span(&next.star, 1)), ++starts[next.tile + 1];
    previous = next;
    run.piece.pop_back();
    if (run.piece.empty()) run.Refill(runs_, piece);
    if (run.piece.empty()) {
      cursors.pop_back();
    } else {
      std::ranges::push_heap(cursors, later);
    }
  }
  NIGHTJAR_RETURN_IF_ERROR(Check(runs_));
  NIGHTJAR_RETURN_IF_ERROR(Check(stars.flush()));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

absl::Status CatalogBuilder::WriteQuads(const std::vector<std::uint64_t>& starts) const {
  const std::size_t most = QuadStarsInTile(starts);
  std::ifstream stars(scratch_ / catalog_file::kStars, std::ios::binary);
  QuadStars chosen;
  std::vector<CatalogStar> brightest;
  for (std::size_t tile = 0; tile + 1 < starts.size(); ++tile) {
    brightest.resize(std::min(starts[tile + 1] - starts[tile], most));
    if (!brightest.empty()) ReadArray(stars, starts[tile], brightest);
    for (const CatalogStar& star : brightest) chosen.Add(DirectionOf(star.position), star.magnitude);
  }
  NIGHTJAR_RETURN_IF_ERROR(Check(stars));
  std::ofstream quads(scratch_ / catalog_file::kQuads, std::ios::binary);
  std::move(chosen).WriteIndex([&](std::span<const std::byte> bytes) { WriteArray(quads, bytes); });
  return Check(quads.flush());
}

// The manifest goes first and comes last, so that nobody opens a mixture. A daemon keeps the files that it
// has.
absl::Status CatalogBuilder::Publish(const CatalogManifest& manifest) const {
  std::error_code error;
  std::filesystem::remove(folder_ / catalog_file::kManifest, error);
  for (const char* file : {catalog_file::kStars, catalog_file::kTiles, catalog_file::kQuads}) {
    if (!error) std::filesystem::rename(scratch_ / file, folder_ / file, error);
  }
  if (error) return CannotWriteCatalog(folder_, error.message());
  return WriteFile(folder_ / catalog_file::kManifest, AsBytes(TextOf(manifest)));
}

absl::StatusOr<CatalogManifest> CatalogBuilder::Finish(CatalogBands bands) {
  NIGHTJAR_RETURN_IF_ERROR(WriteRun());
  if (written_ == 0) return BadInput("there is no star with a position and a magnitude");
  run_.shrink_to_fit();
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<std::uint64_t> starts, MergeRuns());
  NIGHTJAR_RETURN_IF_ERROR(WriteFile(scratch_ / catalog_file::kTiles, std::as_bytes(std::span(starts))));
  NIGHTJAR_RETURN_IF_ERROR(WriteQuads(starts));
  const CatalogManifest manifest{starts.back(), std::move(bands)};
  NIGHTJAR_RETURN_IF_ERROR(Publish(manifest));
  return manifest;
}

}  // namespace nightjar

// The input is a table of stars in any format. One that begins with "FITS\n" is shorthand for a FITS file:
// its cards one a line, a line "==", and its rows. One that begins with "QUADS" is an index of quads.
#include <cstring>

#include "pipeline/base/status.h"
#include "pipeline/catalog/quad_index.h"
#include "pipeline/catalog/tables/parsers.h"
#include "pipeline/catalog/tiles.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {
namespace {

std::string ExpandedFitsTable(std::string_view shorthand) {
  const std::vector<std::string_view> parts = Pieces(shorthand, "\n==\n");
  std::string file;
  for (const std::string_view cards : {std::string_view("SIMPLE  = T\nBITPIX  = 8\nNAXIS   = 0"), parts[0]}) {
    for (const std::string_view card : Pieces(cards, "\n")) file += fmt::format("{:80}", card).substr(0, 80);
    file += "END";
    file.resize((file.size() + 2879) / 2880 * 2880, ' ');
  }
  return parts.size() > 1 ? file.append(parts[1]) : file;
}

// The bytes of its stars, when it comes in pieces of that size.
absl::StatusOr<std::string> StarsInPieces(std::string_view table, std::size_t size) {
  std::string stars;
  StarRows rows("", [&](const CatalogStar& star) {
    NIGHTJAR_REQUIRE(std::isfinite(star.magnitude) && std::abs(star.position.dec) <= 90);
    NIGHTJAR_REQUIRE(SkyTileOf(star.position) >= 0 && SkyTileOf(star.position) < SkyTileCount());
    NIGHTJAR_REQUIRE(std::isfinite(DirectionAt(star, 2030).x));
    stars.append(reinterpret_cast<const char*>(&star), sizeof star);
    return absl::OkStatus();
  });
  const std::unique_ptr<TableParser> parser = MakeTableParser(rows);
  for (std::size_t at = 0; at < table.size(); at += size)
    NIGHTJAR_RETURN_IF_ERROR(parser->Feed(table.substr(at, size)));
  NIGHTJAR_RETURN_IF_ERROR(parser->Finish());
  NIGHTJAR_REQUIRE(IsUtf8(rows.summary().bands.magnitude + rows.summary().bands.colour));
  return stars;
}

void CheckQuads(std::string_view input) {
  const absl::StatusOr<QuadIndex> index = QuadIndex::Open(ExactCopy(input));
  if (!index.ok()) return;
  for (const QuadIndex::Match& match : index->Find({{-0.2F, 0.3F, 0.1F, -0.1F}}, QuadIndex::kMostTolerance)) {
    for (const std::uint32_t star : match) NIGHTJAR_REQUIRE(star < index->stars().size());
  }
}

}  // namespace

void CheckStars(std::string_view input) {
  if (input.starts_with("QUADS")) return CheckQuads(input.substr(5));
  const std::string table =
      input.starts_with("FITS\n") ? ExpandedFitsTable(input.substr(5)) : std::string(input);
  const absl::StatusOr<std::string> whole = StarsInPieces(table, table.size()),
                                    pieces = StarsInPieces(table, 7);
  NIGHTJAR_REQUIRE(whole.ok() == pieces.ok());
  if (whole.ok()) return NIGHTJAR_REQUIRE(*whole == *pieces);
  // An archive's own complaint is a failed precondition.
  RequireClearError(BadInput("a.csv: {}", MessageOf(whole.status())), "a.csv");
}

}  // namespace nightjar::fuzz

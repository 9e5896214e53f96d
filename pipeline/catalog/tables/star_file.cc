#include "pipeline/catalog/tables/star_file.h"

#include <zlib.h>

#include <cstring>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/catalog/tables/parsers.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/file.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

// astrometry.net keeps its stars in a k-d tree, as unit vectors in scaled integers of the byte order that
// ENDIAN gives. An ordinary table of magnitudes follows, in the same order.
absl::Status ReadAstrometryNetIndex(const std::filesystem::path& path, StarRows& rows) {
  NIGHTJAR_ASSIGN_OR_RETURN(SharedBytes bytes, MapFile(path));
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseFits(std::move(bytes)));
  std::span<const std::byte> range, vectors, magnitudes;
  std::string band;
  for (const Hdu& hdu : file.hdus) {
    const std::string name = hdu.header.Text("TTYPE1").value_or(""),
                      form = hdu.header.Text("TFORM1").value_or("");
    if (name == "kdtree_range_stars") range = hdu.data.bytes;
    if (name == "kdtree_data_stars" && form == "12A") vectors = hdu.data.bytes;
    if (hdu.header.Text("AN_FILE") == "TAGALONG" && IsOneOf(form, "E 1E"))
      magnitudes = hdu.data.bytes, band = name;
  }
  if (range.size() != 7 * sizeof(double) || vectors.empty() || vectors.size() != 3 * magnitudes.size())
    return BadInput(
        "it is an index of astrometry.net, but not one with a single magnitude, as Tycho-2's have");
  const bool big_endian = file.hdus[0].header.Text("ENDIAN") == "01:02:03:04";
  const double scale = Load<double>(&range[6 * sizeof(double)], big_endian);
  NIGHTJAR_RETURN_IF_ERROR(rows.BeginTable(std::array<TableField, 3>{{{"ra"}, {"dec"}, {band}}}));
  for (std::size_t star = 0; star < magnitudes.size() / sizeof(float); ++star) {
    const auto along = [&](std::size_t axis) {
      return Load<double>(&range[axis * sizeof(double)], big_endian) +
             Load<std::uint32_t>(&vectors[(3 * star + axis) * sizeof(std::uint32_t)], big_endian) / scale;
    };
    const SkyPosition position = PositionOf({along(0), along(1), along(2)});
    rows.SetNumber(0, position.ra), rows.SetNumber(1, position.dec);
    rows.SetNumber(2, Load<float>(&magnitudes[star * sizeof(float)]));
    NIGHTJAR_RETURN_IF_ERROR(rows.EndRow());
  }
  return absl::OkStatus();
}

absl::Status ReadTableFile(const std::filesystem::path& path, StarRows& rows) {
  // zlib passes on a file that is not gzipped as it is.
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) return BadInput("{}", std::strerror(errno));
  const std::unique_ptr<TableParser> parser = MakeTableParser(rows);
  std::string block(1 << 18, '\0');
  for (bool first = true;; first = false) {
    const int count = gzread(file.get(), block.data(), block.size());
    int error = Z_OK;
    gzerror(file.get(), &error);
    if (error != Z_OK)
      return BadInput("{}", error == Z_ERRNO ? std::strerror(errno) : "its gzip is damaged or cut short");
    if (count == 0) return first ? BadInput("it is empty") : parser->Finish();
    const std::string_view bytes(block.data(), count);
    if (first && bytes.starts_with("SIMPLE  =") && Contains(bytes.substr(0, kBlockBytes), "AN_FILE = 'QUAD"))
      return ReadAstrometryNetIndex(path, rows);
    NIGHTJAR_RETURN_IF_ERROR(parser->Feed(bytes));
  }
}

}  // namespace

absl::StatusOr<TableSummary> ReadStarFile(const std::filesystem::path& path, const std::string& band,
                                          const StarSink& sink) {
  StarRows rows(band, sink);
  NIGHTJAR_RETURN_IF_ERROR(About(ToUtf8(path.string()), ReadTableFile(path, rows)));
  return rows.summary();
}

std::vector<std::string> DoubtsAboutTable(std::string_view subject, const TableSummary& table) {
  std::vector<std::string> doubts;
  if (table.overflowed)
    doubts.push_back(
        fmt::format("{}: the archive cut it short at its limit of rows, so stars are missing", subject));
  // Every survey lacks some of its magnitudes.
  if (table.incomplete > table.stars) {
    doubts.push_back(
        fmt::format("{}: {} of its {} rows lack a position or the magnitude {}, and are passed over", subject,
                    table.incomplete, table.incomplete + table.stars, table.bands.magnitude));
  }
  return doubts;
}

}  // namespace nightjar

#include "pipeline/catalog/catalog.h"

#include <set>

#include "client/cli/commands/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "client/cli/solving/place_flags.h"
#include "client/cli/solving/tap.h"
#include "pipeline/catalog/builder.h"
#include "pipeline/catalog/choice.h"
#include "pipeline/catalog/tables/star_file.h"
#include "pipeline/fits/text.h"

namespace nightjar::cli {
namespace {

struct CatalogFlags {
  std::vector<std::string> paths;
  std::string out, band, tap, table = "gaiadr3.gaia_source";
  PlaceFlags place;
  std::optional<double> radius, faintest;
  bool overwrite = false;
};

// A file that is named is taken whatever its suffix.
absl::StatusOr<std::set<std::filesystem::path>> FindTables(const std::vector<std::string>& paths) {
  std::set<std::filesystem::path> files;
  for (const std::string& path : paths) {
    if (!std::filesystem::exists(path)) return UsageError("{} does not exist", path);
    if (!std::filesystem::is_directory(path)) {
      files.insert(path);
      continue;
    }
    const std::size_t before = files.size();
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
      const std::filesystem::path name = LowerCase(entry.path().filename().string());
      const std::string suffix = (name.extension() == ".gz" ? name.stem() : name).extension();
      if (entry.is_regular_file() && !name.string().starts_with('.') &&
          IsOneOf(suffix, ".csv .ecsv .tsv .tbl .vot .votable .xml .fits .fit"))
        files.insert(entry.path());
    }
    if (files.size() == before) return UsageError("there is no table of stars in {}", path);
  }
  return files;
}

absl::StatusOr<std::optional<TapCone>> ConeOf(const CatalogFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<SkyPosition> centre, flags.place.Place());
  if (flags.tap.empty() && !centre && !flags.radius) return std::nullopt;
  if (flags.tap.empty() || !centre || !flags.radius)
    return UsageError("--tap, --ra, --dec and --radius go together");
  return TapCone{flags.tap,     flags.table, *centre,
                 *flags.radius, flags.band,  flags.faintest.value_or(TapCone().faintest)};
}

// Magnitudes of two bands would give a zero point that is right for neither.
absl::Status AdmitTable(const std::string& subject, const TableSummary& table, CatalogBands& bands) {
  for (const std::string& doubt : DoubtsAboutTable(subject, table)) PrintNote("warning: " + doubt);
  for (const auto member : {&CatalogBands::magnitude, &CatalogBands::colour}) {
    const std::string& own = table.bands.*member;
    if ((bands.*member).empty()) bands.*member = own;
    if (!own.empty() && own != bands.*member)
      return BadInput("{} has {}, but an earlier table has {}: a catalogue is of one band", subject, own,
                      bands.*member);
  }
  return absl::OkStatus();
}

void PrintCatalog(const std::filesystem::path& folder, std::size_t stars, const CatalogBands& bands) {
  PrintLine(fmt::format("{}: {} in {}{}", folder.string(), Counted(stars, "star"), bands.magnitude,
                        bands.colour.empty() ? "" : ", with the colour " + bands.colour));
}

absl::StatusOr<int> RunCatalog(const CatalogFlags& flags) {
  const std::filesystem::path folder =
      flags.out.empty() ? UsualCatalogPath() : std::filesystem::path(flags.out);
  NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<TapCone> cone, ConeOf(flags));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::set<std::filesystem::path> files, FindTables(flags.paths));
  if (files.empty() && !cone) {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto catalog, Usage(StarCatalog::Open(folder)));
    PrintCatalog(folder, catalog->size(), catalog->bands());
    return kSuccess;
  }
  if (!flags.overwrite && std::filesystem::exists(folder / catalog_file::kManifest))
    return OverwriteRefused(folder);

  const std::stop_token interruption = Interruption();
  NIGHTJAR_ASSIGN_OR_RETURN(const std::unique_ptr<CatalogBuilder> builder, CatalogBuilder::Start(folder));
  const StarSink sink = [&](const CatalogStar& star) {
    if (interruption.stop_requested()) return absl::CancelledError("interrupted");
    return flags.faintest && star.magnitude > *flags.faintest ? absl::OkStatus() : builder->Add(star);
  };
  CatalogBands bands;
  for (ProgressBar progress("reading", files.size()); const std::filesystem::path& file : files) {
    NIGHTJAR_ASSIGN_OR_RETURN(const TableSummary table, ReadStarFile(file, flags.band, sink));
    NIGHTJAR_RETURN_IF_ERROR(AdmitTable(file, table, bands));
    progress.Advance();
  }
  if (cone) {
    NIGHTJAR_ASSIGN_OR_RETURN(const TableSummary table, FetchCone(*cone, sink));
    NIGHTJAR_RETURN_IF_ERROR(AdmitTable(cone->service, table, bands));
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const CatalogManifest made, builder->Finish(bands));
  PrintCatalog(folder, made.stars, made.bands);
  return kSuccess;
}

}  // namespace

Command CatalogCommand() {
  const auto flags = std::make_shared<CatalogFlags>();
  Command command{
      .name = "catalog",
      .summary = "Makes an indexed star catalogue, for plate solving.",
      .description =
          "Reads tables of stars of any size, as the archives give them: CSV, ECSV, FITS or VOTable, also "
          "gzipped, "
          "with the columns of Gaia, 2MASS or Pan-STARRS, or just ra, dec and mag. It also reads the Tycho-2 "
          "stars "
          "of the whole sky from Debian's package astrometry-data-tycho2-07. Only --tap uses the network.\n\n"
          "The usual catalogue is $NIGHTJAR_CATALOG, or else ~/.local/share/nightjar/catalog. reduce, solve "
          "and "
          "nightjard use it unless --catalog names another. With nothing to read, this describes the "
          "catalogue.",
      .options =
          {{"tables", "PATH", "Tables of stars, or folders of them.", &flags->paths},
           {"--out", "DIR", "The catalogue's folder. Default: the usual one.", &flags->out},
           {"--band", "NAME",
            "The band or the column of the magnitudes, such as Ks. Default: the table's main one.",
            &flags->band},
           {"--faintest", "MAG", "Leaves out fainter stars.", &flags->faintest, {}, false, {{-30, 50}}},
           {"--overwrite", "", "Replaces the catalogue in DIR.", &flags->overwrite},
           {"--tap", "URL", "A TAP service from which to fetch a cone.", &flags->tap},
           {"--table", "NAME", "Its table of stars.", &flags->table}},
      .examples = {{"The whole sky, after `apt install astrometry-data-tycho2-07`",
                    "nightjar catalog /usr/share/astrometry"},
                   {"From tables that you have downloaded", "nightjar catalog downloads/ --out gaia"}},
      .run = [flags] { return RunCatalog(*flags); }};
  command.Add(flags->place.Options("the cone's centre"));
  command.Add({{"--radius", "DEGREES", "The cone's radius.", &flags->radius, {}, false, {{1e-4, 180}}}});
  return command;
}

}  // namespace nightjar::cli

#include <nlohmann/json.hpp>

#include "client/cli/commands/commands.h"
#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/lines.h"
#include "client/cli/solving/image_file.h"
#include "client/cli/solving/place_flags.h"
#include "pipeline/astrometry/image_stars.h"
#include "pipeline/astrometry/record.h"
#include "pipeline/astrometry/solver.h"
#include "pipeline/catalog/catalog.h"
#include "pipeline/catalog/choice.h"
#include "pipeline/products/header_builder.h"
#include "pipeline/products/wcs_cards.h"
#include "pipeline/products/wcs_keywords.h"
#include "pipeline/products/writer.h"

namespace nightjar::cli {
namespace {

struct SolveFlags {
  std::string path, catalog, out;
  PlaceFlags place;
  std::optional<double> scale;
  std::optional<int> hdu;
  int max_order = astrometry::SolveOptions().max_order;
  bool blind = false, overwrite = false, json = false;
};

struct SolvedImage {
  astrometry::Solution solution;
  v1::SolvedField field;
  double seconds = 0;  // once its stars were found
};

absl::StatusOr<SolvedImage> SolveImage(const StarCatalog& catalog, const ImageToSolve& image,
                                       const astrometry::Hint& hint, int max_order) {
  const std::unique_ptr<Device> cpu = MakeCpuDevice();
  const Plane<float> pixels{image.grey.storage, {image.grey.width, image.grey.height}};
  const astrometry::Field field{astrometry::FindStarsOverSky(cpu->backend(), pixels, {}, 0), pixels.size,
                                image.year};
  const absl::Time began = absl::Now();
  SolvedImage solved;
  NIGHTJAR_ASSIGN_OR_RETURN(solved.solution, astrometry::SolveEvenInNebula(catalog, field, hint, {max_order},
                                                                           {cpu->backend(), pixels}));
  solved.seconds = absl::ToDoubleSeconds(absl::Now() - began);
  const SolvedField summary = astrometry::Summarise(solved.solution, field.centre());
  solved.field.set_ra(summary.centre.ra), solved.field.set_dec(summary.centre.dec);
  solved.field.set_scale(summary.scale), solved.field.set_angle(summary.angle);
  solved.field.set_mirrored(summary.mirrored);
  solved.field.set_stars(summary.stars), solved.field.set_residual(summary.residual);
  return solved;
}

std::string SolutionJson(const std::string& path, const SolvedImage& solved) {
  const astrometry::Solution& solution = solved.solution;
  Json object = {{"file", path}};
  object.update(ToJson(solved.field));
  object["order"] = solution.distortion ? solution.distortion->order : 1;
  object["log10_odds"] = solution.log10_odds, object["seconds"] = solved.seconds;
  for (const Keyword& keyword : WcsKeywords(solution.wcs, solution.distortion.get()))
    std::visit([&](const auto& value) { object["wcs"][keyword.name] = value; }, keyword.value);
  return JsonText(object);
}

absl::Status WriteSolvedCopy(const SolveFlags& flags, const StarCatalog& catalog, const ImageToSolve& image,
                             const astrometry::Solution& solution) {
  ImageHeader header{.keywords = WcsKeywords(solution.wcs, solution.distortion.get()),
                     .inherited_cards = CardsWithoutWcs(image.header),
                     .is_product = image.header.Has(kProductKeyword)};
  std::ranges::move(astrometry::EvidenceKeywords(catalog, solution), std::back_inserter(header.keywords));
  return WriteImage(flags.out, image.stored, header, {.overwrite = flags.overwrite});
}

absl::StatusOr<int> RunSolve(const SolveFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<SkyPosition> place, flags.place.Place());
  if (std::error_code ignored; !flags.out.empty() && std::filesystem::exists(flags.out, ignored)) {
    if (std::filesystem::equivalent(flags.path, flags.out, ignored))
      return UsageError("--out holds only the image, and cannot replace {}", flags.path);
    if (!flags.overwrite) return OverwriteRefused(flags.out);
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const ChosenCatalog chosen, Usage(ChooseCatalog(flags.catalog)));
  if (!chosen.catalog) {
    return UsageError("{}",
                      chosen.warnings.empty()
                          ? "there is no star catalogue: give --catalog, or see `nightjar catalog --help`"
                          : chosen.warnings.front());
  }
  for (const std::string& warning : chosen.warnings) PrintNote("warning: " + warning);
  NIGHTJAR_ASSIGN_OR_RETURN(const ImageToSolve image, ReadImageToSolve(flags.path, flags.hdu));
  astrometry::Hint hint = flags.blind ? astrometry::Hint() : image.hint;
  if (place) hint.centre = place;
  if (flags.scale) hint.scale = flags.scale;
  const absl::StatusOr<SolvedImage> solved = SolveImage(*chosen.catalog, image, hint, flags.max_order);
  if (!solved.ok()) return About(flags.path + " did not solve", solved.status());
  if (const std::string doubt = astrometry::DoubtAbout(solved->solution); !doubt.empty())
    PrintNote("warning: " + doubt);
  PrintLine(flags.json ? SolutionJson(flags.path, *solved) : flags.path + ": " + FieldInWords(solved->field));
  if (!flags.out.empty())
    NIGHTJAR_RETURN_IF_ERROR(WriteSolvedCopy(flags, *chosen.catalog, image, solved->solution));
  return kSuccess;
}

}  // namespace

Command SolveCommand() {
  const auto flags = std::make_shared<SolveFlags>();
  Command command{
      .name = "solve",
      .summary = "Finds where on the sky an image is.",
      .description =
          "Matches the image's stars to a star catalogue, at any rotation and parity: near the header's "
          "pointing "
          "first, and then anywhere in the catalogue. The image may be raw or reduced, and pixels count as "
          "they are "
          "stored. No daemon is involved. Exits 1 when it does not solve.",
      .options = {{"file", "FILE", "The image.", &flags->path, {}, true},
                  {"--catalog", "PATH",
                   "A table of stars, or a folder from `nightjar catalog`. Default: the usual one.",
                   &flags->catalog},
                  {"--out", "FILE", "Writes a copy of the image with the WCS.", &flags->out}},
      .examples = {{"With the usual catalogue", "nightjar solve frame.fits"},
                   {"With a table from the Gaia archive, keeping the result",
                    "nightjar solve frame.fits --catalog gaia.vot.gz --out solved.fits"}},
      .run = [flags] { return RunSolve(*flags); }};
  command.Add(flags->place.Options("where to look first"));
  command.Add(
      {{"--scale", "N", "Roughly the arcseconds in a pixel.", &flags->scale, {}, false, {{1e-4, 3600}}},
       {"--blind", "", "Takes no pointing or scale from the header.", &flags->blind},
       {"--hdu",
        "N",
        "Which HDU, from 0. Default: the first with pixels.",
        &flags->hdu,
        {},
        false,
        {{0, 4096}}},
       {"--max-order",
        "N",
        "The highest order of distortion; 1 for none.",
        &flags->max_order,
        {},
        false,
        {{1, 7}}},
       {"--overwrite", "", "Replaces an existing copy.", &flags->overwrite},
       {"--json", "", "Prints the solution and its WCS keywords, on one line.", &flags->json}});
  return command;
}

}  // namespace nightjar::cli

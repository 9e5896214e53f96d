#include "pipeline/mosaic/description.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "pipeline/frame/names.h"
#include "pipeline/mosaic/repeats.h"
#include "pipeline/results/zero_point.h"
#include "pipeline/stacking/product_header.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::mosaic {
namespace {

std::string_view NameOf(PlacedBy placed_by) {
  constexpr std::string_view kNames[] = {"its header", "its header, corrected as its neighbours' were",
                                         "its neighbours", "its plate solution"};
  return kNames[static_cast<int>(placed_by)];
}

// NaN where a header lacks it.
std::vector<double> NumbersIn(std::span<const Piece> pieces, std::string_view keyword) {
  std::vector<double> numbers;
  for (const Piece& piece : pieces) numbers.push_back(piece.file.header().Number(keyword).value_or(NAN));
  return numbers;
}

std::vector<double> FwhmsOf(std::span<const Layer> layers) {
  std::vector<double> widths;
  for (const Layer& layer : layers) widths.push_back(layer.piece().stars.fwhm * layer.zoom());
  return widths;
}

void CopyCommonTexts(std::span<const Piece> pieces, Product& product) {
  for (const char* name : {"FILTER", "TELESCOP", "INSTRUME", "RECIPE", "MAGBAND", "COLBAND"}) {
    const std::optional<std::string> first = pieces[0].file.header().Text(name);
    const auto agrees = [&](const Piece& piece) { return piece.file.header().Text(name) == first; };
    if (first && std::ranges::all_of(pieces, agrees)) product.Set({name, *first, ""});
  }
  if (const std::string target = CommonTarget(pieces); !target.empty()) product.Set({"OBJECT", target, ""});
}

// Of stacks in several units, that of one that has kept its scale. Empty if none has.
std::string UnitOf(std::span<const Piece> pieces, std::span<const double> factors) {
  const auto unit = [](const Piece& piece) { return piece.file.header().Text("BUNIT").value_or(""); };
  if (std::ranges::all_of(pieces, [&](const Piece& piece) { return unit(piece) == unit(pieces[0]); }))
    return unit(pieces[0]);
  const auto kept = std::ranges::min_element(factors, {}, [](double factor) { return std::abs(factor - 1); });
  return std::abs(*kept - 1) < 0.02 ? unit(pieces[kept - factors.begin()]) : "";
}

void AddTotals(std::span<const Piece> pieces, const Blend& blend, Product& product) {
  std::vector<double> gains = NumbersIn(pieces, "GAIN"), ceilings = NumbersIn(pieces, "SATURATE");
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    gains[k] /= blend.scales.factors[k];
    ceilings[k] =
        ceilings[k] * blend.scales.factors[k] / std::pow(blend.layers[k].zoom(), 2) - blend.skies[k].level;
  }
  const double begin = Quantile(NumbersIn(pieces, "MJD-OBS"), 0);
  AddNumbers(product.keywords,
             {{"EXPTIME", Median(NumbersIn(pieces, "EXPTIME")), "[s] of a typical stack"},
              {"MJD-BEG", begin, "[d] start of the first stack, UTC"},
              {"MJD-AVG", Median(NumbersIn(pieces, "MJD-AVG")), "[d] middle of a typical stack"},
              {"MJD-END", Quantile(NumbersIn(pieces, "MJD-END"), 1), "[d] end of the last stack"},
              {"MJD-OBS", begin, "[d] as MJD-BEG"},
              {"AIRMASS", Median(NumbersIn(pieces, "AIRMASS")), "of a typical stack"},
              {"GAIN", Median(gains), "[e/(ADU/s)] effective, of a typical stack"},
              {"SATURATE", Quantile(ceilings, 0), "above which a frame may have saturated"},
              {"FWHM", TypicalFwhm(blend.layers), "[px] of a typical stack's stars"}});
  if (std::isfinite(begin)) {
    product.Set({"DATE-OBS", absl::FormatTime("%Y-%m-%dT%H:%M:%E3S", TimeOfMjd(begin), absl::UTCTimeZone()),
                 "start of the first stack, UTC"});
  }
  double stars = 0;
  for (const double own : NumbersIn(pieces, "WCSSTARS")) stars += std::clamp(std::fmax(own, 0), 0.0, 1e9);
  if (stars > 0)
    product.Set({"WCSSTARS", static_cast<std::int64_t>(stars), "catalogue stars behind the stacks' WCS"});
}

}  // namespace

std::string CommonTarget(std::span<const Piece> pieces) {
  const std::string& first = pieces[0].target;
  std::size_t length = first.size();
  for (const Piece& piece : pieces)
    length = std::min<std::size_t>(length, std::ranges::mismatch(first, piece.target).in1 - first.begin());
  if (std::ranges::all_of(pieces, [&](const Piece& piece) { return piece.target == first; })) return first;
  const std::size_t word_end = first.substr(0, length).find_last_of(" _-");
  return word_end == std::string::npos || word_end == 0 ? first : first.substr(0, word_end);
}

std::vector<std::string> WarningsAbout(const Blend& blend) {
  constexpr std::size_t kMostNames = 5;
  constexpr double kMostSeeingStep = 1.12;
  std::vector<std::string> warnings;
  const auto warn = [&](const std::function<bool(std::size_t)>& concerns, std::string_view what) {
    std::vector<std::string> names;
    for (std::size_t k = 0; k < blend.layers.size(); ++k) {
      if (concerns(k)) names.push_back(blend.layers[k].piece().name);
    }
    if (names.size() > kMostNames) {
      names[kMostNames - 1] = fmt::format("{} more", names.size() + 1 - kMostNames);
      names.resize(kMostNames);
    }
    if (!names.empty()) warnings.push_back(fmt::format("{}: {}", what, fmt::join(names, ", ")));
  };
  const auto placed = [&](PlacedBy how) {
    return [&, how](std::size_t k) { return blend.layers[k].piece().placed_by == how; };
  };
  warn(placed(PlacedBy::kHeader),
       "no stars vouch for the place of these stacks, which is as good as their headers' WCS");
  warn(placed(PlacedBy::kNeighbours),
       "these stacks take their places from their neighbours, and may be off away from those");
  warn(placed(PlacedBy::kCorrectedHeader),
       "these stacks have too few stars, and lie where their headers put them against the other detectors");
  warn([&](std::size_t k) { return std::ranges::count(blend.scales.unmatched, k) > 0; },
       "neither shared stars nor a zero point match the flux of these stacks to the others'");
  warn([&](std::size_t k) { return blend.layers[k].piece().file.header().Text("VERDICT") == "doubtful"; },
       "the check of these stacks against their frames has left doubts, which their headers give");
  const std::vector<double> widths = FwhmsOf(blend.layers);
  if (const double least = Quantile(widths, 0), most = Quantile(widths, 1); most > kMostSeeingStep * least) {
    warnings.push_back(fmt::format(
        "the stacks' FWHM runs from {:.1f} to {:.1f} px, and the PSF of SOURCES cannot follow a step: "
        "take fluxes from APERTURE_3, or from the stacks' own tables",
        least, most));
  }
  return warnings;
}

double TypicalFwhm(std::span<const Layer> layers) {
  return Median(FwhmsOf(layers));
}

Product Describe(std::span<const Piece> pieces, std::span<const Blend> blends,
                 std::span<const std::string> warnings) {
  const Blend& middle = blends[blends.size() / 2];
  Product product;
  CopyCommonTexts(pieces, product);
  product.Set({"BUNIT", UnitOf(pieces, middle.scales.factors), ""});
  product.Set({"NSTACKS", std::int64_t{std::ssize(pieces)}, "stacks in this mosaic"});
  product.Set({"NRESAMP", std::int64_t{std::ranges::count_if(middle.layers, &Layer::resampled)},
               "of them, resampled again onto this grid"});
  AddTotals(pieces, middle, product);
  SetZeroPointKeywords(middle.scales.zero_point, product);
  for (const std::string& warning : warnings) product.history.push_back("warning: " + warning);
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    std::vector<double> scales, skies;
    for (const Blend& blend : blends)
      scales.push_back(blend.scales.factors[k]), skies.push_back(blend.skies[k].level);
    product.history.push_back("stack: " + pieces[k].name);
    product.history.push_back(fmt::format("  placed by {}", NameOf(pieces[k].placed_by)));
    product.history.emplace_back(middle.layers[k].resampled() ? "  resampled again, with Lanczos-3"
                                                              : "  shifted by whole pixels");
    product.history.push_back(
        fmt::format("  times {:.6g}, less a sky of {:.4g}", fmt::join(scales, " "), fmt::join(skies, " ")));
    std::ranges::move(ContentsLines(pieces[k]), std::back_inserter(product.history));
  }
  return product;
}

}  // namespace nightjar::mosaic

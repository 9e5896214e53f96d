#include "pipeline/census/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <set>

#include "absl/strings/ascii.h"
#include "pipeline/geometry/direction.h"
#include "pipeline/geometry/point_grid.h"
#include "pipeline/results/columns.h"

namespace nightjar::census {
namespace {

constexpr double kMagnitudesPerShare = 2.5 / std::numbers::ln10;

std::string TextIn(const Product& image, std::string_view name, const char* absent) {
  const auto keyword = std::ranges::find(image.keywords, name, &Keyword::name);
  const auto* text = keyword == image.keywords.end() ? nullptr : std::get_if<std::string>(&keyword->value);
  return text ? *text : absent;
}

std::string FluxUnitOf(const Product& image) {
  return TextIn(image, "BUNIT", "adu/s");
}

void AddPlaces(std::span<const Source> sources, const Product& image, TableExtension& table) {
  std::vector<SkyPosition> sky(sources.size(), {NAN, NAN});
  if (image.wcs) {
    std::ranges::transform(sources, sky.begin(), [&](const Source& source) {
      return image.wcs->ToSky(image.distortion ? (*image.distortion)(source.position) : source.position);
    });
    table.keywords.push_back({"RADESYS", image.wcs->system, "of RA and DEC"});
  }
  AddColumn<double>(table, "X", "pixel", sources, [](const Source& source) { return source.position.x; });
  AddColumn<double>(table, "Y", "pixel", sources, [](const Source& source) { return source.position.y; });
  AddColumn<double>(table, "RA", "deg", sky, &SkyPosition::ra);
  AddColumn<double>(table, "DEC", "deg", sky, &SkyPosition::dec);
}

void AddFluxes(const std::string& suffix, std::span<const Source> sources, const Product& image,
               TableExtension& table) {
  const std::string unit = FluxUnitOf(image);
  AddColumn<float>(table, "FLUX" + suffix, unit, sources,
                   [](const Source& source) { return source.flux.value; });
  AddColumn<float>(table, "FLUX_ERROR" + suffix, unit, sources,
                   [](const Source& source) { return source.flux.error; });
}

// NaN for a flux that is not positive.
std::vector<Flux> MagnitudesOf(std::span<const Source> sources, const Product& image) {
  const double zero_point = image.NumberOf("MAGZERO");
  std::vector<Flux> magnitudes(sources.size());
  for (std::size_t k = 0; k < sources.size() && std::isfinite(zero_point); ++k) {
    if (const Flux flux = sources[k].flux; flux.value > 0)
      magnitudes[k] = {MagnitudeOf(flux.value, zero_point), kMagnitudesPerShare * flux.error / flux.value};
  }
  return magnitudes;
}

void AddMagnitudes(const std::string& name, const std::string& suffix, std::span<const Flux> magnitudes,
                   TableExtension& table) {
  AddColumn<float>(table, name + suffix, "mag", magnitudes, &Flux::value);
  AddColumn<float>(table, name + "_ERROR" + suffix, "mag", magnitudes, &Flux::error);
}

void AddShapes(const Census& census, TableExtension& table) {
  using Row = const Source&;
  const std::vector<Source>& sources = census.sources;
  AddColumn<float>(table, "POSITION_ERROR", "pixel", sources, &Source::position_error);
  AddColumn<float>(table, "A", "pixel", sources, [](Row row) { return AxesOf(row.moments).second; });
  AddColumn<float>(table, "B", "pixel", sources, [](Row row) { return AxesOf(row.moments).first; });
  AddColumn<float>(table, "THETA", "deg", sources, [](Row row) {
    return 0.5 * std::atan2(2 * row.moments.xy, row.moments.xx - row.moments.yy) / kRadiansPerDegree;
  });
  AddColumn<float>(table, "WIDTH", "", sources, &Source::width);
}

void AddFlagLegend(TableExtension& table) {
  for (const auto& [name, bit, meaning] :
       {std::tuple("FL_SATUR", source_flag::kSaturated, "saturated"),
        {"FL_INCOM", source_flag::kIncomplete, "much of its core is missing"},
        {"FL_BLEND", source_flag::kBlended, "a neighbour's light is in its core"},
        {"FL_EXTEN", source_flag::kExtended, "wider than a star"},
        {"FL_SHARP", source_flag::kSharp, "narrower than a star"},
        {"FL_UNSET", source_flag::kUnsettled, "its fit did not converge"}}) {
    table.keywords.push_back({name, std::int64_t{bit}, fmt::format("FLAGS: {}", meaning)});
  }
}

// As part of a column's name. FITS does not tell r from R, so the second of such a pair gets its number.
std::vector<std::string> ColumnNamesOf(std::span<const FilterImage> images) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const FilterImage& image : images) {
    constexpr std::size_t kLongest = 16;
    std::string name;
    std::ranges::copy_if(image.filter, std::back_inserter(name),
                         [](char c) { return absl::ascii_isalnum(c); });
    name = absl::AsciiStrToUpper(name.substr(0, kLongest));
    while (name.empty() || !taken.insert(name).second) name += std::to_string(names.size() + 1);
    names.push_back(name);
  }
  return names;
}

// The sharpest image says which sources there are, and the others add those that it does not show.
std::vector<Source> UnionOf(std::vector<Census> censuses, Size size) {
  std::erase_if(censuses, [](const Census& census) { return census.sources.empty(); });
  std::ranges::stable_sort(censuses, {}, [](const Census& census) { return census.psf.fwhm; });
  std::size_t most = 0;
  for (const Census& census : censuses) most = std::max(most, census.sources.size());
  PointGrid listed({0, 0, size.width, size.height}, most);
  std::vector<Source> all;
  for (const Census& census : censuses) {
    const std::size_t earlier = all.size();
    for (const Source& source : census.sources) {
      // The centre of a wide or a saturated source is less sure, and differs from one filter to the next.
      const bool vague = (source.flags & (source_flag::kExtended | source_flag::kSaturated)) != 0;
      const double reach = (vague ? 1.5 : 0.75) * census.psf.fwhm;
      bool known = false;
      listed.ForEachNear(source.position, reach, [&](std::size_t other, double distance) {
        if (other >= earlier) return;
        known = true;
        if (distance < 0.3 * reach && source.position_error < 0.5 * all[other].position_error)
          all[other] = source;
      });
      if (!known) listed.Add(source.position, all.size()), all.push_back(source);
    }
  }
  return all;
}

Size SizeOf(const FilterImage& image) {
  return image.read ? image.size : Size{image.image->science.width, image.image->science.height};
}

TileReader ReaderOfFilter(Backend& backend, const FilterImage& image) {
  if (image.read) return image.read;
  return [&](Rect region) { return Upload(backend, *image.image, region); };
}

}  // namespace

TableExtension SourceTable(const Census& census, const Product& image) {
  const std::vector<Source>& sources = census.sources;
  TableExtension table{"SOURCES"};
  AddPlaces(sources, image, table);
  AddFluxes("", sources, image, table);
  AddMagnitudes("MAG", "", MagnitudesOf(sources, image), table);
  AddColumn<std::int32_t>(table, "FLAGS", "", sources, &Source::flags);
  AddShapes(census, table);
  const std::string unit = FluxUnitOf(image);
  for (std::size_t k = 0; k < census.apertures.size(); ++k) {
    AddColumn<float>(table, fmt::format("APERTURE_{}", k + 1), unit, sources,
                     [k](const Source& source) { return source.apertures[k].value; });
    AddColumn<float>(table, fmt::format("APERTURE_ERROR_{}", k + 1), unit, sources,
                     [k](const Source& source) { return source.apertures[k].error; });
    table.keywords.push_back({fmt::format("RADIUS{}", k + 1), census.apertures[k], "[px] of that aperture"});
  }
  if (std::isfinite(census.psf.fwhm))
    table.keywords.push_back({"PSFFWHM", census.psf.fwhm, "[px] of the fitted PSF"});
  table.keywords.push_back(
      {"PSFSTARS", std::int64_t{census.psf.stars}, "behind it; 0 for an assumed profile"});
  AddFlagLegend(table);
  return table;
}

void AddBand(const std::string& band, const Census& census, const Product& image, TableExtension& table) {
  AddFluxes("_" + band, census.sources, image, table);
}

TableExtension FilterTable(Backend& backend, std::span<const FilterImage> images, const Options& options) {
  TableExtension table{"SOURCES"};
  if (images.empty()) return table;
  std::vector<Census> own;
  for (const FilterImage& image : images)
    own.push_back(TakeCensus(backend, SizeOf(image), ReaderOfFilter(backend, image), options));
  const std::vector<Source> listed = UnionOf(std::move(own), SizeOf(images[0]));
  std::vector<Point> places(listed.size());
  std::ranges::transform(listed, places.begin(), &Source::position);
  AddPlaces(listed, *images[0].image, table);

  const std::vector<std::string> names = ColumnNamesOf(images);
  std::vector<Flux> bluer;
  for (std::size_t k = 0; k < images.size(); ++k) {
    const Product& image = *images[k].image;
    const Census census =
        MeasurePlaces(backend, SizeOf(images[k]), ReaderOfFilter(backend, images[k]), places, options);
    const std::vector<Flux> magnitudes = MagnitudesOf(census.sources, image);
    AddBand(names[k], census, image, table);
    AddMagnitudes("MAG", "_" + names[k], magnitudes, table);
    AddColumn<std::int32_t>(table, "FLAGS_" + names[k], "", census.sources, &Source::flags);
    for (std::size_t row = 0; row < bluer.size(); ++row)
      bluer[row] = {bluer[row].value - magnitudes[row].value,
                    std::hypot(bluer[row].error, magnitudes[row].error)};
    if (k > 0) AddMagnitudes("COLOUR", fmt::format("_{}_{}", names[k - 1], names[k]), bluer, table);
    bluer = magnitudes;
    table.keywords.push_back(
        {fmt::format("FILTER{}", k + 1), images[k].filter, "in the columns _" + names[k]});
    if (const std::string band = TextIn(image, "MAGBAND", ""); !band.empty())
      table.keywords.push_back(
          {fmt::format("BAND{}", k + 1), band, "a star of median colour has its mag in this"});
  }
  AddFlagLegend(table);
  return table;
}

}  // namespace nightjar::census

#include "pipeline/instrument/wcs_tables.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/geometry/lookup_table.h"

namespace nightjar {
namespace {

// Of cards such as DP1 = 'EXTVER: 2'.
std::optional<double> RecordValue(const Header& header, const std::string& keyword, std::string_view field) {
  for (const std::string& record : header.AllTexts(keyword)) {
    const auto parts = Split(record, ": ");
    if (parts.size() == 2 && UpperCase(parts[0]) == field) return ParseNumber(parts[1]);
  }
  return std::nullopt;
}

std::string ExtensionName(const Hdu& hdu) {
  return UpperCase(hdu.header.Text("EXTNAME").value_or(""));
}

}  // namespace

bool WcsTables::IsTable(const Hdu& hdu) {
  return hdu.index > 0 && IsOneOf(ExtensionName(hdu), "WCSDVARR D2IMARR");
}

absl::StatusOr<WcsTables::Table> WcsTables::ReadTable(const FitsFile* file, std::string_view name,
                                                      double version, bool transposed) {
  for (const Hdu& hdu : file ? std::span(file->hdus) : std::span<const Hdu>()) {
    const Header& header = hdu.header;
    if (ExtensionName(hdu) != name || header.Number("EXTVER").value_or(1) != version) continue;
    NIGHTJAR_ASSIGN_OR_RETURN(const RawImage image, ReadImage(hdu));
    const auto number = [&](const char* keyword, double fallback) {
      return header.Number(keyword).value_or(fallback);
    };
    // The table's own WCS gives the image's pixels. Both count from 1.
    const Affine to_table = Affine::Shift(number("CRPIX1", 0) - 1, number("CRPIX2", 0) - 1)
                                .After({1 / number("CDELT1", 1), 0, 0, 0, 1 / number("CDELT2", 1), 0})
                                .After(Affine::Shift(1 - number("CRVAL1", 0), 1 - number("CRVAL2", 0)));
    return Table{ToFloat(image), transposed ? to_table.After({0, 1, 0, 1, 0, 0}) : to_table};
  }
  return BadInput("the file lacks the extension {} {:g}", name, version);
}

absl::StatusOr<WcsTables> WcsTables::Read(const Header& header, const FitsFile* file, Stage stage) {
  const bool prior = stage == Stage::kPrior;
  WcsTables tables;
  for (const char axis : {'1', '2'}) {
    if (const std::string sequent = std::string("CQDIS") + axis; prior && header.Has(sequent))
      return BadInput("{} is of a kind that is not read", sequent);
    const std::string keyword = std::string(prior ? "CPDIS" : "D2IMDIS") + axis;
    const std::string records = std::string(prior ? "DP" : "D2IM") + axis;
    const auto kind = header.Text(keyword);
    // Older files have one row of offsets, for the axis that AXISCORR names.
    const bool one_row = !kind && !prior && header.Integer("AXISCORR") == axis - '0';
    if (!kind && !one_row) continue;
    if (kind && LowerCase(*kind) != "lookup") return BadInput("{} is '{:.20}'", keyword, ToAscii(*kind));
    const bool transposed = one_row ? axis == '2' : RecordValue(header, records, "AXIS.1") == 2;
    NIGHTJAR_ASSIGN_OR_RETURN(tables.axes_[axis - '1'],
                              ReadTable(file, prior ? "WCSDVARR" : "D2IMARR",
                                        RecordValue(header, records, "EXTVER").value_or(1), transposed));
  }
  return tables;
}

Point WcsTables::OffsetAt(Point pixel) const {
  const auto offset = [&](const std::optional<Table>& table) {
    return table ? LookUp(table->offsets, table->from_pixel(pixel)) : 0;
  };
  return {offset(axes_[0]), offset(axes_[1])};
}

}  // namespace nightjar

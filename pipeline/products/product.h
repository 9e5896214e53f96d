// What a reduction makes, in host memory and ready to be written as one FITS file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "pipeline/base/image.h"
#include "pipeline/frame/flags.h"
#include "pipeline/frame/frame.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar {

struct Keyword {
  std::string name;
  std::variant<std::string, double, std::int64_t, bool> value;
  std::string comment;
};

struct ImageExtension {
  std::string name;
  RawImage image;  // an image or a cube of any pixel type; see AsRawImage
  std::vector<Keyword> keywords;
};

struct TableColumn {
  std::string name, unit;
  std::variant<std::vector<double>, std::vector<float>, std::vector<std::int64_t>, std::vector<std::int32_t>,
               std::vector<std::string>>
      values;

  std::size_t size() const {
    return std::visit([](const auto& cells) { return cells.size(); }, values);
  }
};

struct TableExtension {
  std::string name;
  std::vector<TableColumn> columns;  // of one length
  std::vector<Keyword> keywords;
};

using Extension = std::variant<ImageExtension, TableExtension>;

// The planes of a colour image. Each holds red, green and blue, one above the other, and any may be empty.
struct ColourCubes {
  Image<float> science, variance;
  Image<Flags> flags;
  Image<float> weight;

  bool empty() const { return science.empty(); }
};

struct Product {
  // The planes of a reduced image. Any may be empty.
  Image<float> science;   // SCI, ADU/s
  Image<float> variance;  // VAR, (ADU/s)^2
  Image<Flags> flags;     // DQ
  Image<float> weight;    // WHT, (ADU/s)^-2; stacks only

  std::vector<Keyword> keywords;
  std::vector<std::string> history;          // masters, recipe, frames and warnings, one a line
  std::vector<std::string> inherited_cards;  // of the raw frame; the writer drops those that no longer hold
  std::optional<Wcs> wcs;
  std::shared_ptr<const Distortion> distortion;  // of a reduced frame; written as SIP beside `wcs`

  std::string name;                   // one of its kind's products, such as "stack"; empty for a frame
  std::vector<Extension> extensions;  // written after the planes

  // Written as cubes in place of the planes above. Those then hold the grey image, (R + 2 G + B) / 4, for
  // whatever measures one plane.
  ColourCubes colours;

  // Replaces the keyword of that name, or adds it.
  void Set(Keyword keyword);
  // NaN unless the keyword of that name holds a double.
  double NumberOf(std::string_view keyword_name) const;
};

// InvalidArgument for extensions that FITS cannot hold, such as a table with columns of different lengths.
absl::Status CheckExtensions(const Product& product);

}  // namespace nightjar

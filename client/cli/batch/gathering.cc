#include "client/cli/batch/gathering.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/cli/batch/names.h"
#include "client/cli/interrupt.h"
#include "gpu/devices.h"
#include "pipeline/base/status.h"
#include "pipeline/imaging/filter_picture.h"
#include "pipeline/instrument/reader.h"
#include "pipeline/mosaic/description.h"
#include "pipeline/mosaic/filter_table.h"
#include "pipeline/mosaic/mosaic.h"
#include "pipeline/mosaic/stragglers.h"
#include "pipeline/products/preview.h"

namespace nightjar::cli {
namespace {

using Pieces = std::vector<mosaic::Piece>;

// Of more than one, or none. One that cannot be read as a stack has nothing to add to another.
Pieces StagedStacks(const Report& report) {
  std::vector<std::string> files;
  for (const auto& [observation, products] : report.observations) {
    for (const Report::Product& product : products) {
      if (observation.kind() == "imaging" && product.collection == "stacks") files.push_back(product.file);
    }
  }
  Pieces pieces;
  if (files.size() < 2) return pieces;
  for (const std::string& file : files) {
    if (auto piece = mosaic::OpenPiece(ProductFolder::Staged(file)); piece.ok())
      pieces.push_back(*std::move(piece));
  }
  return pieces;
}

// Where a staged file will be.
std::string PublishedPath(const mosaic::Piece& piece) {
  const std::filesystem::path staged = piece.file.path();
  return staged.parent_path().parent_path() / staged.filename();
}

// The parts that are not empty, fit for a file's name.
std::string StemOf(std::initializer_list<std::string> parts) {
  std::string stem;
  for (const std::string& part : parts) stem += (stem.empty() || part.empty() ? "" : "_") + ToAscii(part);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '+'; }, '_');
  return stem.empty() ? "field" : stem;
}

// Once a catalogue has solved one filter of a field, the user expects a table of them all.
void NoteFiltersWithoutTable(const Pieces& stacks, Report& report) {
  for (const mosaic::Piece& stack : stacks) {
    const auto is_solved_sibling = [&](const mosaic::Piece& other) {
      return other.target == stack.target && other.detector == stack.detector &&
             other.filter != stack.filter && other.placed_by == mosaic::PlacedBy::kSolution &&
             other.file.colours() == 1;
    };
    const auto has_it = [&](const Report::Gathered& table) {
      return std::ranges::count(table.inputs, PublishedPath(stack)) > 0;
    };
    if (std::ranges::any_of(stacks, is_solved_sibling) &&
        std::ranges::none_of(report.filter_tables, has_it)) {
      report.not_gathered.push_back(
          fmt::format("{} is in no table of several filters, which takes one solved stack of each, with "
                      "pixels of one size",
                      stack.name));
    }
  }
}

class Gatherer {
 public:
  Gatherer(ProductFolder& folder, Report& report) : folder_(folder), report_(report) {}

  absl::Status AddMosaic(Pieces pieces) {
    const std::string stem = StemOf({mosaic::CommonTarget(pieces), pieces[0].filter});
    if (std::ranges::none_of(pieces, [](const mosaic::Piece& piece) { return piece.plate.has_value(); })) {
      report_.not_gathered.push_back(fmt::format("{} has no mosaic: its stacks have no WCS", stem));
      return absl::OkStatus();
    }
    NIGHTJAR_ASSIGN_OR_RETURN(Backend* const backend, Cpu());
    NIGHTJAR_ASSIGN_OR_RETURN(std::vector<std::string> left_out,
                              mosaic::Arrange(*backend, pieces, CheckInterruption));
    if (pieces.size() < 2) {
      report_.not_gathered.push_back(fmt::format("{} has no mosaic: {}", stem, fmt::join(left_out, "; ")));
      return absl::OkStatus();
    }
    for (std::string& reason : left_out) reason.insert(0, "left out of the mosaic: ");
    NIGHTJAR_ASSIGN_OR_RETURN(const std::string file, Claim("mosaics", stem));
    NIGHTJAR_ASSIGN_OR_RETURN(const mosaic::Mosaic made,
                              mosaic::Gather(*backend, pieces, ProductFolder::Staged(file),
                                             {{.overwrite = true}, left_out, CheckInterruption}));
    Report::Gathered& entry = report_.mosaics.emplace_back(EntryFor(file, pieces));
    entry.width = made.bounds.width, entry.height = made.bounds.height, entry.sources = made.sources;
    entry.resampled = made.resampled, entry.zero_point = made.zero_point.magnitude,
    entry.warnings = made.warnings;
    entry.png = PreviewPng(made.preview).value_or("");
    return absl::OkStatus();
  }

  absl::Status AddFilterTable(Pieces images) {
    const auto wavelength = [](const mosaic::Piece& image) {
      return WavelengthOfFilter(image.filter).value_or(INFINITY);
    };
    std::ranges::stable_sort(images, {}, wavelength);
    const std::string& detector = images[0].detector;
    const std::string stem =
        StemOf({mosaic::CommonTarget(images), detector == kDefaultDetector ? "" : detector});
    NIGHTJAR_ASSIGN_OR_RETURN(Backend* const backend, Cpu());
    NIGHTJAR_ASSIGN_OR_RETURN(const std::string file, Claim("sources", stem));
    NIGHTJAR_ASSIGN_OR_RETURN(
        const int rows,
        mosaic::WriteFilterTable(*backend, images, ProductFolder::Staged(file), CheckInterruption));
    Report::Gathered& entry = report_.filter_tables.emplace_back(EntryFor(file, images));
    entry.width = images[0].file.bounds().width, entry.height = images[0].file.bounds().height,
    entry.sources = rows;
    return absl::OkStatus();
  }

 private:
  static Report::Gathered EntryFor(const std::string& file, const Pieces& pieces) {
    Report::Gathered entry{file, mosaic::CommonTarget(pieces)};
    for (const mosaic::Piece& piece : pieces) {
      entry.inputs.push_back(PublishedPath(piece));
      if (std::ranges::count(entry.filters, piece.filter) == 0) entry.filters.push_back(piece.filter);
    }
    return entry;
  }

  // Starting a GPU takes longer than most mosaics, and the client's host may have none.
  absl::StatusOr<Backend*> Cpu() {
    if (!cpu_.device) {
      NIGHTJAR_ASSIGN_OR_RETURN(cpu_, OpenDevice("cpu"));
    }
    return &cpu_.device->backend();
  }

  absl::StatusOr<std::string> Claim(const std::string& collection, const std::string& stem) {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::filesystem::path path, folder_.OpenCollection(collection));
    if (!paths_.contains(collection)) paths_.emplace(collection, PathsSparing(report_.frames, path));
    return paths_.at(collection).Claim(stem).string();
  }

  ProductFolder& folder_;
  Report& report_;
  OpenedDevice cpu_;
  std::map<std::string, UniquePaths> paths_;
};

}  // namespace

absl::StatusOr<std::map<std::string, GridRequest>> PlaceStragglers(const Report& report) {
  std::map<std::string, GridRequest> requests;
  for (Pieces& group : mosaic::GroupPieces(StagedStacks(report))) {
    if (!mosaic::HasStragglers(group)) continue;
    NIGHTJAR_ASSIGN_OR_RETURN(const OpenedDevice cpu, OpenDevice("cpu"));
    // What keeps them from being arranged is reported with the mosaic.
    if (!mosaic::Arrange(cpu.device->backend(), group, CheckInterruption).ok()) continue;
    for (const auto& [index, request] : mosaic::RequestsForStragglers(group)) {
      for (const auto& [observation, products] : report.observations) {
        if (!products.empty() && products[0].file == PublishedPath(group[index]))
          requests[observation.id()] = request;
      }
    }
  }
  return requests;
}

absl::Status GatherProducts(ProductFolder& folder, bool with_mosaics, Report& report) {
  Gatherer gatherer(folder, report);
  const auto attempt = [&](std::string_view what, const absl::Status& status) {
    if (absl::IsCancelled(status)) return status;
    if (!status.ok())
      report.failures.push_back(fmt::format("{} could not be made: {}", what, MessageOf(status)));
    return absl::OkStatus();
  };
  Pieces stacks = StagedStacks(report), mosaics;
  for (Pieces& group : mosaic::GroupPieces(with_mosaics ? stacks : Pieces()))
    NIGHTJAR_RETURN_IF_ERROR(attempt("a mosaic", gatherer.AddMosaic(std::move(group))));
  for (const Report::Gathered& made : report.mosaics) {
    if (auto piece = mosaic::OpenPiece(ProductFolder::Staged(made.file)); piece.ok())
      mosaics.push_back(*std::move(piece));
  }
  // The stacks get tables of their own only where their mosaics get none.
  for (Pieces& set : mosaic::SetsOnOneGrid(mosaics)) {
    for (const mosaic::Piece& image : set) {
      const auto& inputs =
          std::ranges::find(report.mosaics, PublishedPath(image), &Report::Gathered::file)->inputs;
      std::erase_if(stacks, [&](const mosaic::Piece& stack) {
        return std::ranges::count(inputs, PublishedPath(stack)) > 0;
      });
    }
    NIGHTJAR_RETURN_IF_ERROR(attempt("a table of filters", gatherer.AddFilterTable(std::move(set))));
  }
  for (Pieces& set : mosaic::SetsOnOneGrid(stacks))
    NIGHTJAR_RETURN_IF_ERROR(attempt("a table of filters", gatherer.AddFilterTable(std::move(set))));
  NoteFiltersWithoutTable(stacks, report);
  return absl::OkStatus();
}

}  // namespace nightjar::cli

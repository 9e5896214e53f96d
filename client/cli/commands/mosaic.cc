#include "pipeline/mosaic/mosaic.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/cli/commands/commands.h"
#include "client/cli/files.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "gpu/devices.h"
#include "pipeline/mosaic/repeats.h"

namespace nightjar::cli {
namespace {

struct MosaicFlags {
  std::vector<std::string> paths;
  std::string out, filter, device = "cpu";
  bool overwrite = false;
};

// Those that cannot be read join `left_out`.
absl::StatusOr<std::vector<mosaic::Piece>> OpenStacks(const MosaicFlags& flags,
                                                      std::vector<std::string>& left_out) {
  NIGHTJAR_ASSIGN_OR_RETURN(const FoundFiles found, Usage(FindFiles(flags.paths)));
  left_out = found.problems;
  std::vector<mosaic::Piece> pieces;
  std::set<std::string> filters;
  for (const std::string& path : found.files) {
    if (CanonicalPath(path) == CanonicalPath(flags.out)) continue;  // the result of an earlier run
    for (const absl::StatusOr<mosaic::StackFile>& file : mosaic::StackFile::OpenAll(path)) {
      if (!file.ok()) {
        left_out.push_back(MessageOf(file.status()));
        continue;
      }
      mosaic::Piece piece = mosaic::PieceOf(*file);
      if (!piece.filter.empty()) filters.insert(piece.filter);
      if (flags.filter.empty() || flags.filter == "any" || flags.filter == piece.filter)
        pieces.push_back(std::move(piece));
    }
  }
  if (flags.filter.empty() && filters.size() > 1) {
    return UsageError("the stacks are in the filters {}: choose one with --filter, or give --filter any",
                      fmt::join(filters, ", "));
  }
  if (pieces.empty() && left_out.empty())
    return flags.filter.empty() ? UsageError("there are no stacks")
                                : UsageError("no stack is in the filter {}", flags.filter);
  return pieces;
}

absl::StatusOr<int> RunMosaic(const MosaicFlags& flags) {
  std::error_code ignored;
  if (std::filesystem::is_directory(flags.out, ignored))
    return UsageError("--out needs a file, and {} is a folder", flags.out);
  if (!flags.overwrite && std::filesystem::exists(flags.out, ignored)) return OverwriteRefused(flags.out);
  std::vector<std::string> left_out;
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<mosaic::Piece> pieces, OpenStacks(flags, left_out));
  for (const std::string& note : mosaic::RemoveRepeats(pieces)) PrintNote(note);
  NIGHTJAR_ASSIGN_OR_RETURN(const OpenedDevice opened, Usage(OpenDevice(flags.device)));
  if (!opened.why_cpu.empty()) PrintNote(opened.why_cpu);
  Backend& backend = opened.device->backend();
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<std::string> unplaced,
                            mosaic::Arrange(backend, pieces, CheckInterruption));
  left_out.insert(left_out.end(), unplaced.begin(), unplaced.end());
  for (std::string& reason : left_out) PrintNote(reason.insert(0, "left out of the mosaic: "));
  if (pieces.empty()) return BadInput("no stack is left for the mosaic");

  NIGHTJAR_ASSIGN_OR_RETURN(const mosaic::Mosaic made,
                            mosaic::Gather(backend, pieces, flags.out,
                                           {{.overwrite = flags.overwrite}, left_out, CheckInterruption}));
  for (std::size_t k = left_out.size(); k < made.warnings.size(); ++k)
    PrintNote("warning: " + made.warnings[k]);
  PrintLine(
      flags.out + ": " +
      MosaicInWords(pieces.size(), made.resampled, made.bounds.width, made.bounds.height, made.sources));
  return left_out.empty() ? kSuccess : kFailure;
}

}  // namespace

Command MosaicCommand() {
  const auto flags = std::make_shared<MosaicFlags>();
  return {
      .name = "mosaic",
      .summary = "Joins stacks into one image on one tangent plane.",
      .description =
          "Matches the stacks' flux scales and skies in their overlaps, and writes one file with the "
          "extensions "
          "of a stack. Stacks that share a grid are moved by whole pixels. Any other image with a WCS is "
          "resampled, and the header says so. No daemon is involved.\n\n"
          "A stack that cannot be read or placed is left out, and the exit code is then 1.",
      .options = {{"files", "PATH", "Stacks, or folders of them.", &flags->paths, {}, true},
                  {"--out", "FILE", "Where the mosaic goes.", &flags->out, {}, true},
                  {"--filter", "NAME",
                   "Takes only the stacks in this filter; any takes all, whatever theirs.", &flags->filter},
                  {"--device", "auto|cpu|cuda:N",
                   "What finds and measures the sources. A GPU pays for a large mosaic.", &flags->device},
                  {"--overwrite", "", "Replaces an existing mosaic.", &flags->overwrite}},
      .examples = {{"The tiles of two nights",
                    "nightjar mosaic monday/stacks tuesday/stacks --filter R --out M31_R.fits"}},
      .run = [flags] { return RunMosaic(*flags); }};
}

}  // namespace nightjar::cli

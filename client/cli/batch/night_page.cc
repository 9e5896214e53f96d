#include "client/cli/batch/night_page.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "client/cli/batch/condition_plots.h"
#include "client/cli/batch/filter_pictures.h"
#include "client/cli/batch/html.h"
#include "client/cli/batch/spectrum_plots.h"
#include "client/cli/output/lines.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/file.h"
#include "pipeline/kinds/kinds.h"
#include "pipeline/products/colour_preview.h"
#include "pipeline/spectra/names.h"

namespace nightjar::cli {
namespace {

using FramesOfEach = std::map<std::string, std::vector<const v1::FrameResult*>>;  // by observation

constexpr int kPictureSide = 700;  // pixels

constexpr const char* kPageHead = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Nightjar: the night's report</title><style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 76rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
section { border-top: 1px solid #8886; margin-top: 1.5rem }
.product { display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: start } .product > * { flex: 1 1 24rem; min-width: 0 }
.product > img { flex-grow: 0; flex-basis: 36rem } h3 { margin: .8rem 0 .2rem; font-size: 1rem } ul { margin: 0; padding-left: 1.2rem }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(20rem, 1fr)); gap: 1rem; margin-top: 1rem }
figure { margin: 0 } svg { font-size: 10px; fill: currentColor } path { fill: none; stroke: #888 }
circle { fill: #2a7fd4 } circle.lost { fill: #d9480f } .good { color: #2b8a3e } .doubtful { color: #d9480f }
path.signal { stroke: #2a7fd4 } path.noise { stroke: #d9480f } path.edge { stroke-dasharray: 4 3 } figcaption { margin-top: .4rem }
.slit img { width: 92.9%; max-height: 40rem; margin-left: 5.6% }
th, td { text-align: left; vertical-align: top; padding: .1rem 1rem .1rem 0 } th { font-weight: normal; opacity: .75 }
</style></head><body><h1>The night's report</h1>
)";

std::string Listed(const char* heading, const std::vector<std::string>& lines) {
  std::string html;
  for (const std::string& line : lines) html += "<li>" + Escaped(line) + "</li>";
  return lines.empty() ? "" : fmt::format("<h3>{}</h3><ul>{}</ul>", heading, html);
}

absl::StatusOr<std::string> PictureOf(const FitsFile& file, int side) {
  const absl::StatusOr<std::vector<Image<float>>> planes = SciencePlanes(file);
  if (absl::IsFailedPrecondition(planes.status())) return "";
  NIGHTJAR_RETURN_IF_ERROR(planes.status());
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string png, PicturePng(*planes, side));
  return fmt::format(R"(<img alt="The stack" src="data:image/png;base64,{}">)", absl::Base64Escape(png));
}

// The cards that name the masters and their dates say what they are in their comments.
std::string CalibrationsOf(const Header& header) {
  std::string rows;
  for (const HeaderEntry& entry : header.Entries()) {
    if (entry.commentary ||
        !(entry.keyword.ends_with("COR") || entry.comment.find("master") != std::string::npos))
      continue;
    rows += fmt::format("<tr><th>{}</th><td>{}</td></tr>",
                        Escaped(entry.comment.empty() ? entry.keyword : entry.comment), Escaped(entry.text));
  }
  return rows.empty() ? "" : "<h3>Calibrations</h3><table>" + rows + "</table>";
}

std::vector<std::string> LeftOut(const std::vector<const v1::FrameResult*>& frames) {
  std::vector<std::string> lines;
  for (const v1::FrameResult* frame : frames) {
    if (frame->status() != v1::FRAME_STATUS_REJECTED && frame->status() != v1::FRAME_STATUS_FAILED) continue;
    lines.push_back(frame->reason().starts_with(frame->path()) ? frame->reason()
                                                               : frame->path() + ": " + frame->reason());
  }
  return lines;
}

// `facts` go beside the picture.
absl::StatusOr<std::string> ProductHtml(const std::string& path, const std::string& facts) {
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes bytes, MapFile(path));
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseFits(bytes));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string picture, PictureOf(file, kPictureSide));
  return fmt::format(R"(<div class="product">{}<div><code>{}</code>{}{}</div></div>{})", picture,
                     Escaped(std::filesystem::path(path).filename()), facts,
                     CalibrationsOf(file.hdus.front().header), SpectrumPlots(file));
}

// Across the whole page, since it is long and low. Its calibrations are those of the spectra above it.
absl::StatusOr<std::string> Spectrum2dHtml(const std::string& path) {
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes bytes, MapFile(path));
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseFits(bytes));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string picture, PictureOf(file, 2 * kPictureSide));
  return fmt::format(
      R"(<h3>The 2-D spectrum</h3><figure class="slit"><figcaption><code>{}</code>: the slits less )"
      "their sky, with the wavelength rising to the right</figcaption>{}</figure>{}",
      Escaped(std::filesystem::path(path).filename()), picture, SpectrumPlots(file));
}

std::string FactsOf(const v1::StackSummary& stack, std::string_view kind_name) {
  const std::vector<std::string> doubts(stack.doubts().begin(), stack.doubts().end());
  std::vector<std::string> warnings(stack.warnings().begin(), stack.warnings().end());
  std::erase_if(warnings, [&](const std::string& line) {
    return std::find(doubts.begin(), doubts.end(), line) != doubts.end();
  });
  return fmt::format(R"(<p>{0}. Verdict: <strong class="{1}">{1}</strong>.</p>)",
                     StackInWords(stack, kind_name), VerdictInWords(stack)) +
         Listed("Doubts", doubts) + Listed("Warnings", warnings);
}

std::string ObservationHtml(const Report::Observation& reported,
                            const std::vector<const v1::FrameResult*>& frames) {
  std::string facts = FactsOf(reported.observation.stack(), reported.observation.kind());
  std::string html = "<section><h2>" + Escaped(reported.observation.name()) + "</h2>";
  for (const Report::Product& product : reported.products) {
    if (!product.csv.empty()) {
      html +=
          "<p>Light curves: <code>" + Escaped(std::filesystem::path(product.file).filename()) + "</code></p>";
      continue;
    }
    if (reported.observation.further_stacks().contains(product.name))
      facts = FactsOf(SummaryOf(reported.observation, product.name), reported.observation.kind());
    const absl::StatusOr<std::string> shown = product.name == spectra::kImageProduct
                                                  ? Spectrum2dHtml(product.file)
                                                  : ProductHtml(product.file, facts);
    html += shown.ok() ? *shown : facts + "<p>" + Escaped(MessageOf(shown.status())) + "</p>";
    facts.clear();
  }
  html += facts + Listed("Frames left out", LeftOut(frames));
  if (const Kind* kind = KindNamed(BuiltInKinds(), reported.observation.kind()))
    html += R"(<div class="plots">)" + ConditionPlots(kind->figures, frames) + "</div>";
  return html + "</section>\n";
}

// Takes each one's frames out of `frames_of`.
std::string ObservationsHtml(const std::vector<Report::Observation>& observations, FramesOfEach& frames_of) {
  constexpr int kMostAtOnce = 4;  // each holds a whole stack while it draws the picture
  std::vector<FramesOfEach::mapped_type> frames;
  for (const Report::Observation& reported : observations)
    frames.push_back(std::exchange(frames_of[reported.observation.id()], {}));
  std::vector<std::string> sections(observations.size());
  tbb::task_arena(std::min(kMostAtOnce, tbb::this_task_arena::max_concurrency())).execute([&] {
    tbb::parallel_for(std::size_t{0}, sections.size(),
                      [&](std::size_t k) { sections[k] = ObservationHtml(observations[k], frames[k]); });
  });
  return absl::StrJoin(sections, "");
}

std::string MosaicHtml(const Report::Gathered& mosaic) {
  return fmt::format(
      R"(<section><h2>Mosaic of {}</h2><div class="product"><img alt="The mosaic" src="data:image/png;base64,{}">)"
      "<div><code>{}</code><p>{}.</p>{}</div></div></section>\n",
      Escaped(mosaic.target + " " + mosaic.filters.front()), absl::Base64Escape(mosaic.png),
      Escaped(std::filesystem::path(mosaic.file).filename()),
      MosaicInWords(mosaic.inputs.size(), mosaic.resampled, mosaic.width, mosaic.height, mosaic.sources),
      Listed("Warnings", mosaic.warnings));
}

}  // namespace

std::string NightPage(const Report& report) {
  FramesOfEach frames_of;
  std::map<std::string, std::size_t> counts;
  for (const Report::Frame& frame : report.frames) {
    frames_of[frame.result.observation_id()].push_back(&frame.result);
    ++counts[NameOf(frame.result.status())];
  }
  std::string html = kPageHead;
  html += fmt::format("<p>{} stacked, {} calibration, {} rejected, {} failed.</p>\n", counts["stacked"],
                      counts["calibration"], counts["rejected"], counts["failed"]);
  for (const Report::Gathered& mosaic : report.mosaics) html += MosaicHtml(mosaic);
  html += Listed("Not gathered", report.not_gathered) + Listed("Failed", report.failures);
  html += ObservationsHtml(report.observations, frames_of);
  html += FilterPictures(report, kPictureSide);
  std::vector<const v1::FrameResult*> others;
  for (const auto& [id, frames] : frames_of) others.insert(others.end(), frames.begin(), frames.end());
  if (const std::string lost = Listed("Other files left out", LeftOut(others)); !lost.empty())
    html += "<section>" + lost + "</section>\n";
  return html + "</body></html>\n";
}

}  // namespace nightjar::cli

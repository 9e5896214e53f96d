#include "client/cli/batch/batch.h"

#include <algorithm>
#include <map>

#include "client/cli/batch/frame_saver.h"
#include "client/cli/batch/gathering.h"
#include "client/cli/batch/names.h"
#include "client/cli/batch/shared_grids.h"
#include "client/cli/batch/suspect_files.h"
#include "client/cli/files.h"
#include "client/cli/output/console.h"
#include "client/cli/sending/sender.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/part_name.h"
#include "pipeline/fits/text.h"
#include "pipeline/imaging/light_curves.h"
#include "pipeline/products/table_csv.h"

namespace nightjar::cli {
namespace {

namespace fs = std::filesystem;

// Takes them out of `files`, and gives their part of the report.
std::vector<Report::Frame> SetSuspectsAside(std::vector<InputFile>& files) {
  const SuspectFiles suspects = FindSuspectFiles(files);
  std::vector<Report::Frame> frames;
  for (const InputFile& file : files) {
    const auto suspect = suspects.find(file.path);
    if (suspect == suspects.end()) continue;
    for (const FrameInfo& info : file.frames) {
      v1::FrameResult& result = frames.emplace_back().result;
      result.set_id(IdOfPath(file.path));
      result.set_path(ToUtf8(file.path));
      result.set_detector(info.detector);
      result.set_type(ToApi(info.type));
      result.set_status(suspect->second.is_copy ? v1::FRAME_STATUS_REJECTED : v1::FRAME_STATUS_FAILED);
      result.set_reason(ToUtf8(suspect->second.reason));
    }
  }
  std::erase_if(files, [&](const InputFile& file) { return suspects.contains(file.path); });
  return frames;
}

void NameFiles(const std::vector<InputFile>& files, std::vector<Report::Frame>& frames) {
  std::map<std::string, std::string, std::less<>> paths;  // by id
  for (const InputFile& file : files) paths.emplace(IdOfPath(file.path), file.path);
  for (Report::Frame& frame : frames) {
    const auto known = paths.find(SplitPartName(frame.result.id()).file);
    frame.file = known == paths.end() ? SplitPartName(frame.result.path()).file : known->second;
  }
}

// Answers overtake each other, and the report should not depend on that.
void SortAsSent(const std::vector<InputFile>& files, std::vector<Report::Frame>& frames) {
  std::map<std::string, std::size_t> places;
  for (const InputFile& file : files) places.emplace(file.path, places.size());
  const auto key = [&](const Report::Frame& frame) {
    const PartName name = SplitPartName(frame.result.path());
    // Without "plane" or "planes".
    const std::string_view numbers = name.part.substr(name.part.rfind(' ') + 1);
    return std::tuple(places[frame.file], numbers, frame.result.detector());
  };
  std::sort(frames.begin(), frames.end(), [&](const auto& a, const auto& b) { return key(a) < key(b); });
}

// Light curves also go to people who have only a spreadsheet.
absl::Status StageCsv(Report::Product& product) {
  if (product.collection != LightCurveType().collection) return absl::OkStatus();
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes bytes, ReadFile(ProductFolder::Staged(product.file)));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string csv, ProductCsv(bytes));
  product.csv = fs::path(product.file).replace_extension(".csv");
  return WriteFile(ProductFolder::Staged(product.csv), AsBytes(csv), {.overwrite = true});
}

using FramesById = std::map<std::string, Report::Frame*>;

class ProductSaver {
 public:
  ProductSaver(const std::vector<Report::Frame>& inputs, ProductFolder& folder, const BatchOptions& options)
      : inputs_(inputs),
        folder_(folder),
        reduced_paths_(PathsSparing(inputs, folder.reduced())),
        options_(options) {}

  // Stages one observation's products, and brings its `frames` up to date. `grid` may be null. With
  // `products`, it replaces those, and leaves the reduced frames as they are.
  absl::StatusOr<Report::Observation> FinishAndSave(const client::Client& client, const std::string& id,
                                                    const FramesById& frames, const GridRequest* grid,
                                                    std::vector<Report::Product> products = {}) {
    const bool with_frames = options_.reduced_frames && products.empty();
    ProgressBar bar("stacking", with_frames ? frames.size() + 1 : 1);
    fs::path path;
    const client::ProductSink save =
        client::SaveProducts([&](const auto&) { return ProductFolder::Staged(path); }, true);
    client::FinishOptions options{.products = [&](const client::ProductPart& part) {
      if (part.first()) {
        NIGHTJAR_ASSIGN_OR_RETURN(path, PathOf(part.info, products));
      }
      return save(part);
    }};
    if (grid) AskForGrid(*grid, options);
    FrameSaver frame_saver(
        [&](const v1::ProductInfo& info) {
          bar.Advance();
          const auto frame = frames.find(info.frame_id());
          return ProductFolder::Staged(frame == frames.end()
                                           ? reduced_paths_.Claim(FitsStem(info.file_name()))
                                           : ReducedPath(*frame->second));
        },
        options_.compress);
    if (with_frames) {
      options.reduced_frames = std::bind_front(&FrameSaver::Take, &frame_saver);
      options.shared_pieces = FrameSaver::Pieces();
    }
    NIGHTJAR_ASSIGN_OR_RETURN(const client::FinishedObservation finished,
                              client.FinishObservation(id, options));
    NIGHTJAR_RETURN_IF_ERROR(frame_saver.Flush());
    for (Report::Product& product : products) NIGHTJAR_RETURN_IF_ERROR(StageCsv(product));
    for (const v1::FrameResult& result : finished.frames) {
      const auto frame = frames.find(result.id());
      if (frame == frames.end()) continue;
      frame->second->result = result;
      frame->second->stack = products.empty() ? "" : products.front().file;
      for (const Report::Product& product : products) {
        if (product.name == result.product()) frame->second->stack = product.file;
      }
    }
    return Report::Observation{finished.observation, products};
  }

 private:
  // Adds it to `products`. A retry sends the products again, and each keeps its path.
  absl::StatusOr<fs::path> PathOf(const v1::ProductInfo& info, std::vector<Report::Product>& products) {
    for (const Report::Product& product : products) {
      if (product.name == info.name()) return product.file;
    }
    // A daemon that has only stacks names no collection.
    const std::string collection = info.collection().empty() ? "stacks" : info.collection();
    NIGHTJAR_ASSIGN_OR_RETURN(const fs::path folder, folder_.OpenCollection(collection));
    if (!product_paths_.contains(collection))
      product_paths_.emplace(collection, PathsSparing(inputs_, folder));
    products.push_back(
        {info.name(), collection, product_paths_.at(collection).Claim(FitsStem(info.file_name()))});
    return products.back().file;
  }

  fs::path ReducedPath(Report::Frame& frame) {
    if (frame.reduced.empty()) {
      const std::string& detector = frame.result.detector();
      frame.reduced = reduced_paths_.Claim(FitsStem(frame.result.path()) +
                                           (detector == kDefaultDetector ? "" : "_" + detector));
    }
    return frame.reduced;
  }

  const std::vector<Report::Frame>& inputs_;
  ProductFolder& folder_;
  std::map<std::string, UniquePaths> product_paths_;  // by collection
  UniquePaths reduced_paths_;
  const BatchOptions& options_;
};

const client::Client& ClientFor(Sender& sender, const FramesById& frames) {
  return sender.ClientOf(frames.begin()->second->result.detector());
}

// If it fails, the first stack stays, and the mosaic resamples it.
absl::Status FinishStragglers(Sender& sender, ProductSaver& saver,
                              const std::map<std::string, FramesById>& observations, Report& report) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto grids, PlaceStragglers(report));
  for (Report::Observation& reported : report.observations) {
    const auto grid = grids.find(reported.observation.id());
    if (grid == grids.end()) continue;
    const FramesById& frames = observations.at(grid->first);
    const absl::StatusOr<Report::Observation> again =
        saver.FinishAndSave(ClientFor(sender, frames), grid->first, frames, &grid->second, reported.products);
    if (absl::IsUnavailable(again.status()) || absl::IsCancelled(again.status())) return again.status();
    if (again.ok()) reported = *again;
  }
  return absl::OkStatus();
}

absl::Status FinishAll(Sender& sender, ProductSaver saver, bool for_mosaics, Report& report) {
  std::vector<ObservationAt> places;  // in order of their first frames
  std::map<std::string, FramesById> observations;
  for (Report::Frame& frame : report.frames) {
    const std::string& id = frame.result.observation_id();
    if (id.empty()) continue;
    if (!observations.contains(id)) places.push_back({&sender.ClientOf(frame.result.detector()), id});
    observations[id][frame.result.id()] = &frame;
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const auto grids, PlanGrids(places));
  for (const auto& [client, id] : places) {
    const FramesById& frames = observations[id];
    absl::StatusOr<Report::Observation> stack =
        saver.FinishAndSave(*client, id, frames, grids.contains(id) ? &grids.at(id) : nullptr);
    if (absl::IsUnavailable(stack.status()) || absl::IsCancelled(stack.status())) return stack.status();
    // A standard star that gets no wavelengths of its own only calibrates, and owes no product.
    const bool calibrates = std::ranges::all_of(frames, [](const auto& frame) {
      return frame.second->result.status() == v1::FRAME_STATUS_CALIBRATION;
    });
    if (stack.ok() && !(calibrates && stack->products.empty())) report.observations.push_back(*stack);
    for (const auto& [frame_id, frame] : frames) {
      if (!frame->reduced.empty() && !fs::exists(ProductFolder::Staged(frame->reduced)))
        frame->reduced.clear();
      if (stack.ok() && frame->result.status() != v1::FRAME_STATUS_PENDING) continue;
      frame->result.set_status(v1::FRAME_STATUS_FAILED);
      frame->result.set_reason(stack.ok()
                                   ? "the daemon did not reduce it"
                                   : "its stack could not be made: " + ToUtf8(MessageOf(stack.status())));
    }
  }
  return for_mosaics ? FinishStragglers(sender, saver, observations, report) : absl::OkStatus();
}

// Gives nullopt when the daemon may have lost frames, which it cannot with `await_durability`.
absl::StatusOr<std::optional<Report>> TryBatch(const std::vector<InputFile>& files, ProductFolder& folder,
                                               const BatchOptions& options, bool await_durability) {
  std::vector<InputFile> fitting = files;
  Report report{SetSuspectsAside(fitting)};
  std::optional<ProgressBar> bar;
  SenderOptions sending{.server = options.server,
                        .settings = options.settings,
                        .await_durability = await_durability,
                        .final_answers = true,
                        .ids_from_contents = false};
  sending.header.set_deferred(true);
  sending.on_answer = [&](const v1::FrameAnswer& answer) {
    report.frames.push_back({answer.result()});
    for (const v1::FrameResult& other : answer.other_detectors()) report.frames.push_back({other});
    bar->Advance();
  };
  NIGHTJAR_ASSIGN_OR_RETURN(const std::unique_ptr<Sender> sender, Sender::Make(std::move(sending)));

  bar.emplace("sending", sender->CountFrames(fitting));
  for (const InputFile& file : fitting) NIGHTJAR_RETURN_IF_ERROR(sender->Send(file));
  NIGHTJAR_RETURN_IF_ERROR(sender->Flush());
  bar.reset();
  NameFiles(files, report.frames);
  SortAsSent(files, report.frames);

  folder.BeginStaging(options.reduced_frames);
  NIGHTJAR_RETURN_IF_ERROR(
      FinishAll(*sender, ProductSaver(report.frames, folder, options), options.mosaics, report));
  if (await_durability) return report;
  NIGHTJAR_ASSIGN_OR_RETURN(const bool doubtful, sender->MayHaveLostFrames());
  if (doubtful) return std::nullopt;
  return report;
}

}  // namespace

absl::StatusOr<Report> RunBatch(const std::vector<InputFile>& files, ProductFolder& folder,
                                const BatchOptions& options) {
  // The files are safe here, so the first try does not wait for the daemon's disk.
  NIGHTJAR_ASSIGN_OR_RETURN(std::optional<Report> report,
                            TryBatch(files, folder, options, !options.daemon_may_restart));
  if (!report) {
    PrintNote("the daemon may have lost frames, so they are sent again");
    NIGHTJAR_ASSIGN_OR_RETURN(report, TryBatch(files, folder, options, true));
  }
  return *std::move(report);
}

}  // namespace nightjar::cli

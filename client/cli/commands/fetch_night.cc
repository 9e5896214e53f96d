#include "client/cli/commands/fetch_night.h"

#include <map>
#include <set>

#include "client/cli/batch/names.h"
#include "client/cli/command.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "pipeline/fits/disk.h"

namespace nightjar::cli {
namespace {

// One daemon's names are distinct, but those of two need not be. Whatever they are, they stay in the folder.
class NightFolder {
 public:
  explicit NightFolder(const NightSaving& saving) : saving_(saving) {}

  // A product that is sent again, after an outage, gets the same path.
  const std::filesystem::path& PathOf(std::size_t daemon, const v1::ProductInfo& product) {
    std::filesystem::path& path = claimed_[{daemon, product.file_name()}];
    if (!path.empty()) return path;
    const std::filesystem::path folder = saving_.folder / SafeName(product.collection(), "_", 100);
    std::error_code told_by_saving;
    std::filesystem::create_directories(folder, told_by_saving);
    path = paths_.try_emplace(folder, folder).first->second.Claim(FitsStem(product.file_name()));
    return path += saving_.compress ? ".fz" : "";
  }

 private:
  const NightSaving& saving_;
  std::map<std::filesystem::path, UniquePaths> paths_;
  std::map<std::pair<std::size_t, std::string>, std::filesystem::path> claimed_;
};

v1::FetchNightRequest NightRequestOf(const v1::ListObservationsRequest& search, const std::string& detector,
                                     bool compress) {
  v1::FetchNightRequest request;
  request.set_night(search.night());
  if (search.has_workspace()) request.set_workspace(search.workspace());
  request.set_detector(detector);
  request.set_target(search.target());
  request.set_state(search.state());
  request.set_compress(compress);
  return request;
}

}  // namespace

absl::StatusOr<int> FetchNight(const Daemons& daemons, const v1::ListObservationsRequest& search,
                               const NightSaving& saving) {
  // The listing tells which daemons have any, and sees through one that is given under two addresses.
  NIGHTJAR_ASSIGN_OR_RETURN(const Listing<v1::Observation> listing, ListObservations(daemons, search));
  if (listing.found.empty())
    return absl::NotFoundError(fmt::format("no observation of the night of {} matches", search.night()));
  std::set<std::size_t> holders;
  for (const auto& [daemon, observation] : listing.found) holders.insert(daemon);

  NightFolder folder(saving);
  bool whole = listing.complete;
  absl::Status refused;
  for (const std::size_t daemon : holders) {
    std::filesystem::path file;
    const client::ProductSink save = client::SaveProducts(
        [&](const v1::ProductInfo& product) { return file = folder.PathOf(daemon, product); },
        saving.overwrite);
    const auto sink = [&](const client::ProductPart& part) {
      absl::Status saved = save(part);
      if (saved.ok() && part.last()) PrintProduct(part.info, file, saving.json);
      if (!absl::IsAlreadyExists(saved)) return saved;
      // The rest is still fetched, so that a run that was interrupted can be completed.
      refused.Update(OverwriteRefused(file));
      return absl::OkStatus();
    };
    const auto missing =
        client::Client(daemons[daemon])
            .FetchNight(NightRequestOf(search, daemons[daemon].detector, saving.compress), sink);
    if (absl::IsCancelled(missing.status())) return missing.status();
    if (!missing.ok()) {
      PrintNote(fmt::format("cannot fetch all of the night from {}: {}", daemons[daemon].address,
                            MessageOf(missing.status())));
      whole = false;
      continue;
    }
    for (const v1::MissingProduct& product : *missing) {
      PrintNote(fmt::format("{}: {}", product.lost() ? "missing" : "warning", product.reason()));
      whole &= !product.lost();
    }
  }
  NIGHTJAR_RETURN_IF_ERROR(refused);
  return whole ? kSuccess : kFailure;
}

}  // namespace nightjar::cli

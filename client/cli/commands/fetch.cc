#include <algorithm>
#include <filesystem>
#include <map>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/fetch_night.h"
#include "client/cli/connect.h"
#include "client/cli/daemons/search_flags.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"
#include "pipeline/imaging/light_curves.h"

namespace nightjar::cli {
namespace {

namespace fs = std::filesystem;

const std::map<std::string, v1::ProductKind>& Kinds() {
  static const std::map<std::string, v1::ProductKind> kinds = {{"stack", v1::PRODUCT_KIND_STACK},
                                                               {"live", v1::PRODUCT_KIND_LIVE_STACK},
                                                               {"finished", v1::PRODUCT_KIND_FINISHED_STACK},
                                                               {"reduced", v1::PRODUCT_KIND_REDUCED_FRAME},
                                                               {"raw", v1::PRODUCT_KIND_RAW_FRAME},
                                                               {"preview", v1::PRODUCT_KIND_PREVIEW}};
  return kinds;
}

struct FetchFlags {
  std::string observation, kind, product, frame, master, detector, out = ".";
  int size = 2048;
  bool light_curves = false, csv = false, compress = false, overwrite = false, json = false;
  SearchFlags search;
  ServerFlags server;
};

absl::StatusOr<Located<v1::Master>> FindMaster(const Daemons& daemons, const FetchFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(Listing<v1::Master> listing, ListMasters(daemons, flags.search.workspace));
  std::vector<Located<v1::Master>>& masters = listing.found;
  // Names go first, since the id of a twilight flat begins with "flat" too.
  const auto has_name = [&](const auto& master) { return master.item.name().starts_with(flags.master); };
  const auto has_id = [&](const auto& master) { return master.item.id().starts_with(flags.master); };
  const bool by_name = std::ranges::any_of(masters, has_name);
  std::erase_if(masters, [&](const auto& master) { return !(by_name ? has_name(master) : has_id(master)); });
  std::string night = flags.search.night;
  if (night == SearchFlags::kLastNight) night = LastNightOf(masters);
  std::erase_if(masters, [&](const auto& master) { return !night.empty() && master.item.night() != night; });
  if (masters.size() == 1) return masters.front();
  return absl::NotFoundError(fmt::format(
      "{} masters have a name that begins with '{}'; 'nightjar status --all' lists them{}", masters.size(),
      flags.master,
      masters.empty() ? "" : fmt::format(": give --night, or an id such as {}", masters.back().item.id())));
}

// The id of the frame with this id, or else of the latest with this file name.
absl::StatusOr<std::string> FindFrame(const client::Client& client, const v1::Observation& observation,
                                      const std::string& text) {
  NIGHTJAR_ASSIGN_OR_RETURN(const v1::DescribeObservationResponse description,
                            client.DescribeObservation(observation.id()));
  std::string id;
  for (const v1::FrameResult& frame : description.frames()) {
    if (frame.id() == text) return text;
    if (frame.path() == text || fs::path(frame.path()).filename() == text) id = frame.id();
  }
  if (id.empty()) return absl::NotFoundError(fmt::format("{} has no frame '{}'", observation.name(), text));
  return id;
}

// A reduced frame must not take the name of its raw frame, which may lie in the same folder.
fs::path OwnName(const v1::ProductInfo& product) {
  const fs::path name = fs::path(product.file_name()).filename();
  if (product.kind() != v1::PRODUCT_KIND_REDUCED_FRAME) return name;
  return FitsStem(name) + "_reduced.fits" + (name.extension() == ".fz" ? ".fz" : "");
}

absl::StatusOr<int> RunForNight(const FetchFlags& flags) {
  if (!(flags.kind + flags.product + flags.frame).empty() || flags.light_curves || flags.csv)
    return UsageError("--night alone fetches every product: to choose one, name an observation too");
  if (fs::exists(flags.out) && !fs::is_directory(flags.out))
    return UsageError("with --night, --out is a folder, and {} is a file", flags.out);
  NIGHTJAR_ASSIGN_OR_RETURN(const Daemons daemons,
                            flags.server.EachDaemon(ServerFlags::kQuery, flags.detector));
  NIGHTJAR_ASSIGN_OR_RETURN(const v1::ListObservationsRequest search, flags.search.Request(daemons));
  return FetchNight(daemons, search, {flags.out, flags.compress, flags.overwrite, flags.json});
}

absl::StatusOr<int> Run(FetchFlags flags) {
  if (!flags.search.night.empty() && (flags.observation + flags.master).empty()) return RunForNight(flags);
  if (flags.light_curves && !flags.product.empty())
    return UsageError("--light-curves goes with no --product");
  if (flags.light_curves) flags.product = LightCurveType().name;
  const bool named_png = LowerCase(flags.out).ends_with(".png");
  const char* usual_kind = !flags.frame.empty() ? "reduced" : named_png ? "preview" : "stack";
  const std::string kind = flags.kind.empty() ? usual_kind : flags.kind;
  if (!flags.frame.empty() && kind != "reduced" && kind != "raw")
    return UsageError("--frame goes with --kind reduced or raw");
  if (!flags.product.empty() && kind != "stack" && kind != "live" && kind != "finished")
    return UsageError("--product goes with --kind stack, live or finished");
  if (flags.csv && (!flags.master.empty() || kind == "reduced" || kind == "raw" || kind == "preview"))
    return UsageError("--csv goes with a product that has a table, such as --light-curves");
  if (!flags.master.empty() && !(flags.observation + flags.kind + flags.product + flags.frame).empty()) {
    return UsageError("--master goes with no observation, --kind, --product or --frame");
  }
  if (flags.out.ends_with('/')) fs::create_directories(flags.out);
  const bool into_folder = fs::is_directory(flags.out);
  if (!into_folder && !flags.overwrite && fs::exists(flags.out)) return OverwriteRefused(flags.out);

  NIGHTJAR_ASSIGN_OR_RETURN(const Daemons daemons,
                            flags.server.EachDaemon(ServerFlags::kQuery, flags.detector));
  client::Client client;
  v1::FetchProductRequest request;
  request.set_compress(flags.compress);
  // The name alone does not choose, since compression changes the pixels.
  if (!flags.compress && kind != "raw" && LowerCase(flags.out).ends_with(".fz"))
    PrintNote(fmt::format("warning: {} is not compressed without --compress", flags.out));
  if (flags.master.empty()) {
    NIGHTJAR_ASSIGN_OR_RETURN(const v1::ListObservationsRequest search, flags.search.Request(daemons));
    NIGHTJAR_ASSIGN_OR_RETURN(const auto listing, ListObservations(daemons, search));
    NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, FindObservation(listing, flags.observation));
    client = client::Client(ServerOf(daemons, observation));
    request.set_kind(Kinds().at(kind));
    request.set_observation_id(observation.item.id());
    request.set_name(flags.product);
    request.set_csv(flags.csv || LowerCase(flags.out).ends_with(".csv"));
    request.set_preview_size(flags.size);
    if (!flags.frame.empty()) {
      NIGHTJAR_ASSIGN_OR_RETURN(*request.mutable_frame_id(),
                                FindFrame(client, observation.item, flags.frame));
    }
  } else {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto master, FindMaster(daemons, flags));
    client = client::Client(ServerOf(daemons, master));
    request.set_kind(v1::PRODUCT_KIND_MASTER);
    request.set_workspace(flags.search.workspace);
    *request.mutable_master() = master.item;
  }

  v1::ProductInfo product;
  fs::path file;
  const auto path_for = [&](const v1::ProductInfo& info) {
    product = info;
    return file = into_folder ? flags.out / OwnName(info) : fs::path(flags.out);
  };
  const absl::Status status = client.FetchProduct(request, client::SaveProducts(path_for, flags.overwrite));
  if (absl::IsAlreadyExists(status)) return OverwriteRefused(file);
  NIGHTJAR_RETURN_IF_ERROR(status);
  if (named_png && !into_folder && product.kind() != v1::PRODUCT_KIND_PREVIEW)
    PrintNote(fmt::format("warning: {} holds FITS: only the preview of a stack is a PNG", flags.out));
  PrintProduct(product, file, flags.json);
  return kSuccess;
}

}  // namespace

Command FetchCommand() {
  auto flags = std::make_shared<FetchFlags>();
  std::vector<std::string> kinds;
  for (const auto& [name, kind] : Kinds()) kinds.push_back(name);
  Command command{
      .name = "fetch",
      .summary = "Saves a stack or another product, a frame, a preview, a master or a whole night.",
      .options =
          {{"observation", "OBSERVATION", "An id, name or target. Default: the newest observation.",
            &flags->observation},
           {"--out", "PATH", "A file, or a folder in which the product gets its own name.", &flags->out},
           {"--kind", "",
            "stack is the finished stack of a finished observation, and otherwise the live one. "
            "Default: reduced with --frame, preview for a .png, and otherwise stack.",
            &flags->kind, kinds},
           {"--product", "NAME", "Another of the observation's products, in place of the stack.",
            &flags->product},
           {"--light-curves", "", "The same as --product light_curves.", &flags->light_curves},
           {"--csv", "", "Saves the product's first table as CSV, as does an --out that ends in .csv.",
            &flags->csv},
           {"--compress", "", "Saves it tile-compressed, as .fits.fz.", &flags->compress},
           {"--frame", "FRAME", "The id or file name of a reduced or raw frame. Default: the latest.",
            &flags->frame},
           {"--master", "NAME", "A master, by the beginning of the name or id that 'nightjar status' shows.",
            &flags->master},
           {"--detector", "NAME", "Whose observation or master it is. A proxy needs it.", &flags->detector},
           {.name = "--size",
            .value = "PIXELS",
            .help = "The most along a preview's longer side.",
            .target = &flags->size,
            .range = {{1, 4096}}},
           {"--overwrite", "", "Replaces a file that is there.", &flags->overwrite}},
      .examples = {{"The newest stack", "nightjar fetch --out stack.fits"},
                   {"A picture of a target", "nightjar fetch M31 --out M31.png"},
                   {"Light curves for a spreadsheet", "nightjar fetch --light-curves --out curves.csv"},
                   {"Tonight's flat", "nightjar fetch --master 'flat Ks' --night last --out flat.fits"},
                   {"All of a night's products", "nightjar fetch --night 2026-01-14 --out 2026-01-14"}},
      .run = [flags] { return Run(*flags); }};
  command.Add(
      flags->search.Options("Saves every product of this night in the folder --out, or says which night an "
                            "observation or master is of."));
  command.Add(flags->server.OptionsForSeveral());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli

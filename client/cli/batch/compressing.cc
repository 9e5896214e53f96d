#include "client/cli/batch/compressing.h"

#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "client/cli/batch/product_folder.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/file.h"
#include "pipeline/products/compression.h"

namespace nightjar::cli {
namespace {

// Wherever the report names a FITS product, which may be in several places.
std::vector<std::string*> MentionsOfProducts(Report& report) {
  std::vector<std::string*> names;
  for (Report::Frame& frame : report.frames) names.insert(names.end(), {&frame.stack, &frame.reduced});
  for (Report::Observation& observation : report.observations) {
    for (Report::Product& product : observation.products) names.push_back(&product.file);
  }
  for (auto* list : {&report.mosaics, &report.filter_tables}) {
    for (Report::Gathered& gathered : *list) {
      names.push_back(&gathered.file);
      for (std::string& input : gathered.inputs) names.push_back(&input);
    }
  }
  std::erase_if(names, [](const std::string* name) { return name->empty(); });
  return names;
}

absl::Status CompressOne(const std::string& product) {
  const std::filesystem::path staged = ProductFolder::Staged(product);
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes plain, MapFile(staged));
  if (const auto parsed = ParseFits(plain);
      parsed.ok() && std::ranges::any_of(parsed->hdus, &Hdu::compressed)) {
    std::filesystem::rename(staged, staged.string() + ".fz");  // FrameSaver has done the rest
    return absl::OkStatus();
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes compressed, CompressProduct(plain));
  NIGHTJAR_RETURN_IF_ERROR(WriteFile(staged.string() + ".fz", compressed.bytes, {.overwrite = true}));
  std::filesystem::remove(staged);
  return absl::OkStatus();
}

}  // namespace

void CompressStaged(Report& report) {
  const std::vector<std::string*> mentions = MentionsOfProducts(report);
  std::map<std::string, absl::Status> outcomes;
  for (const std::string* name : mentions) outcomes[*name];
  tbb::parallel_for_each(outcomes, [](auto& outcome) { outcome.second = CompressOne(outcome.first); });
  for (const auto& [name, outcome] : outcomes) {
    if (!outcome.ok()) report.failures.push_back(name + " is left uncompressed: " + MessageOf(outcome));
  }
  for (std::string* name : mentions) *name += outcomes.at(*name).ok() ? ".fz" : "";
}

}  // namespace nightjar::cli

#include "client/cli/batch/report.h"

#include <nlohmann/json.hpp>

#include "client/cli/output/json.h"
#include "pipeline/fits/part_name.h"
#include "pipeline/imaging/light_curves.h"

namespace nightjar::cli {
namespace {

Json FrameJson(const Report::Frame& frame) {
  Json measured = ToJson(frame.result);
  const PartName name = SplitPartName(frame.result.path());
  Json object = {{"file", frame.file}};
  if (!name.part.empty()) object["part"] = name.part;
  for (const char* key : {"status", "reason", "detector", "type"}) object[key] = measured[key];
  if (frame.result.status() == v1::FRAME_STATUS_STACKED) {
    object["stack"] = frame.stack;
    object["stack_x"] = frame.result.registration().stack_x();
    object["stack_y"] = frame.result.registration().stack_y();
  }
  if (!frame.reduced.empty()) object["reduced"] = frame.reduced;
  for (const char* key : {"warnings", "start", "exposure", "weight", "quality", "registration", "figures"}) {
    object[key] = measured[key];
  }
  return object;
}

Json ProductJson(const v1::Observation& observation, const std::string& name, Json file) {
  Json described = ToJson(observation);
  Json object = {{"file", std::move(file)}};
  for (const char* key : {"target", "filter", "detector", "recipe", "device", "kind"})
    object[key] = described[key];
  object.update(ToJson(SummaryOf(observation, name)));
  return object;
}

Json MosaicJson(const Report::Gathered& mosaic) {
  return {{"file", mosaic.file},        {"target", mosaic.target},       {"filter", mosaic.filters.front()},
          {"stacks", mosaic.inputs},    {"resampled", mosaic.resampled}, {"width", mosaic.width},
          {"height", mosaic.height},    {"sources", mosaic.sources},     {"zero_point", mosaic.zero_point},
          {"warnings", mosaic.warnings}};
}

Json FilterTableJson(const Report::Gathered& table) {
  return {{"file", table.file},
          {"target", table.target},
          {"filters", table.filters},
          {"images", table.inputs},
          {"sources", table.sources}};
}

}  // namespace

const v1::StackSummary& SummaryOf(const v1::Observation& observation, const std::string& product) {
  for (const auto& [stack, summary] : observation.further_stacks()) {
    if (product == stack || product == LightCurvesOf(stack)) return summary;
  }
  return observation.stack();
}

std::string ReportJson(const Report& report, int indent) {
  Json object = {{"frames", Json::array()},
                 {"stacks", Json::array()},
                 {"spectra", Json::array()},
                 {"mosaics", Json::array()}};
  for (const Report::Frame& frame : report.frames) object["frames"].push_back(FrameJson(frame));
  for (const auto& [observation, products] : report.observations) {
    if (products.empty()) object["stacks"].push_back(ProductJson(observation, "", nullptr));
    for (const Report::Product& product : products) {
      object[product.collection].push_back(ProductJson(observation, product.name, product.file));
      if (!product.csv.empty()) object[product.collection].back()["csv"] = product.csv;
    }
  }
  for (const Report::Gathered& mosaic : report.mosaics) object["mosaics"].push_back(MosaicJson(mosaic));
  for (const Report::Gathered& table : report.filter_tables)
    object["sources"].push_back(FilterTableJson(table));
  for (const auto* reasons : {&report.not_gathered, &report.failures}) {
    for (const std::string& reason : *reasons) object["not_gathered"].push_back(reason);
  }
  if (!report.kept.empty()) object["kept"] = report.kept;
  if (!report.unread.empty()) object["not_read"] = report.unread;
  return JsonText(object, indent);
}

}  // namespace nightjar::cli

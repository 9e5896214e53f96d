#include "client/cli/batch/report.h"

#include <nlohmann/json.hpp>

#include "client/cli/output/json.h"

namespace nightjar::cli {
namespace {

Json FrameJson(const Report::Frame& frame) {
  Json measured = ToJson(frame.result);
  Json object = {{"file", frame.result.path()}};
  for (const char* key : {"status", "reason", "detector", "type"}) object[key] = measured[key];
  if (frame.result.status() == v1::FRAME_STATUS_STACKED) {
    object["stack"] = frame.stack;
    object["stack_x"] = frame.result.registration().stack_x();
    object["stack_y"] = frame.result.registration().stack_y();
  }
  if (!frame.reduced.empty()) object["reduced"] = frame.reduced;
  for (const char* key : {"warnings", "start", "exposure", "weight", "quality", "registration"}) {
    object[key] = measured[key];
  }
  return object;
}

Json StackJson(const Report::Stack& stack) {
  Json observation = ToJson(stack.observation);
  Json object = {{"file", stack.file.empty() ? Json() : Json(stack.file)}};
  for (const char* key : {"target", "filter", "detector", "recipe", "device"}) object[key] = observation[key];
  object.update(ToJson(stack.observation.stack()));
  return object;
}

}  // namespace

std::string ReportJson(const Report& report, int indent) {
  Json object = {{"frames", Json::array()}, {"stacks", Json::array()}};
  for (const Report::Frame& frame : report.frames) object["frames"].push_back(FrameJson(frame));
  for (const Report::Stack& stack : report.stacks) object["stacks"].push_back(StackJson(stack));
  if (!report.kept.empty()) object["kept"] = report.kept;
  return JsonText(object, indent);
}

}  // namespace nightjar::cli

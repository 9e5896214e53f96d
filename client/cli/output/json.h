// The API's messages as JSON: fields under their own names, numbers as numbers, an enum as its last words in
// lower case ("stacked"), a time in ISO 8601, and null for what is absent or not finite.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace google::protobuf {
class EnumValueDescriptor;
class Message;
}  // namespace google::protobuf

namespace nightjar::cli {

using Json = nlohmann::ordered_json;

Json ToJson(const google::protobuf::Message& message);
// On one line, unless `indent` is given. A path may hold bytes that are not UTF-8. Each is written as a lone
// surrogate, \uDC80 to \uDCFF, which is how Python names that byte.
std::string JsonText(const Json& json, int indent = -1);
// Reads those bytes as Latin-1. Text that is not JSON gives a discarded value.
Json ParseJson(const std::string& text);

// One line: "event", the fields of each message, and `extra`.
std::string JsonEvent(const std::string& event, const std::vector<const google::protobuf::Message*>& messages,
                      const std::vector<std::pair<std::string, std::string>>& extra = {});

// "stacked" for FRAME_STATUS_STACKED.
std::string ShortName(const google::protobuf::EnumValueDescriptor* value);

}  // namespace nightjar::cli

#include <expat.h>

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "pipeline/base/status.h"
#include "pipeline/catalog/tables/parsers.h"
#include "pipeline/catalog/tables/votable_stream.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

// Empty when it is absent.
std::string XmlAttribute(const XML_Char** attributes, std::string_view name) {
  for (; *attributes; attributes += 2) {
    if (name == attributes[0]) return attributes[1];
  }
  return {};
}

std::string_view WithoutPrefix(std::string_view element) {
  return element.substr(element.find(':') + 1);
}

// Expat, because it streams: a tree of the document would grow with the table.
class VotableParser final : public TableParser {
 public:
  explicit VotableParser(StarRows& rows) : rows_(rows) {
    XML_SetUserData(xml_.get(), this);
    XML_SetElementHandler(
        xml_.get(),
        [](void* self, const XML_Char* name, const XML_Char** attributes) {
          Handle(self, &VotableParser::Open, WithoutPrefix(name), attributes);
        },
        [](void* self, const XML_Char* name) { Handle(self, &VotableParser::Close, WithoutPrefix(name)); });
    XML_SetCharacterDataHandler(xml_.get(), [](void* self, const XML_Char* text, int size) {
      Handle(self, &VotableParser::TakeText, std::string_view(text, size));
    });
  }

  absl::Status Feed(std::string_view bytes) override { return Parse(bytes, false); }

  absl::Status Finish() override {
    NIGHTJAR_RETURN_IF_ERROR(Parse({}, true));
    return rows_.begun() ? absl::OkStatus() : no_table_;
  }

 private:
  // What the text between the tags is for.
  enum class TextUse { kNothing, kCell, kStream, kError };

  template <class Member, class... Arguments>
  static void Handle(void* pointer, Member member, Arguments... arguments) {
    VotableParser& self = *static_cast<VotableParser*>(pointer);
    if (!self.status_.ok()) return;
    self.status_ = (self.*member)(arguments...);
    if (!self.status_.ok()) XML_StopParser(self.xml_.get(), XML_FALSE);
  }

  absl::Status Parse(std::string_view bytes, bool last) {
    if (XML_Parse(xml_.get(), bytes.data(), static_cast<int>(bytes.size()), last) == XML_STATUS_OK)
      return status_;
    if (!status_.ok()) return status_;
    if (last) return BadInput("it is cut short");
    return BadInput("line {}: it is not valid XML: {}", XML_GetCurrentLineNumber(xml_.get()),
                    XML_ErrorString(XML_GetErrorCode(xml_.get())));
  }

  absl::Status AtLine(const absl::Status& status) const {
    return status.ok() ? status : About(fmt::format("line {}", XML_GetCurrentLineNumber(xml_.get())), status);
  }

  absl::Status Open(std::string_view element, const XML_Char** attributes) {
    const auto attribute = [&](std::string_view name) { return XmlAttribute(attributes, name); };
    if (!std::exchange(has_root_, true) && element != "VOTABLE") return BadInput("it is XML, but no VOTable");
    if (element == "TD") {
      if (of_stars_ && rows_.Wants(cell_)) Collect(TextUse::kCell);
    } else if (element == "TR") {
      cell_ = 0;
    } else if (element == "TABLE") {
      fields_.clear(), storage_.clear(), of_stars_ = table_begun_ = false;
    } else if (element == "FIELD" && fields_.size() <= kMostTableFields) {
      const auto epoch = epochs_.find(attribute("ref"));
      fields_.push_back({attribute("name"), attribute("unit"), attribute("ucd"),
                         epoch == epochs_.end() ? NAN : epoch->second});
      storage_.push_back({attribute("datatype"), attribute("arraysize")});
      in_field_ = true;
    } else if (element == "VALUES" && in_field_ && !storage_.empty()) {
      storage_.back().null = attribute("null");
    } else if (element == "COOSYS" && epochs_.size() < kMostTableFields) {
      const std::string epoch = attribute("epoch");
      const double year = ParseNumber(epoch.substr(epoch.starts_with('J') ? 1 : 0)).value_or(NAN);
      if (year > 1800 && year < 2200) epochs_[attribute("ID")] = year;
    } else if (element == "INFO" && attribute("name") == "QUERY_STATUS") {
      if (attribute("value") == "OVERFLOW") rows_.summary().overflowed = true;
      if (attribute("value") == "ERROR") Collect(TextUse::kError);
    } else if (IsOneOf(element, "TABLEDATA BINARY BINARY2 FITS")) {
      BeginTable(), serialisation_ = element;
    } else if (element == "STREAM" && of_stars_) {
      if (attribute("encoding") != "base64" || !attribute("href").empty())
        return BadInput("its rows are not within it as base64, and a link is not followed");
      return BeginStream();
    }
    return absl::OkStatus();
  }

  absl::Status Close(std::string_view element) {
    const TextUse use = std::exchange(use_, TextUse::kNothing);
    if (use == TextUse::kError)
      return absl::FailedPreconditionError("the archive says: " + ToUtf8(Trimmed(text_).substr(0, 500)));
    if (use == TextUse::kStream) {
      NIGHTJAR_RETURN_IF_ERROR(Decode(text_.size()));
      return stream_->Finish();
    }
    if (element == "TD") {
      const std::size_t field = cell_++;
      if (use == TextUse::kCell && field < storage_.size() && Trimmed(text_) != storage_[field].null)
        return AtLine(rows_.SetText(field, text_));
    }
    if (element == "TR" && of_stars_) return AtLine(rows_.EndRow());
    if (element == "FIELD") in_field_ = false;
    if (element == "TABLE") BeginTable();  // one without rows may have no DATA
    return absl::OkStatus();
  }

  absl::Status TakeText(std::string_view text) {
    constexpr std::size_t kDecodedAtOnce = 1 << 16;
    if (use_ == TextUse::kStream) {
      std::ranges::remove_copy_if(text, std::back_inserter(text_), IsBlank);
      return text_.size() < kDecodedAtOnce ? absl::OkStatus() : Decode(text_.size() / 4 * 4);
    }
    if (use_ != TextUse::kNothing && text_.size() < kLongestTableRow) text_ += text;
    return absl::OkStatus();
  }

  void Collect(TextUse use) { use_ = use, text_.clear(); }

  void BeginTable() {
    if (std::exchange(table_begun_, true)) return;
    absl::Status begun = rows_.BeginTable(fields_);
    of_stars_ = begun.ok();
    if (!of_stars_) no_table_ = std::move(begun);
  }

  absl::Status BeginStream() {
    Collect(TextUse::kStream);
    if (serialisation_ == "FITS") {
      stream_ = MakeFitsTableParser(rows_);
      return absl::OkStatus();
    }
    NIGHTJAR_ASSIGN_OR_RETURN(stream_, MakeVotableStreamParser(storage_, serialisation_ == "BINARY2", rows_));
    return absl::OkStatus();
  }

  absl::Status Decode(std::size_t characters) {
    std::string bytes;
    if (!absl::Base64Unescape({text_.data(), characters}, &bytes)) return BadInput("its base64 is damaged");
    text_.erase(0, characters);
    return stream_->Feed(bytes);
  }

  StarRows& rows_;
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> xml_{XML_ParserCreate(nullptr),
                                                                          XML_ParserFree};
  absl::Status status_, no_table_ = BadInput("it is a VOTable without a table");
  bool has_root_ = false;
  std::map<std::string, double> epochs_;  // by the ID of their COOSYS
  TextUse use_ = TextUse::kNothing;
  std::string text_;

  // Of the present table.
  std::vector<TableField> fields_;
  std::vector<VotableStorage> storage_;
  bool in_field_ = false, table_begun_ = false, of_stars_ = false;
  std::string serialisation_;
  std::size_t cell_ = 0;
  std::unique_ptr<TableParser> stream_;
};

}  // namespace

std::unique_ptr<TableParser> MakeVotableParser(StarRows& rows) {
  return std::make_unique<VotableParser>(rows);
}

}  // namespace nightjar

#include "server/http/siblings.h"

#include <httplib.h>

#include <algorithm>
#include <chrono>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/access/tls.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostSiblings = 64, kLargestSiblingAnswer = 16 << 20;
constexpr std::chrono::seconds kSiblingConnects(2), kSiblingAnswers(5);

std::unique_ptr<httplib::ClientImpl> ClientOf(const Address& address, const SiblingOptions& options) {
  if (options.certificate.empty())
    return std::make_unique<httplib::ClientImpl>(address.BareHost(), address.port);
  auto client = options.mutual ? std::make_unique<httplib::SSLClient>(address.BareHost(), address.port,
                                                                      options.certificate, options.key)
                               : std::make_unique<httplib::SSLClient>(address.BareHost(), address.port);
  client->enable_server_certificate_verification(true);
  client->set_ca_cert_path(options.authority);
  if (client->is_valid()) SSL_CTX_set_min_proto_version(client->ssl_context(), TLS1_2_VERSION);
  return client;
}

const char* WhyUnanswered(httplib::Error error) {
  switch (error) {
    case httplib::Error::SSLServerVerification:
      return "has a certificate that is not trusted, or not for that name";
    case httplib::Error::SSLLoadingCerts:
      return "cannot be checked, since --sibling-ca cannot be read";
    case httplib::Error::SSLConnection:
      return "does not agree on TLS";
    case httplib::Error::Canceled:
      return "answers at too great a length";
    default:
      return "does not answer";
  }
}

}  // namespace

absl::StatusOr<Siblings> Siblings::Make(SiblingOptions options) {
  if (options.addresses.size() > kMostSiblings)
    return BadInput("--sibling takes at most {} daemons", kMostSiblings);
  if (!options.authority.empty())
    NIGHTJAR_RETURN_IF_ERROR(ReadTls(options.certificate, options.key, options.authority).status());
  // Where it does not matter whether a name is of loopback, it need not be known yet: daemons start in any
  // order.
  const bool anywhere = !options.certificate.empty() || options.insecure;
  Siblings siblings;
  for (const std::string& text : options.addresses) {
    absl::StatusOr<Address> address = anywhere ? ParseAddress(text) : ResolveAddress(text);
    if (!address.ok()) return About("--sibling", address.status());
    if (address->port == 0 || text.find('/') != std::string::npos)
      return BadInput("--sibling: '{}' is not HOST:PORT", text);
    if (!anywhere && !address->loopback) {
      return BadInput(
          "--sibling {} is beyond loopback: give --tls-certificate and --tls-key, or say --insecure", text);
    }
    siblings.addresses_.push_back(*std::move(address));
  }
  siblings.options_ = std::move(options);
  return siblings;
}

absl::StatusOr<std::string> Siblings::Get(std::size_t sibling, const HttpRequest& request) const {
  const auto failure = [&](std::string_view what) {
    return absl::UnavailableError(fmt::format("the daemon at {} {}", NameOf(sibling), what));
  };
  const std::unique_ptr<httplib::ClientImpl> client = ClientOf(addresses_[sibling], options_);
  if (!client->is_valid()) return failure("cannot be asked, since this one's certificate cannot be read");
  client->set_connection_timeout(kSiblingConnects);
  client->set_read_timeout(kSiblingAnswers);
  client->set_write_timeout(kSiblingAnswers);
  client->set_tcp_nodelay(true);
  httplib::Headers headers = {{"Host", NameOf(sibling)}};
  if (const auto token = request.headers.find("authorization"); token != request.headers.end()) {
    // The library percent-decodes a header, so it may have come with a line's end in it.
    if (std::ranges::any_of(token->second, [](unsigned char c) { return c < ' '; }))
      return failure("cannot be given that token");
    headers.insert(*token);
  }
  std::string body;
  const auto append = [&](const char* data, std::size_t size) {
    return body.append(data, size).size() <= kLargestSiblingAnswer;
  };
  const httplib::Params query(request.query.begin(), request.query.end());
  const httplib::Result result = client->Get(request.path, query, headers, append);
  if (!result) return failure(WhyUnanswered(result.error()));
  if (result->status == 200) return body;
  constexpr std::size_t kLongestReason = 300;
  return failure("refuses: " + ToUtf8(body.substr(0, std::min(body.find('\n'), kLongestReason))));
}

}  // namespace nightjar

#include "core/egress/upstream.hpp"

#include "core/egress/address.hpp"
#include "core/egress/url_path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

Result<UpstreamProxy> UpstreamProxy::parse(std::string_view url) {
  const Error unfit =
      bad_input("the upstream proxy must be written http://[USER:PASSWORD@]HOST[:PORT]");
  constexpr std::string_view kScheme = "http://";
  if (lower_case(url).starts_with(kScheme)) url.remove_prefix(kScheme.size());
  if (url.find("://") != std::string_view::npos) return unfit;
  if (url.ends_with('/')) url.remove_suffix(1);
  UpstreamProxy proxy;
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    auto credentials = percent_decode(url.substr(0, at));
    if (!credentials) return unfit;
    if (credentials->find(':') == std::string::npos) *credentials += ':';
    proxy.authorization = "Proxy-Authorization: Basic " + to_base64(*credentials) + "\r\n";
    url.remove_prefix(at + 1);
  }
  const auto [host, port] = split_port(url);
  if (port) proxy.port = to_number<std::uint16_t>(*port).value_or(0);
  if (proxy.port == 0 || (!canonical_name(host) && !IpAddress::parse(host))) return unfit;
  proxy.host = host;
  return proxy;
}

}  // namespace ringfence

#include "core/egress/policy.hpp"

#include <gtest/gtest.h>

#include <random>

#include "core/egress/upstream.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

using RuleTexts = std::vector<std::string>;

EgressPolicy policy_of(RuleTexts allow, RuleTexts deny = {}, RuleTexts allow_private = {}) {
  Job job;
  job.allow = std::move(allow);
  job.deny = std::move(deny);
  job.allow_private = std::move(allow_private);
  return *EgressPolicy::of(job);
}

Destination destination_of(std::string_view host, std::uint16_t port = 443) {
  const auto address = IpAddress::parse(host);
  return {address ? "" : *canonical_name(host), address.value_or(IpAddress()), port};
}

bool lets_request(const EgressPolicy& policy, std::string_view method, std::string_view path) {
  const auto parsed = UrlPath::of_request(path);
  return parsed && policy.judge_request(destination_of("a.com"), method, *parsed).allowed;
}

bool is_guarded(const EgressPolicy& policy, std::string_view address) {
  const std::array own{*IpAddress::parse("203.0.113.5"), *IpAddress::parse("2001:db8::5")};
  return policy.guard(destination_of("a.com"), *IpAddress::parse(address), own).has_value();
}

TEST(EgressRules, Hosts) {
  const std::vector<std::tuple<const char*, const char*, std::uint16_t, bool>> table{
      {"a.com", "a.com", 443, true},
      {"a.com", "a.com", 80, true},
      {"a.com", "a.com", 22, false},
      {"a.com:22", "a.com", 443, false},
      {" A.Com. ", "a.COM.", 443, true},
      {"a.com", "x.a.com", 443, false},
      {"a.com", "xa.com", 443, false},
      {"a.com", "a.com.b.org", 443, false},
      {"*.a.com", "x.y.a.com", 443, true},
      {"*.a.com", "a.com", 443, false},
      {"*.a.com", "xa.com", 443, false},
      {"x.*.com", "x.a.com", 443, true},
      {"x.*.com", "x.a.b.com", 443, false},
      {"*", "192.0.2.1", 443, true},
      {"port=22", "a.com", 22, true},
      {"port=30000-30100", "a.com", 30100, true},
      {"port=30000-30100", "a.com", 30101, false},
      {"a.com:65534-65535", "a.com", 65534, true},
      {"domain=a.com,b.com port=1,2", "b.com", 2, true},
      {"192.0.2.0/24:22", "::ffff:192.0.2.9", 22, true},
      {"192.0.2.0/25", "192.0.2.128", 443, false},
      {"::/0", "192.0.2.1", 443, false},
      {"2001:db8::1", "2001:db8::1", 443, true},
      {"[2001:db8::/32]:22", "2001:db8:1::1", 22, true},
      {"0.0.0.0/0", "a.com", 443, false},
      {"localhost:8080", "::1", 8080, true},
      {"localhost:8080", "127.0.0.2", 8080, false}};
  for (const auto& [rule, host, port, allowed] : table) {
    EXPECT_EQ(policy_of({rule}).judge_connection(destination_of(host, port)).allowed, allowed)
        << rule << " and " << host;
  }
}

TEST(EgressRules, Paths) {
  const EgressPolicy only = policy_of({"method=get,HEAD path=/a/*,/b,/c/*/d"});
  for (const char* path : {"/a/", "/a/x/y", "/b", "/c/x/d", "/%61/x", "//a//x", "/z/../b", "/../b",
                           "/a/x%2Fy", "/a/x;v=1"})
    EXPECT_TRUE(lets_request(only, "GET", path)) << path;
  for (const char* path :
       {"/",          "/a",      "/ab/x",       "/b/",           "/B",       "/c/x/y/d", "/c//d",
        "/c/x%2Fy/d", "/a/../z", "/a/%2e%2E/z", "/a/..%2fz",     "/a/..\\z", "/a/..;/z", "/a%2Fx",
        "/a/%00",     "/a/%zz",  "/a/%u002e",   "/a/x#/../../b", "/b;x",     "*",        ""})
    EXPECT_FALSE(lets_request(only, "GET", path)) << path;
  EXPECT_FALSE(lets_request(only, "POST", "/b"));

  const EgressPolicy all_but = policy_of({"a.com"}, {"path=/s/*,/t", "method=DELETE"});
  for (const char* path : {"/s", "/s/x", "/t/", "//t", "/%74", "/s%2Fx", "/s\\x", "/t;x", "/./t"})
    EXPECT_FALSE(lets_request(all_but, "GET", path)) << path;
  EXPECT_FALSE(lets_request(all_but, "delete", "/u"));
  EXPECT_TRUE(lets_request(all_but, "GET", "/tt"));
}

TEST(EgressRules, TlsIsOpenedOnlyWhereRequestsDecide) {
  const EgressPolicy policy =
      policy_of({"*.com", "domain=a.com,c.org path=/x"}, {"domain=b.com method=PUT"});
  EXPECT_FALSE(policy.inspects(destination_of("a.com")));
  EXPECT_TRUE(policy.inspects(destination_of("b.com")));
  EXPECT_TRUE(policy.inspects(destination_of("c.org")));
}

TEST(EgressRules, BadOnesAreRefused) {
  for (const char* text : {"",
                           " ",
                           "a.com:0",
                           "a.com:65536",
                           "a.com:",
                           "a.com:*",
                           ":80",
                           "a..com",
                           ".a.com",
                           "*a.com",
                           "a.com b.com",
                           "a.com,b.com",
                           "a.com/x",
                           "https://a.com",
                           "me@a.com",
                           "10.0.0.*",
                           "10.1",
                           "2130706433",
                           "0x7f.0x1",
                           "010.0.0.1",
                           "10.0.0.0/33",
                           "::/129",
                           "b\xC3\xBC.de",
                           "a.com\n#",
                           "domain=",
                           "domain=a.com:80",
                           "host=a.com",
                           "method=GET, POST",
                           "method=G3T",
                           "path=/a*",
                           "path=/a?b",
                           "path=/a/../b",
                           "path=/%",
                           "port=90-80",
                           "port=80-",
                           "port=0-80",
                           "port=1-65536",
                           "port=1-2-3",
                           "domain=a.com path"})
    EXPECT_FALSE(EgressRule::parse(text)) << text;
}

TEST(EgressRules, OnlyAllowIsLimitedInItsPorts) {
  EXPECT_EQ(policy_of({"port=1-1024"}, {"port=2-65535"}).ports().size(), 1024U);
  EXPECT_FALSE(EgressPolicy::of({.allow = {"port=1-1025"}}));
}

TEST(AddressGuard, Table) {
  const EgressPolicy policy = policy_of({"a.com", "0.0.0.0/0", "::/0"});
  for (const char* address : {"0.0.0.0",
                              "127.9.9.9",
                              "10.255.255.255",
                              "172.16.0.0",
                              "172.31.255.255",
                              "192.168.1.1",
                              "169.254.169.254",
                              "100.100.100.200",
                              "168.63.129.16",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "::127.0.0.1",
                              "fe80::1",
                              "fd00:ec2::254",
                              "fec0::1",
                              "ff02::1",
                              "2001::1",
                              "64:ff9b:1::1",
                              "203.0.113.5",
                              "2001:db8::5",
                              "64:ff9b::203.0.113.5"})
    EXPECT_TRUE(is_guarded(policy, address)) << address;
  for (const char* address : {"9.255.255.255", "11.0.0.0", "172.15.255.255", "172.32.0.0",
                              "203.0.113.6", "2001:db8::6", "64:ff9b::192.0.2.1"})
    EXPECT_FALSE(is_guarded(policy, address)) << address;
  EXPECT_FALSE(is_guarded(policy_of({"a.com"}, {}, {"10.1.0.0/16"}), "10.1.2.3"));
  EXPECT_TRUE(is_guarded(policy_of({"a.com"}, {}, {"10.1.0.0/16"}), "10.2.2.3"));
  EXPECT_TRUE(is_guarded(policy_of({"a.com"}, {"10.1.2.3"}, {"10.1.0.0/16"}), "10.1.2.3"));
  EXPECT_TRUE(is_guarded(policy_of({"a.com", "64:ff9b::/96"}), "64:ff9b::10.0.0.1"));
  EXPECT_TRUE(is_guarded(policy_of({"a.com", "10.1.2.3:22"}), "10.1.2.3"));
  EXPECT_TRUE(is_guarded(policy_of({"a.com", "domain=10.1.2.3 path=/x"}), "10.1.2.3"));
}

TEST(AddressGuard, EveryFormOfAnAddressFaresAlike) {
  std::mt19937 dice(17);
  const EgressPolicy policy = policy_of({"a.com"}, {"64.0.0.0/3"}, {"10.0.0.0/9"});
  int guarded = 0;
  for (int round = 0; round < 20'000; ++round) {
    const IpAddress plain = IpAddress::v4(static_cast<std::uint32_t>(dice()));
    IpAddress six_to_four{{0x20, 0x02}};
    std::ranges::copy(plain.packed(), &six_to_four.bytes[2]);
    const bool expected = is_guarded(policy, plain.text());
    guarded += expected ? 1 : 0;
    for (const std::string& form :
         {"::ffff:" + plain.text(), "64:ff9b::" + plain.text(), six_to_four.text()})
      ASSERT_EQ(is_guarded(policy, form), expected) << form;
  }
  EXPECT_GT(guarded, 2000);
  EXPECT_LT(guarded, 10'000);
}

TEST(EgressRules, DenyWinsAndACureCuresAndWhatIsSentIsWhatWasJudged) {
  std::mt19937 dice(17);
  const auto random_path = [&](const std::vector<const char*>& segments) {
    std::string path;
    for (auto left = dice() % 4 + 1; left > 0; --left)
      (path += '/') += segments[dice() % segments.size()];
    return path;
  };
  int allowed = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::string rule = "path=" + random_path({"a", "b", "*"});
    const std::string text =
        random_path({"a", "b", "", ".", "..", "%61", "%2e%2e", "a%2Fb", "a;x", "*", "a,b", "'"});
    const auto path = UrlPath::of_request(text);
    ASSERT_TRUE(path) << text;
    const Ruling ruling = policy_of({rule}).judge_request(destination_of("a.com"), "GET", *path);
    EXPECT_EQ(lets_request(policy_of({rule}), "GET", path->to_forward()), ruling.allowed) << text;
    EXPECT_FALSE(lets_request(policy_of({rule}, {rule}), "GET", text)) << rule << ' ' << text;
    allowed += ruling.allowed ? 1 : 0;
    if (ruling.allowed) continue;
    EXPECT_TRUE(lets_request(policy_of({split_line(ruling.cure).words.at(1).text}), "GET", text))
        << ruling.cure;
  }
  EXPECT_GT(allowed, 500);
}

TEST(UpstreamUrl, Forms) {
  const UpstreamProxy proxy = *UpstreamProxy::parse("HTTP://a:b%40@[::1]:3128/");
  EXPECT_EQ(with_port(proxy.host, proxy.port), "[::1]:3128");
  EXPECT_EQ(proxy.authorization, "Proxy-Authorization: Basic " + to_base64("a:b@") + "\r\n");
  for (const char* url : {"https://a.com", "http://", "a.com:x", "http://a.com/path", "a\r\nb"})
    EXPECT_FALSE(UpstreamProxy::parse(url)) << url;
}

}  // namespace
}  // namespace ringfence

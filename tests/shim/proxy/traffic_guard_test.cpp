#include "shim/proxy/traffic_guard.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

struct Passed {
  std::string to_server;
  std::string to_job;
};

/// The job sends `text` in pieces of this size, and the server says nothing.
Passed through_guard(const std::string& rule, std::string_view text, std::size_t piece) {
  Job job;
  job.allow = {rule};
  const EgressPolicy policy = *EgressPolicy::of(job);
  TrafficGuard guard({policy, {"a.com", {}, 80}},
                     [](const Decision& decision) { return decision.ruling.allowed; });
  for (std::size_t at = 0; at < text.size(); at += piece) guard.from_job(text.substr(at, piece));
  return {guard.to_server, guard.to_job};
}

const std::string kPost = "POST /a HTTP/1.1\r\nHost: a.com\r\n";
const std::string kChunked = kPost + "Transfer-Encoding: chunked\r\n\r\n";

TEST(TrafficGuard, ASoundRequestPassesUnchangedHoweverItIsCut) {
  for (const std::string& text :
       {kPost + "\r\n", kPost + "Content-Length: 3\r\n\r\nabc", kChunked + "0\r\n\r\n",
        kChunked + "2;a=\"b\"\r\n\r\n\r\n1\r\nx\r\n0\r\nSum: 1\r\n\r\n"}) {
    for (const char* rule : {"a.com", "path=/a"}) {
      for (std::size_t piece = 1; piece <= text.size(); ++piece)
        ASSERT_EQ(through_guard(rule, text, piece).to_server, text) << rule << ' ' << piece;
    }
  }
}

TEST(TrafficGuard, AnOddTargetPassesAsItIsUnlessARuleLooksAtPaths) {
  const auto request = [](const std::string& line) {
    return line + " HTTP/1.1\r\nHost: a.com\r\n\r\n";
  };
  for (const char* line : {"OPTIONS *", "GET /100%.txt", "GET /a%zz/%00?b=%"}) {
    const std::string text = request(line);
    EXPECT_EQ(through_guard("method=GET,OPTIONS", text, 99).to_server, text);
    for (const char* rule : {"method=PUT", "path=/a/*"})
      EXPECT_EQ(through_guard(rule, text, 99).to_server, "") << rule << ' ' << line;
  }
  for (const char* line : {"GET *", "GET //b.com/%", "GET /\\b.com/%"})
    EXPECT_EQ(through_guard("method=GET", request(line), 99).to_server, "") << line;
}

TEST(TrafficGuard, OnTheLoopbackTheHostHeaderSaysWhichNameIsMeant) {
  const auto passes = [](const Job& job, const std::string& method, const std::string& host) {
    const EgressPolicy policy = *EgressPolicy::of(job);
    TrafficGuard guard({policy, {"", *IpAddress::parse("127.0.0.1"), 80, true}},
                       [](const Decision& decision) { return decision.ruling.allowed; });
    guard.from_job(method + " / HTTP/1.0\r\n" + (host.empty() ? "" : "Host: " + host + "\r\n") +
                   "\r\n");
    return !guard.to_server.empty();
  };
  const Job one{.allow = {"app.localhost", "*"}};
  EXPECT_TRUE(passes(one, "GET", "App.localhost:80"));
  EXPECT_FALSE(passes(one, "GET", "admin.localhost"));
  for (const char* host : {"localhost", "127.0.0.1", ""}) {
    for (const char* wide : {"a.com", "*", "0.0.0.0/0"})
      EXPECT_FALSE(passes({.allow = {"app.localhost", wide}}, "GET", host)) << host << ' ' << wide;
  }
  EXPECT_FALSE(passes({.allow = {"localhost"}}, "GET", "app.localhost"));

  const Job all{.allow = {"*.localhost"},
                .deny = {"admin.localhost", "method=DELETE domain=localhost"}};
  EXPECT_TRUE(passes(all, "GET", "a.b.localhost"));
  EXPECT_FALSE(passes(all, "GET", "admin.localhost"));
  EXPECT_FALSE(passes(all, "DELETE", "app.localhost"));

  const Job mixed{.allow = {"app.localhost", "method=GET domain=b.localhost,localhost"}};
  EXPECT_TRUE(passes(mixed, "PUT", "app.localhost"));
  for (const char* host : {"b.localhost", "localhost", ""}) {
    EXPECT_TRUE(passes(mixed, "GET", host)) << host;
    EXPECT_FALSE(passes(mixed, "PUT", host)) << host;
  }
}

TEST(TrafficGuard, ADoubtfulOneIsAnsweredAndNeverArrivesWhole) {
  for (const std::string& text :
       std::vector<std::string>{kPost + "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
                                kPost + "Content-Length: 1, 1\r\n\r\n",
                                kPost + "Content-Length: +1\r\n\r\n",
                                kPost + "Content-Length : 1\r\n\r\n",
                                kPost + "Content-Length: 99999999999999999999\r\n\r\n",
                                kPost + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n",
                                kPost + "Transfer-Encoding: identity\r\n\r\n",
                                kPost + "Transfer-Encoding: gzip, chunked\r\n\r\n",
                                kPost + "X: 1\nHost: b.com\r\n\r\n",
                                kPost + "Host: a.com\r\n\r\n",
                                kChunked + "1\r\nab\r\n0\r\n\r\n",
                                kChunked + "1;a=\"\n\"\r\na\r\n0\r\n\r\n",
                                kChunked + "10000000000000001\r\na\r\n0\r\n\r\n",
                                kChunked + "0\r\nContent-Length: 5\r\n\r\n",
                                kChunked + "0\r\nHost: b.com\r\n\r\n",
                                "POST /a HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
                                "GET /a HTTP/1.1\nHost: b.com\n\n",
                                "\r\nGET /a HTTP/1.1\r\nhOsT: b.com\r\n\r\n",
                                " GET\t/a  http/1.1 \r\nHost: b.com\r\n\r\n",
                                "GET /a HTTP/1.1\r\nHost: a.com:80@b.com\r\n\r\n",
                                "GET http://a.com@b.com/a HTTP/1.1\r\nHost: a.com\r\n\r\n",
                                "CONNECT b.com:80 HTTP/1.1\r\nHost: a.com\r\n\r\n"}) {
    for (const char* rule : {"a.com", "path=/a"}) {
      for (std::size_t piece = 1; piece <= text.size(); ++piece) {
        const Passed passed = through_guard(rule, text, piece);
        ASSERT_TRUE(passed.to_job.starts_with("HTTP/1.1 40")) << text << rule << ' ' << piece;
        ASSERT_EQ(passed.to_server.find("\r\n\r\n"), std::string::npos) << text;
      }
    }
  }
}

TEST(TrafficGuard, APathCannotPassForAHost) {
  EXPECT_EQ(through_guard("path=/a/*", "GET //a//b HTTP/1.1\r\n\r\n", 99).to_server,
            "GET /a//b HTTP/1.1\r\n\r\n");
  EXPECT_EQ(through_guard("path=/*", "GET /\\a/b HTTP/1.1\r\n\r\n", 99).to_server, "");
}

TEST(TrafficGuard, ManyFieldsAreTooMany) {
  std::string text = kPost;
  for (int count = 0; count < 300; ++count) text += "a:\r\n";
  EXPECT_TRUE(through_guard("a.com", text + "\r\n", 99).to_job.starts_with("HTTP/1.1 431"));
}

TEST(TrafficGuard, AHelloIsKnownWhateverVersionItsRecordClaims) {
  const std::string hello{0x16, 4, 1, 0, 5, 1, 0, 0, 1, 0};
  EXPECT_EQ(through_guard("a.com", hello, 99).to_server, "");
}

TEST(TrafficGuard, ARefusalNeverBecomesPartOfAResponse) {
  Job job;
  job.allow = {"path=/a"};
  const EgressPolicy policy = *EgressPolicy::of(job);
  for (const std::string response : {"HTTP/1.1 200 OK\r\n\r\npart", "HTTP/1.1 200\nodd\n\npart"}) {
    TrafficGuard guard({policy, {"a.com", {}, 80}}, [](const Decision&) { return true; });
    guard.from_job(kPost + "\r\nGET /b HTTP/1.1\r\n\r\n");
    guard.from_server(response);
    EXPECT_EQ(guard.to_job, response);
    EXPECT_FALSE(guard.has_sent_error());
  }
}

TEST(TrafficGuard, NoUpgradeLeadsPastTheRules) {
  EXPECT_EQ(through_guard("path=/a", kPost + "Upgrade: TLS/1.2\r\n\r\n", 99).to_server,
            kPost + "\r\n");
  EXPECT_EQ(through_guard("a.com", kPost + "Upgrade: h2c\r\n\r\n", 99).to_server, kPost + "\r\n");
  const std::string preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
  EXPECT_EQ(through_guard("path=/*", preface, 99).to_server, "");
  EXPECT_EQ(through_guard("a.com", preface, 1).to_server, preface);
}

}  // namespace
}  // namespace ringfence

#pragma once

#include <string_view>

namespace ringfence {

/// A record in which no field has its default. Add each new field; change no old one.
inline constexpr std::string_view kFullRecord =
    R"({"v":1,"id":"a","seq":2,"key":"k","attempt":3,"final":false,"argv":["x"],)"
    R"("outcome":"limit_exceeded","exit_code":4,"signal":5,"limit":"pids",)"
    R"("error":{"stage":"exec","errno":"ENOENT","message":"m"},)"
    R"("stdout":"o","stdout_bytes":6,"stdout_truncated":true,)"
    R"("stderr":"e","stderr_bytes":7,"stderr_truncated":true,)"
    R"("started_at":"2026-12-23T04:26:40.123456Z","queued_s":0.000008,"setup_s":0.000009,)"
    R"("wall_s":10.000000,"user_s":0.000011,"sys_s":0.000012,"max_rss_bytes":13,)"
    R"("memory_peak_bytes":14,"host":"h","jail":"landlock","enforced":["f"],"unenforced":["u"],)"
    R"("refusals":["r"],"cwd":"/c","produced":[{"path":"/p","bytes":15}],"discarded":["d"],)"
    R"("files":{"b":{"base64":"/w==","bytes":16,"truncated":true},"n":null,)"
    R"("t":{"text":"t","bytes":1,"truncated":false}},"limits":{"pids":17,"timeout":18.000000},)"
    R"("denied":[{"access":"read","target":"/t","cure":"--read /t"},)"
    R"({"access":"syscall","target":"bpf","cure":null}],"labels":{"k":"v"},)"
    R"("network":[{"host":"n","port":19,"allowed":true,"count":20,"bytes_sent":21,)"
    R"("bytes_received":22}],"counters":{"c":23},"leftovers":24,)"
    R"("rescued":["s"],"identity":"i","files_stamp":"m","preloaded":true,"succeeded":false,)"
    R"("mismatch":{"line":25,"expected":"e","actual":null},"success":[26,27],)"
    R"("stdout_file":"/o","stdout_stamp":"t","template":"x {}",)"
    R"("batch_started_at":"2026-12-23T04:26:39.000001Z","machine":{"cpu":"c","cpus":28,)"
    R"("memory_bytes":29,"os":"o","kernel":"k","governor":"g","swapped":true,"throttled":true}})";

}  // namespace ringfence
